"""The AUC of a score for each of several classes, taken one class against one other."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.auc import placements
from healthparity.stats.blocks import counted
from healthparity.stats.classes import LACKS_A_CLASS
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised, undefined_estimates
from healthparity.stats.intervals import critical
from healthparity.stats.ranking import Ranking
from healthparity.stats.skewness import bounded_variance_gradient, cumulants, score_distance


def one_against_one_auc(
    scores: Mapping[int, Floats], truth: Ints, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """The mean, over ordered pairs of classes, of the AUC of the first's score between the two.

    That is M of Hand and Till (2001), which the mix of classes does not move. `scores` are by
    class, for the classes in `truth`. With every class given the same total weight, one ranking of
    a score gives its mean AUC against all the others. The variance is DeLong's, with a person's
    placements added up over the scores, and the limits are the score limits of `auc`.
    """
    if (k := len(scores)) < 2:
        return undefined_estimates("auc", n_groups, LACKS_A_CLASS)
    place = np.zeros(max(scores) + 1, dtype=np.intp)
    place[list(scores)] = np.arange(k)
    cells = groups * np.intp(k) + place[truth]
    per_weight = ratio(1.0, design.totals(cells, k * n_groups), 0)
    balanced = Design(design.weighted(per_weight[cells]))
    placed = np.zeros(len(truth))
    for one, score in scores.items():
        case = truth == one
        ranking = Ranking.of(score, case, groups, n_groups, balanced, keep_rows=True)
        placed += ranking.in_row_order(placements(ranking)) * np.where(case, 1 / k, 1 / k / (k - 1))
    means = design.totals(cells, k * n_groups, placed) * per_weight
    influence = (placed - means[cells]) * per_weight[cells]
    counts = counted(cells, k * n_groups).reshape(n_groups, k)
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
