"""The checks of whether the data suit the model."""

import numpy as np
import polars as pl
import pytest
from helpers import STUDY, cohort, row
from sklearn.metrics import roc_auc_score
from small_study import failed, marked

from healthparity import study
from healthparity.patients.features import Feature
from healthparity.patients.study.appropriateness.checks import univariate_auc


def test_the_checks(tmp_path):
    assert failed(study(cohort(), **STUDY, step="appropriateness")) == set()
    index = pl.int_range(pl.len())
    table = marked(cohort(n=1500)).with_columns(
        leak=pl.col("sick") * 5 + pl.col("c"),
        height=pl.col("b") + 2 * (pl.col("sex") == "male"),
        b=pl.when((pl.col("sex") == "male") | (index % 3 > 0)).then("b"),
        patient=index // 2,
    )
    (tmp_path / "context.toml").write_text(
        'question = "Who is ill?"\n[expected]\na = "lowers"\nsmoker = "raises"\n'
    )
    result = study(
        table,
        **STUDY | {"feature": ["a", "b", "smoker", "leak", "height"]},
        step="appropriateness",
        test="part=test",
        cluster="patient",
        context=tmp_path / "context.toml",
        target_sample=table.with_columns(pl.col("a") + 1),
    )
    assert failed(result) == {
        ("outcome-leak", "leak"),
        ("proxy-feature", "height"),
        ("uneven-missingness", "b"),
        ("unexpected-sign", "a"),
        ("population-shift", "a"),
        ("patient-on-both-sides", None),
    }
    assert result.tables["context"]["answer"].to_list() == ["Who is ill?"] + ["unanswered"] * 4
    rare = cohort().filter((pl.col("sick") == 0) | (index % 14 == 0))
    assert {
        code for code, _ in failed(study(rare, **STUDY, step="appropriateness", test_share=0.4))
    } == {"few-cases-per-feature", "class-imbalance"}
    assert ("patient-on-both-sides", None) in failed(
        study(pl.concat([cohort(n=500)] * 2), **STUDY, step="appropriateness")
    )
    assert failed(study(table, **STUDY, step="appropriateness", cluster="patient")) == {
        ("uneven-missingness", "b")
    }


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


def test_a_features_own_auc_against_scikit_learn():
    random = np.random.default_rng(0)
    codes, half = random.integers(0, 12, 900), np.arange(900) % 2
    target = random.random(900) < 0.2 + 0.05 * (codes % 5)
    others = [(codes == code) & (half != side) for code, side in zip(codes, half, strict=True)]
    rates = [(target[rows].sum() + target.mean()) / (rows.sum() + 1) for rows in others]
    feature = Feature("ward", codes * 1.0, [str(code) for code in range(12)])
    assert univariate_auc(feature, [target]) == pytest.approx(roc_auc_score(target, rates))
