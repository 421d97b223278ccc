"""Runs a method that is defined by the day on weekly or monthly counts."""

from dataclasses import replace
from functools import partial

import numpy as np

from healthparity.regions.corrections.methods.method import Corrected, History, Method
from healthparity.regions.counts import Counts
from healthparity.regions.timeline import Timeline
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume


def by_day(method: Method, not_monthly: str = "") -> Method:
    """The method at any step. `not_monthly` says why it cannot use months, if it cannot."""
    return replace(method, correct=partial(_at_any_step, method, not_monthly))


def _at_any_step(method: Method, not_monthly: str, history: History) -> Corrected:
    """Spread each period's counts over its days, correct them, and gather them up again.

    The history already ends at the origin, and at the end of a period, so nothing later is spread.
    """
    counts, window = history.counts, history.window
    if counts.step == "day":
        return method.correct(history)
    if counts.step == "month" and not_monthly:
        raise InputError(
            f"{method.name} cannot use monthly counts: {not_monthly}.",
            "Give weekly or daily counts, or use --method cfr-benchmark.",
        )
    assume(f"For {method.name}, each {counts.step}'s counts were spread evenly over its days.")
    bounds = counts.timeline.starts(np.arange(counts.periods + 1)) - counts.timeline.first_day
    daily = replace(history, counts=_spread(counts, bounds))
    if method.trend:
        return _trend(method, daily, bounds[window.start : window.stop + 1])
    found = method.correct(replace(daily, window=slice(0, bounds[-1]), series="cumulative"))
    values = found.values[:, bounds[1:] - 1]
    if history.series != "cumulative":
        before_first_day = 2 * found.values[:, :1] - found.values[:, 1:2]
        values = np.diff(values, axis=1, prepend=before_first_day)
    return replace(found, values=values[:, window])


def _trend(method: Method, daily: History, bounds: Ints) -> Corrected:
    """A trend is of 7-day means, so its value on a week's last day is that week's."""
    found = method.correct(replace(daily, window=slice(bounds[0], bounds[-1])))
    ends = bounds[1:] - 1 - bounds[0]
    detection = None if found.detection is None else found.detection[:, ends]
    return replace(found, values=found.values[:, ends], detection=detection)


def _spread(counts: Counts, bounds: Ints) -> Counts:
    """`bounds` has the day on which each period starts, and the day after the last."""
    lengths = np.diff(bounds)
    period = np.repeat(np.arange(counts.periods), lengths)
    still_to_come = (bounds[1:][period] - 1 - np.arange(bounds[-1])) / lengths[period]

    def spread(totals: Floats) -> Floats:
        new = counts.new(totals)
        new[:, 0] = np.minimum(new[:, 0], totals[:, 0])
        return np.asarray(totals[:, period] - new[:, period] * still_to_come)

    return replace(
        counts,
        timeline=Timeline(counts.timeline.first_day),
        cases=spread(counts.cases),
        deaths=spread(counts.deaths),
        reported={},
    )
