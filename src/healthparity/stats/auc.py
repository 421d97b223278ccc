"""The area under the ROC curve, with DeLong's variance."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, SamplingVariance, linearised, sampling_variance
from healthparity.stats.intervals import critical
from healthparity.stats.ranking import Ranking


def placements(ranking: Ranking) -> Floats:
    """Each row's share of its group's other class that it is ranked rightly against."""
    values, weights = np.zeros(len(ranking.scores)), ranking.design.weights
    for group in np.flatnonzero(ranking.counts.min(axis=1)).tolist():
        others, cases = ranking.span(group, case=False), ranking.span(group, case=True)
        values[others], values[cases] = _place_sorted(
            ranking.scores[others],
            ranking.scores[cases],
            None if weights is None else weights[others],
            None if weights is None else weights[cases],
        )
    return values


def _place_sorted(
    others: Floats, cases: Floats, other_weights: Floats | None, case_weights: Floats | None
) -> tuple[Floats, Floats]:
    # A tie counts a half, so each case is placed once below its ties and once above them.
    below = np.searchsorted(others, cases)
    through, tied = below.copy(), others.take(below, mode="clip") == cases
    through[tied] = np.searchsorted(others, cases[tied], "right")
    if other_weights is None:
        of_cases = (below + through) / (2 * len(others))
    else:
        running = np.append(0, np.cumsum(other_weights))
        of_cases = (running[below] + running[through]) / (2 * running[-1])
    both = None if case_weights is None else np.tile(case_weights, 2)
    passed = np.bincount(np.append(below, through), both, len(others) + 1)
    np.cumsum(passed, out=passed)
    of_others = passed[:-1] / -passed[-1]
    of_others += 1
    return of_others, of_cases


def auc(ranking: Ranking) -> Estimates:
    """With DeLong's interval on the logit scale."""
    placed = placements(ranking)
    if ranking.design.simple:
        # The rows of a cell stand together, so they need no label each.
        cells = np.split(placed, np.cumsum(ranking.counts)[:-1])
        means, squares = np.array(
            [(c.mean(), c.var() / len(c)) if len(c) else (0, 0) for c in cells]
        ).T
        sampling = sampling_variance(
            ranking.design, np.diag(squares), ranking.counts.ravel() * 1.0, sources=2
        )
        area = _estimates(means, ranking.counts, sampling, ranking.design)
    else:
        area = from_placements(placed, ranking.cells, ranking.n_groups, ranking.design)
    z = critical(area.sampling.df)
    inside = (area.estimate > 0) & (area.estimate < 1) & (area.sampling.variance > 1e-20)
    safe = np.where(inside, area.estimate, 0.5)
    half_width = z * np.sqrt(area.sampling.variance) / (safe * (1 - safe))
    low, high = expit(logit(safe) - half_width), expit(logit(safe) + half_width)
    if (edge := ~inside & ~np.isnan(area.estimate)).any():
        # DeLong's variance is zero for a perfect split, however few people show it.
        wide_low, wide_high = _score_interval(area.estimate, area.sampling.effective_sizes, z)
        low, high = np.where(edge, wide_low, low), np.where(edge, wide_high, high)
        implied = np.where(edge, ((high - low) / (2 * z)) ** 2, 0)
        covariance = area.sampling.covariance + np.diag(implied)
        parts = area.sampling.parts + implied[:, None] / 2
        area = replace(area, sampling=replace(area.sampling, covariance=covariance, parts=parts))
    unknown = np.isnan(area.sampling.se)
    return replace(area, low=np.where(unknown, np.nan, low), high=np.where(unknown, np.nan, high))


def from_placements(values: Floats, cells: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean placement in each group, with a plain interval. Cells are 2 x group + case.

    Differences of placements give a paired difference of AUC in the same way.
    """
    counts = np.bincount(cells, minlength=2 * n_groups).reshape(n_groups, 2)
    totals = counts.ravel() if design.weights is None else design.totals(cells, 2 * n_groups)
    means = ratio(design.totals(cells, 2 * n_groups, values), totals, 0)
    influence = values - means[cells]
    influence *= ratio(1.0, totals, 0)[cells]
    return _estimates(
        means, counts, linearised(design, cells, influence, n_groups, sources=2), design
    )


def _estimates(
    means: Floats, counts: Ints, sampling: SamplingVariance, design: Design
) -> Estimates:
    if design.simple:
        sampling = replace(sampling, df=np.full(len(counts), np.inf))
    estimate = np.where(counts.min(axis=1) > 0, means[1::2], np.nan)
    half_width = critical(sampling.df) * np.sqrt(sampling.variance)
    return Estimates(
        "level",
        counts.sum(axis=1),
        counts.min(axis=1),
        estimate,
        estimate - half_width,
        estimate + half_width,
        sampling,
        "needs both cases and non-cases",
    )


def _score_interval(area: Floats, sizes: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Newcombe's (2006) interval: every AUC under whose Hanley-McNeil variance ours is likely."""
    pairs, each = np.maximum(sizes.prod(axis=1), 1), np.maximum(sizes.mean(axis=1) - 1, 0)
    bounds = []
    for limit in (0.0, 1.0):
        inner, outer = area, np.full(len(area), limit)
        for _ in range(50):
            a = (inner + outer) / 2
            variance = a * (1 - a) * (1 + each * ((1 - a) / (2 - a) + a / (1 + a))) / pairs
            likely = (area - a) ** 2 <= z**2 * variance
            inner, outer = np.where(likely, a, inner), np.where(likely, outer, a)
        bounds.append(inner)
    return bounds[0], bounds[1]


def overall_auc(score: Floats, case: Bools) -> float:
    """The estimate alone. It is NaN unless there are both cases and non-cases."""
    if case.all() or not case.any():
        return np.nan
    return float(_place_sorted(np.sort(score[~case]), np.sort(score[case]), None, None)[1].mean())
