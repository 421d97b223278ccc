"""When forecasts are made and what they are scored against, and the paper's way to make them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from healthparity.parity.wording.rounding import plural
from healthparity.regions.corrections.backtest.forecasters import LAGS, LEVELS, Forecaster, Task
from healthparity.regions.counts import Counts
from healthparity.regions.timeline import DAYS_IN, WEEK, day_number, periods_in
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.stats.losses import pinball
from healthparity.tables.periods import Step

FEWEST_EXAMPLES, FEWEST_DEATHS = 8, 5
# With the lead, this is enough to learn a forecast of a series that is known 23 days late.
_LEAST_TRAINING: dict[Step, int] = {"day": 63, "week": 20, "month": 14}
LEVELLING_DAYS = 28
_HORIZONS: dict[Step, list[int]] = {
    "day": [7, 14, 21, 28],
    "week": [1, 2, 3, 4],
    "month": [1, 2, 3],
}


@dataclass(frozen=True)
class Plan:
    """All is in periods of the counts' own step, which are counted from their first."""

    realtime: bool
    window: slice
    training: int
    horizons: Sequence[int]
    most_origins: int = 8
    step: Step = "day"

    @classmethod
    def of(
        cls,
        realtime: bool,
        window: slice,
        train_days: int | None,
        horizons: Sequence[int],
        most_origins: int,
        short: bool,
        step: Step,
        looks_back: float = 0,
    ) -> "Plan":
        """With the defaults filled in. `short` asks for those of the paper's 45-day studies.

        In real time, forecasts start as soon as they can, so that they span the window.
        """
        short = short and step == "day"
        usual = 15 if short else max(int(0.7 * (window.stop - window.start)), 1)
        ahead = sorted(set(horizons)) or ([1, 7, 14] if short else _HORIZONS[step])
        plan = cls(realtime, window, usual, ahead, most_origins, step)
        if train_days:
            return replace(plan, training=periods_in(train_days, step))
        least = _LEAST_TRAINING[step] + plan.lead(ahead[-1]) + round(looks_back / DAYS_IN[step])
        return replace(plan, training=min(usual, least)) if realtime else plan

    @property
    def first_origin(self) -> int:
        """Counted within the window, as all origins are. An origin is the first unknown period."""
        return self.training + (0 if self.realtime else LAGS)

    @property
    def before_forecasts(self) -> slice:
        """The periods of the counts from the window's start up to the first origin."""
        return slice(self.window.start, self.window.start + self.first_origin)

    def lead(self, horizon: int) -> int:
        """The periods from an origin to its target.

        A forecast is made as its origin begins. So one week or month ahead is the origin's own
        period, while one day ahead is, as in the paper, the next day.
        """
        return horizon if self.step == "day" else horizon - 1

    def days(self, periods: int) -> int:
        """About how many days that is."""
        return round(periods * DAYS_IN[self.step])

    def origins(self, horizon: int, scorable: int) -> Ints:
        """When forecasts are made, if `scorable` periods of the window are known."""
        longest = max(self.horizons) if self.realtime else horizon
        end = scorable - self.lead(longest)
        if (spare := end - self.first_origin) < 1:
            raise InputError(
                f"The window has {plural(scorable, f'usable {self.step}')}. Training takes "
                f"{self.first_origin}, which leaves too few to test a forecast "
                f"{plural(longest, self.step)} ahead.",
                f"Give {plural(1 - spare, f'more {self.step}')} with --start or --end, or lower "
                "--train-days or --horizon.",
            )
        every = periods_in(WEEK, self.step) if self.realtime else 1
        origins = np.arange(self.first_origin, end, every)
        if not self.realtime or len(origins) <= self.most_origins:
            return origins
        return origins.take(np.linspace(0, len(origins) - 1, self.most_origins).round().astype(int))


