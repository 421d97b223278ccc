"""The area under the precision-recall curve."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Floats
from healthparity.stats.blocks import mapped, repeated
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.intervals import critical, wilson
from healthparity.stats.ranking import Ranking


def average_precision(ranking: Ranking) -> Estimates:
    """The mean, over cases, of the PPV with the threshold at that case's score.

    There is no interpolation, as in scikit-learn. It rises with prevalence, which is its value for
    a score that guesses. The variance is by Taylor linearisation under the design. Each limit is
    the farther of the t limit on the logit scale and Wilson's on the effective number of cases,
    after Boyd, Eng and Page (2013), ECML PKDD. With few cases the estimate tends to be too high.
    """
    design, n_groups = ranking.design, ranking.n_groups
    estimate, influence = np.full(n_groups, np.nan), np.zeros(len(ranking.scores))
    for group in ranking.standings:
        estimate[group] = _of_group(ranking, group, influence)
    # The classes' influences do not each sum to zero, but the group's do, which is all it takes.
    sampling = linearised(design, ranking.cells, influence, n_groups, sources=2)
    size = sampling.effective_sizes[:, 1]
    if design.clusters is not None:
        rows = replace(design, clusters=None).effective_sizes(ranking.cells, 2 * n_groups)[1::2]
        # With no variation to learn from, assume that a cluster's members all act alike.
        size = np.where(estimate < 1, rows, size)
    t, inside = critical(sampling.df), np.where(estimate < 1, estimate, np.nan)
    half_width = t * ratio(np.sqrt(sampling.variance), inside * (1 - inside))
    low, high = wilson(estimate, size, t)
    return Estimates(
        "auc",
        ranking.counts.sum(axis=1),
        ranking.counts.min(axis=1),
        estimate,
        np.fmin(low, expit(logit(inside) - half_width)),
        np.fmax(high, expit(logit(inside) + half_width)),
        sampling,
        "needs both cases and non-cases",
    )


def _of_group(ranking: Ranking, group: int, influence: Floats) -> float:
    """The estimate. It fills in the group's part of `influence`."""
    others, cases = ranking.span(group, case=False), ranking.span(group, case=True)
    standing, scores = ranking.standings[group], ranking.scores[cases]
    weights = ranking.design.take(cases).weights
    found = np.arange(len(scores), 0.0, -1) if weights is None else weights[::-1].cumsum()[::-1]
    if tied := (scores[1:] == scores[:-1]).any():
        found = found[scores.searchsorted(scores)]
    # There can be many millions of cases, so each array is used again once it has served.
    every_case, flagged = found[0], np.subtract(standing.weight, standing.weight_below, dtype=float)
    flagged += found
    ppv = np.divide(found, flagged, out=found)
    pull = np.divide(1 if weights is None else weights, flagged, out=flagged)
    pull /= every_case
    estimate = min(float(np.average(ppv, weights=weights)), 1)
    # A row counts in the PPV of every case that scores no higher than it does.
    harm = np.zeros(len(scores) + 1)
    np.cumsum(mapped(lambda a, b: -a * b, ppv, pull, out=harm[1:]), out=harm[1:])
    repeated(harm, standing.below, influence[others])
    gain = np.cumsum(mapped(lambda a, b: (1 - a) * b, ppv, pull, out=pull), out=pull)
    if tied:
        gain = gain[scores.searchsorted(scores, "right") - 1]
    mapped(lambda a, b: (a - estimate) / every_case + b, ppv, gain, out=influence[cases])
    return estimate if standing.weight_below[0] < standing.weight else 1.0
