"""Correct the counts, forecast them before and after, and score each region's forecasts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from healthparity.parity.measurement import PER_PERSON
from healthparity.parity.wording.rounding import plural
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections import reasons as why
from healthparity.regions.corrections.apply import Applied, apply_correction
from healthparity.regions.corrections.backtest.forecasters import LAGS, PERSISTENCE, Forecaster
from healthparity.regions.corrections.backtest.protocols import (
    FEWEST_EXAMPLES,
    Forecasts,
    Plan,
    in_hindsight,
    in_real_time,
    level_between,
)
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.counts import Counts
from healthparity.regions.timeline import periods_in
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.record import assume

FEWEST_DEATHS = 5
_STRAIGHT = 0.01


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
        return {
            "Regions": "; ".join(
                f"{len(test.cohort):,}"
                + (f" for {test.method.name}" if test.method.corrects else "")
                for test in tests
            ),
            "Period": f"{day(plan.window.start)} to {self.counts.day(plan.window.stop - 1)}, with "
            f"{plan.training} training {plan.step}s",
            "Protocol": f"real time, at {when}"
            if plan.realtime
            else "the paper's, which sees later data",
            "Forecasts": f"{self.forecaster.name}, {listing(plan.horizons)} {plan.step}s ahead",
        }


@dataclass(frozen=True)
class Scored:
    """The forecasts of one series at one horizon, and each region's mean losses."""

    series: str
    forecasts: Forecasts
    per_person: bool
    loss: Floats
    baseline_loss: Floats
    truth_loss: Floats | None
    # What the forecasts were scored against, by region and origin. NaN is unknown.
    observed: Floats
    # What reports give the losses in. The paper's protocol keeps to bare numbers, as it has them.
    unit: str | None


@dataclass(frozen=True)
class Backtest(Applied):
    """An applied correction, with the scores of its forecasts for each series and horizon."""

    scores: Sequence[Scored]


def backtest(methods: Sequence[Method], setting: Setting) -> list[Backtest]:
    """Every method is scored on the same periods, so that they can be compared."""
    plan = setting.plan
    if setting.forecaster is PERSISTENCE and not setting.cohort.places.populated:
        raise InputError(
            "With no populations, errors are judged against persistence, so it cannot be audited.",
            "Add --regions with populations, or choose another --forecaster.",
        )
    plan.origins(
        max(plan.horizons), plan.window.stop - plan.window.start
    )  # Fail before the slow part.
    applied = [
        apply_correction(
            method,
            setting.cohort,
            setting.counts,
            setting.unmatched,
            plan.window,
            "cumulative" if method.on_totals and not plan.realtime else "daily",
            _ineligible(method, setting),
        )
        for method in methods
    ]
    scorable = min(_scorable_periods(one.corrected.values) for one in applied)
    if scorable < plan.window.stop - plan.window.start:
        last = setting.counts.day(plan.window.start + scorable - 1)
        assume(
            f"Forecasts are scored up to {last}. Later {plan.step}s have no corrected value yet."
        )
    return [_test(one, setting, scorable) for one in applied]


def _ineligible(method: Method, setting: Setting) -> dict[str, Bools]:
    plan, deaths = setting.plan, setting.counts.deaths[:, setting.plan.window]
    if plan.realtime:
        reason, few = why.FEW_BY_FIRST_ORIGIN, deaths[:, plan.first_origin - 1] < FEWEST_DEATHS
    elif method.on_totals:
        reason, few = why.FEW_ON_SOME_DAY, deaths.min(axis=1) <= FEWEST_DEATHS
    else:
        reason, few = why.FEW_BY_THE_END, deaths[:, -1] < FEWEST_DEATHS
    reasons = {reason: few} if method.corrects else {}
    if plan.realtime:
        reasons[why.IMPLAUSIBLE] = setting.cohort.places.implausible
    if (unknown := setting.counts.unknown[:, plan.window]).any():
        needed = LAGS + FEWEST_EXAMPLES + plan.lead(max(plan.horizons))
        begun = unknown.argmin(axis=1)
        known = np.count_nonzero(~unknown[:, : plan.first_origin], axis=1)
        young = plan.first_origin - begun < periods_in(setting.forecaster.looks_back, plan.step)
        few = (known < needed) | young if plan.realtime else begun > 0
        # If training is too short for every region, `in_real_time` says so.
        reasons[why.FEW_COUNTS] = few & (known < plan.first_origin)
    if setting.truth is not None:
        reasons["no true counts"] = np.isnan(setting.truth.cases[:, 0])
        reasons["true counts stop early"] = setting.truth.stopped_by(
            setting.counts.day(plan.window.stop - 1)
        )
    return reasons


