"""Reported cases and deaths, as a matrix of regions by days."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints

WEEK = 7


@dataclass(frozen=True)
class Counts:
    """Both matrices are cumulative. A region that never reports a measure has NaN for it."""

    keys: Sequence[str]
    start: date
    cases: Floats
    deaths: Floats
    # Daily counts add up from zero. A cumulative file's first day holds all that went before.
    from_zero: bool
    # For regions that reported daily and then stopped, the first day with no report.
    stops: Mapping[str, date] = field(default_factory=dict)
    # The code of the US state that each key is in. Only publishers' files say.
    states: Mapping[str, str] = field(default_factory=dict)
    # By measure, the days that have a row. It is for the counts as read, and no subset keeps it.
    reported: Mapping[str, Bools] = field(default_factory=dict)
    # How the files wrote each key, for messages.
    spellings: Mapping[str, str] = field(default_factory=dict)

    @property
    def days(self) -> int:
        """How many days the counts span."""
        return int(self.cases.shape[1])

    def day(self, index: int) -> date:
        """The date of a column of the matrix."""
        return self.start + timedelta(int(index))

    def take(self, rows: Ints) -> "Counts":
        """These regions only. The record of which days had a row is not kept."""
        keys = [self.keys[row] for row in rows]
        return replace(
            self, keys=keys, cases=self.cases[rows], deaths=self.deaths[rows], reported={}
        )

    def on(self, keys: Sequence[str]) -> "Counts":
        """With a row for each of these regions, which is NaN if it has no counts."""
        row_of = {key: row for row, key in enumerate(self.keys)}
        rows = np.array([row_of.get(key, -1) for key in keys])
        cases, deaths = self.cases[rows], self.deaths[rows]
        cases[rows < 0] = deaths[rows < 0] = np.nan
        return replace(self, keys=keys, cases=cases, deaths=deaths, reported={})

    def stopped_by(self, day: date) -> Bools:
        """The regions whose reports had ended for good over two weeks before that day."""
        return np.array([(day - self.stops.get(key, day)).days >= 2 * WEEK for key in self.keys])

    def before(self, day: int) -> "Counts":
        """What had been reported when that day began."""
        return replace(self, cases=self.cases[:, :day], deaths=self.deaths[:, :day], reported={})

    def daily(self, cumulative: Floats) -> Floats:
        """An unknown first day is taken to be like the second."""
        steps = np.diff(cumulative, axis=1, prepend=0)
        if not self.from_zero and steps.shape[1] > 1:
            steps[:, 0] = steps[:, 1]
        return steps

    def weekly_mean(self, cumulative: Floats) -> Floats:
        """The trailing 7-day mean of the daily counts, over fewer days at the start."""
        means = np.empty(cumulative.shape)
        means[:, WEEK:] = (cumulative[:, WEEK:] - cumulative[:, :-WEEK]) / WEEK
        opening = self.daily(cumulative[:, :WEEK]).cumsum(axis=1)
        means[:, :WEEK] = opening / np.arange(1, opening.shape[1] + 1)
        return means

    def series(self, cumulative: Floats, kind: str) -> Floats:
        """The running totals if `kind` is "cumulative", and otherwise their 7-day daily mean."""
        return cumulative if kind == "cumulative" else self.weekly_mean(cumulative)
