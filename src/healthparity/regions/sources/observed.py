"""What happened, by target, region and day: a hub's observations, or counts summed to weeks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl

from healthparity.regions.counts import WEEK, Counts
from healthparity.regions.sources.counts import MOST_DAYS
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.tables.text import folded

_EPOCH = date(1970, 1, 1)
ANY_TARGET = ""


@dataclass(frozen=True)
class Observed:
    """One target by region and day. Days are counted from 1970, and NaN is unknown."""

    keys: Sequence[str]
    first_day: int
    values: Floats
    # The days from one observation to the next.
    step: int

    def rows(self, keys: pl.Series) -> Ints:
        """Each region's row in `values`, or -1 if it has none."""
        return (
            keys.cast(pl.Enum(self.keys), strict=False)
            .to_physical()
            .cast(pl.Int64)
            .fill_null(-1)
            .to_numpy()
        )

    def at(self, rows: Ints, days: Ints) -> Floats:
        """The value at each row and day. It is NaN for row -1, and for a day out of range."""
        width = self._framed.shape[1]
        return np.asarray(
            self._framed.take((rows + 1) * width + (days - (self.first_day - 1)).clip(0, width - 1))
        )

    @cached_property
    def _framed(self) -> Floats:
        """With a border of NaN, on which unknown regions and days land."""
        return np.pad(self.values, ((1, 0), (1, 1)), constant_values=np.nan)


class Truth:
    """All the truth that was given. Each target's series is built when first asked for."""

    def __init__(
        self, observations: pl.DataFrame | None, counts: Counts | None, strata: set[tuple[str, str]]
    ) -> None:
        self._observations, self._counts = observations, counts
        self.strata = strata
        self._series: dict[tuple[str, bool], Observed | None] = {}
        # The targets that were matched to truth which does not name one.
        self.unnamed: set[str] = set()

    def of(self, target: str, daily: bool) -> Observed | None:
        """A target's series from the observations, or else from the counts, or else None."""
        if (target, daily) not in self._series:
            self._series[target, daily] = self._observed(folded(target)) or self._counted(
                folded(target), daily
            )
        return self._series[target, daily]

    def _observed(self, target: str) -> Observed | None:
        if self._observations is None:
            return None
        rows = self._observations.filter(target=target)
        if rows.is_empty() and len(rows := self._observations.filter(target=ANY_TARGET)):
            self.unnamed.add(target)
        if rows.is_empty():
            return None
        keys, days = rows["key"].unique().sort(), rows["date"].cast(pl.Int64).to_numpy()
        if np.ptp(days) >= 4 * MOST_DAYS:
            raise InputError(
                f"The truth for {quoted(target)} spans over 80 years.", "Check its dates."
            )
        values = np.full((len(keys), np.ptp(days) + 1), np.nan)
        values[rows["key"].cast(pl.Enum(keys)).to_physical().to_numpy(), days - days.min()] = rows[
            "value"
        ].to_numpy()
        steps = np.diff(np.unique(days))
        return Observed(
            keys.to_list(), int(days.min()), values, int(np.median(steps)) if len(steps) else WEEK
        )

    def _counted(self, target: str, daily: bool) -> Observed | None:
        counts = self._counts
        measure = "deaths" if "death" in target or "mortality" in target else "cases"
        if counts is None or measure not in counts.reported or ("hosp" in target and counts.states):
            return None
        if measure == "cases" and "case" not in target:
            self.unnamed.add(target)
        step = 1 if daily else WEEK
        keys, totals, holes = _with_states(counts, measure)
        if "cum" in target.split():
            if counts.from_zero:
                assume(
                    f"Running totals are counted from {counts.start}, the first day of the "
                    "daily counts."
                )
            values = np.where(holes.cumsum(axis=1) if counts.from_zero else holes, np.nan, totals)
        else:
            values = _change(totals, step, counts.from_zero)
            # Daily counts need every day of the week. Running totals need only its two ends.
            lacking = (
                _change(holes.cumsum(axis=1) * 1.0, step, True)
                if counts.from_zero
                else _change(np.where(holes, np.nan, 0), step, False)
            )
            values[lacking != 0] = np.nan
        return Observed(keys, (counts.start - _EPOCH).days, values, step)


def _change(totals: Floats, step: int, from_zero: bool) -> Floats:
    before = np.pad(totals, ((0, 0), (step, 0)), constant_values=np.nan)[:, :-step]
    if from_zero:
        before[:, step - 1 : step] = 0
    return totals - before


def _with_states(counts: Counts, measure: str) -> tuple[list[str], Floats, Bools]:
    """Running totals, with a row for each state too, and the days on which they are not known."""
    keys, totals, reported = list(counts.keys), getattr(counts, measure), counts.reported[measure]
    begun = np.logical_or.accumulate(reported, axis=1)
    if not counts.states:
        # A table of daily counts with many gaps has left out its zeros.
        sparse = counts.from_zero and reported.sum() < 0.8 * begun.sum()
        return keys, totals, ~reported & (not sparse)
    # Publishers list a county from its first case. JHU also lists, with zeros, counties whose
    # cases it gives to a wider district.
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
