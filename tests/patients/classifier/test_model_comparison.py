"""Two models on the same people, against pROC and a bootstrap."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, people, row

from healthparity import audit_classifier


def test_paired_aucs_are_those_of_proc(data):
    result = audit_classifier(
        data / "patients/asah.csv",
        outcome="outcome",
        positive="Poor",
        score=["wfns", "s100b"],
        group="gender",
    )
    assert row(result, "comparisons", group="all", metric="auc")["p"] == pytest.approx(
        0.0271757822291882, rel=1e-10
    )


def test_paired_differences_against_a_bootstrap():
    random = np.random.default_rng(0)
    table = people(n=4000, groups="AB").with_columns(
        other=pl.col("risk") + random.normal(0, 0.15, 4000)
    )
    result = audit_classifier(
        table,
        **AUDIT | {"score": ["risk", "other"]},
        reference="site=A",
        criterion="predictive-parity",
    )
    y = table["sick"].to_numpy()
    b = (table["site"] == "B").to_numpy()
    flags = table.select("risk", "other").to_numpy() >= 0.3

    def moved(rows):
        ppv = [
            [y[rows][flags[rows, m] & (b[rows] == g)].mean() for m in (0, 1)] for g in (False, True)
        ]
        return np.diff(ppv)[1, 0], np.diff(np.diff(ppv), axis=0).item()

    draws = np.array([moved(random.integers(0, 4000, 4000)) for _ in range(1500)])
    for measure, estimate, se in zip(
        ("value", "gap"), moved(np.arange(4000)), draws.std(axis=0), strict=True
    ):
        ours = row(result, "comparisons", group="B", metric="ppv", measure=measure)
        assert ours["estimate"] == pytest.approx(estimate)
        assert (ours["high"] - ours["low"]) / 3.92 == pytest.approx(se, rel=0.1)
