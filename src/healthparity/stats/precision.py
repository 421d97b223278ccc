"""The area under the precision-recall curve."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Floats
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
        others, cases = ranking.span(group, case=False), ranking.span(group, case=True)
        estimate[group], influence[others], influence[cases] = _of_group(ranking, group)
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


def _of_group(ranking: Ranking, group: int) -> tuple[float, Floats, Floats]:
    """The estimate, and the influence of each non-case and of each case."""
    cases, standing = ranking.span(group, case=True), ranking.standings[group]
    scores, weights = ranking.scores[cases], ranking.design.take(cases).weights
    if weights is None:
        weights = np.ones(len(scores))
    # Ties take the place of their first.
    starts = np.flatnonzero(np.diff(scores, prepend=-np.inf))
    sizes = np.diff(starts, append=len(scores))
    found = weights[::-1].cumsum()[::-1]
    if tied := len(starts) < len(scores):
        found = found[starts].repeat(sizes)
    false_alarms = standing.weight - standing.weight_below
    flagged = found + false_alarms
    ppv, shares = found / flagged, weights / found[0]
    estimate = min(float((shares * ppv).sum()), 1)
    # A row counts in the PPV of every case that scores no higher than it does.
    shares /= flagged
    harm = np.cumulative_sum(shares * -ppv, include_initial=True)
    gain = np.cumsum(shares * (1 - ppv))
    if tied:
        gain = gain[starts + sizes - 1].repeat(sizes)
    return (
        estimate if false_alarms[0] else 1.0,
        standing.for_each_other(harm),
        (ppv - estimate) / found[0] + gain,
    )
