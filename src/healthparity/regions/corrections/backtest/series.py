"""The series that are forecast for one correction, each with its unit and its truth."""

from dataclasses import replace

import numpy as np

from healthparity.regions.corrections.apply import Applied
from healthparity.regions.corrections.backtest.protocols import (
    level_between,
)
from healthparity.regions.corrections.backtest.records import Setting
from healthparity.runtime.arrays import Floats


def series_of(applied: Applied) -> dict[str, Floats]:
    """What is forecast, in hindsight. Taking logs alone moves a ratio, so a trend has a control."""
    series = {"reported": applied.history.reported}
    if applied.method.corrects:
        series["corrected"] = applied.corrected.values
    if applied.method.trend:
        series["control"] = logged(series["reported"])
    return series


def logged(counts: Floats) -> Floats:
    """log(1 + x), with a count that a revision made negative taken as 0."""
    return np.log1p(np.maximum(counts, 0))


def on_logs(name: str, applied: Applied) -> bool:
    """A trend is a logarithm, and so is its control."""
    return applied.method.trend and name != "reported"


def is_per_person(name: str, applied: Applied) -> bool:
    """Whether a series' errors are divided by population."""
    return applied.everyone.places.populated and not on_logs(name, applied)


def people_of(name: str, applied: Applied) -> Floats | float:
    """What a series' errors are divided by."""
    return applied.cohort.places.population[:, None] if is_per_person(name, applied) else 1.0


def truth_of(name: str, actual: Floats, applied: Applied, setting: Setting) -> Floats | None:
    """The true counts, if they are given, on the scale of the series `actual`."""
    if setting.truth is None:
        return None
    plan, truth = setting.plan, replace(applied.history, counts=setting.truth).reported
    if not on_logs(name, applied):
        return truth
    # A trend has no level, so the truth is brought to it before the test begins.
    shift = level_between(actual, logged(truth), plan.first_origin, plan.step)
    return logged(truth) + shift[:, None]
