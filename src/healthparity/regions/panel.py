"""Forecasts by region and period, so that a verdict can allow for both states and periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from healthparity.parity.groups import Grouping
from healthparity.parity.metrics import Metric
from healthparity.regions.timeline import as_date, distinct_days
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.two_way import clustered

# About as long as a wave takes to rise or to fall.
PERIOD_DAYS = 56
# With fewer, their spread is too little known for any gap to be shown.
FEWEST_PERIODS, FEWEST_STATES = 6, 5


@dataclass(frozen=True)
class Periods:
    """Runs of target dates that are long enough to be taken as independent."""

    # Each date's period, numbered from 0 in order.
    of: Ints
    # The first and the last date in each period.
    spans: Sequence[tuple[date, date]]
    # The shortest that a period may be, in days.
    length: int

    @classmethod
    def of_days(cls, days: Ints, reach: int) -> "Periods":
        """Cut day numbers into equal periods, of at least eight weeks and twice the `reach`.

        That is how many days ahead the forecasts look. A period with no date is not counted.
        """
        return cls.of_length(days, max(PERIOD_DAYS, 2 * reach))

    @classmethod
    def of_length(cls, days: Ints, length: int) -> "Periods":
        """Cut day numbers into equal runs of at least `length` days."""
        distinct = distinct_days(days)
        since = distinct - distinct[0]
        spacing = int(np.diff(distinct).min()) if len(distinct) > 1 else 1
        span = int(since[-1]) + spacing
        _, period = np.unique(since * max(span // length, 1) // span, return_inverse=True)
        runs = np.split(distinct, np.flatnonzero(np.diff(period)) + 1)
        of_day = np.repeat(period, np.diff(since, append=span))
        spans = [(as_date(run[0]), as_date(run[-1])) for run in runs]
        return cls(of_day[days - distinct[0]], spans, length)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def enough(self) -> bool:
        """Whether a verdict can allow for them, and so speak of other times."""
        return len(self) >= FEWEST_PERIODS

    @property
    def when(self) -> str:
        """As in "from 2020-05-01 to 2020-08-31"."""
        first, last = self.spans[0][0], self.spans[-1][1]
        return f"on {first}" if first == last else f"from {first} to {last}"

    @property
    def opening(self) -> str:
        """What a finding starts with: its dates, if it can speak of no others."""
        return "" if self.enough else f"{self.when}, "

    @property
    def caveat(self) -> str:
        """The sentence that goes with `opening`."""
        if self.enough:
            return ""
        return (
            f"This describes the forecasts {self.when} only: it takes about "
            f"{round(FEWEST_PERIODS * self.length / 7)} weeks to say what holds in another wave."
        )


@dataclass(frozen=True)
class Panel:
    """Some regions' forecasts. A region counts once, however many forecasts it has.

    Each array is by region and period, and holds that period's part of the region's mean. So a
    row adds up to the mean.

    Attributes:
        shares: The share of each region's forecasts that is in each period.
        states: A code for each region's state, if all have one.
    """

    shares: Floats
    states: Ints | None

    @classmethod
    def of(cls, regions: Ints, periods: Periods, states: Ints | None) -> "Panel":
        """`regions` has each forecast's region, numbered from 0 with none left out."""
        return cls(parts_of_means(np.ones(len(regions)), regions, periods), states)

    def take(self, rows: Ints | Bools | slice) -> "Panel":
        """Some of the regions."""
        return Panel(self.shares[rows], None if self.states is None else self.states[rows])

    def clusters(self, grouping: Grouping) -> Ints | None:
        """The states, unless they are too few or are themselves what the groups compare."""
        if self.states is None or np.count_nonzero(np.bincount(self.states)) < FEWEST_STATES:
            return None
        pairs = np.count_nonzero(np.bincount(self.states * grouping.n_groups + grouping.codes))
        return None if pairs == np.count_nonzero(grouping.counts) else self.states

    def estimate(
        self,
        metric: Metric[Any],
        grouping: Grouping,
        *parts: Floats,
        weights: Floats | None = None,
        clusters: Ints | None = None,
    ) -> Estimates:
        """A mean, from one array of `parts`, or a ratio of totals from two.

        `clusters` pair the rows that belong together, such as the age groups of one region.
        """
        means = (one.sum(axis=1) for one in parts)
        design = Design.of(weights, clusters)
        plain = metric.estimate(*means, grouping.codes, grouping.n_groups, design)
        top, bottom, *_ = (*parts, self.shares)
        if weights is not None:
            top, bottom = top * weights[:, None], bottom * weights[:, None]
        states = self.clusters(grouping)
        if np.count_nonzero(self.shares.any(axis=0)) < FEWEST_PERIODS:
            if states is None:
                return plain
            top, bottom = top.sum(axis=1, keepdims=True), bottom.sum(axis=1, keepdims=True)
        states = np.arange(len(top)) if states is None else states
        wider = clustered(plain, top, bottom, grouping.codes, states)
        if metric.percent:
            return replace(wider, low=wider.low.clip(0, 1), high=wider.high.clip(0, 1))
        return wider


def parts_of_means(values: Floats, regions: Ints, periods: Periods) -> Floats:
    """From a value for each forecast, an array as a `Panel` takes it."""
    counts = np.bincount(regions)
    totals = np.bincount(regions * len(periods) + periods.of, values, len(counts) * len(periods))
    return ratio(totals.reshape(-1, len(periods)), counts[:, None], 0)


def allowance(periods: Periods, states: Ints | None) -> str:
    """What the intervals allow for, as a fact for the report."""
    n_states = 0 if states is None else len(np.unique(states))
    places = f"{n_states} states" if n_states >= FEWEST_STATES else "regions, taken as independent"
    if not periods.enough:
        return f"{places}; too few periods, so findings hold only {periods.when}"
    return f"{places}, and {len(periods)} periods of {round(periods.length / 7)} weeks or more"
