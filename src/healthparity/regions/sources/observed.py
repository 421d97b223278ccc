"""What happened to one target, by region and period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from healthparity.regions.counts import Counts
from healthparity.regions.timeline import Timeline, week_ends
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.record import assume


@dataclass(frozen=True)
class Observed:
    """A row for each region and a column for each period. NaN is unknown."""

    keys: Sequence[str]
    timeline: Timeline
    values: Floats

    def rows(self, keys: pl.Series) -> Ints:
        """Each region's row in `values`, or -1 if it has none."""
        return (
            keys.cast(pl.Enum(self.keys), strict=False)
            .to_physical()
            .cast(pl.Int64)
            .fill_null(-1)
            .to_numpy()
        )

    def at(self, rows: Ints, periods: Ints) -> Floats:
        """The value at each row and period. It is NaN for row -1, and for a period out of range."""
        width = self._framed.shape[1]
        return np.asarray(self._framed.take((rows + 1) * width + (periods + 1).clip(0, width - 1)))

    def latest(self, rows: Ints, periods: Ints) -> Ints:
        """The last period that has a value, up to each of these. It is -1 if none has."""
        return np.asarray(self._latest[rows + 1, (periods + 1).clip(0, self.values.shape[1] + 1)])

    @cached_property
    def _framed(self) -> Floats:
        """With a border of NaN, on which unknown regions and periods land."""
        return np.pad(self.values, ((1, 0), (1, 1)), constant_values=np.nan)

    @cached_property
    def _latest(self) -> Ints:
        periods = np.arange(-1, self.values.shape[1] + 1, dtype=np.int32)
        return np.maximum.accumulate(np.where(np.isnan(self._framed), -1, periods), axis=1)

    def at_ends(self, timeline: Timeline) -> "Observed":
        """The value at the end of each longer period, as running totals are read."""
        rows = np.arange(len(self.keys))[:, None]
        return Observed(self.keys, timeline, self.at(rows, self._bounds(timeline)[1:] - 1))

    def summed(self, timeline: Timeline) -> "Observed":
        """The sum over each longer period. It is unknown if any part is."""
        bounds, rows = self._bounds(timeline), np.arange(len(self.keys))[:, None]
        parts = self.at(rows, np.arange(bounds[0], bounds[-1]))
        return Observed(
            self.keys, timeline, np.add.reduceat(parts, bounds[:-1] - bounds[0], axis=1)
        )

    def differenced(self) -> "Observed":
        """From running totals to each period's own count."""
        return replace(self, values=np.diff(self.values, axis=1, prepend=np.nan))

    def _bounds(self, timeline: Timeline) -> Ints:
        """The column at which each longer period starts, and the one after the last."""
        last = timeline.holding(self.timeline.ends(self.values.shape[1] - 1))
        return self.timeline.holding(timeline.starts(np.arange(int(last) + 2)))


def periods_dated(timeline: Timeline, days: Ints) -> Ints:
    """The period that each date stands for. It is -1 if a week is meant that the timeline lacks."""
    periods = timeline.holding(days)
    if timeline.step != "week":
        return periods
    ends = timeline.ends(periods)
    return np.where((ends == days) | (ends == week_ends(days)), periods, -1)


def counted(counts: Counts, measure: str, timeline: Timeline, *, running: bool) -> Observed:
    """Cases or deaths in each period of the timeline, or else their `running` totals."""
    keys, totals, holes = _with_states(counts, measure)
    if counts.from_zero and not running:
        new = np.diff(totals, axis=1, prepend=0)
        return Observed(keys, counts.timeline, np.where(holes, np.nan, new)).summed(timeline)
    if counts.from_zero:
        assume(f"Running totals are counted from {counts.start}, the first day of the counts.")
        holes = np.logical_or.accumulate(holes, axis=1)
    at_ends = Observed(keys, counts.timeline, np.where(holes, np.nan, totals)).at_ends(timeline)
    return at_ends if running else at_ends.differenced()


def _with_states(counts: Counts, measure: str) -> tuple[list[str], Floats, Bools]:
    """Running totals, with a row for each state too, and the periods in which they are unknown."""
    keys, totals, reported = list(counts.keys), getattr(counts, measure), counts.reported[measure]
    begun = np.logical_or.accumulate(reported, axis=1)
    if not counts.states:
        # A table of daily counts with many gaps has left out its zeros.
        daily = counts.from_zero and counts.step == "day"
        sparse = daily and reported.sum() < 0.8 * begun.sum()
        return keys, totals, ~reported & (not sparse)
    # Publishers list a county from its first case. One that never has any is taken to be counted
    # under a wider area.
    holes = (begun & ~reported) | (counts.cases[:, -1:] == 0)
    state_of = np.array([counts.states.get(key, "") for key in keys])
    states = sorted(set(counts.states.values()))
    # A state has the counts of unknown county too, for as long as the file lists them.
    listed = np.nan_to_num(totals) * (reported | counts.from_zero)
    sums = [listed[state_of == state].sum(axis=0) for state in states]
    silent = [
        ~reported[state_of == state].any(axis=0)
        & (begun[state_of == state].any(axis=0) | ~begun[state_of == state].any())
        for state in states
    ]
    # USAFacts gives Alabama's code to a part of New York City.
    others = [row for row, key in enumerate(keys) if key not in states]
    return (
        [keys[row] for row in others] + states,
        np.vstack([totals[others], sums]),
        np.vstack([holes[others], silent]),
    )
