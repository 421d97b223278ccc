"""Reported cases and deaths, as a matrix of regions by days, weeks or months."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import polars as pl

from healthparity.regions.timeline import WEEK, Timeline, as_date
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.tables.periods import Step


@dataclass(frozen=True)
class Counts:
    """Both matrices are cumulative. A region that never reports a measure has NaN for it."""

    keys: Sequence[str]
    timeline: Timeline
    cases: Floats
    deaths: Floats
    # Counts by period add up from zero. A cumulative file's first holds all that went before.
    from_zero: bool
    # For regions that reported regularly and then stopped, the first date with no report.
    stops: Mapping[str, date] = field(default_factory=dict)
    # The code of the US state that each key is in. Only publishers' files say.
    states: Mapping[str, str] = field(default_factory=dict)
    # By measure, the periods that have a count.
    reported: Mapping[str, Bools] = field(default_factory=dict)
    # How the files wrote each key, for messages.
    spellings: Mapping[str, str] = field(default_factory=dict)
    # Whether the files have a column of populations too.
    populated: bool = False

    @property
    def periods(self) -> int:
        """How many days, weeks or months the counts span."""
        return int(self.cases.shape[1])

    @property
    def step(self) -> Step:
        """The length of a period."""
        return self.timeline.step

    @property
    def start(self) -> date:
        """The first day of the first period."""
        return self.first_day(0)

    def first_day(self, period: int) -> date:
        """The day on which a column of the matrix begins."""
        return as_date(int(self.timeline.starts(period)))

    def day(self, period: int) -> date:
        """The date of a column of the matrix, which is its last day."""
        return as_date(int(self.timeline.ends(period)))

    def dates(self, periods: Ints) -> pl.Series:
        """The date of each of these columns."""
        return pl.Series(self.timeline.ends(periods)).cast(pl.Date)

    def take(self, rows: Ints) -> "Counts":
        """These regions only."""
        return replace(
            self,
            keys=[self.keys[row] for row in rows],
            cases=self.cases[rows],
            deaths=self.deaths[rows],
            reported={measure: has[rows] for measure, has in self.reported.items()},
        )

    def on(self, keys: Sequence[str]) -> "Counts":
        """With a row for each of these regions, which is NaN if it has no counts."""
        row_of = {key: row for row, key in enumerate(self.keys)}
        rows = np.array([row_of.get(key, -1) for key in keys])
        taken = replace(self.take(rows), keys=keys)
        taken.cases[rows < 0] = taken.deaths[rows < 0] = np.nan
        for has in taken.reported.values():
            has[rows < 0] = False
        return taken

    def stopped_by(self, day: date) -> Bools:
        """The regions whose reports had ended for good over two weeks before that day."""
        return np.array([(day - self.stops.get(key, day)).days >= 2 * WEEK for key in self.keys])

    def before(self, period: int) -> "Counts":
        """What had been reported when that period began."""
        return replace(
            self,
            cases=self.cases[:, :period],
            deaths=self.deaths[:, :period],
            reported={measure: has[:, :period] for measure, has in self.reported.items()},
        )

    @property
    def unknown(self) -> Bools:
        """The weeks or months whose new cases are not known. A day with no count adds none."""
        if self.step == "day" or "cases" not in self.reported:
            return np.zeros(self.cases.shape, dtype=bool)
        lacking = ~self.reported["cases"]
        if self.from_zero:
            return lacking
        gaps = lacking & np.logical_or.accumulate(~lacking, axis=1)
        return np.asarray(gaps | np.pad(gaps, ((0, 0), (1, 0)))[:, :-1])

    def new(self, cumulative: Floats) -> Floats:
        """Each period's own count. An unknown first one is taken to be like the second."""
        steps = np.diff(cumulative, axis=1, prepend=0)
        if not self.from_zero and steps.shape[1] > 1:
            steps[:, 0] = steps[:, 1]
        return steps

    def weekly_mean(self, cumulative: Floats) -> Floats:
        """The trailing 7-day mean of daily counts, over fewer days at the start."""
        means = np.empty(cumulative.shape)
        means[:, WEEK:] = (cumulative[:, WEEK:] - cumulative[:, :-WEEK]) / WEEK
        opening = self.new(cumulative[:, :WEEK]).cumsum(axis=1)
        means[:, :WEEK] = opening / np.arange(1, opening.shape[1] + 1)
        return means

    def series(self, cumulative: Floats, kind: str) -> Floats:
        """The running totals if `kind` is "cumulative", and otherwise the new counts.

        Days are smoothed over a week, to take out the rhythm of reporting.
        """
        if kind == "cumulative":
            return cumulative
        return self.weekly_mean(cumulative) if self.step == "day" else self.new(cumulative)
