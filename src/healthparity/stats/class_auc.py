"""The AUC of a score for each of several classes, taken one class against one other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import members_of
from healthparity.stats.classes import LACKS_A_CLASS
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised, undefined_estimates
from healthparity.stats.intervals import critical
from healthparity.stats.skewness import bounded_variance_gradient, cumulants, score_distance
from healthparity.stats.sorting import in_order
from healthparity.stats.standing import Standing


def one_against_one_auc(
    scores: Mapping[int, Floats], truth: Ints, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """The mean, over ordered pairs of classes, of the AUC of the first's score between the two.

    That is M of Hand and Till (2001), which the mix of classes does not move. `scores` are by
    class, for the classes in `truth`. The variance is DeLong's, with a person's placements added up
    over the pairs, and the limits are the score limits of `auc`.
    """
    if (k := len(scores)) < 2:
        return undefined_estimates("auc", n_groups, LACKS_A_CLASS)
    place = np.zeros(max(scores) + 1, dtype=np.int16)
    place[list(scores)] = np.arange(k)
    cells = groups.astype(np.int16) * k + place[truth]
    members, placed = members_of(cells, k * n_groups), np.zeros(len(truth))
    counts = np.array(list(map(len, members))).reshape(n_groups, k)
    for group in np.flatnonzero(counts.all(axis=1)).tolist():
        rows = members[group * k : (group + 1) * k]
        for own, values in zip(rows, _placements(list(scores.values()), rows, design), strict=True):
            placed[own] = values / (k * (k - 1))
    cells = cells.astype(np.intp)
    per_weight = ratio(1.0, design.totals(cells, k * n_groups), 0)
    means = design.totals(cells, k * n_groups, placed) * per_weight
    influence = (placed - means[cells]) * per_weight[cells]
    # Each pair of people is counted from both of its ends.
    area = np.where(counts.all(axis=1), means.reshape(n_groups, k).sum(axis=1) / 2, np.nan)
    area = area.clip(0, 1)

    sampling = linearised(design, cells, influence, n_groups, sources=k)
    # A person of the smallest class has a part in 2 / k of the pairs of classes.
    size = sampling.effective_sizes.min(axis=1) * k / 2
    gradient = bounded_variance_gradient(area, cumulants(design, groups, n_groups, influence), size)
    room = np.array([area, 1 - area])
    below, above = score_distance(sampling.variance, gradient, critical(sampling.df), room)
    sampling = replace(sampling, variance_gradient=gradient.T)
    n, support = counts.sum(axis=1), counts.min(axis=1)
    return Estimates("auc", n, support, area, area - below, area + above, sampling, LACKS_A_CLASS)


def _placements(scores: Sequence[Floats], rows: Sequence[Ints], design: Design) -> list[Floats]:
    """For the `rows` of each class in one group, their placements added up over every pair."""
    totals: list[Floats] = [np.zeros(len(own)) for own in rows]
    for one, score in enumerate(scores):
        # Each class is sorted once for a score, and serves in all of that score's pairs.
        orders, values = zip(*(in_order(score.take(own)) for own in rows), strict=True)
        weights = [
            None if design.weights is None else design.weights[own[order]]
            for own, order in zip(rows, orders, strict=True)
        ]
        as_cases = np.zeros(len(rows[one]))
        for other, order in enumerate(orders):
            if other != one:
                standing = Standing.of(values[other], values[one], weights[other])
                theirs = standing.of_others(weights[one], np.empty(len(order)))
                np.add.at(totals[other], order, theirs)
                as_cases += standing.of_cases()
        np.add.at(totals[one], orders[one], as_cases)
    return totals
