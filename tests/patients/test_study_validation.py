"""A study judges its model on everyone, and what it says does not hang on a seed or a unit."""

import numpy as np
import polars as pl
import pytest
from helpers import STUDY, at_most_about, cohort, row
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from healthparity import study

TRAIN = STUDY | {"step": "train"}
FEMALE = pl.col("sex") == "female"


def auc(result):
    return row(result, group="all", metric="auc")["estimate"]


def test_the_judged_figures_are_those_of_the_exported_model_on_new_people():
    new, errors = cohort(99, 50_000), []
    for seed in range(12):
        result = study(cohort(seed, 2500), **STUDY, step="deploy")
        assert row(result, "training")["n_train"] == row(result, "training")["n_test"] == 2500
        predicted = result.artifacts["model"].predict(new).with_columns(new["sick"])
        predicted = predicted.drop_nulls("sick_risk")
        truth = {
            "auc": roc_auc_score(predicted["sick"], predicted["sick_risk"]),
            "sensitivity": predicted.filter(sick=1)["sick_decision"].mean(),
            "specificity": 1 - predicted.filter(sick=0)["sick_decision"].mean(),
        }
        judged = {name: row(result, group="all", metric=name) for name in truth}
        errors.append([(one["estimate"] - truth[m]) / one["se"] for m, one in judged.items()])
    assert at_most_about(int((np.abs(errors) > 1.96).sum()), np.size(errors))
    assert np.abs(np.mean(errors, axis=0)).max() < 3 / np.sqrt(len(errors))


def test_many_features_of_noise_show_no_skill():
    random = np.random.default_rng(0)
    noise = {f"x{i}": random.normal(size=400) for i in range(60)}
    table = pl.DataFrame(noise | {"sick": random.random(400) < 0.4, "sex": ["f", "m"] * 200})
    result = study(table, **STUDY | {"feature": list(noise)}, step="deploy")
    fitted = (
        result.artifacts["model"].predict(table).with_columns(table["sick"]).drop_nulls("sick_risk")
    )
    assert roc_auc_score(fitted["sick"], fitted["sick_risk"]) > 0.68
    assert result.findings[0].code == "no-skill"


def test_the_auc_hardly_moves_with_the_seed_and_not_at_all_with_a_unit():
    table, options = cohort(n=1500), TRAIN | {"feature": ["a", "b:q4", "c", "smoker"]}
    areas = [auc(study(table, **options, seed=seed)) for seed in range(6)]
    assert np.ptp(areas) < 0.015
    other_units = table.with_columns(a=32 + 1.8 * pl.col("a"), b=pl.col("b") / 38.67)
    assert auc(study(other_units, **options)) == pytest.approx(areas[0], abs=1e-9)


def test_a_site_that_is_left_out_teaches_its_own_model_nothing():
    """Only site C's own rows could tell a model of its four times the odds."""
    table = cohort(n=4500).with_columns(site=pl.Series(["A", "B", "C"] * 1500))
    risk = expit(table["a"].to_numpy() - 2 + 1.4 * (table["site"] == "C").to_numpy())
    table = table.with_columns(sick=np.random.default_rng(1).random(4500) < risk)
    options = TRAIN | {"feature": ["a", "site"]}
    mixed = study(table, **options | {"group": ["sex", "site"]})
    apart = study(table, **options, site="site")
    ratios = [row(one, group="C", metric="observed_expected") for one in (mixed, apart)]
    assert ratios[0]["low"] < 1 < ratios[0]["high"] and ratios[1]["low"] > 2
    assert apart.decision == "problem" and row(apart, "training")["folds"] == 3


def test_weights_undo_a_sample_that_favoured_cases():
    everyone = cohort(n=12_000)
    kept = (pl.col("sick") == 1) | (pl.int_range(pl.len()) % 5 == 0)
    sample = everyone.filter(kept).with_columns(w=5 - 4 * pl.col("sick"))
    result = study(sample, **STUDY, weight="w", step="deploy")
    risk = result.artifacts["model"].predict(everyone)["sick_risk"]
    assert result.artifacts["model"].inputs()[0].mean == pytest.approx(0, abs=0.06)
    assert risk.mean() == pytest.approx(everyone["sick"].mean(), rel=0.05)
    assert row(result, group="all", metric="observed_expected")["estimate"] == pytest.approx(
        1, 0.02
    )


