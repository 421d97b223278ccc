"""Two simulated forecasters of a simulated epidemic, and their audit."""

from datetime import timedelta

import numpy as np
import polars as pl
from scoringrules import quantile_score

from healthparity import audit_forecasts, simulate_epidemic
from healthparity.regions.simulate import simulate_forecasts

EPIDEMIC = simulate_epidemic(80, 200)
FORECASTS = simulate_forecasts(EPIDEMIC)
CAREFUL = FORECASTS.filter(model_id="careful")
LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
ALL_HORIZONS = pl.col("horizon").is_null()
FIRST = pl.int_range(pl.len()) < 7  # The rows of one forecast, for region S001.
KIND = EPIDEMIC.regions["kind"][0]


def audit(forecasts=FORECASTS, **options):
    usual = {
        "truth": EPIDEMIC.counts,
        "counts_are": "daily",
        "regions": EPIDEMIC.regions,
        "group": "kind",
    }
    return audit_forecasts(forecasts, **usual | options)


def pooled(result, table, **keys):
    (found,) = result.tables[table].filter(ALL_HORIZONS, **keys).to_dicts()
    return found


def wis_by_scoringrules(observed, quantiles, levels):
    """Its crps_quantile crashes when two workers cache it at once (numba/numba#10128)."""
    return 2 * quantile_score(np.asarray(observed)[..., None], quantiles, levels).mean(axis=-1)


def week_to(region, end):
    return EPIDEMIC.counts.filter(
        pl.col("date").is_between(end - timedelta(6), end), region=region
    )["cases"].sum()
