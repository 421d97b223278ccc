"""Forecasts are averaged by region and by run of dates, which is what a verdict allows for."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.metrics import Metric
from healthparity.regions.cohort import Cohort
from healthparity.regions.panel import FEWEST_STATES, Panel, Periods
from healthparity.regions.timeline import WEEK, day_numbers, distinct_days
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.estimates import Estimates

_MOST_RUNS = 12


def periods_of(forecasts: pl.DataFrame) -> Periods:
    """The periods that their target dates span, which say how far a finding can reach."""
    return Periods.of_days(distinct_days(day_numbers(forecasts["end"])), _reach(forecasts))


def runs_of(forecasts: pl.DataFrame) -> Periods:
    """Each forecast's period or, where those are too few, its shorter run of target dates.

    A finding is then about those dates alone, and still must not rest on one bad fortnight.
    """
    periods, days = periods_of(forecasts), day_numbers(forecasts["end"])
    if periods.enough:
        return Periods.of_length(days, periods.length)
    # A miss spoils few of the forecasts that overlap it at their ends, so half the reach serves.
    shortest = WEEK * max(math.ceil(_reach(forecasts) / 2 / WEEK), 1)
    return Periods.of_length(days, max(int(np.ptp(days)) // _MOST_RUNS, shortest))


def rounds_of(forecasts: pl.DataFrame) -> Ints:
    """The day on which each was made, numbered from 0 in order."""
    return forecasts["origin"].rank("dense").to_numpy().astype(np.intp) - 1


def _reach(forecasts: pl.DataFrame) -> int:
    """The days over which one surprise can spoil forecasts."""
    ahead = day_numbers(forecasts["end"]) - day_numbers(forecasts["origin"])
    return int(ahead.max(initial=0) - ahead.min(initial=0))


@dataclass(frozen=True)
class Part:
    """The units in one level of `--by`, in the groups of one attribute."""

    keys: Keys
    units: Ints | slice
    grouping: Grouping
    panel: Panel
    # What pairs the strata: their region, or their run of rounds.
    pairs: Ints | None

    def estimate(self, metric: Metric[Any], *values: Floats) -> Estimates:
        """`values` are by unit and run, for all the units."""
        own = (one[self.units] for one in values)
        return self.panel.estimate(metric, self.grouping, *own, clusters=self.pairs)


@dataclass(frozen=True)
class Averages:
    """A unit is a row of the cohort or, if that goes `by_round`, one round of a row."""

    everywhere: Cohort
    # Each unit's row in the cohort, and how many forecasts it has.
    rows: Ints
    counts: Ints
    # By unit and run, as a `Panel` takes them. A unit that is a round has one column.
    shares: Floats
    by_run: Mapping[str, Floats]
    runs: Periods

    @classmethod
    def of(cls, forecasts: pl.DataFrame, cohort: Cohort, **columns: pl.Expr) -> "Averages":
        """A column that some forecast lacks is left out."""
        units, n = forecasts["row"].to_numpy().astype(np.intp), len(cohort)
        if cohort.by_round:
            units = units + n * rounds_of(forecasts)
        counts = np.bincount(units)
        used = np.flatnonzero(counts)
        cells: Ints
        if cohort.by_round:
            # With no other units, runs are as short as the forecasts' overlap allows.
            origins = day_numbers(forecasts["origin"].unique().sort())
            step = int(np.diff(origins).min()) if len(origins) > 1 else 1
            runs = Periods.of_length(origins[used // n], step + max(_reach(forecasts), step))
            cells, width = units, 1
        else:
            runs = runs_of(forecasts)
            cells, width = np.asarray(units * len(runs) + runs.of), len(runs)

        def parts(values: Floats | None) -> Floats:
            totals = np.bincount(cells, values, len(counts) * width).reshape(-1, width)
            return np.asarray(totals[used] / counts[used, None])

        by_run = {
            column.name: parts(column.to_numpy())
            for column in forecasts.select(**columns)
            if not column.has_nulls()
        }
        return cls(cohort, used % n, counts[used], parts(None), by_run, runs)

    @cached_property
    def cohort(self) -> Cohort:
        """With a row for each unit."""
        return self.everywhere.take(self.rows)

    @cached_property
    def panel(self) -> Panel:
        """Strata that are paired by round have no states, and those in few go by their region."""
        if self.everywhere.by_round:
            return Panel(self.shares, None)
        states = self.cohort.places.states
        if self.everywhere.stratum and (states is None or states.max() + 1 < FEWEST_STATES):
            states = self._pairs
        return Panel(self.shares, states)

    @cached_property
    def _pairs(self) -> Ints | None:
        if self.everywhere.by_round:
            return self.runs.of
        if not self.everywhere.stratum:
            return None
        return self.cohort.places.labels["key"].rank("dense").to_numpy().astype(int)

    def parts(self) -> Iterator[Part]:
        """Each attribute in each level."""
        for level in self.cohort.levels():
            panel = self.panel.take(level.rows)
            pairs = None if self._pairs is None else self._pairs[level.rows]
            for grouping in level.groupings:
                yield Part(level.keys, level.rows, grouping, panel, pairs)
