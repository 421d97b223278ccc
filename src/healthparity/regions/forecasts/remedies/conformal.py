"""Widens or narrows a model's intervals by as much as its past forecasts needed."""

import numpy as np
import polars as pl

from healthparity.regions.forecasts.remedies.pool import FEWEST_DATES, Pool
from healthparity.regions.sources.hub import Submitted
from healthparity.regions.sources.truth import Truth
from healthparity.regions.timeline import day_numbers
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.conformal import conformal_margins, with_margins

SUFFIX = "+conformal"
# The fewest past forecasts to learn from. A group with under its number learns from all regions.
_FEWEST_IN_ALL, _FEWEST_IN_GROUP = 20, 50


def conformal(pool: Pool, truth: Truth) -> Submitted:
    """For each model, horizon and group. There is no forecast until there is enough of a past."""
    series, ends = pool.numbered("model", "horizon"), day_numbers(pool.tasks["end"])
    values = np.full(pool.values.shape, np.nan)

    def margins(past: Ints, observed: Floats, fewest: int) -> Floats | None:
        if len(past) < fewest or len(np.unique(ends[past])) < FEWEST_DATES:
            return None
        return conformal_margins(pool.values[past], observed, pool.shares)

    for one in pool.rounds(truth):
        for number in np.unique(series[one.now]):
            now, own = one.now[series[one.now] == number], series[one.past] == number
            past, observed = one.past[own], one.truth[own]
            if (everywhere := margins(past, observed, _FEWEST_IN_ALL)) is None:
                continue
            for group in np.unique(pool.groups[now]):
                rows, alike = now[pool.groups[now] == group], pool.groups[past] == group
                found = margins(past[alike], observed[alike], _FEWEST_IN_GROUP)
                values[rows] = with_margins(
                    pool.values[rows], everywhere if found is None else found
                )
    made = np.flatnonzero(~np.isnan(values).all(axis=1))
    return pool.submitted(made, pl.col("model").cast(pl.String) + SUFFIX, values[made])
