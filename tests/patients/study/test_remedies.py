"""The remedies, and which is advised."""

import numpy as np
import polars as pl
import pytest
from helpers import STUDY, cohort, row
from scipy.special import expit
from small_study import FEMALE, reads_high

from healthparity import study


def test_remedies_do_what_they_say():
    table = study(cohort(n=5000, plant="smoking"), **STUDY, step="remedies").tables["remedies"]
    gaps = dict(table.select("remedy", pl.col("gap").abs()).rows())
    assert gaps["none"] > 0.3 and all(
        gaps[name] < gaps["none"] / 2 for name in ("penalty", "per-group")
    )


def test_a_remedy_is_recommended_only_for_a_real_gap():
    fair = study(cohort(), **STUDY, step="remedies")
    assert row(fair, "recommendation", outcome="sick")["remedy"] == "none"
    # Women read lower on the one feature that matters, at the same risk.
    table = cohort(n=8000).with_columns(pl.col("a") - (pl.col("sex") == "female"))
    options = STUDY | {"feature": ["a", "b", "smoker"], "step": "remedies"}
    assert row(study(table, **options), "recommendation")["remedy"] == "recalibrate"
    result = study(table, **options, criterion="equalized-odds", test_share=0.2)
    recommended = row(result, "recommendation")["remedy"]
    assert recommended in ("recalibrate", "per-group", "model-per-group")
    assert "each decision needs sex" in result.summary
    assert row(result, "steadiness", remedy=recommended)["splits"] == 5


def test_advice_is_for_the_attribute_with_the_gap_and_can_be_followed_for_each_disease():
    table = reads_high(0, 4000).with_columns(
        ward=pl.int_range(pl.len()) % 2,
        other=pl.col("b") - 1 > cohort(1, 4000)["a"],
    )
    options = {
        "outcome": ["sick", "other"],
        "feature": ["a", "b", "smoker"],
        "group": ["ward", "sex"],
    }
    result = study(table, **options, refits=20)
    assert result.tables["recommendation"]["remedy"].to_list() == ["recalibrate", "none"]
    assert "for other there is no bias that" in result.summary
    assert "wrong risks" in row(result, "answers", outcome="sick")["why"]
    assert any("sick=recalibrate:sex" in step for step in result.next_steps)

    # Causes and remedies are about the very gaps that are judged.
    keys = ["outcome", "attribute", "group", "metric"]
    both = result.tables["causes"].join(result.tables["gaps"], on=keys)
    assert len(both) and both["gap"].equals(both["estimate"])
    assert (
        row(result, "remedies", outcome="sick", remedy="none", attribute="sex")["verdict"]
        == "exceeds"
    )

    mended = study(table, **options, remedy="sick=recalibrate:sex", refits=20)
    assert "after the remedy recalibrate by sex, as advised" in mended.summary
    assert not any("run again" in step for step in mended.next_steps)
    assert [one.split_by for one in mended.artifacts["model"].diseases] == ["sex", None]
    new = reads_high(2, 60_000)
    new = new.with_columns(mended.artifacts["model"].predict(new)["sick_risk"]).drop_nulls()
    ratios = new.group_by("sex").agg(pl.sum("sick") / pl.sum("sick_risk"))["sick"]
    assert ratios.to_numpy() == pytest.approx(1, abs=0.1)


def test_right_risks_get_no_remedy_unless_equal_rates_are_asked_for():
    table = cohort(n=12_000).with_columns(pl.col("a") + 0.8 * FEMALE)
    risk = expit(table["a"].to_numpy() - 2)
    table = table.with_columns(sick=np.random.default_rng(1).random(12_000) < risk)
    result = study(table, **STUDY | {"feature": "a"}, step=["train", "remedies"])
    assert (
        result.decision == "trade-off" and "base rates" in row(result, "recommendation")["reason"]
    )


def test_the_remedies_table_gives_the_gravest_verdict_and_not_the_widest_estimate():
    """A small group's wide estimate is unsure, and a large group's narrower gap is sure."""
    small = cohort(1, 60).with_columns(pl.col("a") - 1, sex=pl.lit("other"))
    table = pl.concat([cohort(n=6000).with_columns(pl.col("a") + 0.4 * FEMALE), small])
    result = study(table, **STUDY | {"feature": ["a", "b", "smoker"]}, step=["train", "remedies"])
    rates = result.tables["gaps"].filter(pl.col("metric").is_in(["sensitivity", "specificity"]))
    sure = rates.filter(verdict="exceeds")["estimate"].abs().max()
    listed = row(result, "remedies", remedy="none")
    assert listed["verdict"] == "exceeds" and abs(listed["gap"]) == sure
    assert rates["estimate"].abs().max() > sure


def test_a_group_that_is_ranked_less_well_gets_no_remedy_that_levels_down():
    table = cohort(n=4000)
    table = table.with_columns(a=pl.when(FEMALE).then(pl.col("a").shuffle(0)).otherwise("a"))
    result = study(table, **STUDY | {"feature": ["a", "b"]}, refits=2)
    penalty, start = (row(result, "remedies", remedy=name) for name in ("penalty", "none"))
    assert abs(penalty["gap"]) < abs(start["gap"]) and penalty["auc"] < start["auc"]
    assert row(result, "recommendation")["remedy"] in ("none", "recalibrate", "model-per-group")
    assert result.decision == "problem" and "is bias by sex" in result.summary
