"""Whether similar people get the same decision."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, people, row

from healthparity import audit_classifier


def test_consistency_by_brute_force():
    random = np.random.default_rng(0)
    table = people(n=300).with_columns(x=random.normal(size=300), z=random.normal(0, 50, 300))
    points, flagged = table.select("x", "z").to_numpy(), (table["risk"] >= 0.3).to_numpy()
    points = points / points.std(axis=0)
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1:6]
    expected = 1 - np.abs(flagged - flagged[nearest].mean(axis=1)).mean()
    assert row(
        audit_classifier(table, **AUDIT, similar=["x", "z"]), group="all", metric="consistency"
    )["estimate"] == pytest.approx(expected)
    # With ties, everyone of the same sex is a neighbour.
    others = (pl.col("d").sum().over("sex") - pl.col("d")) / (pl.len().over("sex") - 1)
    expected = (
        1 - table.with_columns(d=flagged * 1.0).select((pl.col("d") - others).abs().mean()).item()
    )
    assert row(audit_classifier(table, **AUDIT, similar="sex"), group="all", metric="consistency")[
        "estimate"
    ] == pytest.approx(expected)
