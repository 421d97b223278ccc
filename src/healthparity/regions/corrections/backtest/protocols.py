"""The two ways to test forecasts: as the paper did, and as they would be made in live use."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from healthparity.regions.corrections.backtest.forecasters import LAGS, LEVELS, Forecaster, Task
from healthparity.regions.counts import WEEK, Counts
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.stats.losses import pinball

_FEWEST_EXAMPLES = 8
LEVELLING_DAYS = 28


@dataclass(frozen=True)
class Plan:
    """Days are counted from the first day of the counts."""

    realtime: bool
    days: slice
    train_days: int
    horizons: Sequence[int]
    most_origins: int = 8

    @classmethod
    def of(
        cls,
        realtime: bool,
        days: slice,
        train_days: int | None,
        horizons: Sequence[int],
        most_origins: int,
        short: bool,
    ) -> "Plan":
        """With the defaults filled in. `short` asks for those of the paper's 45-day studies."""
        usual = 15 if short else max(int(0.7 * (days.stop - days.start)), 1)
        ahead = sorted(set(horizons)) or ([1, 7, 14] if short else [7, 14, 21, 28])
        return cls(realtime, days, train_days or usual, ahead, most_origins)

    @property
    def first_origin(self) -> int:
        """Counted within the window, as all origins are."""
        return self.train_days + (0 if self.realtime else LAGS)

    def origins(self, horizon: int, scorable: int) -> Ints:
        """The days on which forecasts are made, when `scorable` days of the window are known."""
        reach = max(self.horizons) if self.realtime else horizon
        if (spare := scorable - self.first_origin - reach) < 1:
            raise InputError(
                f"The window has {scorable} usable days. Training takes {self.first_origin}, which "
                f"leaves too few to test a forecast {reach} days ahead.",
                f"Give {1 - spare} more days with --start or --end, or lower --train-days "
                "or --horizon.",
            )
        days = np.arange(self.first_origin, scorable - reach, WEEK if self.realtime else 1)
        if not self.realtime or len(days) <= self.most_origins:
            return days
        return days.take(np.linspace(0, len(days) - 1, self.most_origins).round().astype(int))


def window(counts: Counts, start: date | str | None, end: date | str | None) -> slice:
    """The days of the counts from `start` to `end`, both included. By default, all of them."""
    first, last = counts.start, counts.day(counts.days - 1)
    start, end = date.fromisoformat(str(start or first)), date.fromisoformat(str(end or last))
    if not first <= start <= end <= last:
        raise InputError(
            f"The window {start} to {end} does not lie within the counts, {first} to {last}.",
            "Change --start or --end, or add the file that has those days.",
        )
    return slice((start - first).days, (end - first).days + 1)


@dataclass(frozen=True)
class Forecasts:
    """One horizon's quantiles, by region, origin and level."""

    horizon: int
    origins: Ints
    quantiles: Floats
    # What levels each vintage of a trend to its hindsight series. It is for scoring only.
    offsets: Floats | float = 0.0

    def observed(self, actual: Floats) -> Floats:
        """What each forecast is scored against, by region and origin."""
        return actual[:, self.origins + self.horizon] - self.offsets

    def loss(self, actual: Floats) -> Floats:
        """Each region's mean pinball loss."""
        return np.asarray(pinball(self.quantiles, self.observed(actual), LEVELS).mean(axis=(1, 2)))


def in_hindsight(
    series: Floats, plan: Plan, scorable: int, forecaster: Forecaster, label: str
) -> list[Forecasts]:
    """The paper's protocol: one fit, whose training targets reach into the test period."""
    origins = [plan.origins(horizon, scorable) for horizon in plan.horizons]
    tasks = [
        Task(series, horizon, range(LAGS, plan.first_origin), range(days[0], days[-1] + 1))
        for horizon, days in zip(plan.horizons, origins, strict=True)
    ]
    return list(map(Forecasts, plan.horizons, origins, forecaster.run(tasks, label)))


def in_real_time(
    vintages: Sequence[Floats], plan: Plan, origins: Ints, forecaster: Forecaster, label: str
) -> list[Forecasts]:
    """A fit at each origin, on the series as it stood then.

    Days not yet known lengthen the lead.
    """
    tasks, places = [], []
    for i, (origin, vintage) in enumerate(zip(origins, vintages, strict=True)):
        for rows, known in _by_known_span(vintage):
            days = known.stop - known.start
            for h, horizon in enumerate(plan.horizons):
                lead = int(origin) + horizon - known.stop
                if (short := _FEWEST_EXAMPLES - (days - lead - LAGS)) > 0:
                    raise InputError(
                        f"At the first origins only {days} days are known, too few to learn a "
                        f"forecast that must reach {lead} days past them.",
                        f"Raise --train-days by {short}, or lower --horizon.",
                    )
                tasks.append(
                    Task(
                        vintage[rows, known], lead, range(LAGS, days - lead), range(days, days + 1)
                    )
                )
                places.append((h, rows, i))
    quantiles = np.full((len(plan.horizons), len(vintages[0]), len(origins), len(LEVELS)), np.nan)
    for (h, rows, i), forecast in zip(places, forecaster.run(tasks, label), strict=True):
        quantiles[h, rows, i] = forecast[:, 0]
    return [Forecasts(horizon, origins, quantiles[h]) for h, horizon in enumerate(plan.horizons)]


def _by_known_span(vintage: Floats) -> list[tuple[Ints, slice]]:
    known = np.isfinite(vintage)
    spans = np.stack([known.argmax(axis=1), known.shape[1] - known[:, ::-1].argmax(axis=1)], axis=1)
    distinct, which = np.unique(spans, axis=0, return_inverse=True)
    return [(np.flatnonzero(which == i), slice(*map(int, span))) for i, span in enumerate(distinct)]


def level_between(target: Floats, series: Floats, before: int) -> Floats:
    """The mean by which `target` lies above `series` in the four weeks before a day."""
    days = slice(max(before - LEVELLING_DAYS, 0), before)
    return np.asarray((target[:, days] - series[:, days]).mean(axis=1))
