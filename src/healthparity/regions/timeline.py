"""Days, weeks or months in a row: the columns of every matrix of regions by time."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.tables.periods import Step

WEEK = 7
YEAR = 365.25
DAYS_IN: dict[Step, float] = {"day": 1, "week": WEEK, "month": YEAR / 12}
HOW_OFTEN: dict[Step, str] = {"day": "daily", "week": "weekly", "month": "monthly"}
_EPOCH = date(1970, 1, 1).toordinal()
_MONDAY = 4


def day_number(day: date) -> int:
    """Days since 1970, which is how polars and NumPy keep a date."""
    return day.toordinal() - _EPOCH


def as_date(number: int) -> date:
    """The inverse of `day_number`."""
    return date.fromordinal(int(number) + _EPOCH)


def day_numbers(days: pl.Series) -> Ints:
    """A column of dates, none missing, as day numbers."""
    return days.to_physical().to_numpy()


def distinct_days(days: Ints) -> Ints:
    """In order. They lie so close together that counting them is quicker than sorting."""
    return np.asarray(np.flatnonzero(np.bincount(days - days.min())) + days.min())


def periods_in(days: float, step: Step) -> int:
    """The nearest whole number of periods to so many days, and at least one."""
    return max(round(days / DAYS_IN[step]), 1)


def week_ends(days: Ints) -> Ints:
    """A week is dated by its last day, or by its Monday: no usual week ends on one."""
    return np.where(days % WEEK == _MONDAY, days + WEEK - 1, days)


@dataclass(frozen=True)
class Timeline:
    """Periods are counted from 0, and the count goes on in both directions without end."""

    # The day number of the first day of period 0.
    first_day: int
    step: Step = "day"

    @classmethod
    def ending(cls, day: int, step: Step) -> "Timeline":
        """Period 0 ends on this day or, for a month, holds it."""
        if step == "month":
            return cls(int(_month_starts(_months(day))), step)
        return cls(int(day) - int(DAYS_IN[step]) + 1, step)

    def starts(self, periods: Ints | int) -> Ints:
        """The first day of each period."""
        if self.step == "month":
            return _month_starts(_months(self.first_day) + periods)
        return np.asarray(self.first_day + periods * int(DAYS_IN[self.step]))

    def ends(self, periods: Ints | int) -> Ints:
        """The last day of each period."""
        return self.starts(periods + 1) - 1

    def holding(self, days: Ints | int) -> Ints:
        """The period that each day is in."""
        if self.step == "month":
            return _months(days) - _months(self.first_day)
        return np.asarray((days - self.first_day) // int(DAYS_IN[self.step]))


def _months(days: Ints | int) -> Ints:
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _month_starts(months: Ints) -> Ints:
    return np.asarray(months).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
