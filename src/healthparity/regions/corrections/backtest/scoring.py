"""Correct the counts, forecast them before and after, and score each region's forecasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from healthparity.parity.measurement import PER_PERSON
from healthparity.parity.wording.rounding import plural
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections import reasons as why
from healthparity.regions.corrections.apply import Applied, apply_correction
from healthparity.regions.corrections.backtest.forecasters import PERSISTENCE, Forecaster
from healthparity.regions.corrections.backtest.protocols import (
    FEWEST_DEATHS,
    Forecasts,
    Plan,
    bridged,
    in_hindsight,
    level_between,
)
from healthparity.regions.corrections.backtest.real_time import Replay
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.counts import Counts
from healthparity.regions.panel import Panel, Periods, allowance, parts_of_means
from healthparity.regions.timeline import day_number
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.record import assume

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
    if not plan.realtime:
        return [_as_in_paper(one, setting, scorable) for one in applied]
    if waits := [method.waits_for for method in methods if method.waits_for]:
        first = int(setting.counts.timeline.holding(day_number(max(waits)))) + 1
        if first - plan.window.start + plan.lead(max(plan.horizons)) >= scorable:
            raise InputError(
                f"The first survey is known on {max(waits)}, which leaves no forecast to score.",
                "Give later counts, an earlier survey, or a shorter --survey-lag or --horizon.",
            )
        plan = replace(plan, training=max(plan.training, first - plan.window.start))
        setting = replace(setting, plan=plan)
    origins = plan.origins(max(plan.horizons), scorable)
    return [_in_real_time(one, setting, origins) for one in applied]


def _ineligible(method: Method, setting: Setting) -> dict[str, Bools]:
    """In real time, these are only the regions that no origin could use."""
    plan, deaths = setting.plan, setting.counts.deaths[:, setting.plan.window]
    reasons: dict[str, Bools] = {}
    if method.on_totals and not plan.realtime:
        reasons[why.FEW_ON_SOME_DAY] = deaths.min(axis=1) <= FEWEST_DEATHS
    elif method.trend or (method.corrects and not plan.realtime):
        reasons[why.FEW_BY_THE_END] = deaths[:, -1] < FEWEST_DEATHS
    if plan.realtime:
        reasons[why.IMPLAUSIBLE] = setting.cohort.places.implausible
    else:
        reasons[why.LATE_START] = setting.counts.unknown[:, plan.window].argmin(axis=1) > 0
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


def _as_in_paper(applied: Applied, setting: Setting, scorable: int) -> Backtest:
    plan, values = setting.plan, applied.corrected.values
    targets = [plan.origins(horizon, scorable) + plan.lead(horizon) for horizon in plan.horizons]
    unknown = setting.unknown[applied.history.rows]
    failures = {
        "corrected values do not cover the window": np.isnan(values[:, :scorable].sum(axis=1)),
        why.NONE_TO_SCORE: np.any([unknown[:, own].all(axis=1) for own in targets], axis=0),
    }
    if applied.method.trend:
        failures[why.STRAIGHT_TREND] = np.ptp(np.diff(values), axis=1) <= _STRAIGHT
    applied = applied.without(failures)

    rows, scores = applied.history.rows, []
    unknown, lacking = setting.unknown[rows], setting.counts.unknown[rows, plan.window]
    for name, actual in _series(applied).items():
        given = actual if applied.history.series == "cumulative" else bridged(lacking, actual)
        own, baselines = (
            in_hindsight(given, plan, scorable, forecaster, f"Forecasting the {name} series")
            for forecaster in (setting.forecaster, PERSISTENCE)
        )
        truth, people = _truth(name, actual, applied, setting), _people(name, applied)
        for made, baseline in zip(own, baselines, strict=True):
            scored = Scored(
                name,
                made,
                _per_person(name, applied),
                made.loss(actual, unknown)[:, None] / people,
                baseline.loss(actual, unknown)[:, None] / people,
                None if truth is None else made.loss(truth, unknown)[:, None] / people,
                np.where(unknown[:, made.targets], np.nan, made.observed(actual)),
            )
            scores.append(scored)
    return Backtest(**vars(applied), scores=scores)


def _in_real_time(applied: Applied, setting: Setting, origins: Ints) -> Backtest:
    plan, counts, rows = setting.plan, setting.counts, applied.history.rows
    listed = ~np.isnan(counts.cases[:, 0]) & ~setting.cohort.places.implausible
    history = replace(applied.history, rows=np.flatnonzero(listed))
    wanted = np.isin(np.arange(len(listed)), rows)
    replay = Replay(history, plan, origins, setting.forecaster, wanted)
    reported = history.reported
    vintages = {
        "corrected": replay.as_corrected(applied.method),
        "reported": replay.as_reported(reported),
    }
    if applied.method.trend:
        vintages["control"] = replay.as_reported(_logged(reported))
    made, usable = {}, np.ones((len(plan.horizons), len(rows), len(origins)), dtype=bool)
    lacking = np.zeros((len(listed), len(origins)), dtype=bool)
    for name, actual in _series(applied).items():
        trend = replay.placed(actual, rows) if _on_logs(name, applied) else None
        made[name] = replay.forecasts(vintages[name], f"Forecasting the {name} series", trend)
        for scorable, (own, _) in zip(usable, made[name], strict=True):
            scorable &= ~np.isnan(own.take(rows).losses(actual))
            scorable &= ~setting.unknown[rows][:, own.targets]
            lacking[rows] |= np.isnan(actual[:, own.targets])

    never = ~np.asarray(usable.any(axis=2).all(axis=0))
    # A region's own want of counts is told last, as every other reason brings it about too.
    skipped = dict(sorted(replay.skipped.items(), key=lambda one: one[0] == why.FEW_COUNTS))
    skipped["no corrected value to score against"] = lacking
    failures = {reason: never & when[rows, -1] for reason, when in skipped.items()}
    applied = applied.without(failures | {why.NONE_TO_SCORE: never})
    scores = [
        _scored(name, actual, forecasts, scorable[~never], applied, setting)
        for name, actual in _series(applied).items()
        for forecasts, scorable in zip(made[name], usable, strict=True)
    ]
    first = np.select(list(skipped.values()), list(skipped), "")[applied.history.rows]
    tally = {reason: n for reason in skipped if (n := int((first == reason).sum()))}
    days = counts.timeline.starts(plan.window.start + origins)
    periods = Periods.of_days(days, plan.days(max(plan.horizons)))
    return Backtest(**vars(applied), scores=scores, periods=periods, skipped=tally)


def _scored(
    name: str,
    actual: Floats,
    forecasts: tuple[Forecasts, Forecasts],
    usable: Bools,
    applied: Applied,
    setting: Setting,
) -> Scored:
    def kept(scores: Floats | Bools) -> Floats:
        return np.where(usable, scores, np.nan)

    made, baseline = (one.take(applied.history.rows) for one in forecasts)
    truth, people = _truth(name, actual, applied, setting), _people(name, applied)
    observed, per_person = kept(made.observed(actual)), _per_person(name, applied)
    return Scored(
        name,
        made,
        per_person,
        kept(made.losses(actual)) / people,
        kept(baseline.losses(actual)) / people,
        None if truth is None else kept(made.losses(truth)) / people,
        observed,
        PER_PERSON if per_person else None,
        kept(made.covers(actual)),
        None if _on_logs(name, applied) else np.maximum(observed, 0) / people,
    )


def _series(applied: Applied) -> dict[str, Floats]:
    """What is forecast, in hindsight. Taking logs alone moves a ratio, so a trend has a control."""
    series = {"reported": applied.history.reported}
    if applied.method.corrects:
        series["corrected"] = applied.corrected.values
    if applied.method.trend:
        series["control"] = _logged(series["reported"])
    return series


def _logged(counts: Floats) -> Floats:
    return np.log1p(np.maximum(counts, 0))


def _on_logs(name: str, applied: Applied) -> bool:
    return applied.method.trend and name != "reported"


def _per_person(name: str, applied: Applied) -> bool:
    return applied.everyone.places.populated and not _on_logs(name, applied)


def _people(name: str, applied: Applied) -> Floats | float:
    """What a series' errors are divided by."""
    return applied.cohort.places.population[:, None] if _per_person(name, applied) else 1.0


def _truth(name: str, actual: Floats, applied: Applied, setting: Setting) -> Floats | None:
    if setting.truth is None:
        return None
    plan, truth = setting.plan, replace(applied.history, counts=setting.truth).reported
    if not _on_logs(name, applied):
        return truth
    # A trend has no level, so the truth is brought to it before the test begins.
    shift = level_between(actual, _logged(truth), plan.first_origin, plan.step)
    return _logged(truth) + shift[:, None]
