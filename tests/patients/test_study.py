import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import STUDY, at_most_about, cohort, row
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from healthparity import InputError, audit_classifier, load_model, study
from healthparity.patients.study.remedies.makers import REMEDIES

IMBALANCE = ["class-weight", "under-sample", "smote", "ensemble", "none"]


def marked(table):
    """With a test set that the tests can see."""
    return table.with_columns(
        part=pl.when(pl.int_range(pl.len()) % 4 == 0)
        .then(pl.lit("test"))
        .otherwise(pl.lit("train"))
    )


def failed(result):
    return set(result.tables["checks"].filter(status="failed").select("code", "feature").rows())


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


@pytest.mark.simulation
def test_no_bias_is_seldom_called_bias():
    found = [
        row(study(cohort(seed, 1500), **STUDY, step="bias", refits=100), "conclusions")[
            "conclusion"
        ]
        for seed in range(200)
    ]
    assert at_most_about(200 - found.count("none found"), 200)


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


def test_a_smoking_like_cause_comes_first_and_accounts_for_the_gap():
    table = cohort(n=12_000, plant="smoking")
    scored = table.with_columns(
        risk=expit(0.6 * table["a"] + 2.5 * (table["smoker"] == "yes") - 1.6)
    )
    results = [
        study(table, **STUDY, step="cause"),
        audit_classifier(
            scored,
            outcome="sick",
            score="risk",
            threshold=0.3,
            group="sex",
            feature=STUDY["feature"],
        ),
    ]
    for result in results:
        assert set(result.tables["causes"].filter(rank=1)["feature"]) == {"smoker"}
        smoking, other = (
            row(result, "causes", metric="sensitivity", feature=name) for name in ("smoker", "c")
        )
        assert smoking["low"] < 0 < smoking["high"] and smoking["explained"] > 0.8 > 0.2 > abs(
            other["explained"]
        )


def test_levels_that_one_group_lacks_are_counted():
    table = cohort(plant="smoking").filter((pl.col("sex") == "male") | (pl.col("smoker") == "no"))
    cause = study(table, **STUDY, step="cause").tables["causes"].filter(feature="smoker")
    assert set(cause["dropped"]) == {(table["smoker"] == "yes").sum()}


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


@pytest.mark.parametrize("features", [["a", "b"], ["a", "smoker", "sex"], ["smoker", "a:q3"]])
def test_each_kind_of_smote_learns(features):
    options = STUDY | {"feature": features, "test_share": 0.2}
    result = study(cohort(), **options, imbalance="smote", step="train")
    assert row(result, group="all", metric="auc")["low"] > 0.6


@pytest.mark.parametrize(
    ("imbalance", "estimator"),
    [("class-weight", None), ("ensemble", None), ("class-weight", LogisticRegression(C=0.001))],
)
def test_risks_suit_the_target_prevalence(imbalance, estimator):
    others = cohort(99, 400_000)
    target = pl.concat([others.filter(sick=1).head(8000), others.filter(sick=0).head(92_000)])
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


@pytest.mark.parametrize("remedy", REMEDIES)
def test_the_saved_model_gives_the_results_that_the_report_claims(remedy, tmp_path):
    table = marked(cohort(plant="smoking")).with_columns(
        b=pl.when(pl.col("c") < 1.5).then("b"),
        flow=400 + 60 * pl.col("c") - 30 * pl.col("a") + 40 * (pl.col("sex") == "male"),
    )
    options = STUDY | {
        "feature": ["a", "b:q4", "smoker", "flow~c"],
        "test": "part=test",
        "step": ["remedies", "deploy"],
    }
    (context := tmp_path / "context.toml").write_text("features.b.optional = true")
    result = study(table, **options, remedy=remedy, prevalence=0.05, context=context, out=tmp_path)
    test = table.filter(part="test")
    predicted = load_model(tmp_path / "model.json").predict(test)
    claimed = row(result, "remedies", remedy=remedy)
    assert claimed["auc"] == pytest.approx(roc_auc_score(test["sick"], predicted["sick_risk"]))
    assert claimed["accuracy"] == pytest.approx((test["sick"] == predicted["sick_decision"]).mean())
    assert claimed["needs_group"] == (remedy in ("recalibrate", "per-group", "model-per-group"))
    if not claimed["needs_group"]:
        assert load_model(tmp_path / "model.json").predict(test.drop("sex")).equals(predicted)


