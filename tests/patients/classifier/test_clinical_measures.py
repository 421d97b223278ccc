"""Calibration and net benefit, through a whole audit."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import AUDIT, at_most_about, people, row
from scipy.special import logit
from sklearn.metrics import brier_score_loss

from healthparity import audit_classifier


def test_clinical_measures():
    table = people(n=2000, decimals=5)
    result, part = audit_classifier(table, **AUDIT), table.filter(site="A")
    y, risk = part["sick"].to_numpy(), part["risk"].to_numpy()
    flagged = risk >= 0.3
    expected = {
        "brier": brier_score_loss(y, risk),
        "observed_expected": y.sum() / risk.sum(),
        "calibration_slope": sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=0).params[1],
        "net_benefit": (flagged @ y - flagged @ (1 - y) * 0.3 / 0.7) / len(y),
    }
    assert {
        name: row(result, group="A", metric=name)["estimate"] for name in expected
    } == pytest.approx(expected)
    assert row(result, "roc", group="A", threshold=0.3)["net_benefit"] == pytest.approx(
        expected["net_benefit"]
    )
    bins = result.tables["calibration"].filter(group="A")
    assert bins["n"].sum() == len(y) and bins["n"].min() >= 10
    lowest = np.argsort(risk)[: bins["n"][0]]
    assert (bins["predicted"][0], bins["observed"][0]) == pytest.approx(
        (risk[lowest].mean(), y[lowest].mean())
    )


def test_clinical_measures_need_a_probability():
    for table, options in (
        (people().with_columns(pl.col("risk") * 9), {}),
        (people(), {"probability": False}),
    ):
        result = audit_classifier(table, **AUDIT, **options)
        assert (
            "brier" not in result.tables["metrics"]["metric"] and "calibration" not in result.tables
        )


@pytest.mark.long
def test_a_calibrated_model_is_seldom_called_miscalibrated():
    results = [
        audit_classifier(
            pl.concat([people(seed, 1500, "A", 4), people(seed + 999, 200, "BCDE", 4)]),
            **AUDIT,
            criterion="calibration",
        )
        for seed in range(200)
    ]
    assert at_most_about(
        sum(r.tables["gaps"]["verdict"].is_in(["exceeds", "differs"]).any() for r in results), 200
    )
    metrics = pl.concat(r.tables["metrics"] for r in results).filter(
        pl.col("group").is_in(list("BCDE"))
    )
    for name in ("observed_expected", "calibration_slope"):
        assert (
            metrics.filter(metric=name)
            .select((pl.col("low") <= 1) & (pl.col("high") >= 1))
            .mean()
            .item()
            >= 0.9
        )


def test_real_work(data):
    stays = audit_classifier(
        data / "patients/diabetes130.csv.gz",
        outcome="readmitted",
        positive="<30",
        negative=["NO", ">30"],
        score="number_inpatient",
        threshold=1,
        group="race",
        cluster="patient_nbr",
        missing="?",
    )
    assert "71,518 clusters" in stays.about["Sampling"]
    assert row(stays, group="(missing)", metric="prevalence")["n"] == 2273
    path = data / "patients/support2.csv.gz"
    both = audit_classifier(
        path,
        outcome="hospdead",
        score=["prg2m", "surv2m"],
        lower_is_positive=True,
        threshold=0.5,
        group="sex",
    )
    rows = pl.read_csv(path, infer_schema_length=None).drop_nulls(["prg2m", "surv2m"])
    assert row(both, model="prg2m", group="all", metric="brier")["estimate"] == pytest.approx(
        brier_score_loss(rows["hospdead"], 1 - rows["prg2m"])
    )


def test_risks_that_are_wrong_for_everyone_are_a_finding():
    for factor, said in ((1, False), (0.4, True)):
        findings = audit_classifier(
            people(n=3000).with_columns(pl.col("risk") * factor), **AUDIT
        ).findings
        assert any("at their word" in finding for finding in findings) == said


def test_a_patient_with_many_rows_is_one_person():
    once = (
        people().with_row_index("patient").with_columns(noise=np.random.default_rng(0).random(600))
    )
    table = pl.concat([once] * 6 + [once.head(1).with_columns(site=pl.lit("Z"))] * 12)
    result = audit_classifier(table, **AUDIT, cluster="patient", similar="noise")
    assert (
        row(result, group="Z", metric="prevalence")["estimate"] is None
        and "Z" not in result.tables["roc"]["group"]
    )
    assert row(result, group="all", metric="consistency")["estimate"] < 0.6
