"""What a backtest is run on, and the scores that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from healthparity.parity.wording.rounding import plural
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections.apply import Applied
from healthparity.regions.corrections.backtest.forecasters import Forecaster
from healthparity.regions.corrections.backtest.protocols import (
    Forecasts,
    Plan,
)
from healthparity.regions.counts import Counts
from healthparity.regions.panel import Panel, Periods, allowance, parts_of_means
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import listing


@dataclass(frozen=True)
class Setting:
    """What every method is tested on. The counts and the truth have a row for each region."""

    cohort: Cohort
    counts: Counts
    unmatched: Sequence[str]
    plan: Plan
    forecaster: Forecaster
    truth: Counts | None = None

    @cached_property
    def unknown(self) -> Bools:
        """By region, the periods of the window that have no count to score a forecast against."""
        unknown = self.counts.unknown[:, self.plan.window]
        if self.truth is None:
            return unknown
        return unknown | ~self.truth.reported["cases"][:, self.plan.window]

    def described(self, tests: Sequence["Backtest"]) -> dict[str, str]:
        """The regions, period, protocol and forecasts in words, each under its heading."""
        plan, day = self.plan, self.counts.first_day
        origins = plan.window.start + tests[0].scores[0].forecasts.origins
        when = f"{plural(len(origins), 'origin')} from {day(origins[0])} to {day(origins[-1])}"
        training = origins[0] - plan.window.start if plan.realtime else plan.training
        facts = {
            "Regions": "; ".join(
                f"{len(test.cohort):,}"
                + (f" for {test.method.name}" if test.method.corrects else "")
                for test in tests
            ),
            "Period": f"{day(plan.window.start)} to {self.counts.day(plan.window.stop - 1)}, with "
            f"{training} training {plan.step}s",
            "Protocol": f"real time, at {when}"
            if plan.realtime
            else "the paper's, which sees later data",
            "Forecasts": f"{self.forecaster.name}, {listing(plan.horizons)} {plan.step}s ahead",
        }
        if periods := tests[0].periods:
            facts["Intervals allow for"] = allowance(periods, tests[0].cohort.places.states)
        return facts


@dataclass(frozen=True)
class Scored:
    """The forecasts of one series at one horizon, and their scores.

    Each score is by region and origin, and is NaN where no forecast is scored. In the paper's
    protocol it has one column, which is the mean over the origins. Losses and cases are per person
    if `per_person`.
    """

    series: str
    forecasts: Forecasts
    per_person: bool
    losses: Floats
    baseline_losses: Floats
    truth_losses: Floats | None
    # What the forecasts were scored against, by region and origin. NaN is unknown.
    observed: Floats
    # What reports give the losses in. The paper's protocol keeps to bare numbers, as it has them.
    unit: str | None = None
    covered: Floats | None = None
    # A log series has none.
    cases: Floats | None = None

    @property
    def loss(self) -> Floats:
        """Each region's mean loss."""
        return np.asarray(np.nanmean(self.losses, axis=1))


@dataclass(frozen=True)
class Backtest(Applied):
    """An applied correction, with the scores of its forecasts for each series and horizon."""

    scores: Sequence[Scored]
    # Each origin's period. The paper's protocol takes regions as independent, and has none.
    periods: Periods | None = None
    # By reason, how many origins of the regions that are in go unscored.
    skipped: Mapping[str, int] = field(default_factory=dict)

    def keys(self, scored: Scored) -> dict[str, str | int]:
        """What tells one of its `scores` from all the others in an audit."""
        horizon = scored.forecasts.horizon
        return {"method": self.method.name, "series": scored.series, "horizon": horizon}

    def parts(self, scores: Floats) -> Floats:
        """One of a `Scored`'s arrays, by region and period, as a `Panel` takes it."""
        if self.periods is None:
            return scores
        regions, origins = known = np.nonzero(~np.isnan(scores))
        periods = replace(self.periods, of=self.periods.of[origins])
        return parts_of_means(scores[known], regions, periods)

    def panel(self, scored: Scored) -> Panel:
        """At one horizon, every series is scored on the same regions and origins."""
        shares = self.parts(np.where(np.isnan(scored.losses), np.nan, 1))
        return Panel(shares, self.cohort.places.states if self.periods else None)
