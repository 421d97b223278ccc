"""Whether intervals hold the truth as often as they say."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import finding
from small_waves import REGIONS, N, audit, gap, hub


def test_intervals_that_fail_one_group():
    narrow, truth = hub(24, coverage=np.resize([0.95, 0.7], N))
    result = audit(narrow, truth=truth, require="no-excess")
    held = (
        result.tables["scores"]
        .join(REGIONS, on="region")
        .group_by("kind")
        .agg(pl.mean("coverage_95"))
    )
    held = dict(held.rows())
    between = gap(result, metric="coverage_95")
    assert between["verdict"] == "exceeds" and result.passed is False
    assert (
        f"hold the truth {held['village']:.0%} of the time in regions with kind village, and "
        f"{held['town']:.0%} in regions with kind town"
    ) in finding(result, "gap")
    short = gap(result, "calibration_gaps", group="village")
    assert short["verdict"] == "exceeds"
    assert short["estimate"] == pytest.approx(held["village"] - 0.95, abs=1e-6)
    assert gap(result, "calibration_gaps", group="town")["verdict"] == "within"


def test_intervals_that_fail_everyone_take_enough_rounds_for_a_verdict():
    narrow, truth = hub(24, coverage=0.6)
    assert gap(audit(narrow, truth=truth), "calibration_gaps", group="all")["verdict"] == "exceeds"
    early = narrow.filter(pl.col("reference_date") < pl.min("reference_date") + timedelta(21))
    result = audit(early, truth=truth)
    assert "calibration_gaps" not in result.tables
    assert "in 3 rounds of forecasts" in finding(result, "low-coverage")


def test_small_counts_are_no_gap_in_coverage():
    forecasts, truth = hub(24, sizes=(500, 0.5))
    result = audit(forecasts.filter(pl.col("output_type_id").is_between(0.2, 0.8)), truth=truth)
    between = gap(result, metric="coverage_50")
    assert between["low"] > between["margin_high"] and between["verdict"] == "inconclusive"
    assert gap(result, "calibration_gaps", group="village")["verdict"] == "within"