def test_remedies_do_what_they_say():
    table = study(cohort(n=5000, plant="smoking"), **STUDY, step="remedies").tables["remedies"]
    gaps = dict(table.select("remedy", pl.col("gap").abs()).rows())
    assert gaps["none"] > 0.3 and all(
        gaps[name] < gaps["none"] / 2 for name in ("penalty", "per-group")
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


def test_a_measurement_as_a_share_of_its_expected_value():
    table = marked(cohort()).with_columns(
        flow=(400 + 50 * pl.col("c")) * (1 - 0.3 * pl.col("sick")) + pl.col("b")
    )
    result = study(table, **STUDY | {"feature": ["flow~c"]}, test="part=test", step="deploy")
    (term,) = result.artifacts["model"].diseases[0].log_odds.terms
    assert term.expected.terms[0].weight == pytest.approx(50, abs=0.2)
    assert list(term.weights) == ["low", "medium", "high"] and term.weights["high"] < 0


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


def test_workers_and_row_order_change_nothing():
    first = study(cohort(), **STUDY, refits=300, jobs=1)
    second = study(cohort().reverse(), **STUDY, refits=300, jobs=2)
    assert [
        name for name, table in first.tables.items() if not table.equals(second.tables[name])
    ] == []


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (130, {"test_share": 0.2}, r"A --test-share from 0\.\d+ to 0\.\d+ would fit"),
        (40, {}, r"Gather at least \d+ more cases"),
        (300, {"remedy": "sick=penalty:race"}, "no group here"),
        (300, {"remedy": ["penalty", "shared"]}, "given twice"),
        (300, {"site": "smoker", "test_share": 0.2}, "Choose one"),
        (1000, {"train_size": 5000}, r"From \d+ to \d+ would fit"),
        (1000, {"feature": ["a", "sick"]}, "both an outcome and a feature"),
        (1000, {"feature": ["smoker:q2"]}, "not a number"),
        (1000, {"test": "sex=other"}, "never holds"),
        (1000, {"estimator": StandardScaler()}, "not a classifier"),
    ],
)
def test_what_does_not_fit_is_explained(rows, options, message):
    with pytest.raises(InputError, match=message):
        study(cohort(n=rows), **STUDY | options)


def test_a_group_too_small_for_the_experiment_is_said_to_be():
    result = study(cohort(n=220), **STUDY, test_share=0.4)
    assert (
        row(result, "conclusions")["conclusion"] == "not tested"
        and "no test of bias" in result.summary
        and any("about 25 cases" in finding for finding in result.findings)
    )


def test_predict_warns_outside_the_training_range_and_refuses_what_it_cannot_know():
    model = study(cohort(), **STUDY, step="deploy").artifacts["model"]
    new = {"a": [0, 5, None], "b": [0, 0, 0], "c": [0, 0, 0], "smoker": ["YES ", "no", "no"]}
    fine, outside, lacking = model.predict(new)["warning"]
    assert fine is None and "a is outside" in outside and "a is missing" in lacking
    decided = model.predict(new | {"smoker": ["ex", "no", "no"]})["sick_decision"]
    assert decided.is_null().to_list() == [True, False, True]
    assert json.loads(model.to_json())["format"] == 2


def test_on_nhanes(data):
    features = [
        "age",
        "bmi",
        "smoking_status",
        "wheeze",
        "chronic_cough",
        "peak_flow_l_min~age+height_cm",
    ]
    options = {"data": data / "patients/nhanes_pulmonary_2007_2012.csv", "group": ["sex", "ses"]}
    result = study(
        **options,
        outcome=["copd", "asthma", "allergic_rhinitis"],
        feature=features,
        refits=50,
        test_share=0.2,
    )
    assert len(result.tables["conclusions"].filter(pl.col("conclusion") != "not tested")) == 6
    assert "outcome-leak" not in {code for code, _ in failed(result)}
    leaking = study(
        **options,
        outcome="copd",
        feature=[*features, "fev1_fvc"],
        step=["appropriateness", "train"],
    )
    assert ("outcome-leak", "fev1_fvc") in failed(leaking) and "outcome-leak" in leaking.findings[0]


def test_on_the_liver_patients_and_across_the_heart_sites(data):
    liver = study(
        data / "patients/ilpd_india_liver.csv",
        outcome="Label",
        positive=1,
        group="Gender",
        feature=["Age", "total_bilirubin", "Sgpt", "ALB", "A/G ratio"],
    )
    assert row(liver, "conclusions")["conclusion"] != "not tested"
    heart = study(
        data / "patients/uci_heart_4sites.csv",
        outcome="num",
        positive=[1, 2, 3, 4],
        group=["dataset", "sex"],
        test="dataset=Hungary",
        feature=["age", "cp", "trestbps", "chol", "fbs", "thalch", "exang", "oldpeak", "ca"],
        refits=50,
    )
    assert (
        row(heart, "training")["n_test"] == 293
        and row(heart, group="all", metric="auc")["estimate"] > 0.8
    )
    assert ("uneven-missingness", "ca") in failed(heart)


