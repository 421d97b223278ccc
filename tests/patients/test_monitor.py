"""`monitor`: what it signals, why, and that it never takes anything back."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import validity
from helpers import at_most_about, gate, row
from scenarios.monitoring import MONITOR, MONTHS, stream, watched

import healthparity as hp
from healthparity import InputError
from healthparity.cli import main

CONTEXT = Path(hp.__file__).parent / "workflows/data/diabetes_context.toml"


def months(seed=0, **design):
    return stream(np.random.default_rng(seed), **design)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.long
def test_false_alarms_are_rare_and_doubled_odds_are_soon_seen():
    for title in ("steady, a baseline of 2 months", "steady, groups of 60, 25 and 15"):
        assert at_most_about(validity.times_it_happens(f"monitor: {title}", 20), 20)
    assert at_most_about(20 - validity.times_it_happens("monitor: B's odds double", 20), 20, 0.1)


def test_the_surgeons_signal_at_the_point_that_holds_the_published_operation(data):
    table = pl.read_csv(data / "patients/cardiac_surgery.csv", try_parse_dates=True)
    options = {"outcome": "died_30d", "score": "risk", "group": "surgeon", "date": "date"}
    result = hp.monitor(table, **options, every="day", limit=4.5)
    rises = result.tables["signals"].filter(attribute="surgeon", direction="up")
    assert rises["group"].to_list() == ["1", "2"]
    for surgeon, operation, day in zip((1, 2), (369, 203), rises["date"], strict=True):
        days = table.filter(surgeon=surgeon)["date"]
        assert (days < day).sum() - 9 < operation <= (days <= day).sum()


def test_a_change_is_dated_named_and_fails_the_gate(tmp_path):
    months(odds=3).write_csv(path := tmp_path / "rows.csv")
    flags = [word for key, value in MONITOR.items() for word in (f"--{key}", str(value))]
    flags += ["--baseline-until", "2020-12-31", "--ratio-margin", "3", "--margin", "0.5"]
    flags += ["--require", "no-excess", "--context", str(CONTEXT), "--out", str(tmp_path / "out")]
    assert main(["monitor", str(path), *flags, "--quiet"]) == 1
    result = hp.load_result(tmp_path / "out")
    assert result.decision == "problem" and not result.verdicts()["exceeds"]
    assert "Since about January 2022, cases were commoner" in result.summary
    assert row(result, "signals", group="B")["began"] == date(2022, 1, 1)
    assert "Control chart: group B" in (tmp_path / "out/report.html").read_text("utf-8")
    assert hp.run(tmp_path / "out/settings.toml").tables["cusum"].equals(result.tables["cusum"])


@pytest.mark.parametrize(
    ("design", "cause"), [({"sicker": 1, "slope": 0.7}, "patients"), ({"scores": -1}, "model")]
)
def test_the_patients_are_told_from_the_model(design, cause):
    result = watched(months(**design), margin=0.5, ratio_margin=3, require="no-excess")
    changes = result.tables["changes"].filter(group="B")
    assert set(changes["cause"]) == {cause} and len(changes) >= 2
    assert result.passed is (cause == "patients")


def test_a_broken_feed_fails_the_gate_before_its_outcomes_are_in():
    table = months(scores=-1).filter(pl.col("day") <= MONTHS[25])
    table = table.with_columns(sick=pl.when(pl.col("day") < MONTHS[24]).then("sick"))
    result = watched(table, require="no-excess")
    assert result.passed is False
    assert row(result, "changes", group="B", metric="selection_rate")["cause"] == "unclear"


def test_pending_rows_are_neither_non_cases_nor_lost_even_if_cases_come_first():
    table, recent = months(), pl.col("day") >= MONTHS[-3]
    earlier = watched(table.filter(~recent))
    blank = watched(table.with_columns(sick=pl.when(~recent | pl.col("sick")).then("sick")))
    zeros = watched(table.with_columns(pl.col("sick") & ~recent), outcome_days=70)
    for result in (blank, zeros):
        assert result.tables["signals"].is_empty() and result.tables["excluded"].is_empty()
        assert result.tables["gaps"].equals(earlier.tables["gaps"])
        assert "3,000 rows from October 2023 on are pending" in result.summary
    stopped = watched(table.with_columns(sick=pl.when(pl.col("day") < MONTHS[20]).then("sick")))
    assert next(one for one in stopped.findings if one.code == "pending").verdict == "warning"


def test_a_longer_file_changes_nothing_that_was_said():
    random, table = np.random.default_rng(1), months(odds=2.5, sizes=(300, 250, 4))
    late = pl.col("day") >= MONTHS[30]
    extra = table.filter(late, group="B")
    table = pl.concat([table, *[extra] * 3, extra.with_columns(group=pl.lit("D"))])
    table = table.with_columns(
        sick=pl.when(pl.Series(random.random(len(table)) > 0.1)).then("sick")
    )
    whole = watched(table.sample(fraction=1, shuffle=True, seed=0))
    assert len(whole.tables["signals"]) and set(whole.tables["gaps"]["reference"]) == {"A"}
    assert "group D" in next(one for one in whole.findings if one.code == "unwatched")
    for month in MONTHS[13], MONTHS[26], MONTHS[35]:
        shorter = watched(table.filter(pl.col("day") <= month))
        for name in ("signals", "cusum"):
            assert shorter.tables[name].equals(whole.tables[name].filter(pl.col("date") <= month))
    points = whole.tables["cusum"].filter(group="C", metric="selection_rate")
    assert len(points) == 12  # Four people a month make a point each quarter.


def test_its_intervals_are_wider_than_one_audits_and_a_useless_model_never_passes():
    table, plain = months(), {key: value for key, value in MONITOR.items() if key != "date"}
    once, often = (
        one.tables["gaps"].drop_nulls("verdict")
        for one in (hp.audit_classifier(table, **plain), watched(table))
    )
    assert once["estimate"].equals(often["estimate"])
    assert (
        ((often["high"] - often["low"]) / (once["high"] - once["low"])).is_between(1.5, 1.65).all()
    )
    assert gate(watched, table.with_columns(pl.col("risk").shuffle(0)), require="no-excess") is None
    perfect = watched(table.with_columns(risk=2.0 * pl.col("sick")), require="within")
    assert perfect.decision == "clear" and perfect.passed


def test_weights_of_any_size_and_ready_decisions_are_watched():
    table = months(scores=-1).with_columns(weight=1000.0, flag=pl.col("risk") >= 0.2)
    plain = watched(table).tables["cusum"]
    assert np.allclose(
        watched(table, weight="weight").tables["cusum"]["evidence"], plain["evidence"]
    )
    ready = watched(table, score=None, threshold=None, prediction="flag").tables["cusum"]
    assert ready.equals(
        plain.filter(pl.col("metric") != "observed_expected").with_columns(ready["limit"])
    )


def test_it_says_when_the_span_is_over_or_nothing_is_watched():
    assert "past-the-span" in codes(watched(months(), span=12))
    assert gate(watched, months().filter(pl.col("day") < MONTHS[12]), require="no-excess") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline_until": "2019-01-01"}, "No row is in the baseline"),
        ({"baseline_until": None, "probability": False}, "A baseline is needed"),
        ({"group": "risk:q4"}, "other quantiles"),
        ({"prediction": "sick"}, "One model"),
        ({"date": "group"}, "not a date"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        watched(months(sizes=(60, 25)), **options)


LATE = pl.col("day") >= MONTHS[40]
IN_B = pl.col("group") == "B"


@pytest.mark.parametrize(
    ("lapse", "passes", "words"),
    [
        (pl.when(~LATE).then("risk"), False, "nothing for 100% of the rows for everyone"),
        (pl.when(~IN_B | (pl.col("day") != MONTHS[40])).then("risk"), False, "In 1 month from May"),
        (pl.when(~LATE).then("day"), None, "rows have no date"),
        (pl.when(IN_B & LATE).then(pl.lit("A")).otherwise("group").alias("group"), None, "no rows"),
    ],
)
def test_rows_that_stop_coming_never_pass_as_no_change(lapse, passes, words):
    table = months().with_columns(lapse)
    options = {**MONITOR, "baseline_until": "2020-12-31"}
    summary = hp.monitor(table, **options).summary
    assert words in summary and "no change" not in summary
    assert gate(hp.monitor, table, **options, require="no-excess") is passes


def test_scores_that_are_blank_at_a_steady_rate_are_no_lapse():
    table = months()
    kept = pl.Series(np.random.default_rng(1).random(len(table)) > 0.15)
    assert watched(table.with_columns(pl.when(kept).then("risk")), require="no-excess").passed


@pytest.mark.parametrize(("odds", "passes"), [(4, False), (1, True)])
def test_pending_periods_signal_a_rise_that_no_blank_could_undo(odds, passes):
    table = months(odds=odds).filter(pl.col("day") < MONTHS[29])
    blank = (pl.col("day") >= MONTHS[24]) & (pl.int_range(pl.len()) % 8 == 0)
    result = watched(table.with_columns(pl.when(~blank).then("sick")), require="no-excess")
    assert result.passed is passes and ("at least" in result.summary) != passes
    assert len(result.tables["signals"].filter(group="B", direction="up")) == (not passes)


def test_a_break_with_no_outcomes_yet_is_not_put_down_to_an_earlier_change_in_patients():
    table = months(sicker=1)
    assert set(watched(table).tables["changes"]["cause"]) == {"patients"}
    broken = table.with_columns(
        pl.when(~LATE).then("sick"),
        risk=pl.col("risk").pow(pl.when(IN_B & LATE).then(0.3).otherwise(1)),
    )
    result = watched(broken, require="no-excess")
    assert result.passed is False
    assert row(result, "changes", group="B", metric="selection_rate")["cause"] == "unclear"


def test_a_lapse_is_seen_where_each_period_has_few_rows():
    table = months(sizes=(5, 3)).with_columns(pl.when(~LATE).then("risk"))
    result = watched(table, require="no-excess")
    assert result.passed is False
    assert "In 8 months from May 2023 on, the model gave nothing for 100%" in result.summary


def test_one_early_row_of_a_misspelt_group_is_no_group_that_has_gone():
    first = pl.int_range(pl.len()) == 0
    table = months().with_columns(group=pl.when(first).then(pl.lit("Aa")).otherwise("group"))
    assert "group-gone" not in codes(hp.monitor(table, **MONITOR))
