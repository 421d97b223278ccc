"""All the truth of a forecast audit, and each target's series as it stood on any day."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from healthparity.regions.counts import Counts
from healthparity.regions.sources.counts import MOST_PERIODS
from healthparity.regions.sources.observed import Observed, counted
from healthparity.regions.timeline import (
    HOW_OFTEN,
    WEEK,
    Timeline,
    as_date,
    day_numbers,
    week_ends,
)
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.tables.periods import Step, spacing
from healthparity.tables.text import folded

ANY_TARGET = ""
# An observation with no vintage counts as known from before any day.
_ALWAYS = np.iinfo(np.int32).min


@dataclass(frozen=True)
class _Observations:
    """One target's rows in every vintage, the oldest first."""

    name: str
    keys: list[str]
    rows: Ints
    days: Ints
    as_of: Ints
    values: Floats
    vintages: Ints
    spacing: Step | None

    @classmethod
    def of(cls, name: str, table: pl.DataFrame) -> "_Observations":
        table = table.sort("as_of")
        keys, days = table["key"].unique().sort(), day_numbers(table["date"])
        if np.ptp(days) >= 4 * MOST_PERIODS:
            raise InputError(
                f"The truth for {quoted(name)} spans over 80 years.", "Check its dates."
            )
        as_of = table["as_of"].to_physical().fill_null(_ALWAYS).to_numpy()
        rows = table["key"].cast(pl.Enum(keys)).to_physical().to_numpy().astype(np.int64)
        values, apart = table["value"].to_numpy(), spacing(table["date"])
        return cls(name, keys.to_list(), rows, days, as_of, values, np.unique(as_of), apart)

    @cached_property
    def usual_step(self) -> Step | None:
        """Weekly truth can have a stray date, or be kept only for every fourth week."""
        days = np.unique(self.days)
        if self.spacing == "day" and np.median(np.diff(days)) == WEEK:
            return "week"
        if self.spacing == "month" and not np.ptp(days % WEEK) and _mid_month(days).any():
            return "week"
        return self.spacing

    def on(self, timeline: Timeline, vintage: int | None) -> Observed:
        """Each period's latest value by that vintage."""
        periods = timeline.holding(self.days)
        wanted = np.ones(len(periods), dtype=bool) if vintage is None else self.as_of <= vintage
        if self.spacing == "day":  # Each value is for the period that ends on its day.
            wanted &= timeline.ends(periods) == self.days
        width = int(periods.max()) + 1
        newest = np.full(len(self.keys) * width, -1)
        np.maximum.at(newest, (self.rows * width + periods)[wanted], np.flatnonzero(wanted))
        values = np.where(newest < 0, np.nan, self.values[newest])
        return Observed(self.keys, timeline, values.reshape(-1, width))


