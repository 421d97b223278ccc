"""Absurd forecasts, and want of a truth or a population."""

import polars as pl
import pytest
from helpers import row
from small_waves import REGIONS, SOUND, TRUTH, VILLAGE, audit, gap, worse

from healthparity import InputError


def test_an_absurd_forecast_is_named_and_set_aside(tmp_path):
    first = pl.all_horizontal(
        pl.col("location") == "R01",
        pl.col("horizon") == 0,
        pl.col("reference_date") == pl.min("reference_date"),
    )
    slipped = SOUND.with_columns(value=pl.when(first).then(1e11).otherwise("value"))
    result, without = audit(slipped, out=tmp_path), audit(SOUND.filter(~first))
    assert result.tables["metrics"].equals(without.tables["metrics"])
    assert "is absurd: 100,000,000,000 for R01" in result.summary.splitlines()[0]
    usual = without.tables["scores"]["wis"]
    assert row(result, "absurd")["effect"] == pytest.approx(
        1e11 / (len(usual) + 1) / usual.mean(), rel=1e-4
    )
    assert row(result, "excluded", group="all")["count"] == 1
    with pytest.raises(InputError, match="absurd"):
        audit(slipped, require="no-excess")


def test_neither_a_surge_nor_a_neglected_group_is_absurd():
    surge = pl.when(pl.col("target_end_date") == SOUND["target_end_date"].max(), location="R01")
    truth = TRUTH.with_columns(observation=surge.then(1e9).otherwise("observation"))
    assert "absurd" not in audit(SOUND, truth=truth).tables
    result = audit(worse("model", 1e5, VILLAGE))
    assert "absurd" not in result.tables and gap(result, metric="wis")["verdict"] == "exceeds"


def test_a_target_with_no_truth_is_no_fault_and_no_pass():
    both = SOUND, SOUND.with_columns(target=pl.lit("wk inc hosp"))
    assert audit(*both).decision == "unsettled"
    with pytest.raises(InputError, match='No forecast of "wk inc hosp" can be scored'):
        audit(*both, require="no-excess")


def test_a_population_in_thousands_makes_no_gap():
    regions = REGIONS.with_columns(
        population=pl.when(region="R01").then(100).otherwise("population")
    )
    result = audit(SOUND, regions=regions)
    assert row(result, "excluded", group="all")["reason"] == "an implausible population"
    assert 0.8 < gap(result, metric="wis")["estimate"] < 1.25
