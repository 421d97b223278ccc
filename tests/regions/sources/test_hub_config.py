"""Units, time steps and columns come from what a hub declares, or else from the user."""

from datetime import date

import polars as pl
import pytest
from small_hubs import (
    CODES,
    audit,
    configure,
    day,
    declare,
    everywhere,
    excluded,
    output,
    put,
    quantiles,
    scored,
    series,
    submit,
)

from healthparity import InputError
from healthparity.regions.sources.hub_targets import Target

WEEKS = range(-28, 22, 7)


def is_per_person(result):
    losses = result.tables["losses"]
    return not losses["loss"].equals(losses["loss_raw"])


@pytest.mark.parametrize(
    ("name", "unit", "rate"),
    [
        ("ARI incidence", "cases per 100,000 population", True),
        ("ED visits", "percentage", True),
        ("hosp", "admissions/100k", True),
        ("ILI ED visits", "count", False),
        ("case rate", "cases per week", False),
        ("wk inc cases", "copies/L", None),
        ("wk inc flu hosp", None, False),
        ("ILI ED visits", None, False),
        ("wk inc rsv prop ed visits", None, True),
        ("cases_per_100k", None, True),
        ("ili", None, True),
        ("hospitalisation incidence", None, None),
        ("value", None, None),
    ],
)
def test_rate_or_count(name, unit, rate):
    assert Target(name, unit).rate is rate


def test_the_unit_is_asked_for_until_it_is_declared(tmp_path):
    put(tmp_path / "target-data/time-series.csv", series(WEEKS, target="ARI"))
    submit(tmp_path, quantiles(110, origin_date=day(0), target="ARI", target_end_date=day(7)))
    with pytest.raises(InputError, match="--per-person for a count"):
        audit(tmp_path)
    assert is_per_person(audit(tmp_path, per_person=True))
    declare(tmp_path, "ARI", target_units="cases per 100,000 population")
    assert not is_per_person(audit(tmp_path))
    declare(tmp_path, "ARI", target_units="count")
    assert is_per_person(audit(tmp_path))


@pytest.mark.parametrize(("step", "days"), [("day", 2), ("week", 14), ("month", 60)])
def test_a_horizon_counts_the_declared_step(tmp_path, step, days):
    dates = {"day": range(5), "week": WEEKS, "month": [0, 31, 60, 91]}[step]
    put(tmp_path / "target-data/time-series.csv", series(dates, target="inc hosp"))
    file = submit(tmp_path, quantiles(110, origin_date=day(0), target="inc hosp", horizon=2))
    with pytest.raises(InputError, match="--time-step"):
        audit(tmp_path)
    assert scored(audit(tmp_path, time_step=step), "observed") == {100 + days}
    declare(tmp_path, "inc hosp", time_unit=step)
    assert scored(audit(file), "observed") == {100 + days}


def test_a_month_after_the_end_of_february_is_the_end_of_march():
    rows = quantiles(9, origin_date=date(2024, 2, 29), target="monthly cases", horizon=1)
    truth = [r for m in (2, 3, 4) for r in everywhere(time_period=f"2024-0{m}", value=m)]
    found = scored(audit(rows, truth=truth), "target_end_date", "observed")
    assert found == {(date(2024, 3, 31), 3)}


def test_daily_forecasts_with_no_horizon_do_not_replace_each_other():
    task = {"target": "daily cases", "target_end_date": day(3)}
    rows = quantiles(1, origin_date=day(0), **task) + quantiles(2, origin_date=day(1), **task)
    assert scored(audit(rows, truth=series(range(5))), "horizon") == {2, 3}


def test_counts_are_summed_over_a_step_that_is_shown_or_stated():
    counts = [{"region": c, "date": day(n), "cases": 2} for c in CODES for n in range(-9, 15)]
    options = {"truth": counts, "counts_are": "daily"}
    one, two = (
        quantiles(9, origin_date=day(0), target="flu", horizon=h, target_end_date=day(7 * h))
        for h in (1, 2)
    )
    assert scored(audit(one + two, **options), "observed") == {14}
    with pytest.raises(InputError, match="--time-step"):
        audit(one, **options)
    assert scored(audit(one, time_step="day", **options), "observed") == {2}


