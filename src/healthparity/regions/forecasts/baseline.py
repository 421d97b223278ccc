"""What happened after each forecast, and what a forecaster with no model would have gone on."""

import numpy as np
import polars as pl

from healthparity.regions.sources.observed import Observed, Truth
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.parallel import batches

_PAST_MOVES = 12


def against(tasks: pl.DataFrame, truth: Truth) -> tuple[Floats, Floats, Floats]:
    """What happened, the last value before the forecast, and the past moves over the same lead."""
    observed, last = np.full((2, len(tasks)), np.nan)
    moves = np.full((len(tasks), _PAST_MOVES), np.nan)
    dated = (
        tasks.with_row_index()
        .drop_nulls("end")
        .select("index", "target", "daily", "key", pl.col("origin", "end").cast(pl.Int64))
    )
    for (target, daily), part in dated.group_by("target", "daily"):
        if (series := truth.of(target, daily)) is not None:
            members = part["index"].to_numpy()
            rows = series.rows(part["key"])
            end = part["end"].to_numpy()
            lead = np.maximum((end - part["origin"].to_numpy()) // series.step + 1, 1) * series.step
            before = end - lead
            observed[members], last[members] = series.at(rows, end), series.at(rows, before)
            for block in batches(len(members), 4096):
                moves[members[block]] = _past_moves(series, rows[block], before[block], lead[block])
    return observed, last, moves


def _past_moves(series: Observed, rows: Ints, day: Ints, lead: Ints) -> Floats:
    days = day - series.step * np.arange(_PAST_MOVES)[:, None]
    return (series.at(rows, days) - series.at(rows, days - lead)).T
