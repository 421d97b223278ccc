"""`audit alerts`, against a loop over each encounter."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import at_most_about, gate, row
from pages import opened
from sklearn.metrics import roc_auc_score

import healthparity as hp
from healthparity.stats.alerts import median
from healthparity.stats.design import Design
from healthparity.workflows.demo import DIABETES

ALERTS = {"encounter": "stay", "time": "hour", "score": "score", "onset": "onset"}
ALERTS |= {"threshold": 6, "window": 6, "group": "sex"}
HOURS = pl.col("hour", "onset")


def audit(table, **options):
    return hp.audit_alerts(table, **ALERTS | options)


def codes(result):
    return {finding.code: finding for finding in result.findings}


def ward(seed=0, n=400, signal=3, rows=12, non_case_rows=12):
    """A score each hour, which rises in the 6 hours before onset, alike in both sexes."""
    random = np.random.default_rng(seed)
    case = random.random(n) < 0.4
    stay = np.repeat(np.arange(n), np.where(case, rows, non_case_rows))
    hour = np.arange(len(stay)) - np.searchsorted(stay, stay)
    rise = signal * (case[stay] & (hour >= rows - 6))
    return pl.DataFrame(
        {
            "stay": stay,
            "hour": hour,
            "score": (random.normal(2, 2, len(stay)) + rise).round(),
            "onset": pl.Series(np.where(case, rows, np.nan)[stay], nan_to_null=True).cast(int),
            "sex": np.where(stay % 2, "female", "male"),
        }
    )


def untidy(seed):
    """Shuffled, with tied and blank times, blank scores, and onsets before and after the rows."""
    random, n = np.random.default_rng(seed), 300
    stay = random.integers(0, n, 3000)
    onset = np.where(random.random(n) < 0.5, random.integers(0, 40, n), np.nan)

    def blanked(values):
        return np.where(random.random(len(stay)) < 0.03, np.nan, values)

    columns = {
        "stay": stay,
        "hour": blanked(random.integers(3, 25, len(stay))),
        "score": np.where(stay < 8, np.nan, blanked(random.normal(4, 2, len(stay)).round())),
        "onset": onset[stay],
        "sex": np.where(stay % 2, "female", "male"),
        "w": random.integers(1, 4, n)[stay],
    }
    return pl.DataFrame(columns, nan_to_null=True)


def by_loop(table, threshold, silence):
    """Each encounter as often as its weight, and the figures of them all."""
    stays = []
    for own in table.partition_by("stay"):
        onset, moments = own["onset"].max(), {}
        for time, score in own.select("hour", "score").drop_nulls().rows():
            if onset is None or time <= onset:
                moments[time] = max(score, moments.get(time, score))
        sent = []
        for time in sorted(moments):
            if moments[time] >= threshold and (not sent or time - sent[-1] >= silence):
                sent.append(time)
        start = -1 if onset is None else onset - 6
        timely = [time for time in sent if time >= start]
        top = max((score for time, score in moments.items() if time >= start), default=-99)
        lead = onset - timely[0] if timely and onset is not None else np.nan
        if moments or onset is not None:
            stays += [(onset is not None, bool(timely), top, lead, len(sent))] * own["w"][0]
    case, flagged, top, lead, sent = map(np.array, zip(*stays, strict=True))
    return {
        "sensitivity": flagged[case].mean(),
        "specificity": 1 - flagged[~case].mean(),
        "ppv": case[flagged].mean(),
        "alerts_per_100": 100 * sent.mean(),
        "auc": roc_auc_score(case, top),
    }, lead[case]


@pytest.mark.parametrize(("silence", "weight", "sign"), [(0, None, 1), (3, "w", 1), (9, None, -1)])
def test_figures_and_curves_match_a_loop(silence, weight, sign):
    table = untidy(silence) if weight else untidy(silence).with_columns(w=1)
    result = audit(
        table.with_columns(score=sign * pl.col("score")),
        threshold=sign * 5,
        lower_is_positive=sign < 0,
        silence=silence,
        weight=weight,
    )
    for sex in ("female", "male"):
        figures, lead = by_loop(own := table.filter(sex=sex), 5, silence)
        figures |= {"lead_time": np.nanmedian(lead), "mean_lead_time": np.nanmean(lead)}
        for name, value in figures.items():
            assert row(result, group=sex, metric=name)["estimate"] == pytest.approx(value), name
        steps = result.tables["alert_thresholds"].filter(group=sex)
        for step in steps.to_dicts():
            figures = by_loop(own, sign * step["threshold"], silence)[0]
            del figures["auc"]
            assert {name: step[name] for name in figures} == pytest.approx(figures)
        curve = result.tables["lead_times"].filter(group=sex)
        assert curve["warned"].to_list() == pytest.approx(
            [np.mean(lead >= x) for x in curve["lead"]]
        )
        assert len(steps) > 3 and len(curve) > 1 - (silence > 6)
    found = codes(result)
    assert {"unscored-cases", "unused-rows", "excluded"} <= set(found)
    assert found["unused-rows"].parts["no score"] == table["score"].null_count()
    assert ("silenced-cases" in found) == (silence > 0)


def test_the_sepsis_stays(data):
    path = data / "patients/sepsis_hourly.csv.gz"
    result = audit(path, score="sirs", threshold=2, window=24, group="Gender")
    for group, expected in {"0": [0.8128, 0.3430, 18], "1": [0.7972, 0.3279, 18]}.items():
        names = ("sensitivity", "specificity", "lead_time")
        assert [round(row(result, group=group, metric=x)["estimate"], 4) for x in names] == expected
    assert "18 hours ahead, and raises 949 alerts per 100 encounters" in result.summary


def test_the_median_and_its_interval_are_those_of_survey(r):
    random = np.random.default_rng(0)
    clinic = np.repeat(np.arange(40), 10)
    y, w = random.normal(size=400) + random.normal(size=40)[clinic], random.lognormal(0, 0.5, 400)
    y, w = y.round(4), w.round(4)
    frame = ", ".join(
        f"{k} = c{tuple(x.tolist())}" for k, x in {"y": y, "w": w, "id": clinic}.items()
    )
    expected = r(
        f"d <- survey::svydesign(~id, weights = ~w, data = data.frame({frame}))\n"
        "as.numeric(survey::svyquantile(~y, d, 0.5)$y)[1:3]"
    )
    ours = median(y, np.zeros(400, dtype=int), 1, Design.of(w, clinic))
    assert ours.estimate[0] == expected[0]
    # Ours has a small-sample factor, so it is never narrower, and at most a few values wider.
    assert ours.low[0] <= expected[1] and expected[2] <= ours.high[0]
    assert (
        np.sum((y >= ours.low) & (y <= ours.high))
        <= np.sum((y >= expected[1]) & (y <= expected[2])) + 6
    )


def test_the_interval_of_a_median_of_tied_times_covers_it():
    leads = np.minimum(np.random.default_rng(0).poisson(7.3, 400 * 25), 8).astype(float)
    found = median(leads, np.repeat(np.arange(400), 25), 400, Design())
    assert at_most_about(np.sum((found.low > 7) | (found.high < 7)), 400)


def stamped(form=None, zone=None, unit=timedelta(hours=1)):
    """From 27 March 2021, over the night when Europe's clocks change."""
    stamps = HOURS * unit + datetime(2021, 3, 27, 19, 30)
    stamps = stamps.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else stamps
    return (stamps.dt.to_string(form) if form else stamps).name.keep()


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (stamped(), {}),
        (stamped(zone="Europe/Berlin"), {}),
        (stamped("%Y-%m-%d %H:%M:%S"), {}),
        (stamped("%Y-%m-%dT%H:%M:%S%:z", "Europe/Berlin"), {}),
        (stamped("%d.%m.%Y %H:%M %z", "America/St_Johns"), {}),
        (stamped("%-m/%-d/%y %-I:%M %p"), {}),
        (stamped("%d%b%Y:%H:%M:%S").fill_null("NA"), {}),
        (HOURS * timedelta(hours=1), {}),
        ((HOURS / 24 + 44282.8125).round(5), {}),
        (HOURS * 0.1 + 0.7, {"window": 0.6, "silence": 0.2}),
        (pl.when(hour=4).then("onset").alias("onset"), {}),
        (pl.when(hour=4).then("sex").alias("sex"), {}),
    ],
)
def test_other_ways_to_write_the_same_stays(change, options):
    def rates(result):
        return result.tables["metrics"].filter(~pl.col("metric").str.contains("lead"))

    table = ward(n=80)
    changed = table.with_columns(change).sample(fraction=1, shuffle=True, seed=0)
    assert rates(audit(changed, **{"silence": 2} | options)).equals(rates(audit(table, silence=2)))


