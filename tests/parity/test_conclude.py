"""One way to reach a conclusion: one verdict for a gap, a decision, and a summary."""

import re
from pathlib import Path

import polars as pl
import pytest
from helpers import AUDIT, STUDY, at_most_about, cohort, decisions, people, row
from statsmodels.stats.proportion import confint_proportions_2indep

import healthparity as hp
from healthparity.patients.study.remedies.makers import REMEDIES
from healthparity.regions.simulate import simulate_forecasts

DECIDED = {"outcome": "sick", "prediction": "flagged", "group": "site", "reference": "site=A"}
SOURCE = Path(hp.__file__).parent


def sites(cases, *rates, seed=0):
    groups = {name: (cases, cases, rate, 0.8) for name, rate in zip("ABCDEF", rates, strict=False)}
    return decisions(seed, **groups)


@pytest.mark.parametrize(
    ("table", "decision"),
    [
        (sites(4000, 0.8, 0.8), "clear"),
        (sites(100, 0.8, 0.8), "unsettled"),
        (sites(4000, 0.8, 0.75), "unsettled"),
        (sites(4000, 0.8, 0.6, 0.6, 0.6, 0.6, 0.6), "problem"),
        (sites(4000, 0.2, 0.2), "problem"),
        (sites(4000, 0.8), "unsettled"),
    ],
)
def test_the_decision_and_its_summary(table, decision):
    result = hp.audit_classifier(table, **DECIDED)
    assert result.decision == decision and result.summary.startswith(f"{decision.capitalize()}. ")
    assert len(re.findall(r"\.(?: |$)", result.summary)) <= 5 and len(result.summary.split()) <= 120
    assert result.summary in repr(result) and "--" not in result.summary


def test_a_finding_has_a_code_its_parts_and_whether_it_blocks():
    result = hp.audit_classifier(
        sites(4000, 0.8, 0.6).with_columns(pl.col("site").replace("B", "St. Mary's")), **DECIDED
    )
    first, gap = result.findings[0], row(result, "gaps", metric="sensitivity")
    assert (first.code, first.verdict, first.blocks) == ("gap", "exceeds", True)
    assert first.parts == {name: gap[name] for name in first.parts} and "estimate" in first.parts
    assert "St. Mary's" in first.lead and first == f"{first.lead} {first.rest}"
    assert not any(finding.blocks for finding in result.findings[1:])


def test_a_pass_says_how_large_a_gap_could_have_been_missed():
    result = hp.audit_classifier(sites(60, 0.8, 0.8), **DECIDED, require="no-excess")
    judged = result.tables["gaps"].drop_nulls("verdict")
    widest = judged.select(pl.max_horizontal(-pl.col("low"), "high").max()).item()
    assert result.passed and f"as large as {100 * widest:.0f} points" in result.gate_notes[0]
    assert result.gate_notes[0] in result.summary and result.gate_notes[0] in result.findings


def test_the_widest_pair_is_named_when_neither_is_the_reference():
    table = sites(30_000, 0.8, 0.835, 0.765)
    result = hp.audit_classifier(table, **DECIDED)
    assert (
        set(result.verdicts()) == {"within"} and "widest pair by site is C and B" in result.summary
    )
    pair = row(result, "widest_pairs")
    hits = [
        table.filter(site=pair[side], sick=1)["flagged"].sum() for side in ("group", "reference")
    ]
    expected = confint_proportions_2indep(hits[0], 30_000, hits[1], 30_000, method="newcomb")
    assert (pair["low"], pair["high"]) == pytest.approx(expected)
    assert (
        "widest_pairs" not in hp.audit_classifier(sites(30_000, 0.9, 0.84, 0.76), **DECIDED).tables
    )


def test_the_widest_of_many_equal_groups_is_seldom_named():
    named = sum(
        "widest_pairs"
        in hp.audit_classifier(sites(60, *[0.7] * 6, seed=seed), **DECIDED, margin=0.001).tables
        for seed in range(200)
    )
    assert at_most_about(named, 200)


@pytest.mark.parametrize("remedy", ["none", "reweighing", "per-group"])
@pytest.mark.parametrize("seed", range(4))
def test_a_gap_has_one_verdict_in_gaps_and_in_remedies(seed, remedy):
    table = cohort(seed, plant="systematic").with_columns(
        other=pl.col("a") + pl.col("b").shuffle(0) > 1
    )
    options = STUDY | {"outcome": ["sick", "other"], "group": ["sex", "smoker"]}
    result = hp.study(table, **options, step=["train", "remedies"], remedy=remedy)
    assert set(result.tables["remedies"]["remedy"]) == set(REMEDIES)
    rows = result.tables["remedies"].filter(remedy=remedy).to_dicts()
    assert len(rows) == 4
    for one in rows:
        which = {"outcome": one["outcome"], "group": one["gap_group"], "metric": one["gap_metric"]}
        gap = row(result, "gaps", **which)
        assert (gap["estimate"], gap["verdict"]) == (one["gap"], one["verdict"])


