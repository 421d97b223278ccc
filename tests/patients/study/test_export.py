"""The exported model gives what the report claims, at the clinic's prevalence."""

import json

import polars as pl
import pytest
import statsmodels.api as sm
from helpers import STUDY, cohort, row
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from small_study import FEMALE, marked

from healthparity import load_model, study
from healthparity.patients.study.remedies.makers import REMEDIES


@pytest.fixture(scope="module")
def target():
    others = cohort(99, 400_000)
    return pl.concat([others.filter(sick=1).head(8000), others.filter(sick=0).head(92_000)])


@pytest.mark.parametrize(
    ("imbalance", "estimator"),
    [("class-weight", None), ("ensemble", None), ("class-weight", LogisticRegression(C=0.001))],
)
def test_risks_suit_the_target_prevalence(target, imbalance, estimator):
    for seed in range(3):
        plain, shifted = (
            study(
                cohort(seed, 3750),
                **STUDY,
                imbalance=imbalance,
                estimator=estimator,
                test_share=0.2,
                step="deploy",
                prevalence=given,
            )
            .artifacts["model"]
            .predict(target)
            for given in ((), "16/200")
        )
        assert shifted["sick_risk"].mean() == pytest.approx(0.08, rel=0.1)
        slope = (
            sm.Logit(
                target["sick"].to_numpy(), sm.add_constant(logit(shifted["sick_risk"].to_numpy()))
            )
            .fit(disp=0)
            .params[1]
        )
        assert 0.85 < slope < 1.15
        assert shifted["sick_decision"].equals(plain["sick_decision"])
        assert (
            (shifted["sick_risk_low"] < shifted["sick_risk"])
            & (shifted["sick_risk"] < shifted["sick_risk_high"])
        ).all()


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A table, the options of its study, and that study's comparison of every remedy."""
    table = marked(cohort(plant="smoking")).with_columns(
        b=pl.when(pl.col("c") < 1.5).then("b"),
        flow=400 + 60 * pl.col("c") - 30 * pl.col("a") + 40 * (pl.col("sex") == "male"),
    )
    context = tmp_path_factory.mktemp("study") / "context.toml"
    context.write_text("features.b.optional = true")
    options = STUDY | {"feature": ["a", "b:q4", "smoker", "flow~c"], "test": "part=test"}
    options |= {"prevalence": 0.05, "context": context}
    return table, options, study(table, **options, step="remedies")


@pytest.mark.parametrize("remedy", REMEDIES)
def test_the_saved_model_gives_the_results_that_the_report_claims(compared, remedy, tmp_path):
    table, options, comparison = compared
    model = study(table, **options, remedy=remedy, step="deploy").artifacts["model"]
    (tmp_path / "model.json").write_text(model.to_json(), "utf-8")
    test = table.filter(part="test")
    predicted = load_model(tmp_path / "model.json").predict(test)
    claimed = row(comparison, "remedies", remedy=remedy)
    assert claimed["auc"] == pytest.approx(roc_auc_score(test["sick"], predicted["sick_risk"]))
    assert claimed["accuracy"] == pytest.approx((test["sick"] == predicted["sick_decision"]).mean())
    assert claimed["needs_group"] == (remedy in ("recalibrate", "per-group", "model-per-group"))
    if not claimed["needs_group"]:
        assert load_model(tmp_path / "model.json").predict(test.drop("sex")).equals(predicted)


def test_net_benefit_at_the_target_is_at_the_exported_cut_off():
    result = study(cohort(), **STUDY, step="deploy", prevalence=0.05)
    found, cleared = (
        row(result, group="all", metric=m)["estimate"] for m in ("sensitivity", "specificity")
    )
    cut = row(result, "deployment")["threshold"]
    assert row(result, group="all", metric="net_benefit_target")["estimate"] == pytest.approx(
        0.05 * found - 0.95 * (1 - cleared) * cut / (1 - cut)
    )


def test_predict_warns_outside_the_training_range_and_refuses_what_it_cannot_know():
    model = study(cohort(), **STUDY, step="deploy").artifacts["model"]
    new = {"a": [0, 5, None], "b": [0, 0, 0], "c": [0, 0, 0], "smoker": ["YES ", "no", "no"]}
    fine, outside, lacking = model.predict(new)["warning"]
    assert fine is None and "a is outside" in outside and "a is missing" in lacking
    decided = model.predict(new | {"smoker": ["ex", "no", "no"]})["sick_decision"]
    assert decided.is_null().to_list() == [True, False, True]
    assert json.loads(model.to_json())["format"] == 2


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
