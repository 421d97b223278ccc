"""What a correction is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from healthparity.regions.corrections.surveys.placing import Placed
from healthparity.regions.counts import Counts
from healthparity.regions.places import Places
from healthparity.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class History:
    """All that a correction may see. In real time, the counts stop before the origin."""

    counts: Counts
    places: Places
    # The regions to correct, and the periods. Others are there to borrow from.
    rows: Ints
    window: slice
    # "cumulative", or "daily" for new counts: each week's or month's, or a 7-day mean.
    series: str
    hindsight: bool = True

    def of_totals(self, cumulative: Floats) -> Floats:
        """Turn running totals into the series under audit, for the periods asked for."""
        return self.counts.series(cumulative, self.series)[:, self.window]

    @property
    def reported(self) -> Floats:
        """The uncorrected cases, in the form that a correction must return."""
        return self.of_totals(self.counts.cases[self.rows])


@dataclass(frozen=True)
class Corrected:
    """A row for each region asked for, and a column for each period. Unknown values are NaN."""

    values: Floats
    # The regions that have no values, by reason.
    failed: Mapping[str, Bools] = field(default_factory=dict)
    # For a trend: the share of infections that are detected, relative to the first day.
    detection: Floats | None = None

    def failures(self) -> dict[str, Bools]:
        """The regions that fail, by reason: the method's own, no values at all, or gaps."""
        known = np.isfinite(self.values)
        runs = np.count_nonzero(np.diff(known.astype(np.int8), axis=1, prepend=0) == 1, axis=1)
        return {
            **self.failed,
            "no corrected values": runs == 0,
            "gaps in the corrected values": runs > 1,
        }


@dataclass(frozen=True)
class Method:
    """A correction, with what it needs and what kind of series it gives."""

    name: str
    correct: Callable[[History], Corrected]
    # A trend is the log of infections, up to a constant. It has no level and no population.
    trend: bool = False
    needs_deaths: bool = True
    # Whether the paper ran it on running totals, in regions with deaths throughout.
    on_totals: bool = False
    # False for "none", which leaves only the reported cases to audit.
    corrects: bool = True
    # In real time it has nothing to go on until this day is over, so no origin may come sooner.
    waits_for: date | None = None
    # For one that learns from surveys: each region's factor, from some of the estimates and the
    # running totals of cases. With it the method is checked on the other estimates.
    from_surveys: Callable[[Placed, Floats], Floats] | None = None

    @property
    def subject(self) -> str:
        """What a sentence calls it."""
        return self.name if self.corrects else "no correction"