def test_a_hidden_subgroup_has_its_tables_verdict():
    table = sites(30_000, 0.8, 0.77).with_columns(sex=pl.int_range(pl.len()) % 2)
    options = DECIDED | {"group": "sex", "reference": (), "search": "site"}
    result = hp.audit_classifier(table, **options, require="within")
    (finding,) = (one for one in result.findings if one.code == "hidden-subgroup")
    assert finding.verdict == row(result, "subgroups", metric="sensitivity")["verdict"] == "within"
    assert result.passed


def test_a_hidden_subgroup_that_may_be_beyond_the_margin_is_not_clear():
    table = sites(8000, 0.8, 0.75).with_columns(sex=pl.int_range(pl.len()) % 2)
    options = DECIDED | {"group": "sex", "reference": (), "search": "site"}
    result = hp.audit_classifier(table, **options, require="within")
    assert row(result, "subgroups", metric="sensitivity")["verdict"] == "differs"
    assert (result.passed, result.decision) == (False, "unsettled")


def test_a_single_period_has_the_verdicts_of_the_whole():
    epidemic = hp.simulate_epidemic(80, 200)
    places = {"truth": epidemic.counts, "regions": epidemic.regions, "counts_are": "daily"}
    tables = hp.audit_forecasts(
        simulate_forecasts(epidemic), **places, group="kind", period="year"
    ).tables
    whole, period = (
        tables[name].filter(metric="wis")["p_adjusted"] for name in ("gaps", "period_gaps")
    )
    assert len(whole) == 12 and whole.equals(period)


def test_only_conclude_judges_and_gates():
    def users(pattern):
        files = (
            path for path in SOURCE.rglob("*.py") if re.search(pattern, path.read_text("utf-8"))
        )
        return {path.relative_to(SOURCE).as_posix() for path in files}

    assert users(r"(?<!def )\b(gate|decide)\(") == {"parity/conclude.py"}
    assert users(r"\bResult\(") == {"parity/conclude.py", "report/loading.py"}
    outside = {
        name for name in users(r"\b(ALPHA|holm|judge\()") if not re.match("parity|stats", name)
    }
    assert outside == {"regions/corrections/changes.py"}  # The paper's Mann-Whitney test.


def test_with_no_threshold_nothing_is_wrong_and_nothing_is_settled():
    result = hp.audit_classifier(people(n=30_000), **AUDIT | {"threshold": ()})
    assert result.decision == "unsettled" and "has no threshold" in result.summary


def test_missed_cases_lead_the_summary_even_in_the_reference():
    table = decisions(A=(4000, 8000, 0.5, 0.9), B=(3000, 6000, 0.8, 0.6))
    assert "% of cases for B and 5" in hp.audit_classifier(table, **DECIDED).summary.split(". ")[1]


def test_a_regression_that_is_too_low_for_everyone_says_so():
    table = people(n=9000).with_columns(predicted=pl.col("age") - 8 + pl.col("risk"))
    result = hp.audit_regression(table, outcome="age", prediction="predicted", group="site")
    assert re.search(r"is 7\.\d+ too low on average", result.summary)


def test_a_forecast_audit_says_how_good_the_forecasts_are_and_refuses_a_floor_in_cases():
    epidemic = hp.simulate_epidemic(80, 200)
    low = (
        simulate_forecasts(epidemic).filter(model_id="careful").with_columns(pl.col("value") * 0.4)
    )
    places = {
        "truth": epidemic.counts,
        "regions": epidemic.regions,
        "counts_are": "daily",
        "group": "kind",
    }
    result = hp.audit_forecasts(low, **places, ratio_margin=2)
    covered = result.tables["metrics"].filter(
        pl.col("horizon").is_null(), group="all", metric="coverage_95"
    )
    assert f"hold the truth {covered['estimate'][0]:.0%} of the time" in result.summary
    with pytest.raises(hp.InputError, match="per person"):
        hp.audit_forecasts(low, **places, floor="mae=5")
    assert hp.audit_forecasts(low, **places, floor="mae=5", per_person=False).decision == "problem"
