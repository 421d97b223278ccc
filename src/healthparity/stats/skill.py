"""Whether predictions of a number tell anything."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import critical
from healthparity.stats.means import ratio_of_totals


def r_squared(
    errors: Floats, observed: Floats, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """1 - sum(error^2) / sum((observed - its group's mean)^2), as scikit-learn's `r2_score`.

    It is 0 for the mean itself, and under 0 for worse predictions. The interval is that of the
    ratio of the two totals, on the log scale. Estimating the mean adds no variance to first order.
    The interval rests on fourth moments, so it is too narrow for skewed errors in a small group.
    """
    # Measured from one of its own values, a constant outcome has a mean of exactly zero.
    origins = np.zeros(n_groups)
    origins[groups] = observed
    observed = observed - origins[groups]
    means = ratio(design.totals(groups, n_groups, observed), design.totals(groups, n_groups), 0)
    left = ratio_of_totals(errors**2, (observed - means[groups]) ** 2, groups, n_groups, design)
    scale = np.nan_to_num(left.estimate)
    sampling = replace(
        left.sampling,
        covariance=left.sampling.covariance * np.outer(scale, scale),
        parts=left.sampling.parts * scale[:, None] ** 2,
    )
    left = _closed_at_zero(left)
    # The sample's own mean has an interval of no width, which rounding must not move off zero.
    figures = 1 - np.array([left.estimate, left.high, left.low])
    estimate, low, high = np.where(np.abs(figures) < 1e-12, 0, figures)
    return replace(
        left,
        kind="level",
        estimate=estimate,
        low=low,
        high=high,
        sampling=sampling,
        undefined="the outcome does not vary",
    )


def error_over_chance(predicted: Floats, observed: Floats, units: Ints) -> Estimates:
    """The mean absolute error, over what it would be with the predictions dealt out at random.

    That is mean(|p_i - y_i|) over the mean of |p_i - y_j| for all i and j. It is 1 for a constant,
    about 1 for noise, and 0 for a perfect prediction. The mean over pairs is a V-statistic, whose
    variance comes from its projection (Hoeffding, 1948). `units` are taken as independent, and
    rows within one need not be. If one of n units holds nearly all the variation, a shuffle
    matches it once in n times, and that passes for skill.
    """
    if not len(observed):
        return ratio_of_totals(predicted, observed, units, 1, Design())
    # Values in order are found among others many times sooner.
    by_observed, by_predicted = np.argsort(observed), np.argsort(predicted)
    truths, predictions = observed[by_observed], predicted[by_predicted]
    of_truths, projection = _mean_distance(truths, predictions), np.empty(len(observed))
    projection[by_observed] = of_truths - of_truths.mean()
    projection[by_predicted] += _mean_distance(predictions, truths)
    used = np.bincount(units) > 0
    own = Design().totals(units, len(used), np.abs(predicted - observed))[used]
    chance = Design().totals(units, len(used), projection)[used]
    one_group = np.zeros(len(own), dtype=np.int16)
    return _closed_at_zero(ratio_of_totals(own, chance, one_group, 1, Design()))


def _closed_at_zero(amount: Estimates) -> Estimates:
    """With no error at all there is no logarithm, and no doubt either, given enough units."""
    perfect = (amount.estimate == 0) & ~np.isnan(critical(amount.sampling.df))
    low, high = np.where(perfect, 0, [amount.low, amount.high])
    return replace(amount, low=low, high=high)


def _mean_distance(points: Floats, ordered: Floats) -> Floats:
    # Running sums far from zero would lose the digits in which the values differ.
    median = ordered[len(ordered) // 2]
    points, ordered = points - median, ordered - median
    running, below = np.append(0, np.cumsum(ordered)), np.searchsorted(ordered, points)
    total = points * (2 * below - len(ordered)) + running[-1] - 2 * running[below]
    return np.asarray(total / len(ordered))
