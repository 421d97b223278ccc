"""The refits tell systematic bias from sampling bias, and seldom find what is not there."""

import polars as pl
import pytest
from helpers import STUDY, at_most_about, cohort, row
from small_study import FEMALE, reads_high

from healthparity import study


def bias_in(table, features=("a", "b", "smoker")):
    result = study(table, **STUDY | {"feature": list(features)}, step="bias", refits=20)
    return row(result, "conclusions")


@pytest.mark.parametrize("plant", ["systematic", "sampling"])
def test_planted_bias_is_told_apart(plant):
    found = [
        row(study(cohort(seed, plant=plant), **STUDY, step="bias", refits=100), "conclusions")[
            "conclusion"
        ]
        for seed in range(20)
    ]
    # The other test may raise a false alarm, but only as often as any test does.
    assert set(found) <= {plant, "both"} and at_most_about(found.count("both"), 20)


@pytest.mark.long
def test_no_bias_is_seldom_called_bias():
    found = [
        row(study(cohort(seed, 1500), **STUDY, step="bias", refits=100), "conclusions")[
            "conclusion"
        ]
        for seed in range(200)
    ]
    assert at_most_about(200 - found.count("none found"), 200)


def test_a_device_that_reads_high_in_one_group_is_systematic_bias_in_calibration():
    found = [bias_in(reads_high(seed)) for seed in range(10)]
    assert all(one["conclusion"] in ("systematic", "both") for one in found)
    assert at_most_about(sum(one["shown_in"] != "calibration" for one in found), 10)


def test_an_offset_that_the_groups_own_rows_would_teach_is_sampling_bias():
    found = [bias_in(reads_high(seed), ["a", "b", "smoker", "sex"]) for seed in range(10)]
    assert all(one["conclusion"] in ("sampling", "both") for one in found)
    assert at_most_about(sum(one["conclusion"] == "both" for one in found), 10)


def test_the_experiment_varies_every_group_but_the_reference():
    table = cohort(n=6000).with_columns(site=pl.int_range(pl.len()) % 7 % 4)
    composition = study(table, **STUDY | {"group": "site"}, step="bias", refits=20).tables[
        "composition"
    ]
    assert len(composition) == 3 * 5 * 5 and set(composition["n_train"]) == {500}
    assert set(composition["share"]) == {0.5, 0.375, 0.25, 0.125, 0}
    assert composition.filter(pl.col("group") != "all")["n_test"].n_unique() == 1


def test_instability_is_noted():
    # Men tell almost nothing of a feature that hardly varies among them.
    steady = cohort(n=6000)
    narrow = steady.with_columns(
        pl.when(sex="male").then(pl.col(name).shuffle(0) / 8).otherwise(name).alias(name)
        for name in "bc"
    )
    noted = [
        any("less stable" in f for f in study(table, **STUDY, step="bias", refits=200).findings)
        for table in (steady, narrow)
    ]
    assert noted == [False, True]


def test_a_group_too_small_for_the_experiment_is_said_to_be():
    result = study(cohort(n=220), **STUDY, test_share=0.4)
    assert (
        row(result, "conclusions")["conclusion"] == "not tested"
        and "no test of bias" in result.summary
        and any("about 25 cases" in finding for finding in result.findings)
    )


def test_a_feature_that_is_constant_in_a_refit_breaks_no_tie():
    """With no women to train on, sex has no effect, and everyone is ranked by smoking alone."""
    table = cohort(n=1500).with_columns(woman=FEMALE.cast(int))
    result = study(table, **STUDY | {"feature": ["smoker", "woman"]}, step="bias", refits=50)
    everyone = row(result, "composition", share=0, group="all")
    assert everyone["auc_iqr"] == 0 and everyone["auc_median"] > 0.5
    assert row(result, "mean_coefficients", share=0, feature="woman")["coefficient"] == 0
