"""Means, and ratios of totals, by group."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted, mapped
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, Spread, linearised
from healthparity.stats.intervals import critical


def mean_level(metric: str, values: Floats, groups: Ints, size: int, design: Design) -> Estimates:
    """The mean of something signed, such as an error, with a t interval."""
    totals = design.totals(groups, size)
    mean = ratio(design.totals(groups, size, values), totals)
    influence = mapped(lambda own, group: (own - mean[group]) / totals[group], values, groups)
    spread = linearised(design, groups, influence, size)
    return with_t_interval(metric, mean, spread, counted(groups, size))


def with_t_interval(metric: str, estimate: Floats, spread: Spread, n: Ints) -> Estimates:
    reach = critical(spread.df) * np.sqrt(spread.variance)
    low, high = estimate - reach, estimate + reach
    return Estimates(metric, "level", n, n, estimate, low, high, spread, "nothing to average")


def mean_amount(metric: str, values: Floats, groups: Ints, size: int, design: Design) -> Estimates:
    """The mean of something that cannot be negative, such as a loss."""
    return as_amount(mean_level(metric, values, groups, size, design))


def ratio_of_totals(
    metric: str, top: Floats | Bools, bottom: Floats, groups: Ints, size: int, design: Design
) -> Estimates:
    """One total over another, from the same rows, so that the two are paired."""
    below = design.totals(groups, size, bottom)
    estimate = ratio(design.totals(groups, size, top), below)
    known, scale = np.nan_to_num(estimate), ratio(1.0, below, 0)
    influence = mapped(
        lambda a, b, group: (a - known[group] * b) * scale[group], top, bottom, groups
    )
    spread = linearised(design, groups, influence, size)
    level = with_t_interval(metric, estimate, spread, counted(groups, size))
    return replace(as_amount(level), undefined="nothing to divide by")


def as_amount(level: Estimates) -> Estimates:
    """Move the spread and the interval to the log scale, where skewed amounts behave better."""
    scale = ratio(1.0, level.estimate, 0)
    spread = replace(
        level.spread,
        covariance=level.spread.covariance * np.outer(scale, scale),
        parts=level.spread.parts * scale[:, None] ** 2,
    )
    reach = np.minimum(critical(spread.df) * np.sqrt(spread.variance), 700)
    factor = np.where(level.estimate > 0, np.exp(reach), np.nan)
    low, high = level.estimate / factor, level.estimate * factor
    return replace(level, kind="amount", low=low, high=high, spread=spread)


def square_root(metric: str, amount: Estimates) -> Estimates:
    root = np.sqrt(amount.estimate)
    spread = replace(
        amount.spread,
        se=ratio(amount.spread.se, 2 * root),
        covariance=amount.spread.covariance / 4,
        parts=amount.spread.parts / 4,
    )
    low, high = np.sqrt(amount.low), np.sqrt(amount.high)
    return replace(amount, metric=metric, estimate=root, low=low, high=high, spread=spread)
