"""Forecasts are averaged into the units that a test takes as independent, or as paired."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.metrics import Metric
from healthparity.regions.cohort import Cohort
from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.rounds import periods_of


@dataclass(frozen=True)
class Rounds:
    """The days on which some forecasts were made."""

    # Each forecast's round, numbered from 0 in order.
    of: Ints
    # The most rounds in a row that one surprise can spoil.
    overlap: int

    @classmethod
    def of_forecasts(cls, forecasts: pl.DataFrame) -> "Rounds":
        """From the columns `origin` and `end`."""
        pairs = forecasts.select("origin", "end").unique()
        days = pairs["origin"].unique().sort()
        ahead = days.search_sorted(pairs["end"], "right").cast(pl.Int64)
        spanned = (ahead - days.search_sorted(pairs["origin"])).to_numpy().max(initial=1)
        same_end = pairs["end"].unique_counts().to_numpy().max(initial=1)
        own = np.searchsorted(days.to_numpy(), forecasts["origin"].to_numpy())
        return cls(own, int(max(spanned, same_end)))


@dataclass(frozen=True)
class Part:
    """The units in one level of `--by`, in the groups of one attribute."""

    keys: Keys
    units: Ints | slice
    grouping: Grouping
    design: Design

    def estimate(self, metric: Metric[Any], *values: Floats) -> Estimates:
        """`values` are for all the units, and are what the metric's estimator takes."""
        groups = (self.grouping.codes, self.grouping.n_groups, self.design)
        return metric.estimate(*(own[self.units] for own in values), *groups)


@dataclass(frozen=True)
class Averages:
    """A unit is a row of the cohort or, if that goes `by_round`, one round of a row."""

    everywhere: Cohort
    # Each unit's row in the cohort, and how many forecasts it has.
    rows: Ints
    counts: Ints
    means: Mapping[str, Floats]
    # Each unit's run of rounds, if units are rounds.
    periods: Ints | None = None

    @classmethod
    def of(cls, forecasts: pl.DataFrame, cohort: Cohort, **columns: pl.Expr) -> "Averages":
        """A column that some forecast lacks is left out."""
        units, n = forecasts["row"].to_numpy().astype(np.intp), len(cohort)
        rounds = Rounds.of_forecasts(forecasts) if cohort.by_round else None
        if rounds:
            units = units + n * rounds.of
        counts = np.bincount(units)
        used = np.flatnonzero(counts)
        means: dict[str, Any] = {
            column.name: np.bincount(units, column.to_numpy())[used] / counts[used]
            for column in forecasts.select(**columns)
            if not column.has_nulls()
        }
        periods = periods_of(used // n, max(rounds.overlap, 2)) if rounds else None
        return cls(cohort, used % n, counts[used], means, periods)

    @cached_property
    def cohort(self) -> Cohort:
        """With a row for each unit."""
        return self.everywhere.take(self.rows)

    def parts(self) -> Iterator[Part]:
        """Each attribute in each level. The strata of one region, or one period, are a cluster."""
        clusters = self.periods
        if clusters is None and self.everywhere.stratum:
            clusters = self.cohort.places.labels["key"].rank("dense").to_numpy().astype(int)
        for level in self.cohort.levels():
            design = Design() if clusters is None else Design.of(clusters=clusters[level.rows])
            for grouping in level.groupings:
                yield Part(level.keys, level.rows, grouping, design)
