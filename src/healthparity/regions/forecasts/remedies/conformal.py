"""Widens or narrows a model's intervals by as much as its past forecasts needed."""

import numpy as np
import polars as pl

from healthparity.regions.forecasts.remedies.pool import FEWEST_DATES, Pool
from healthparity.regions.sources.hub import Submitted
from healthparity.regions.sources.truth import Truth
from healthparity.regions.timeline import day_numbers, distinct_days
from healthparity.runtime.arrays import Ints
from healthparity.stats.conformal import conformal_margins, with_margins

SUFFIX = "+conformal"
# The fewest past forecasts to learn from. A group with under its number learns from all regions.
_FEWEST_IN_ALL, _FEWEST_IN_GROUP = 20, 50


def conformal(pool: Pool, truth: Truth) -> Submitted:
    """For each model, horizon and group. There is no forecast until there is enough of a past."""
    series, ends = pool.numbered("model", "horizon"), day_numbers(pool.tasks["end"])
    values = np.full(pool.values.shape, np.nan)

    def enough(past: Ints, fewest: int) -> bool:
        return len(past) >= fewest and len(distinct_days(ends[past])) >= FEWEST_DATES

    for one in pool.rounds(truth):
        for own in one.split(series):
            if not enough(own.past, _FEWEST_IN_ALL):
                continue
            for group in own.split(pool.groups):
                taught = group if enough(group.past, _FEWEST_IN_GROUP) else own
                margins = conformal_margins(pool.values[taught.past], taught.truth, pool.shares)
                values[group.now] = with_margins(pool.values[group.now], margins)
    made = np.flatnonzero(~np.isnan(values).all(axis=1))
    return pool.submitted(made, pl.col("model").cast(pl.String) + SUFFIX, values[made])