def _scorable_periods(values: Floats) -> int:
    """Up to the last period that most regions have."""
    common = np.flatnonzero(2 * np.isfinite(values).sum(axis=0) > len(values))
    return int(common[-1]) + 1 if len(common) else 0


def _test(applied: Applied, setting: Setting, scorable: int) -> Backtest:
    plan = setting.plan
    method = applied.method
    history = applied.history
    values = applied.corrected.values
    origins: list[int] = (
        plan.origins(max(plan.horizons), scorable).tolist() if plan.realtime else []
    )
    vintages = [
        method.correct(
            replace(history, counts=history.counts.before(plan.window.start + day), hindsight=False)
        )
        for day in origins
    ]
    needed = values[:, (plan.first_origin if plan.realtime else 0) : scorable]
    failures = {"corrected values do not cover the window": np.isnan(needed.sum(axis=1))}
    for horizon in plan.horizons:
        targets = plan.origins(horizon, scorable) + plan.lead(horizon)
        unscored = setting.unknown[history.rows][:, targets].all(axis=1)
        failures[why.NONE_TO_SCORE] = failures.get(why.NONE_TO_SCORE, False) | unscored
    if method.trend and not plan.realtime:
        failures[why.STRAIGHT_TREND] = np.ptp(np.diff(values), axis=1) <= _STRAIGHT
    for vintage in vintages:
        for reason, applies in vintage.failures().items():
            failures[reason] = failures.get(reason, False) | applies
    applied = applied.without(failures)

    kept, reported = np.isin(history.rows, applied.history.rows), applied.history.reported
    series = {"reported": reported}
    if method.corrects:
        series["corrected"] = applied.corrected.values
    if method.trend:
        series["control"] = _logged(reported)
    scores: list[Scored] = []
    for name, actual in series.items():
        as_known = (
            [v.values[kept] for v in vintages]
            if name == "corrected"
            else [actual[:, :d] for d in origins]
        )
        scores += _scores(name, actual, as_known, applied, setting, scorable)
    return Backtest(**vars(applied), scores=scores)


def _logged(counts: Floats) -> Floats:
    return np.log1p(np.maximum(counts, 0))


def _bridged(unknown: Bools, series: Floats) -> Floats:
    """What a forecaster is given: the last known value over each gap, and NaN before the first."""
    if not unknown.any():
        return series
    unknown = unknown[:, : series.shape[1]]
    latest = np.maximum.accumulate(np.where(unknown, -1, np.arange(unknown.shape[1])), axis=1)
    carried = np.take_along_axis(series, latest, axis=1)
    return np.where((latest < 0) | np.isnan(series), np.nan, carried)


def _scores(
    name: str,
    actual: Floats,
    vintages: Sequence[Floats],
    tested: Applied,
    setting: Setting,
    scorable: int,
) -> Iterator[Scored]:
    plan, on_logs = setting.plan, tested.method.trend and name != "reported"

    rows = tested.history.rows
    unknown, lacking = setting.unknown[rows], setting.counts.unknown[rows, plan.window]
    bridge = partial(_bridged, lacking) if tested.history.series != "cumulative" else np.asarray

    def forecasts(forecaster: Forecaster) -> list[Forecasts]:
        label = f"Forecasting the {name} series"
        if not plan.realtime:
            return in_hindsight(bridge(actual), plan, scorable, forecaster, label)
        origins = plan.origins(plan.horizons[0], scorable)
        made = in_real_time(list(map(bridge, vintages)), plan, origins, forecaster, label)
        if not on_logs:
            return made
        offsets = [
            level_between(actual, v, day, plan.step)
            for v, day in zip(vintages, origins, strict=True)
        ]
        return [replace(one, offsets=np.array(offsets).T) for one in made]

    truth = None
    if setting.truth is not None:
        true_history = replace(tested.history, counts=setting.truth)
        truth = true_history.reported
        if on_logs:  # A trend has no level, so the truth is brought to it before the test begins.
            truth = (
                _logged(truth)
                + level_between(actual, _logged(truth), plan.first_origin, plan.step)[:, None]
            )
    per_person = setting.cohort.places.populated and not on_logs
    people = tested.cohort.places.population if per_person else 1
    for made, baseline in zip(forecasts(setting.forecaster), forecasts(PERSISTENCE), strict=True):
        truth_loss = None if truth is None else made.loss(truth, unknown) / people
        yield Scored(
            name,
            made,
            per_person,
            made.loss(actual, unknown) / people,
            baseline.loss(actual, unknown) / people,
            truth_loss,
            np.where(unknown[:, made.targets], np.nan, made.observed(actual)),
            PER_PERSON if per_person and plan.realtime else None,
        )
