"""Each way of laying out a hub gives the forecasts and the truth that it means."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from small_hubs import (
    CODES,
    REGIONS,
    audit,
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

WEEKS = range(-28, 22, 7)
TASK = {"origin_date": day(0), "target": "wk inc hosp", "horizon": 1}
TRUTH = series(WEEKS, target="wk inc hosp")


@pytest.mark.parametrize("parent", ["time-series-course", "age_group=5", "submissions/mine"])
def test_the_folders_above_a_hub_mean_nothing(tmp_path, parent):
    hub = tmp_path / parent / "hub"
    vintages = [row | {"as_of": day(n), "observation": n} for n in (10, 20) for row in TRUTH]
    put(hub / "target-data/time-series.csv", vintages)
    oracle = everywhere(target="wk inc hosp", target_end_date=day(7), oracle_value=70)
    put(hub / "target-data/oracle-output.csv", oracle)
    submit(hub, quantiles(9, age_group="all", **TASK))
    assert scored(audit(hub, as_of=day(12)), "model", "observed") == {("t-m", 10)}


@pytest.mark.parametrize(
    "path",
    [
        "2024-01-06/wk inc hosp/2024-01-06-t-m0.parquet",
        "wk inc hosp/2024-01-06/part-0.parquet",
        "origin_date=2024-01-06/target=wk%20inc%20hosp/part-0.parquet",
    ],
)
def test_partitioned_submissions(tmp_path, path):
    put(tmp_path / "target-data/time-series.csv", TRUTH)
    put(tmp_path / "model-output/t-m" / path, quantiles(9, horizon=1))
    assert scored(audit(tmp_path), "model", "target", "observed") == {("t-m", "wk inc hosp", 107)}


def test_folders_that_could_be_any_column_need_the_declared_values(tmp_path):
    put(tmp_path / "target-data/time-series.csv", TRUTH)
    rows = quantiles(9, origin_date=day(0), horizon=1)
    put(tmp_path / "model-output/t-m/wk inc hosp/A/2024-01-06-t-m0.parquet", rows)
    with pytest.raises(InputError, match="which column each stands for"):
        audit(tmp_path)
    declare(tmp_path, "wk inc hosp", task_ids={"scenario_id": ["A"]})
    assert scored(audit(tmp_path), "observed") == {107}


def test_a_scenarios_samples_and_dates():
    task = {"origin_date": day(1), "scenario_id": "A", "target": "inc hosp", "horizon": 2}
    rows = [
        row
        for k in range(21)
        for row in output(
            "sample", {None: 90 + k}, run_grouping=k // 2, stochastic_run=k % 2, **task
        )
    ]
    result = audit(rows, truth=series(WEEKS))
    assert scored(result, "target_end_date", "error") == {(day(14), 100 - 114)}


def test_samples_count_once_and_two_submissions_not_at_all():
    first, second = (
        output("sample", {k: level + k for k in range(5)}, **TASK) for level in (0, 50)
    )
    result = audit(first + first[-2:] + second[:5], truth=TRUTH)
    assert excluded(result) == {"conflicting duplicates": 1}
    assert scored(result, "error") == {2 - 107}
    unnamed = [row | {"output_type_id": None} for row in first + second]
    assert scored(audit(unnamed, truth=TRUTH), "error") == {27 - 107}


def test_wide_samples_of_months(data):
    file = data / "surveillance/brazil_sample_forecasts.csv"
    wide = pl.read_csv(file)
    truth = wide.select("location", "time_period", value=0)
    regions = (
        wide.select(region="location")
        .unique()
        .with_columns(population=1, kind=pl.int_range(pl.len()) % 2)
    )
    scores = audit(file, truth=truth, regions=regions, per_person=False).tables["scores"]
    medians = np.median(wide.select("^sample_.*$").to_numpy(), axis=1)
    assert sorted(scores["error"]) == pytest.approx(sorted(medians))
    first = scores.filter(region="Acre", target_end_date=date(2001, 2, 28))
    assert first.select("horizon", "error").rows() == [(2, pytest.approx(medians[1]))]


@pytest.mark.parametrize("stray", [{"output_type": "median"}, {}])
def test_a_later_flawed_forecast_displaces_no_sound_one(stray):
    task = {"target": "wk inc hosp", "horizon": 1, "target_end_date": day(7)}
    sound = quantiles(9, origin_date=day(0), **task)
    later = [row | stray for row in output("quantile", {0.5: 50}, origin_date=day(3), **task)]
    result = audit(sound + later, truth=TRUTH)
    assert scored(result, "origin") == {day(0)} and sum(excluded(result).values()) == 6
    assert set(result.tables["metrics"].filter(metric="completeness")["estimate"]) == {1}


def test_the_covid_hubs_daily_truth(tmp_path):
    for name, size in (("Cases", 100), ("Deaths", 1), ("Hospitalizations", 10)):
        daily = [r for n in range(-9, 9) for r in everywhere(date=day(n), value=size * (n + 9))]
        put(tmp_path / f"data-truth/truth-Incident {name}.csv", daily)
    put(tmp_path / "data-truth/nytimes/truth_nytimes-Incident Cases.csv", daily)
    targets = ("1 wk ahead inc case", "1 wk ahead inc death", "5 day ahead inc hosp")
    dates = {"forecast_date": day(2), "target_end_date": day(7)}
    rows = [row for target in targets for row in quantiles(9, target=target, **dates)]
    put(tmp_path / f"data-processed/t-m/{day(2)}-t-m.csv", rows)
    week = sum(range(10, 17))
    assert scored(audit(tmp_path), "target", "observed") == {
        ("inc case", 100 * week),
        ("inc death", week),
        ("inc hosp (daily)", 160),
    }


def test_other_daily_truth_is_added_up_only_when_told():
    rows, daily = quantiles(9, **TASK), pl.DataFrame(series(range(-9, 9)))
    assert scored(audit(rows, truth=daily), "observed") == {107}
    plain = daily.rename({"observation": "value"})
    with pytest.raises(InputError, match="--counts-are daily"):
        audit(rows, truth=plain)
    assert scored(audit(rows, truth=plain, counts_are="daily"), "observed") == {728}


def test_a_hubs_own_locations_and_target_data_by_other_names(tmp_path):
    truth = pl.DataFrame(TRUTH).rename({"date": "truth_date", "observation": "value"})
    put(tmp_path / "target-data/latest-hosp.csv", truth)
    put(tmp_path / "target-data/snapshots/2024-01-01-hosp.csv", truth.with_columns(value=0))
    put(tmp_path / "auxiliary-data/locations.csv", REGIONS.rename({"region": "location"}))
    submit(tmp_path, quantiles(9, **TASK))
    assert scored(audit(tmp_path, regions=()), "region", "observed") == {(c, 107) for c in CODES}


def test_respinow_by_state(data):
    hub = data / "respinow-hub"
    options = {"regions": (), "group": "population:q2", "per_person": True}
    files = [path for path in sorted(hub.glob("submissions/*/*")) if b"DE-BW" in path.read_bytes()][
        :4
    ]
    scores = audit(files, where="age_group=00+", **options).tables["scores"]
    truth = pl.read_csv(hub / "target-survstat-influenza.csv", try_parse_dates=True)
    truth = truth.filter(age_group="00+").rename({"location": "region", "date": "target_end_date"})
    both = scores.join(truth, on=["region", "target_end_date"])
    assert len(both) == len(scores) > 100 and (both["observed"] == both["value"]).all()


def test_an_oracle_value_that_depends_on_the_horizon():
    task = {"target": "wk case change", "target_end_date": day(14)}
    oracle = [row for h in (1, 2) for row in everywhere(horizon=h, oracle_value=10 * h, **task)]
    rows = [r for h in (1, 2) for r in quantiles(9, origin_date=day(14 - 7 * h), horizon=h, **task)]
    assert scored(audit(rows, truth=oracle), "horizon", "observed") == {(1, 10), (2, 20)}


def test_the_oracle_counts_before_the_time_series(tmp_path):
    put(tmp_path / "target-data/time-series.csv", series(range(-28, 15, 7), target="wk inc hosp"))
    oracle = [
        row
        for n, value in ((7, 70), (21, 210))
        for row in everywhere(target="wk inc hosp", target_end_date=day(n), oracle_value=value)
    ]
    put(tmp_path / "target-data/oracle-output.csv", oracle)
    submit(tmp_path, [row for h in (1, 2, 3) for row in quantiles(9, **TASK | {"horizon": h})])
    result = audit(tmp_path)
    assert scored(result, "horizon", "observed") == {(1, 70), (2, 114), (3, 210)}
    assert any("differ on 6 observation" in text for text in result.record.assumptions)


def test_truth_of_another_target_is_named():
    with pytest.raises(InputError, match='of "wk inc hosp", and the truth is of "admissions"'):
        audit(quantiles(9, **TASK), truth=series(WEEKS, target="admissions"))


def test_weeks_dated_by_their_first_day_are_named():
    with pytest.raises(InputError, match=r"for Saturdays, .* dated on Sundays"):
        audit(quantiles(9, **TASK), truth=series(range(-27, 22, 7)))


@pytest.mark.parametrize("first", [0, 1])
def test_samples_with_no_origin_were_made_before_their_first_period(first):
    rows = [
        row
        for ahead, month in enumerate(("2024-03", "2024-04"), first)
        for k in range(3)
        for row in everywhere(time_period=month, horizon_distance=ahead, sample=k, forecast=k)
    ]
    truth = [row for m in range(1, 6) for row in everywhere(time_period=f"20240{m}", value=m)]
    result = audit(rows, truth=truth, per_person=True)
    assert scored(result, "origin", "error") == {(date(2024, 3, 1), -2), (date(2024, 3, 1), -3)}