def test_declared_columns_and_folders(tmp_path):
    keys = {"outcome": "hosp", "measure": "inc"}
    declare(tmp_path, "h", target_keys=keys, round_id="issued", target_units="rate")
    configure(tmp_path, "target-data", date_col="week_ending")
    configure(tmp_path, "admin", model_output_dir="forecasts")
    truth = [
        row
        for measure, value in (("inc", 5), ("cum", 50))
        for row in everywhere(
            week_ending=day(7), outcome="hosp", measure=measure, observation=value
        )
    ]
    put(tmp_path / "target-data/time-series.csv", truth)
    rows = quantiles(6, issued=day(0), horizon=1, **keys)
    put(tmp_path / f"forecasts/t-m/{day(0)}-t-m.csv", rows)
    result = audit(tmp_path / "forecasts/t-m")
    assert scored(result, "model", "target", "observed") == {("t-m", "hosp inc", 5)}
    assert not is_per_person(result)


def test_a_declared_task_column_is_never_pooled(tmp_path):
    declare(tmp_path, "cases", task_ids={"setting": ["home", "work"]})
    put(tmp_path / "target-data/time-series.csv", series(WEEKS, target="cases"))
    task = {"origin_date": day(0), "target": "cases"}
    home, work = (
        quantiles(1, horizon=1, setting="home", **task),
        quantiles(2, horizon=2, setting="work", **task),
    )
    submit(tmp_path, home + work)
    with pytest.raises(InputError, match="more than one setting"):
        audit(tmp_path)
    assert scored(audit(tmp_path, where="setting!=home"), "horizon") == {2}


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not valid JSON"), ('{"rounds": [3]}', "schema"), ("[]", "schema")],
)
def test_a_broken_configuration_is_named(tmp_path, text, message):
    submit(tmp_path, quantiles(1, origin_date=day(0), horizon=1))
    configure(tmp_path, "tasks")
    (tmp_path / "hub-config/tasks.json").write_text(text)
    with pytest.raises(InputError, match=f"tasks.json.*{message}"):
        audit(tmp_path)


def test_the_users_names_for_columns():
    rows = pl.DataFrame(quantiles(9, origin_date=day(0), target="wk cases", horizon=1))
    rows = rows.rename({"location": "district", "origin_date": "made", "value": "guess"})
    truth = pl.DataFrame(series(WEEKS)).rename({"location": "district", "observation": "seen"})
    names = ["region=district", "origin=made", "value=guess", "value=seen"]
    assert scored(audit(rows, truth=truth, column=names), "observed", "error") == {(107, -98)}
    with pytest.raises(InputError, match='"issued", which no file has'):
        audit(rows, truth=truth, column=[*names, "date=issued"])


def test_a_seasonal_target_is_scored_against_the_oracle(tmp_path):
    put(tmp_path / "target-data/time-series.csv", series(WEEKS, target="wk inc hosp"))
    oracle = everywhere(target="peak inc hosp", target_end_date=None, oracle_value=150)
    put(tmp_path / "target-data/oracle-output.csv", oracle)

    def peaks(*origins):
        task = {"target": "peak inc hosp", "horizon": None}
        return [row for n in origins for row in quantiles(140 + n, origin_date=day(n), **task)]

    weekly = quantiles(110, origin_date=day(0), target="wk inc hosp", horizon=1)
    submit(tmp_path, weekly + peaks(0, 7))
    assert scored(audit(tmp_path), "target", "error") == {
        ("wk inc hosp", 3),
        ("peak inc hosp", -10),
        ("peak inc hosp", -3),
    }
    submit(tmp_path, weekly + peaks(0, 364))
    assert excluded(audit(tmp_path)) == {"several seasons with one truth": 12}


def test_quantiles_of_a_date_do_not_stop_the_audit(tmp_path):
    declare(tmp_path, "peak day", target_type="date", is_step_ahead=False)
    put(tmp_path / "target-data/time-series.csv", series(WEEKS, target="wk cases"))
    dated = [
        row | {"value": "2024-02-03"}
        for row in output("median", {None: 0}, origin_date=day(0), target="peak day", horizon=None)
    ]
    weekly = quantiles(110, origin_date=day(0), target="wk cases", horizon=1)
    submit(tmp_path, dated + [row | {"value": str(row["value"])} for row in weekly])
    assert excluded(audit(tmp_path)) == {"output type that is not scored": 6}