def test_a_few_patients_get_no_coefficient_of_their_own():
    index = pl.int_range(pl.len())
    table = (
        cohort()
        .sort("sick")
        .with_columns(
            a=pl.when(index > 3).then("a"),
            smoker=pl.when(index < 3).then(pl.lit("pipe")).otherwise("smoker"),
        )
    )
    model = study(table, **STUDY, step="deploy").artifacts["model"]
    assert "pipe" not in model.to_json()
    predicted = model.predict(
        {"a": [0, None, 0], "b": [2] * 3, "c": [0] * 3, "smoker": ["no", "no", "pipe"]}
    )
    assert predicted["sick_risk"][2] == pytest.approx(predicted["sick_risk"][0], abs=0.02)
    assert model.inputs()[0].if_missing is None
    assert predicted["warning"].is_null().to_list() == [True, False, False]


def test_a_floor_on_sensitivity_holds_in_each_group():
    result = study(cohort(n=8000, plant="smoking"), **STUDY, step="train", min_sensitivity=0.8)
    assert row(result, group="female", metric="sensitivity")["estimate"] == pytest.approx(
        0.8, abs=0.05
    )


def test_what_only_the_test_rows_have_is_reported():
    held = pl.col("part") == "test"
    table = marked(cohort()).with_columns(
        c=pl.when(held).then("c"), smoker=pl.when(held).then(pl.lit("vape")).otherwise("smoker")
    )
    result = study(table, **STUDY, test="part=test", refits=5)
    assert any("750 held-out rows" in finding for finding in result.findings)
    assert any('"c" has under 10 values' in assumption for assumption in result.record.assumptions)


def test_a_useless_model_or_a_lost_group_cannot_pass_the_gate():
    options = {**STUDY, "step": "train", "require": "no-excess"}
    assert study(cohort(), **options).passed
    with pytest.raises(InputError, match="not shown to rank cases above non-cases"):
        study(cohort().with_columns(a=1.0), **options | {"feature": "a"})
    unknown = cohort(1, 200).with_columns(sex=pl.lit("other"), sick=None)
    with pytest.raises(InputError, match="Nothing can be said of sex other"):
        study(pl.concat([cohort(), unknown]), **options)


def test_yes_and_no_give_one_model_however_they_are_written():
    words = cohort(n=1200)
    tables = [words] + [
        words.with_columns((pl.col("smoker") == "yes").cast(kind)) for kind in (pl.Int8, pl.Boolean)
    ]
    models = [study(table, **STUDY, step="deploy").artifacts["model"] for table in tables]
    expected = models[0].predict(words)["sick_risk"].to_numpy()
    for model in models:
        for table in tables:
            assert model.predict(table)["sick_risk"].to_numpy() == pytest.approx(expected, rel=1e-6)
    with pytest.raises(InputError, match="0 for no and 1 for yes"):
        models[1].predict(tables[1].with_columns(smoker=2 - pl.col("smoker")))


def test_codes_as_a_category():
    codes = ["V57"] * 20 + ["E9"] * 3 + ["428", "250", "786"] * 392 + ["428"]
    table = cohort(n=1200).with_columns(code=pl.Series(codes))
    with pytest.raises(InputError, match='"code:category"'):
        study(table, **STUDY | {"feature": ["a", "code"]})
    model = study(table, **STUDY | {"feature": ["a", "code:category"]}, step="deploy").artifacts[
        "model"
    ]
    assert set(model.inputs()[1].weights) == {"V57", "428", "250", "786"}
    with pytest.raises(InputError, match="not among the rows"):
        model.predict(table.with_columns(code=pl.lit("heart failure")))


def test_an_excluded_row_changes_nothing():
    table = cohort(n=400)
    with_units = pl.concat([pl.DataFrame({"sick": ["-"]}), table], how="diagonal_relaxed")
    clean, other = (study(data, **STUDY, step="train") for data in (table, with_units))
    assert other.tables["metrics"].equals(clean.tables["metrics"])


def test_net_benefit_at_the_target_is_at_the_exported_cut_off():
    result = study(cohort(), **STUDY, step="deploy", prevalence=0.05)
    found, cleared = (
        row(result, group="all", metric=m)["estimate"] for m in ("sensitivity", "specificity")
    )
    cut = row(result, "deployment")["threshold"]
    assert row(result, group="all", metric="net_benefit_target")["estimate"] == pytest.approx(
        0.05 * found - 0.95 * (1 - cleared) * cut / (1 - cut)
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
