"""No group escapes a verdict by being blank, small, excluded or merged away."""

import re

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, decisions, gate, people, row

import healthparity as hp
from healthparity.regions.simulate import simulate_forecasts

DECIDED = {"outcome": "sick", "prediction": "flagged", "group": "site"}


@pytest.mark.parametrize("label", [None, "NA", "Unknown"])
def test_a_blank_group_is_judged_as_unknown_is(label):
    table = decisions(
        A=(3000, 8000, 0.85, 0.8), B=(2500, 6000, 0.85, 0.8), x=(1500, 9000, 0.2, 0.8)
    )
    table = table.with_columns(pl.col("site").replace("x", label))
    result = hp.audit_classifier(table, **DECIDED, require="within")
    gap = row(result, "gaps", group=label or "(missing)", metric="sensitivity")
    assert (gap["verdict"], result.passed, result.decision) == ("exceeds", False, "problem")
    assert re.search(rf"more often missed in .*{label or 'missing'}", result.findings[0])


@pytest.mark.parametrize("label", [None, "Unknown"])
def test_it_is_never_the_reference_nor_a_reason_to_call_the_reference_worse_off(label):
    table = decisions(A=(900, 3000, 0.7, 0.8), B=(900, 2000, 0.7, 0.8), x=(900, 4000, 0.95, 0.8))
    result = hp.audit_classifier(table.with_columns(pl.col("site").replace("x", label)), **DECIDED)
    assert set(result.tables["gaps"]["reference"]) == {"A"}
    assert result.findings[0].verdict == "exceeds" and "more often missed" not in " ".join(
        result.findings
    )


def test_every_other_audit_judges_a_blank_group_too():
    random, blank = np.random.default_rng(0), pl.col("site") == "C"
    table = people(n=12_000).with_columns(
        risk=pl.when(blank).then(pl.col("risk") / 4).otherwise("risk"),
        site=pl.when(~blank).then("site"),
    )
    patients = cohort(n=20_000, plant="systematic").with_columns(
        sex=pl.when(sex="male").then(pl.Series(random.choice(["x", "y"], 20_000)))
    )
    epidemic = hp.simulate_epidemic(200, 300, remote_deaths_reported=0.3)
    regions = epidemic.regions.with_columns(pl.col("kind").replace("Remote", None))
    places = {"regions": regions, "counts_are": "daily", "group": "kind"}
    for result in (
        hp.audit_regression(table, outcome="sick", prediction="risk", group="site"),
        hp.choose_thresholds(table, outcome="sick", score="risk", group="site", rule="shared"),
        hp.study(patients, **STUDY, step="train"),
        hp.audit_forecasts(simulate_forecasts(epidemic), truth=epidemic.counts, **places),
        hp.audit_corrections(counts=epidemic.counts, horizon=7, **places),
    ):
        assert "exceeds" in result.tables["gaps"].filter(group="(missing)")["verdict"], result.kind
        assert result.decision == "problem"


@pytest.mark.parametrize("labels", [["one", "one."], ["one"], ["one", "one", "Unknown"]])
def test_an_attribute_with_one_known_group_passes_no_gate(labels):
    table = people(n=20_000).with_columns(gene=np.resize(labels, 20_000))
    options = AUDIT | {"group": ["sex", "gene"]}
    assert gate(hp.audit_classifier, table, **options | {"group": "sex"}, require="within")
    assert gate(hp.audit_classifier, table, **options, require="no-excess") is None
    result = hp.audit_classifier(table, **options)
    assert result.decision == "unsettled" and '"gene"' in result.summary


@pytest.mark.parametrize(
    ("found", "verdict"), [(0, "exceeds"), (0.6, "inconclusive"), (1, "inconclusive")]
)
def test_under_ten_cases_can_exceed_and_cannot_be_within(found, verdict):
    table = decisions(A=(2000, 8000, 0.85, 0.8), B=(9, 600, found, 0.8))
    result = hp.audit_classifier(table, **DECIDED, margin=0.4)
    assert row(result, "gaps", metric="sensitivity")["verdict"] == verdict
    assert (result.decision == "problem") == (verdict == "exceeds")


@pytest.mark.parametrize(
    ("lost", "passed"),
    [
        (pl.col("site") == "B", None),
        (pl.col("site") == "A", None),
        ((pl.col("site") == "B") & (pl.col("sick") == 1), None),
        (pl.lit(True), True),
    ],
)
def test_a_group_that_loses_more_of_its_rows_passes_no_gate(lost, passed):
    table = decisions(A=(4000, 90_000, 0.85, 0.8), B=(4000, 80_000, 0.85, 0.8))
    lost &= pl.Series(np.random.default_rng(1).random(len(table)) < 0.45)
    table = table.with_columns(flagged=pl.when(~lost).then("flagged"))
    assert gate(hp.audit_classifier, table, **DECIDED, require="within") is passed
    codes = [finding.code for finding in hp.audit_classifier(table, **DECIDED).findings]
    assert codes.count("uneven-loss") == (not passed)


def test_so_it_is_for_a_regression_for_cut_offs_and_for_a_blank_group():
    table = people(n=30_000)
    lost = (pl.col("site") == "B") & (pl.col("age") < 45)
    options = {"outcome": "sick", "score": "risk", "group": "site", "require": "no-excess"}
    uneven = table.with_columns(risk=pl.when(~lost).then("risk"))
    unseen = table.with_columns(pl.when(pl.col("site") != "B").then(pl.col("risk", "site")))
    for command in (hp.audit_regression, hp.choose_thresholds):
        assert [gate(command, one, **options) for one in (table, uneven, unseen)] == [
            True,
            None,
            None,
        ]


def test_need_that_is_missing_for_one_group_passes_no_gate():
    table = people(n=9000).with_columns(
        need=pl.when((pl.col("site") != "B") | (pl.col("sex") == "male")).then("age")
    )
    options = {"outcome": "sick", "prediction": "risk", "group": "site", "require": "no-excess"}
    assert [gate(hp.audit_regression, table, **options, need=need) for need in ("age", "need")] == [
        True,
        None,
    ]


def test_cases_that_are_lost_more_often_than_non_cases_qualify_the_summary():
    table = decisions(A=(4000, 8000, 0.8, 0.8), B=(4000, 8000, 0.8, 0.8))
    table = table.with_columns(
        flagged=pl.when(pl.col("flagged") | (pl.col("sick") == 0)).then("flagged")
    )
    summary = hp.audit_classifier(table, **DECIDED).summary
    assert (
        summary.startswith("Clear on what was judged") and "% of the cases were excluded" in summary
    )
