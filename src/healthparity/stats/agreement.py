"""Limits of agreement: the range that holds 95% of the differences between two measurements."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import mapped
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.intervals import critical
from healthparity.stats.skewness import mean_variance_gradient, score_distance


def limit_of_agreement(
    errors: Floats, bias: Estimates, rmse: Estimates, groups: Ints, design: Design, *, z: float
) -> Estimates:
    """bias + z s, where s is the standard deviation of one error, which is taken to be normal.

    The mean square v about a group's own mean falls short of s^2 by the variance of that mean, so
    s^2 = v + se^2, with the design's se. For independent rows that is the usual sample variance.
    With equally many repeats on each patient it is the variance between patients plus that within
    them (Bland and Altman, 2007).

    A row at d from the mean has the influence (d + z (d^2 - v) / 2s) / sum(w). That is skewed even
    if the errors are not, so the interval is a score interval.
    """
    n_groups, mean = len(bias.n), bias.estimate
    square = np.maximum(rmse.estimate**2 - mean**2, 0)
    deviation = np.sqrt(square + bias.sampling.se**2)
    scale, pull = ratio(1.0, design.totals(groups, n_groups), 0), ratio(z / 2, deviation, 0)

    def moved(error: Floats, group: Ints) -> Floats:
        group = group.astype(np.intp)
        off = error - mean[group]
        return np.asarray((off + pull[group] * (off * off - square[group])) * scale[group])

    influence = mapped(moved, errors, groups)
    sampling = linearised(design, groups, influence, n_groups)
    gradient = mean_variance_gradient(design, groups, n_groups, influence)
    below, above = score_distance(sampling.variance, gradient.T, critical(sampling.df))
    limit = mean + z * deviation
    return replace(
        bias,
        estimate=limit,
        low=limit - below,
        high=limit + above,
        sampling=replace(sampling, variance_gradient=gradient),
        undefined="needs two independent people",
    )
