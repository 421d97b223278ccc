"""Forecast each series and score it by region, as the paper does or in real time."""

from dataclasses import replace

import numpy as np

from healthparity.parity.measurement import PER_PERSON
from healthparity.regions.corrections import reasons as why
from healthparity.regions.corrections.apply import Applied
from healthparity.regions.corrections.backtest.forecasters import PERSISTENCE
from healthparity.regions.corrections.backtest.protocols import (
    Forecasts,
    bridged,
    in_hindsight,
)
from healthparity.regions.corrections.backtest.real_time import Replay
from healthparity.regions.corrections.backtest.records import Backtest, Scored, Setting
from healthparity.regions.corrections.backtest.series import (
    is_per_person,
    logged,
    on_logs,
    people_of,
    series_of,
    truth_of,
)
from healthparity.regions.panel import Periods
from healthparity.runtime.arrays import Bools, Floats, Ints

_STRAIGHT = 0.01


def as_in_paper(applied: Applied, setting: Setting, scorable: int) -> Backtest:
    """From one fit for each horizon. `scorable` periods of the window have a corrected value."""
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
    for name, actual in series_of(applied).items():
        given = actual if applied.history.series == "cumulative" else bridged(lacking, actual)
        own, baselines = (
            in_hindsight(given, plan, scorable, forecaster, f"Forecasting the {name} series")
            for forecaster in (setting.forecaster, PERSISTENCE)
        )
        truth, people = truth_of(name, actual, applied, setting), people_of(name, applied)
        for made, baseline in zip(own, baselines, strict=True):
            scored = Scored(
                name,
                made,
                is_per_person(name, applied),
                made.loss(actual, unknown)[:, None] / people,
                baseline.loss(actual, unknown)[:, None] / people,
                None if truth is None else made.loss(truth, unknown)[:, None] / people,
                np.where(unknown[:, made.targets], np.nan, made.observed(actual)),
            )
            scores.append(scored)
    return Backtest(**vars(applied), scores=scores)


def in_real_time(applied: Applied, setting: Setting, origins: Ints) -> Backtest:
    """A forecast counts only where every series has one, so that their errors can be compared."""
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
        vintages["control"] = replay.as_reported(logged(reported))
    made, usable = {}, np.ones((len(plan.horizons), len(rows), len(origins)), dtype=bool)
    lacking = np.zeros((len(listed), len(origins)), dtype=bool)
    for name, actual in series_of(applied).items():
        trend = replay.placed(actual, rows) if on_logs(name, applied) else None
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
        for name, actual in series_of(applied).items()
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
    truth, people = truth_of(name, actual, applied, setting), people_of(name, applied)
    observed, per_person = kept(made.observed(actual)), is_per_person(name, applied)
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
        None if on_logs(name, applied) else np.maximum(observed, 0) / people,
    )
