"""What no verdict covers must still reach the summary of a forecast audit."""

import polars as pl
from small_waves import REGIONS, hub

from healthparity import audit_forecasts


def audit(forecasts, truth, regions=REGIONS):
    return audit_forecasts(
        forecasts.drop("observation"), truth=truth, regions=regions, group="kind"
    )


def test_a_small_group_that_is_served_far_the_worst_is_named():
    forecasts, truth = hub()
    island = pl.col("location") < "R06"
    regions = REGIONS.with_columns(
        kind=pl.when(pl.col("region") < "R06").then(pl.lit("island")).otherwise("kind")
    )
    assert "too few for a verdict" not in audit(forecasts, truth, regions).summary
    low = forecasts.with_columns(pl.col("value") / (1 + 4 * island))
    assert "highest in the 6 regions with kind island" in audit(low, truth, regions).summary


def test_places_that_the_table_of_regions_lacks_keep_a_result_open():
    forecasts, truth = hub()
    result = audit(forecasts, truth, REGIONS.head(28))
    assert result.decision != "clear" and "the table of regions lacks" in result.summary


def test_a_model_that_its_baseline_beats_is_said_to_be_worse():
    forecasts, truth = hub()
    assert "worse than" not in audit(forecasts, truth).summary
    wide = forecasts.with_columns(pl.col("value") * (0.5 + pl.col("output_type_id")) ** 4)
    assert "worse than" in audit(wide, truth).summary