def test_odds_ratios_under_a_design_against_r(r, tmp_path):
    index = pl.int_range(pl.len())
    table = cohort(n=2000).with_columns(
        w=1 + index % 7 + 3 * pl.col("sick"), stratum=index % 10, psu=index % 200
    )
    table.write_csv(tmp_path / "d.csv")
    theirs = r(f"""
        design <- survey::svydesign(~psu, strata = ~stratum, weights = ~w,
                                    data = read.csv("{tmp_path / "d.csv"}"))
        fit <- survey::svyglm(sick ~ a + b + c + smoker, design, family = quasibinomial)
        unname(cbind(coef(fit), survey::SE(fit))[-1, ])""")
    result = study(table, **TRAIN, weight="w", strata="stratum", cluster="psu")
    estimate, high = np.log(result.tables["odds_ratios"]["estimate", "high"].to_numpy().T)
    assert estimate == pytest.approx(np.array(theirs)[:, 0], abs=1e-5)
    # The critical value is Student's, on about 180 degrees of freedom.
    assert (high - estimate) / np.array(theirs)[:, 1] == pytest.approx(1.973, abs=0.002)


def reads_high(seed, n=3000):
    return cohort(seed, n).with_columns(pl.col("a") + 0.7 * FEMALE)


def bias_in(table, features=("a", "b", "smoker")):
    result = study(table, **STUDY | {"feature": list(features)}, step="bias", refits=20)
    return row(result, "conclusions")


def test_a_device_that_reads_high_in_one_group_is_systematic_bias_in_calibration():
    found = [bias_in(reads_high(seed)) for seed in range(10)]
    assert all(one["conclusion"] in ("systematic", "both") for one in found)
    assert at_most_about(sum(one["shown_in"] != "calibration" for one in found), 10)


def test_an_offset_that_the_groups_own_rows_would_teach_is_sampling_bias():
    found = [bias_in(reads_high(seed), ["a", "b", "smoker", "sex"]) for seed in range(10)]
    assert all(one["conclusion"] in ("sampling", "both") for one in found)
    assert at_most_about(sum(one["conclusion"] == "both" for one in found), 10)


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


def test_age_is_no_proxy_for_its_own_bands():
    table = cohort(n=1500).with_columns(age=50 + 10 * pl.col("a"))
    table = table.with_columns(
        age_band=pl.when(pl.col("age") < 50).then(0).otherwise(1), old=pl.col("age") > 55
    )
    options = {"outcome": "sick", "feature": ["age", "b"], "step": "appropriateness"}
    for group, status in (("age:45,55", "passed"), ("age_band", "passed"), ("old", "failed")):
        assert (
            row(study(table, **options, group=group), "checks", code="proxy-feature")["status"]
            == status
        )


def test_ties_among_rounded_measurements_are_not_taken_for_copied_patients():
    def status(table):
        result = study(
            table, **STUDY | {"feature": ["a", "b", "c"]}, step="appropriateness", test_share=0.2
        )
        return row(result, "checks", code="patient-on-both-sides")["status"]

    for seed in range(15):
        table = cohort(seed, 600, "systematic").with_columns((pl.col("a", "b", "c") * 10).round())
        assert status(table) == "not applicable"
    exact = cohort(n=600)
    assert status(pl.concat([exact, exact.head(30)])) == "failed"


def test_the_form_is_warned_of_a_group_ranked_backwards_and_of_wrong_risks_at_a_held_out_site():
    few = FEMALE & (pl.int_range(pl.len()) % 2 == 0)
    table = cohort().with_columns(kind=few, a=pl.when(few).then(-pl.col("a")).otherwise("a"))
    result = study(table, **STUDY | {"group": "kind", "feature": "a"}, step="deploy")
    assert "backwards" in result.summary
    assert any(
        w.kind == "fault" and "backwards" in w.text for w in result.artifacts["model"].warnings
    )

    table = cohort(n=4000).with_columns(site=pl.int_range(pl.len()) % 2)
    table = table.filter((pl.col("site") == 0) | (pl.col("sick") == 1) | (pl.col("c") > 0.9))
    result = study(table, **STUDY | {"feature": ["a", "b"]}, test="site=1", step="deploy")
    assert "cannot be taken at their word" in result.summary.split(". ")[1]
    assert any("at their word" in one.text for one in result.artifacts["model"].warnings)


def test_a_group_that_is_ranked_less_well_gets_no_remedy_that_levels_down():
    table = cohort(n=4000)
    table = table.with_columns(a=pl.when(FEMALE).then(pl.col("a").shuffle(0)).otherwise("a"))
    result = study(table, **STUDY | {"feature": ["a", "b"]}, refits=2)
    penalty, start = (row(result, "remedies", remedy=name) for name in ("penalty", "none"))
    assert abs(penalty["gap"]) < abs(start["gap"]) and penalty["auc"] < start["auc"]
    assert row(result, "recommendation")["remedy"] in ("none", "recalibrate", "model-per-group")
    assert result.decision == "problem" and "is bias by sex" in result.summary
