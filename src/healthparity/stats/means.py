"""Means, and ratios of totals, by group."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted, mapped
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, SamplingVariance, linearised
from healthparity.stats.intervals import critical


def mean_level(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean of something signed, such as an error, with a t interval."""
    totals = design.totals(groups, n_groups)
    mean = ratio(design.totals(groups, n_groups, values), totals)
    influence = mapped(lambda own, group: (own - mean[group]) / totals[group], values, groups)
    sampling = linearised(design, groups, influence, n_groups)
    return with_t_interval(mean, sampling, counted(groups, n_groups))


def with_t_interval(estimate: Floats, sampling: SamplingVariance, n: Ints) -> Estimates:
    half_width = critical(sampling.df) * np.sqrt(sampling.variance)
    low, high = estimate - half_width, estimate + half_width
    return Estimates("level", n, n, estimate, low, high, sampling, "nothing to average")


def mean_amount(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean of something that cannot be negative, such as a loss."""
    return as_amount(mean_level(values, groups, n_groups, design))


def ratio_of_totals(
    top: Floats | Bools, bottom: Floats, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """One total over another, from the same rows, so that the two are paired."""
    below = design.totals(groups, n_groups, bottom)
    estimate = ratio(design.totals(groups, n_groups, top), below)
    known, scale = np.nan_to_num(estimate), ratio(1.0, below, 0)
    influence = mapped(
        lambda a, b, group: (a - known[group] * b) * scale[group], top, bottom, groups
    )
    sampling = linearised(design, groups, influence, n_groups)
    level = with_t_interval(estimate, sampling, counted(groups, n_groups))
    return replace(as_amount(level), undefined="nothing to divide by")


def as_amount(level: Estimates) -> Estimates:
    """Move the variance and the interval to the log scale, where skewed amounts behave better."""
    scale = ratio(1.0, level.estimate, 0)
    sampling = replace(
        level.sampling,
        covariance=level.sampling.covariance * np.outer(scale, scale),
        parts=level.sampling.parts * scale[:, None] ** 2,
    )
    half_width = np.minimum(critical(sampling.df) * np.sqrt(sampling.variance), 700)
    factor = np.where(level.estimate > 0, np.exp(half_width), np.nan)
    low, high = level.estimate / factor, level.estimate * factor
    return replace(level, kind="amount", low=low, high=high, sampling=sampling)


def _square_root(amount: Estimates) -> Estimates:
    root = np.sqrt(amount.estimate)
    sampling = replace(
        amount.sampling,
        se=ratio(amount.sampling.se, 2 * root),
        covariance=amount.sampling.covariance / 4,
        parts=amount.sampling.parts / 4,
    )
    low, high = np.sqrt(amount.low), np.sqrt(amount.high)
    return replace(amount, estimate=root, low=low, high=high, sampling=sampling)


def mean_share(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean of something that lies in 0 to 1, such as each region's coverage."""
    mean = mean_level(values, groups, n_groups, design)
    return replace(mean, low=mean.low.clip(0, 1), high=mean.high.clip(0, 1))


def mean_absolute(errors: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    return mean_amount(np.abs(errors), groups, n_groups, design)


def root_mean_square(errors: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    return _square_root(mean_amount(errors**2, groups, n_groups, design))


def mean_agreement(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean of each person's agreement with their neighbours."""
    mean = mean_level(values, groups, n_groups, design)
    # A disagreement is counted from both of its ends, which doubles the variance.
    sampling = replace(
        mean.sampling, se=mean.sampling.se * np.sqrt(2), covariance=2 * mean.sampling.covariance
    )
    mean = with_t_interval(mean.estimate, sampling, mean.n)
    return replace(mean, low=mean.low.clip(0, 1), high=mean.high.clip(0, 1))
