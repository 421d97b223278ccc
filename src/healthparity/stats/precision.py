"""The area under the precision-recall curve."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import summed
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Estimates, linearised, sampling_variance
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
    squares = np.zeros((n_groups, 2))
    for group in np.flatnonzero(ranking.counts.min(axis=1)).tolist():
        others, cases = ranking.span(group, case=False), ranking.span(group, case=True)
        estimate[group], influence[others], influence[cases] = _of_group(ranking, group)
        squares[group] = [summed(_squares, influence[span]) for span in (others, cases)]
    # The classes' influences do not each sum to zero, but the group's do, which is all it takes.
    if design.simple:
        sampling = sampling_variance(
            design, np.diag(squares.ravel()), ranking.counts.ravel() * 1.0, 2
        )
        size = ranking.counts[:, 1] * 1.0
    else:
        cells = ranking.cells
        sampling = linearised(design, cells, influence, n_groups, sources=2)
        size = replace(design, clusters=None).effective_sizes(cells, 2 * n_groups)[1::2]
        # With no variation to learn from, assume that a cluster's members all act alike.
        size = np.where(estimate < 1, size, sampling.effective_sizes[:, 1])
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


def _squares(values: Floats) -> float:
    return float((values * values).sum())


def _of_group(ranking: Ranking, group: int) -> tuple[float, Floats, Floats]:
    """The estimate, and the influence of each non-case and of each case."""
    others, cases = ranking.span(group, case=False), ranking.span(group, case=True)
    scores, weights = ranking.scores[cases], ranking.design.weights
    others_below, cases_below = ranking.others_below[group], np.arange(len(scores))
    cases_below[1:][scores[1:] == scores[:-1]] = 0
    np.maximum.accumulate(cases_below, out=cases_below)  # Ties take the place of their first.

    def reaching(span: slice, below: Ints) -> Floats:
        if weights is None:
            return np.asarray(span.stop - span.start - below, dtype=float)
        return np.cumulative_sum(weights[span][::-1], include_initial=True)[::-1][below]

    false_alarms, found = reaching(others, others_below), reaching(cases, cases_below)
    shares = (1 if weights is None else weights[cases]) / found[0]
    flagged = found + false_alarms
    ppv = found / flagged
    estimate = min(float((shares * ppv).sum()), 1)
    # A row counts in the PPV of every case that scores no higher than it does.
    harm: Any = np.bincount(others_below, -shares * ppv / flagged, others.stop - others.start + 1)
    gain = np.bincount(cases_below, shares * (1 - ppv) / flagged, len(scores))
    return (
        estimate if false_alarms[0] else 1.0,
        np.cumsum(harm, out=harm)[:-1],
        (ppv - estimate) / found[0] + gain.cumsum(),
    )