def window(counts: Counts, start: date | str | None, end: date | str | None) -> slice:
    """The periods that lie wholly from `start` to `end`, both included. By default, all."""
    first, last = counts.start, counts.day(counts.periods - 1)
    start, end = date.fromisoformat(str(start or first)), date.fromisoformat(str(end or last))
    if not first <= start <= end <= last:
        raise InputError(
            f"The window {start} to {end} does not lie within the counts, {first} to {last}.",
            "Change --start or --end, or add the file that has those days.",
        )
    before, after = counts.timeline.holding(np.array([day_number(start) - 1, day_number(end) + 1]))
    if after - before < 2:
        raise InputError(
            f"The window {start} to {end} holds no whole {counts.step}.", "Change --start or --end."
        )
    return slice(int(before) + 1, int(after))


@dataclass(frozen=True)
class Forecasts:
    """One horizon's quantiles, by region, origin and level."""

    horizon: int
    origins: Ints
    # The period that each origin's forecast is of.
    targets: Ints
    quantiles: Floats
    # What levels each vintage of a trend to its hindsight series. It is for scoring only.
    offsets: Floats | float = 0.0

    def observed(self, actual: Floats) -> Floats:
        """What each forecast is scored against, by region and origin."""
        return actual[:, self.targets] - self.offsets

    def take(self, rows: Ints) -> "Forecasts":
        """Those of some regions."""
        offsets = self.offsets if isinstance(self.offsets, float) else self.offsets[rows]
        return replace(self, quantiles=self.quantiles[rows], offsets=offsets)

    def losses(self, actual: Floats) -> Floats:
        """Each forecast's mean pinball loss, by region and origin."""
        return np.asarray(pinball(self.quantiles, self.observed(actual), LEVELS).mean(axis=2))

    def covers(self, actual: Floats) -> Bools:
        """Whether each 90% interval holds what happened, up to rounding."""
        observed, ends = self.observed(actual), self.quantiles
        slack = 1e-9 * (1 + np.abs(observed))
        inside = (ends[:, :, 0] - slack <= observed) & (observed <= ends[:, :, -1] + slack)
        return np.asarray(inside)

    def loss(self, actual: Floats, unknown: Bools) -> Floats:
        """Each region's mean pinball loss, over the targets that are not `unknown`."""
        losses = pinball(self.quantiles, self.observed(actual), LEVELS)
        return np.asarray(losses.mean(axis=(1, 2), where=~unknown[:, self.targets, None]))


def in_hindsight(
    series: Floats, plan: Plan, scorable: int, forecaster: Forecaster, label: str
) -> list[Forecasts]:
    """The paper's protocol: one fit, whose training targets reach into the test period."""
    origins = [plan.origins(horizon, scorable) for horizon in plan.horizons]
    train = range(LAGS, plan.first_origin)
    tasks = [
        Task(series, plan.lead(horizon), train, range(own[0], own[-1] + 1), plan.step)
        for horizon, own in zip(plan.horizons, origins, strict=True)
    ]
    targets = [own + task.lead for own, task in zip(origins, tasks, strict=True)]
    return list(map(Forecasts, plan.horizons, origins, targets, forecaster.run(tasks, label)))


def bridged(unknown: Bools, series: Floats) -> Floats:
    """What a forecaster is given: the last known value over each gap, and NaN before the first."""
    if not unknown.any():
        return series
    unknown = unknown[:, : series.shape[1]]
    latest = np.maximum.accumulate(np.where(unknown, -1, np.arange(unknown.shape[1])), axis=1)
    carried = np.take_along_axis(series, latest, axis=1)
    return np.where((latest < 0) | np.isnan(series), np.nan, carried)


def level_between(target: Floats, series: Floats, before: int, step: Step) -> Floats:
    """The mean by which `target` lies above `series` in the four weeks before a period."""
    recent = slice(max(before - periods_in(LEVELLING_DAYS, step), 0), before)
    return np.asarray((target[:, recent] - series[:, recent]).mean(axis=1))
