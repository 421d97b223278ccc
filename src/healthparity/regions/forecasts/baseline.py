"""What happened after each forecast, and what a forecaster with no model would have gone on."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from healthparity.regions.seasons import seasonal_forecast, seasonal_lags
from healthparity.regions.sources.observed import Observed, periods_dated
from healthparity.regions.sources.truth import Truth
from healthparity.regions.timeline import WEEK, Timeline
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.parallel import batches
from healthparity.tables.periods import Step

_PAST_MOVES = 12


def against(tasks: pl.DataFrame, truth: Truth) -> tuple[Floats, Floats, Floats]:
    """What happened, the baseline's central value, and the moves that give it a spread.

    The baseline sees the truth as it stood at the origin, and of that only periods that had ended
    before the origin and before the target.
    """
    seasonal = truth.baseline == "seasonal"
    forecast = _seasonal if seasonal else _persistence
    observed, centre = np.full((2, len(tasks)), np.nan)
    moves = np.full((len(tasks), seasonal_lags("week").size if seasonal else _PAST_MOVES), np.nan)
    for target, step, day, part in _by_series(tasks, truth):
        members, origins, ends = (part[name].to_numpy() for name in ("index", "origin", "end"))
        if (series := truth.of(target, step, day)) is None:
            continue
        rows, periods = series.rows(part["key"]), periods_dated(series.timeline, ends)
        observed[members] = series.at(rows, periods)
        seen = np.minimum(series.timeline.holding(origins), periods) - 1
        vintages = truth.vintages(target, origins)
        for vintage in [None] if vintages is None else np.unique(vintages).tolist():
            then = truth.of(target, step, day, vintage) or series
            own = np.arange(len(part)) if vintages is None else np.flatnonzero(vintages == vintage)
            for block in (own[cut] for cut in batches(len(own), 4096)):
                made = forecast(then, rows[block], seen[block], periods[block])
                centre[members[block]], moves[members[block]] = made
    return observed, centre, moves


def published(tasks: pl.DataFrame, truth: Truth, origin: int) -> Floats:
    """Each task's truth as it stood on the day `origin`, or NaN if its period had not ended.

    Without vintages, that is its column `observed`.
    """
    known = np.full(len(tasks), np.nan)
    for target, step, day, part in _by_series(tasks, truth):
        members, ends = part["index"].to_numpy(), part["end"].to_numpy()
        values = tasks["observed"].to_numpy()[members]
        vintages = truth.vintages(target, np.array([origin]))
        series = truth.of(target, step, day, None if vintages is None else int(vintages[0]))
        if series and vintages is not None:
            then = series.at(series.rows(part["key"]), periods_dated(series.timeline, ends))
            values = np.where(vintages[0] <= origin, then, np.nan)
        timeline = series.timeline if series else Timeline.ending(day, step)
        known[members] = np.where(timeline.ends(timeline.holding(ends)) < origin, values, np.nan)
    return known


def _by_series(tasks: pl.DataFrame, truth: Truth) -> Iterator[tuple[str, Step, int, pl.DataFrame]]:
    """The dated tasks that share a series, with its target, its step and a day that it has."""
    dated = (
        tasks.with_row_index()
        .drop_nulls("end")
        .select("index", "target", "step", "key", pl.col("^origin$", "end").cast(pl.Int64))
    )
    weekday = pl.when(pl.col("step").ne_missing("day")).then(pl.col("end") % WEEK)
    for (target, declared, _), part in dated.group_by("target", "step", weekday):
        ends = part["end"].to_numpy()
        yield target, truth.step_of(target, declared, ends), int(ends[0]), part


def _persistence(series: Observed, rows: Ints, seen: Ints, target: Ints) -> tuple[Floats, Floats]:
    """The last value that was known, and the last changes over as long a lead."""
    last = series.latest(rows, seen)
    past = last - np.arange(_PAST_MOVES)[:, None]
    moves = series.at(rows, past) - series.at(rows, past - (target - last))
    return series.at(rows, last), moves.T


def _seasonal(series: Observed, rows: Ints, seen: Ints, target: Ints) -> tuple[Floats, Floats]:
    past = target[:, None, None] - seasonal_lags(series.timeline.step)
    past[past > seen[:, None, None]] = -1
    return seasonal_forecast(series.at(rows[:, None, None], past))