def test_day_and_month_are_asked_about_only_if_neither_column_settles_them():
    table = ward(n=80).with_columns((HOURS * timedelta(days=1) + datetime(2021, 3, 1)).name.keep())
    text = table.with_columns(HOURS.dt.to_string("%d/%m/%Y"))
    assert audit(text, window=144).summary == audit(table, window=144).summary
    text = text.with_columns(pl.col("onset").str.replace("13/", "12/"))
    with pytest.raises(hp.InputError, match="either the day or the month"):
        audit(text, window=144)
    assert "hours ahead" in audit(text, window=144, date_order="day-first").summary


def at_3(column, value):
    return pl.when(hour=3).then(value).otherwise(column).alias(column)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([at_3("onset", pl.col("onset") + 1)], 'holds "12" in row .* "13" .* of one encounter'),
        ([pl.col("hour") - 2], "cannot be negative"),
        ([pl.col("onset").fill_null(-1)], "--missing onset=-1"),
        ([pl.col("onset").fill_null(0)], "every encounter an onset"),
        ([pl.lit(None).alias("onset")], "is empty"),
        ([pl.col("onset") > 0], "only says yes or no"),
        ([pl.when(stay=0).then(9999).otherwise("onset").alias("onset")], "looks like a code"),
        ([at_3("stay", None)], "its encounter is unknown"),
        ([(pl.col("hour") // 6).alias("patient_id")], "one stay of one patient"),
        ([HOURS + 202103270000], "run together"),
        ([stamped(), pl.col("hour").dt.hour()], 'numbers, and "onset" holds timestamps'),
        ([stamped(), pl.col("onset").dt.date()], "dates with no time of day"),
        ([stamped(), pl.col("onset").dt.replace_time_zone("UTC")], "with a time zone"),
        ([stamped("%F %R"), pl.col("hour").str.replace("20:30", "20:30Z")], "on all or none"),
        ([stamped("%F %R"), pl.col("hour").str.replace("20:30", "25:30")], "25:30.* in row 2"),
        ([stamped("%R")], "neither a number nor a timestamp"),
    ],
)
def test_bad_input_is_refused(changes, message):
    table = ward(n=80)
    for change in changes:
        table = table.with_columns(change)
    with pytest.raises(hp.InputError) as error:
        audit(table)
    error.match(message)


@pytest.mark.parametrize(
    ("options", "threshold", "code"),
    [
        ({}, -99, "one-sided"),
        ({}, 99, "one-sided"),
        ({"signal": 0, "non_case_rows": 2}, 5, "no-skill"),
    ],
)
def test_a_useless_alarm_is_a_problem(options, threshold, code):
    result = audit(table := ward(n=3000, **options), threshold=threshold)
    assert result.decision == "problem" and codes(result)[code].blocks
    assert not gate(audit, table, threshold=threshold, require="no-excess")
    if code == "no-skill":  # By encounter it seems to work, as cases have three times the scores.
        assert row(result, group="all", metric="auc")["low"] > 0.7


def test_a_perfect_alarm_is_clear():
    result = audit(ward(n=1000, signal=40), threshold=20, require="within", floor="lead_time=5")
    assert (result.decision, result.passed) == ("clear", True)
    assert audit(ward(signal=40), threshold=20, floor="alerts_per_100=50").decision == "problem"


def test_a_group_that_is_warned_as_often_but_later_is_found_at_its_site():
    late = (pl.col("sex") == "female") & (pl.col("site") == "B") & (pl.col("hour") < 10)
    table = ward(n=1000, signal=40).with_columns(
        site=pl.when(pl.col("stay") < 500).then(pl.lit("A")).otherwise(pl.lit("B"))
    )
    result = audit(
        table.with_columns(score=pl.when(late).then(0).otherwise("score")),
        threshold=20,
        by="site",
        reference="sex=male",
    )
    beyond = result.tables["gaps"].filter(verdict="exceeds")
    assert beyond.select("by", "group", "metric").rows() == [("B", "female", "mean_lead_time")]
    assert result.decision == "problem" and "alerts per 100 encounters" in result.summary


def test_a_group_whose_alerts_come_only_at_onset_is_a_problem():
    late = (pl.col("sex") == "female") & (pl.col("hour") < 11)
    table = ward(signal=40).with_columns(
        pl.col("onset") - 1, score=pl.when(late).then(0).otherwise("score")
    )
    assert audit(table, threshold=20).summary.startswith("Problem. In the female group, no case")


def test_longer_stays_are_named_beside_the_false_alarms_that_they_bring():
    table = ward(n=1500, non_case_rows=30)
    result = audit(
        table.filter((pl.col("sex") == "female") | (pl.col("hour") < 12)), reference="sex=male"
    )
    assert row(result, "gaps", metric="specificity")["verdict"] == "exceeds"
    assert "female group has 30 scores per non-case against 12" in result.summary
    assert "unequal-stays" not in codes(audit(table))


def test_a_changing_group_is_its_earliest_and_a_wrong_unit_is_queried():
    table = ward()
    moved = table.with_columns(at_3("sex", pl.lit("female"))).reverse()
    assert (result := audit(moved)).tables["metrics"].equals(audit(table).tables["metrics"])
    assert codes(result)["changing-column"].parts["count"] == 200
    assert "long-window" in codes(audit(table.with_columns(HOURS / 24)))
    assert "no score in their window" in " ".join(audit(table.with_columns(HOURS * 60)).findings)


def test_copies_of_a_patients_stay_add_no_certainty():
    table = ward().with_columns(patient_id="stay")
    twice = audit(pl.concat([table, table.with_columns(pl.col("stay") + 1000)]))
    for name in ("sensitivity", "mean_lead_time", "alerts_per_100", "window_excess"):
        once = row(audit(table), group="all", metric=name)["se"]
        assert row(twice, group="all", metric=name)["se"] == pytest.approx(once, rel=0.01)


def test_few_people_are_never_set_apart():
    rare = pl.when(pl.col("stay") < 6).then(pl.lit("x")).when(pl.col("stay") < 20).then(pl.lit("y"))
    result = audit(table := ward().with_columns(sex=rare.otherwise("sex")))
    assert row(result, group="y", metric="lead_time")["estimate"] is None
    assert "x" not in result.tables["alert_thresholds"]["group"]
    curve = result.tables["lead_times"]
    assert set(curve["group"]) == {"all", "female", "male"}
    cases = table.filter(sex="male").drop_nulls()["stay"].n_unique()
    assert (-curve.filter(group="male")["warned"].diff() * cases).min() > 9.99


@pytest.mark.xdist_group("browser")
def test_the_report_its_explorer_and_the_card(browser, tmp_path):
    result = audit(ward(), context=DIABETES.with_name("diabetes_context.toml"))
    with opened(browser, result.save(tmp_path), unfold=False) as page:
        cells = page.locator(".explorer tbody tr").first.locator("td").all_inner_texts()
        assert "Alerts per 100 encounters" in page.inner_text(".explorer thead")
    burden = row(result, group="female", metric="alerts_per_100")["estimate"]
    assert cells[0] == "female" and cells[4] == f"{burden:.0f}"
    assert "Sensitivity" in (tmp_path / "model_card.html").read_text("utf-8")
    loaded = hp.load_result(tmp_path)
    assert all(loaded.tables[name].equals(table) for name, table in result.tables.items())


def test_one_cases_own_figures_cannot_be_had_by_subtraction():
    table = ward()
    case = table.filter(pl.col("onset").is_not_null(), pl.col("hour") > 6, pl.col("score") >= 6)
    others = table.filter(pl.col("onset").is_null())["stay"].unique().head(20)
    rare = pl.col("stay").is_in([case["stay"][0], *others])
    result = audit(table.with_columns(sex=pl.when(rare).then(pl.lit("x")).otherwise("sex")))
    for name in ("mean_lead_time", "scores_per_case"):
        everyone, *groups = result.tables["metrics"].filter(metric=name).drop_nulls("estimate")["n"]
        assert len(groups) == 2 and everyone == sum(groups)
    assert codes(result)["lead-times-withheld"].parts["count"] == 1


def test_a_window_in_other_units_and_a_date_for_no_onset_get_the_right_advice():
    with pytest.raises(hp.InputError, match="--window is in the units of --time"):
        audit(ward().with_columns(HOURS * 60), require="no-excess")
    start = datetime(2024, 1, 1)
    stamps = ward().with_columns((HOURS * timedelta(hours=1) + start).dt.to_string("%F %R"))
    coded = stamps.with_columns(pl.col("onset").fill_null("1900-01-01 00:00"))
    with pytest.raises(hp.InputError, match="onset=1900-01-01 00:00"):
        audit(coded)
    assert audit(coded, missing="onset=1900-01-01 00:00").summary == audit(stamps).summary


def test_lead_times_are_pooled_over_sites():
    gaps = hp.pool([audit(ward(seed)) for seed in range(3)]).tables["gaps"]
    assert gaps.filter(metric="mean_lead_time")["sites"].to_list() == [3]


@pytest.mark.parametrize("late", [["female"], ["female", "male"]])
def test_an_alarm_that_fires_only_at_onset_is_a_problem(late):
    table = ward().with_columns(pl.col("onset") - 1)
    ahead = pl.when(pl.col("sex").is_in(late)).then(0).otherwise(3)
    fires = (pl.col("onset") - pl.col("hour") <= ahead).fill_null(False)
    result = audit(table.with_columns(score=10 * fires))
    assert result.decision == "problem" and any(
        one.blocks for one in result.findings if one.code == "no-lead"
    )
    assert "alert before onset itself" in result.summary