class Truth:
    """A hub's observations, and counts. Each target's series is built when first asked for.

    `observations` has a row for each target, key, date and as_of, with its value.
    """

    def __init__(
        self, observations: pl.DataFrame | None, counts: Counts | None, summed: Collection[str] = ()
    ) -> None:
        parts = {} if observations is None else observations.partition_by("target", as_dict=True)
        self._tables = {name: table for (name,), table in parts.items()}
        self._counts = counts
        # The targets that were matched to truth which does not name one.
        self.unnamed: set[str] = set()
        # The targets, or ANY_TARGET, whose observations are of one day each and must be summed.
        self._summed = summed
        # Which forecast is made from the truth alone: "persistence" or "seasonal".
        self.baseline = "persistence"
        self._observations = lru_cache(maxsize=None)(self._observations_of)
        self._series = lru_cache(maxsize=16)(self._series_of)

    @property
    def counts_step(self) -> Step | None:
        """The step of the counts, if there are any."""
        return self._counts.step if self._counts else None

    def step_of(self, target: str, declared: Step | None, ends: Ints) -> Step:
        """What a target with these dates covers: as declared, or else as the truth has it."""
        if declared:
            return declared
        found = self._observations(folded(target))
        step = found.usual_step if found else self.counts_step
        if step == "month":
            _require_whole_months(target, ends, found.days if found else ends[:0])
        if step == "day" and (not found or found.name in self._summed):
            return "week"
        return step or "week"

    def has_vintages(self, target: str) -> bool:
        """Whether a target's observations say when they were published."""
        observations = self._observations(folded(target))
        return observations is not None and bool(observations.vintages[-1] != _ALWAYS)

    def vintages(self, target: str, origins: Ints) -> Ints | None:
        """The latest vintage by each origin, or None if the truth has no vintages."""
        observations = self._observations(folded(target))
        if observations is None or not self.has_vintages(target):
            return None
        vintages = observations.vintages
        places = np.searchsorted(vintages, origins, "right") - 1
        if places.min() < 0:
            assume(
                f"The truth has no vintage from before {as_date(vintages[0])}. For earlier "
                "forecasts, the built-in baseline reads that one, and so knows of later revisions."
            )
        return vintages.take(places.clip(0))

    def of(self, target: str, step: Step, day: int, vintage: int | None = None) -> Observed | None:
        """A target's series from the observations, or else from the counts, or else None.

        Days are summed to weeks that end on the weekday of `day`. The default vintage is the last.
        """
        return self._series(folded(target), step, day % WEEK if step == "week" else 0, vintage)

    def _observations_of(self, target: str) -> _Observations | None:
        name = target if target in self._tables else ANY_TARGET
        if name not in self._tables:
            return None
        if name != target:
            self.unnamed.add(target)
        return _Observations.of(name, self._tables[name])

    def _series_of(self, target: str, step: Step, day: int, vintage: int | None) -> Observed | None:
        if (found := self._observations(target)) is None:
            return self._counted(target, step, day)
        first = int(found.days.min())
        one_weekday = not np.ptp(found.days % WEEK)
        if (found.spacing, step) == ("week", "month") or (
            (found.spacing, step) == ("month", "week") and not one_weekday
        ):
            raise _other_step(target, step, found.spacing or step)
        if one_weekday:
            day = int(week_ends(found.days[:1])[0])
        timeline = _covering(first, step, day)
        if found.name not in self._summed or found.spacing != "day":
            return found.on(timeline, vintage)
        daily = found.on(Timeline(first), vintage)
        return daily.at_ends(timeline) if is_running(target) else daily.summed(timeline)

    def _counted(self, target: str, step: Step, day: int) -> Observed | None:
        counts = self._counts
        measure = "deaths" if "death" in target or "mortality" in target else "cases"
        if counts is None or measure not in counts.reported or ("hosp" in target and counts.states):
            return None
        if counts.step not in ("day", step):
            raise _other_step(target, step, counts.step)
        if measure == "cases" and "case" not in target:
            self.unnamed.add(target)
        timeline = counts.timeline
        if step != counts.step:
            timeline = _covering(timeline.first_day, step, day)
        return counted(counts, measure, timeline, running=is_running(target))


def is_running(target: str) -> bool:
    """Whether a folded name says that the target is a running total."""
    return not {"cum", "cumulative"}.isdisjoint(target.replace("_", " ").split())


def _covering(first: int, step: Step, day: int) -> Timeline:
    """Periods from the one that holds the day `first`. Weeks end on the weekday of `day`."""
    return Timeline.ending(first + (day - first) % WEEK if step == "week" else first, step)


def _mid_month(days: Ints) -> Bools:
    months = Timeline(0, "month")
    return np.asarray(months.holding(days - 1) == months.holding(days + 1))


def _require_whole_months(target: str, ends: Ints, own: Ints) -> None:
    """A forecast of a week must not be scored against its month. `own` has the truth's dates."""
    if not _mid_month(own).any() and len(odd := ends[_mid_month(ends)]):
        raise InputError(
            f"The truth is monthly, and the target {quoted(target)} has a forecast for "
            f"{as_date(odd[0])}, which is neither end of a month.",
            "Date each month by its first or last day, or give truth at the forecasts' own step.",
        )


def _other_step(target: str, step: Step, found: Step) -> InputError:
    return InputError(
        f"The target {quoted(target)} is {HOW_OFTEN[step]}, and the truth is {HOW_OFTEN[found]}.",
        f"Give truth by {step}{' or by day' if step != 'day' else ''}, or choose another --target.",
    )
