"""A study judges its model on people it did not see, whatever the seed or the unit."""

import numpy as np
import polars as pl
import pytest
from helpers import STUDY, at_most_about, cohort, row
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from small_study import TRAIN, marked

from healthparity import study

IMBALANCE = ["class-weight", "under-sample", "smote", "ensemble", "none"]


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


@pytest.mark.parametrize("imbalance", IMBALANCE)
def test_shuffled_outcomes_give_no_skill(imbalance):
    areas = []
    for seed in range(8):
        table = cohort(seed, 2000).with_columns(pl.col("sick").shuffle(seed))
        areas.append(
            row(
                study(table, **STUDY, imbalance=imbalance, step="train", test_share=0.2),
                group="all",
                metric="auc",
            )
        )
    assert abs(np.mean([area["estimate"] for area in areas]) - 0.5) < 3 * np.mean(
        [area["se"] for area in areas]
    ) / np.sqrt(8)


@pytest.mark.parametrize("imbalance", IMBALANCE)
def test_held_out_rows_shape_nothing(imbalance):
    table = marked(cohort(n=1000))
    changed = table.with_columns(
        pl.when(part="test").then(1 - pl.col(name)).otherwise(name).alias(name)
        for name in ("sick", "a", "b")
    )
    options = STUDY | {
        "feature": ["a", "b:q3", "smoker"],
        "imbalance": imbalance,
        "test": "part=test",
        "step": "deploy",
    }
    first, second = (
        study(rows, **options).artifacts["model"].predict(table)["sick_risk"]
        for rows in (table, changed)
    )
    assert first.equals(second)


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
