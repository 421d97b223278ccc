"""`study` as a whole: its refusals, its gate, and real data."""

import polars as pl
import pytest
from helpers import STUDY, cohort, row
from sklearn.preprocessing import StandardScaler
from small_study import failed

from healthparity import InputError, study


def test_workers_and_row_order_change_nothing():
    first = study(cohort(), **STUDY, refits=300, jobs=1)
    second = study(cohort().reverse(), **STUDY, refits=300, jobs=2)
    assert [
        name for name, table in first.tables.items() if not table.equals(second.tables[name])
    ] == []


def test_an_excluded_row_changes_nothing():
    table = cohort(n=400)
    with_units = pl.concat([pl.DataFrame({"sick": ["-"]}), table], how="diagonal_relaxed")
    clean, other = (study(data, **STUDY, step="train") for data in (table, with_units))
    assert other.tables["metrics"].equals(clean.tables["metrics"])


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


def test_a_useless_model_or_a_lost_group_cannot_pass_the_gate():
    options = {**STUDY, "step": "train", "require": "no-excess"}
    assert study(cohort(), **options).passed
    with pytest.raises(InputError, match="not shown to rank cases above non-cases"):
        study(cohort().with_columns(a=1.0), **options | {"feature": "a"})
    unknown = cohort(1, 200).with_columns(sex=pl.lit("other"), sick=None)
    with pytest.raises(InputError, match="Nothing can be said of sex other"):
        study(pl.concat([cohort(), unknown]), **options)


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
