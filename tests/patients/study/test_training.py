"""The fit: imbalance, weights, odds ratios and a user's own estimator."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import STUDY, cohort, row
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from small_study import TRAIN, marked

from healthparity import study


@pytest.mark.parametrize("features", [["a", "b"], ["a", "smoker", "sex"], ["smoker", "a:q3"]])
def test_each_kind_of_smote_learns(features):
    options = STUDY | {"feature": features, "test_share": 0.2}
    result = study(cohort(), **options, imbalance="smote", step="train")
    assert row(result, group="all", metric="auc")["low"] > 0.6


def test_patients_with_several_diseases_can_be_left_out():
    table = marked(cohort()).with_columns(other=(pl.col("c") > 1).cast(int))
    options = STUDY | {"outcome": ["sick", "other"], "test": "part=test", "step": "train"}
    every, single = (
        row(
            study(table, **options, single_disease=flag), "odds_ratios", outcome="sick", feature="c"
        )
        for flag in (False, True)
    )
    assert single["odds_ratio"] < 0.8 < 0.9 < every["odds_ratio"]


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


def test_odds_ratios_against_statsmodels():
    table = marked(cohort())
    result, rows = study(table, **STUDY, test="part=test", step="train"), table.filter(part="train")
    fit = sm.Logit(
        rows["sick"].to_numpy(),
        sm.add_constant(rows.select("a", "b", "c", pl.col("smoker") == "yes").to_numpy()),
    ).fit(disp=0)
    ratios = result.tables["odds_ratios"]
    assert np.log(ratios.select("estimate", "low", "high").to_numpy()) == pytest.approx(
        np.column_stack([fit.params, fit.conf_int()])[1:], abs=1e-5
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


def test_a_floor_on_sensitivity_holds_in_each_group():
    result = study(cohort(n=8000, plant="smoking"), **STUDY, step="train", min_sensitivity=0.8)
    assert row(result, group="female", metric="sensitivity")["estimate"] == pytest.approx(
        0.8, abs=0.05
    )


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(10, min_samples_leaf=20),
        make_pipeline(StandardScaler(), KNeighborsClassifier(40)),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["smoker"]), (StandardScaler(), ["a", "b"])),
            LogisticRegression(),
        ),
    ],
)
def test_own_estimators(estimator, tmp_path):
    table = marked(cohort(n=1500))
    result = study(
        table, **STUDY, estimator=estimator, refits=3, test="part=test", jobs=1, out=tmp_path
    )
    test = table.filter(part="test")
    area = roc_auc_score(test["sick"], result.artifacts["model"].predict(test)["sick_risk"])
    assert row(result, group="all", metric="auc")["estimate"] == pytest.approx(area) and area > 0.65
    assert hasattr(result.artifacts["estimator"], "classes_") and not hasattr(estimator, "classes_")
    assert {path.name for path in tmp_path.iterdir()} & {
        "model.json",
        "form.html",
        "model_card.html",
    } == {"model_card.html"}
