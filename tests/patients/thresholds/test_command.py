"""`thresholds`: its rules, their costs, and which is recommended."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import people, row
from scipy.stats import norm

from healthparity import InputError, choose_thresholds, load_model

USUAL = {"outcome": "sick", "score": "risk", "group": "site"}


def shifted(n=40_000, groups=3, seed=0):
    """Equally good scores, which read lower in each group than in the one before."""
    random = np.random.default_rng(seed)
    site, sick = random.integers(0, groups, n), random.random(n) < 0.3
    return pl.DataFrame(
        {"sick": sick, "site": site, "risk": random.normal(1.5 * sick - 2 * site / groups)}
    )


def test_per_group_cut_offs_undo_a_known_shift_in_twenty_groups():
    result = choose_thresholds(shifted(400_000, 20), **USUAL, margin=0.02, reference="site=0")
    cuts = result.tables["thresholds"].filter(rule="per-group")["threshold"].to_numpy()
    assert cuts == pytest.approx(0.75 - np.arange(20) / 10, abs=0.2)
    assert any("No useful shared rule" in finding for finding in result.findings)
    assert result.artifacts["rule"] == result.artifacts["rule-per-group"]


def test_costs_are_those_of_the_known_distributions():
    result = choose_thresholds(shifted(), **USUAL, threshold=0.75, reference="site=0")
    cut = row(result, "thresholds", rule="per-group", group="2")["threshold"]
    missed = [300 * norm.cdf(c + 4 / 3 - 1.5) for c in (0.75, cut)]
    cost = row(result, "costs", rule="per-group", group="2", metric="missed_per_1000")
    assert cost["n"] == pytest.approx(40_000 / 6, rel=0.03)
    # Twice the interval's half-width is four standard errors.
    assert abs(cost["estimate"] - missed[1]) < cost["high"] - cost["low"] < 15
    assert (
        abs(cost["change"] - (missed[1] - missed[0]))
        < cost["change_high"] - cost["change_low"]
        < 25
    )


def test_levelling_down_is_named():
    table = shifted(groups=2).with_columns(
        risk=pl.col("risk") + pl.col("site") * (1 - pl.col("sick") * 0.7)
    )
    result = choose_thresholds(
        table, **USUAL, threshold=0.3, criterion="equal-opportunity", reference="site=0"
    )
    assert any(
        "makes 0 worse off" in finding and "more cases missed" in finding
        for finding in result.findings
    )


def test_a_floor_on_sensitivity_and_error_costs():
    def sensitivities(**options):
        metrics = choose_thresholds(shifted(), **USUAL, **options).tables["metrics"]
        return metrics.filter(rule="per-group", metric="sensitivity")["estimate"]

    assert sensitivities().max() < 0.88 < sensitivities(min_sensitivity=0.9).min()
    assert sensitivities(miss_cost=1).max() < 0.7 and sensitivities(miss_cost=10).min() > 0.85
    with pytest.raises(InputError, match="--min-sensitivity"):
        choose_thresholds(
            people().with_columns(risk=pl.col("sick") * 0.0), **USUAL, min_sensitivity=1
        )


def test_the_crossing_of_two_known_curves():
    random = np.random.default_rng(0)
    site, sick = random.integers(0, 2, 400_000), random.random(400_000) < 0.5
    risk = np.where(
        sick,
        random.normal(np.where(site, 2, 1.5), np.where(site, 2, 1)),
        random.normal(size=400_000),
    )
    crossing = row(choose_thresholds(outcome=sick, score=risk, group=site), "crossings")
    # (t - 1.5) / 1 = (t - 2) / 2 at t = 1.
    assert [crossing[name] for name in ("sensitivity", "specificity")] == pytest.approx(
        [norm.cdf(0.5), norm.cdf(1)], abs=0.01
    )


def test_the_rule_is_deterministic_and_applies_to_new_rows(tmp_path):
    table = shifted(4000).with_columns(-pl.col("risk"))
    options = {**USUAL, "lower_is_positive": True, "rule": "per-group"}
    result = choose_thresholds(table, **options, out=tmp_path)
    again = choose_thresholds(table.reverse(), **options)
    assert all(again.tables[name].equals(result.tables[name]) for name in ("thresholds", "gaps"))
    rule = load_model(tmp_path / "rule.json")
    cuts = dict(
        result.tables["thresholds"].filter(rule="per-group").select("group", "threshold").rows()
    )
    expected = table["risk"] <= table["site"].cast(str).replace_strict(cuts)
    assert (
        rule.predict(table)["decision"] == expected.cast(int)
    ).all() and 0.2 < expected.mean() < 0.6
    for new, message in (
        ({"site": [7], "risk": [0.1]}, "not among"),
        ({"site": [0, None], "risk": [1, 1]}, "no value"),
        ({"site": [0], "risk": [None]}, "not a negative"),
    ):
        with pytest.raises(InputError, match=message):
            rule.predict(new)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "newer"),
        ({"cutoffs": {}}, "not a sound"),
        ({"cutoffs": {"threshold": "NaN"}}, "not a sound"),
        ({"format": None}, "not a saved"),
    ],
)
def test_a_damaged_rule_is_refused(tmp_path, change, message):
    rule = {"format": 1, "kind": "threshold rule", "score": "risk", "cutoffs": {"threshold": 0.5}}
    (tmp_path / "rule.json").write_text(json.dumps(rule))
    assert load_model(tmp_path / "rule.json").predict({"risk": [0.4, 0.5]})[
        "decision"
    ].to_list() == [0, 1]
    (tmp_path / "rule.json").write_text(json.dumps(rule | change))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "rule.json")


def test_on_nhanes_with_its_design(data):
    result = choose_thresholds(
        data / "patients/nhanes_copd_scores.csv",
        outcome="copd",
        score="risk",
        group="race_ethnicity",
        threshold=0.19,
        weight="survey_weight",
        cluster="survey_psu",
        strata="survey_stratum",
    )
    assert any("No useful shared rule" in finding for finding in result.findings)
    rates = result.tables["metrics"].filter(
        pl.col("metric").is_in(["sensitivity", "specificity"]), group="all"
    )
    youden = dict(rates.group_by("rule").agg(pl.sum("estimate") - 1).rows())
    assert youden["per-group"] > youden["starting"] / 2


def test_further_groups_are_reported_and_do_not_change_the_rule():
    alone, more = (
        choose_thresholds(people(n=3000), **USUAL | {"group": groups})
        for groups in (["site"], ["site", "sex"])
    )
    assert alone.tables["thresholds"].equals(more.tables["thresholds"])
    assert any("by sex" in finding for finding in more.findings)


COPD = {"outcome": "copd", "score": "risk", "group": "race_ethnicity"}


@pytest.mark.parametrize("seed", range(3))
def test_on_nhanes_no_rule_is_steadily_worth_its_missed_cases(data, seed):
    result = choose_thresholds(data / "patients/nhanes_copd_scores.csv", **COPD, seed=seed)
    assert row(result, "recommendation")["remedy"] == "none"
    assert result.summary.split(". ")[1].startswith("Keep the best plain cut-off")
    assert not any("meets equalized odds on" in finding for finding in result.findings)
    assert result.artifacts["rule"].cutoffs.attribute is None


@pytest.mark.parametrize("design", [{}, {"cluster": "clinic"}])
def test_renaming_the_groups_moves_no_cut_off(design):
    table = shifted(3000).with_columns(pl.col("risk").round(1), clinic=np.arange(3000) % 40)
    renamed = table.reverse().with_columns(site=2 - pl.col("site"), clinic=99 - pl.col("clinic"))
    first, second = (choose_thresholds(one, **USUAL, **design).tables for one in (table, renamed))
    back = second["thresholds"].with_columns(group=(2 - pl.col("group").cast(int)).cast(str))
    assert back.sort("rule", "group").equals(first["thresholds"].sort("rule", "group"))
    assert first["steadiness"].equals(second["steadiness"])


def test_a_planted_shift_gets_a_cut_off_for_each_group():
    result = choose_thresholds(shifted(), **USUAL, threshold=0.75)
    assert row(result, "recommendation")["remedy"] == "per-group"
    assert "each decision needs site" in result.summary and "fewer cases missed" in result.summary
    # Site 2 reads 4/3 lower than site 0.
    known = norm.cdf(0.75) - norm.cdf(0.75 - 4 / 3)
    gaps = choose_thresholds(shifted(), **USUAL, threshold=0.75, reference="site=0")
    assert row(gaps, "steadiness", rule="starting")["gap"] == pytest.approx(known, abs=0.03)


def test_with_a_fair_score_the_saved_rule_changes_no_decision():
    results = [choose_thresholds(people(seed, 2000), **USUAL, threshold=0.3) for seed in range(10)]
    kept = [one for one in results if row(one, "recommendation")["remedy"] == "none"]
    assert len(kept) >= 9
    new = people(99)
    assert (kept[0].artifacts["rule"].predict(new)["decision"] == (new["risk"] >= 0.3)).all()


def test_a_narrower_gap_is_not_bought_with_many_missed_cases():
    options = {**USUAL, "threshold": -1, "criterion": "equalized-odds"}
    result = choose_thresholds(shifted(10_000), **options)
    steadiness = row(result, "steadiness", rule="per-group")
    assert (steadiness["narrower"], steadiness["better"]) == (20, 0)
    assert row(result, "recommendation")["remedy"] == "none"
    asked = choose_thresholds(shifted(10_000), **options, rule="per-group")
    assert asked.artifacts["rule"] == result.artifacts["rule-per-group"]
    borne = choose_thresholds(shifted(10_000), **options, miss_cost=2)
    assert row(borne, "recommendation")["remedy"] == "per-group"


def test_a_cut_off_under_the_least_sensitivity_is_not_kept():
    result = choose_thresholds(people(n=4000), **USUAL, threshold=0.6, min_sensitivity=0.8)
    assert row(result, "recommendation")["remedy"] == "shared"
    assert result.artifacts["rule"].cutoffs.threshold < 0.4
