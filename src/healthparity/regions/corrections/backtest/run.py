"""Correct the counts, and test forecasts of them before and after, in one protocol or the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.regions.corrections import reasons as why
from healthparity.regions.corrections.apply import apply_correction
from healthparity.regions.corrections.backtest.forecasters import PERSISTENCE
from healthparity.regions.corrections.backtest.protocols import (
    FEWEST_DEATHS,
)
from healthparity.regions.corrections.backtest.records import Backtest, Setting
from healthparity.regions.corrections.backtest.scoring import as_in_paper, in_real_time
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.places import IMPLAUSIBLE
from healthparity.regions.timeline import day_number
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume


def backtest(methods: Sequence[Method], setting: Setting) -> list[Backtest]:
    """Every method is scored on the same periods, so that they can be compared."""
    plan = setting.plan
    if setting.forecaster is PERSISTENCE and not setting.cohort.places.populated:
        raise InputError(
            "With no populations, errors are judged against persistence, so it cannot be audited.",
            "Add --regions with populations, or choose another --forecaster.",
        )
    periods = plan.window.stop - plan.window.start
    plan.origins(max(plan.horizons), periods)  # Fail before the slow part.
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
    if scorable < periods:
        last = setting.counts.day(plan.window.start + scorable - 1)
        assume(
            f"Forecasts are scored up to {last}. Later {plan.step}s have no corrected value yet."
        )
    if not plan.realtime:
        return [as_in_paper(one, setting, scorable) for one in applied]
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
    return [in_real_time(one, setting, origins) for one in applied]


def _ineligible(method: Method, setting: Setting) -> dict[str, Bools]:
    """In real time, these are only the regions that no origin could use."""
    plan, deaths = setting.plan, setting.counts.deaths[:, setting.plan.window]
    reasons: dict[str, Bools] = {}
    if method.on_totals and not plan.realtime:
        reasons[why.FEW_ON_SOME_DAY] = deaths.min(axis=1) <= FEWEST_DEATHS
    elif method.trend or (method.corrects and not plan.realtime):
        reasons[why.FEW_BY_THE_END] = deaths[:, -1] < FEWEST_DEATHS
    if plan.realtime:
        reasons[IMPLAUSIBLE] = setting.cohort.places.implausible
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
