"""Means, and ratios of totals, by group."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import centred, counted, runs
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, SamplingVariance, linearised
from healthparity.stats.intervals import critical
from healthparity.stats.skewness import mean_variance_gradient


def mean_level(
    values: Floats, groups: Ints, n_groups: int, design: Design, out: Floats | None = None
) -> Estimates:
    """The mean sum(w y) / sum(w) of something signed, such as an error, with a t interval.

    A row's influence is (y - mean) / sum(w). In a simple sample this gives Student's interval, and
    under a design the standard error of `svymean` in R's survey (Lumley, 2004). The influence is
    written to any `out`, which can be `values` itself.
    """
    totals = design.totals(groups, n_groups)
    mean = ratio(design.totals(groups, n_groups, values), totals)
    influence = centred(values, groups, mean, ratio(1.0, totals), out)
    sampling = linearised(design, groups, influence, n_groups)
    gradient = mean_variance_gradient(design, groups, n_groups, influence)
    sampling = replace(sampling, variance_gradient=gradient)
    return with_t_interval(mean, sampling, counted(groups, n_groups))


def with_t_interval(estimate: Floats, sampling: SamplingVariance, n: Ints) -> Estimates:
    """The estimate, give or take t times the root of `sampling.variance`."""
    half_width = critical(sampling.df) * np.sqrt(sampling.variance)
    low, high = estimate - half_width, estimate + half_width
    return Estimates("level", n, n, estimate, low, high, sampling, "nothing to average")


def mean_amount(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean m of something that cannot be negative, such as a loss.

    The interval is m exp(+-t se / m), by the delta method on the log scale. A mean of 0 has none.
    With a heavy tail and few units, the upper end tends to be too low.
    """
    return as_amount(mean_level(values, groups, n_groups, design))


def ratio_of_totals(
    top: Floats | Bools, bottom: Floats, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """R = sum(w top) / sum(w bottom), from the same rows, so that the two are paired.

    This is the ratio estimator (Cochran, 1977), in which a row's influence is (top - R bottom) /
    sum(w bottom). The interval is on the log scale, so neither total may be negative.
    """
    estimate, influence = ratio_influence(top, bottom, groups, n_groups, design)
    sampling = linearised(design, groups, influence, n_groups)
    level = with_t_interval(estimate, sampling, counted(groups, n_groups))
    return replace(as_amount(level), undefined="nothing to divide by")


def ratio_influence(
    top: Floats | Bools, bottom: Floats, groups: Ints, n_groups: int, design: Design
) -> tuple[Floats, Floats]:
    """Each group's ratio of totals, and each row's influence on it."""
    below = design.totals(groups, n_groups, bottom)
    estimate = ratio(design.totals(groups, n_groups, top), below)
    known, scale = np.nan_to_num(estimate), ratio(1.0, below, 0)
    influence = np.empty(len(groups))
    for rows, group in runs(groups):
        influence[rows] = (top[rows] - known.take(group) * bottom[rows]) * scale.take(group)
    return estimate, influence


def as_amount(level: Estimates) -> Estimates:
    """Move the variance and the interval to the log scale, where skewed amounts behave better.

    By the delta method, var(log m) = var(m) / m^2. `se` is left as it is.
    """
    sampling = level.sampling.scaled(ratio(1.0, level.estimate, 0))
    half_width = np.minimum(critical(sampling.df) * np.sqrt(sampling.variance), 700)
    factor = np.where(level.estimate > 0, np.exp(half_width), np.nan)
    low, high = level.estimate / factor, level.estimate * factor
    return replace(level, kind="amount", low=low, high=high, sampling=sampling)


def _square_root(amount: Estimates) -> Estimates:
    root = np.sqrt(amount.estimate)
    halved = amount.sampling.scaled(np.full(len(root), 0.5))
    sampling = replace(halved, se=ratio(amount.sampling.se, 2 * root))
    low, high = np.sqrt(amount.low), np.sqrt(amount.high)
    return replace(amount, estimate=root, low=low, high=high, sampling=sampling)


def mean_share(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """`mean_level` of something in 0 to 1, such as coverage, with its interval held there.

    No unseen unit can lie past 0 or 1, so the variance's gradient is at most the room left to that
    bound, over the number of units.
    """
    mean = mean_level(values, groups, n_groups, design)
    room = np.column_stack([mean.estimate, 1 - mean.estimate])
    most = ratio(room, mean.sampling.effective_sizes, 0)
    assert mean.sampling.variance_gradient is not None
    gradient = np.fmin(mean.sampling.variance_gradient, most)
    mean = replace(mean, sampling=replace(mean.sampling, variance_gradient=gradient))
    return replace(mean, low=mean.low.clip(0, 1), high=mean.high.clip(0, 1))


def mean_absolute(errors: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean of |error| (Hyndman and Koehler, 2006), with the interval of `mean_amount`."""
    return mean_amount(np.abs(errors), groups, n_groups, design)


def root_mean_square(errors: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """sqrt(mean(error^2)) (Hyndman and Koehler, 2006).

    The interval is the root of the mean square's, and `se` is the mean square's over twice the
    root.
    """
    return _square_root(mean_amount(errors**2, groups, n_groups, design))


def mean_agreement(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean of each person's agreement with their neighbours (Zemel et al., 2013).

    Neighbours' values are not independent. The variance of `mean_level` is doubled to allow for
    that, which is a rough rule and not a derived one.
    """
    mean = mean_level(values, groups, n_groups, design)
    # A disagreement is counted from both of its ends, which doubles the variance.
    sampling = replace(
        mean.sampling,
        se=mean.sampling.se * np.sqrt(2),
        covariance=2 * mean.sampling.covariance,
        parts=2 * mean.sampling.parts,
    )
    mean = with_t_interval(mean.estimate, sampling, mean.n)
    return replace(mean, low=mean.low.clip(0, 1), high=mean.high.clip(0, 1))
