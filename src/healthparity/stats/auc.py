"""The area under the ROC curve, with DeLong's variance."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import centred, counted, summed
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, SamplingVariance, linearised, sampling_variance
from healthparity.stats.intervals import critical
from healthparity.stats.ranking import Ranking
from healthparity.stats.skewness import bounded_variance_gradient, cumulants, score_distance
from healthparity.stats.standing import Standing


def placements(ranking: Ranking) -> Floats:
    """Each row's share of its group's other class that it is ranked rightly against.

    A case's placement is the weighted share of non-cases that score lower, and a non-case's is
    the share of cases that score higher. A tie counts a half. Either class's mean is the AUC.
    They are the structural components of DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44,
    837-845. The result is in the ranking's order, and is 0 in a group with only one class.
    """
    values, weights = np.zeros(len(ranking.scores)), ranking.design.weights
    for group, standing in ranking.standings.items():
        others, cases = ranking.span(group, case=False), ranking.span(group, case=True)
        standing.of_others(None if weights is None else weights[cases], values[others])
        values[cases] = standing.of_cases()
    return values


def auc(ranking: Ranking) -> Estimates:
    """P(a case scores above a non-case) + P(a tie) / 2, in each group.

    `se` is that of DeLong, DeLong and Clarke-Pearson (1988), as in pROC: the root of
    var(cases' placements) / cases + var(non-cases' placements) / non-cases. Under a design, the
    placements are linearised. Rows, or else clusters, are taken as independent.

    That variance collapses when a sample happens to hold no badly ranked person. So each limit is
    the farther of DeLong's on the logit scale and a score limit, at which
    d^2 = z^2 (variance + gradient * d * (1 - d / room)). Here d is the distance to the limit, and
    room the distance to 0 or 1. The gradient is (k3 + u^3) / (k2 + u^2), from the estimate's
    cumulants and one unseen person at the extreme, whose influence is u = room / (the size of the
    smaller class). For a perfect split this is Wilson's limit on the smaller class.
    """
    placed = placements(ranking)
    area, moments, size = (_of_sample if ranking.design.simple else _of_design)(placed, ranking)
    estimate, variance, z = area.estimate, area.sampling.variance, critical(area.sampling.df)

    room = np.array([estimate, 1 - estimate]).clip(min=0)
    gradient = bounded_variance_gradient(estimate, moments, size)
    below, above = score_distance(variance, gradient, z, room)

    inside = (estimate > 0) & (estimate < 1) & (variance > 1e-20)
    safe = np.where(inside, estimate, 0.5)
    half_width = z * np.sqrt(variance) / (safe * (1 - safe))
    logit_low, logit_high = (
        np.where(inside, expit(logit(safe) + sign * half_width), estimate) for sign in (-1, 1)
    )
    unknown = np.isnan(area.sampling.se)
    return replace(
        area,
        kind="auc",
        low=np.where(unknown, np.nan, np.minimum(logit_low, estimate - below)),
        high=np.where(unknown, np.nan, np.maximum(logit_high, estimate + above)),
        sampling=replace(area.sampling, variance_gradient=gradient.T),
    )


def _of_sample(placed: Floats, ranking: Ranking) -> tuple[Estimates, Floats, Floats]:
    """The AUCs, their second and third cumulants, and the size of each smaller class."""
    # The rows of a cell stand together, so they need no label each.
    cells = np.split(placed, np.cumsum(ranking.counts)[:-1])
    means, second, third = np.array([_mean_and_cumulants(cell) for cell in cells]).T
    counts = ranking.counts.astype(float)
    sampling = sampling_variance(ranking.design, np.diag(second), counts.ravel(), sources=2)
    moments = np.array([second, third]).reshape(2, -1, 2).sum(axis=2)
    return _estimates(means, ranking.counts, sampling, ranking.design), moments, counts.min(axis=1)


def _mean_and_cumulants(values: Floats) -> tuple[float, float, float]:
    if not (n := len(values)):
        return 0, 0, 0
    mean = values.mean()

    def powers(block: Floats) -> Floats:
        deviations = block - mean
        squares = deviations * deviations
        return np.array([squares.sum(), (squares * deviations).sum()])

    second, third = summed(powers, values)
    return mean, second / n**2, third / n**3


def _of_design(placed: Floats, ranking: Ranking) -> tuple[Estimates, Floats, Floats]:
    """The same under weights, clusters or strata, where the size is an effective sample size."""
    cells, n_groups, design = ranking.cells, ranking.n_groups, ranking.design
    area, influence = _linearised(placed, cells, n_groups, design, out=placed)
    sizes = area.sampling.effective_sizes
    if design.clusters is not None:
        # Between the clusters and the rows, by the design effect. With no variation to learn
        # from, assume that a cluster's members all act alike.
        rows = replace(design, clusters=None)
        most = rows.effective_sizes(cells, 2 * n_groups).reshape(n_groups, 2)
        apart = rows.products(cells, 2 * n_groups, influence).diagonal().reshape(n_groups, 2)
        parts = np.where(area.sampling.parts > 1e-20, area.sampling.parts, 0)
        sizes = np.clip(most * ratio(apart, parts, 0), sizes, most)
    return area, cumulants(design, cells // 2, n_groups, influence), sizes.min(axis=1)


def from_placements(values: Floats, cells: Ints, n_groups: int, design: Design) -> Estimates:
    """The mean placement in each group, with a plain interval. Cells are 2 x group + case.

    The variance is DeLong's, with each class's mean placement linearised under the design.
    Differences of two scores' placements give their paired difference of AUC and its variance
    (DeLong, DeLong and Clarke-Pearson, 1988). That is no AUC, so there is no score interval here.
    """
    return _linearised(values, cells, n_groups, design)[0]


def auc_influence(
    score: Floats, case: Bools, groups: Ints, n_groups: int, design: Design
) -> tuple[Floats, Floats]:
    """Each group's AUC, and each row's influence: its centred placement over its class's weight."""
    ranking = Ranking.of(score, case, groups, n_groups, design, keep_rows=True)
    area, influence = _linearised(placements(ranking), ranking.cells, n_groups, ranking.design)
    return area.estimate, ranking.in_row_order(influence)


def _linearised(
    values: Floats, cells: Ints, n_groups: int, design: Design, out: Floats | None = None
) -> tuple[Estimates, Floats]:
    counts = counted(cells, 2 * n_groups).reshape(n_groups, 2)
    totals = counts.ravel() if design.weights is None else design.totals(cells, 2 * n_groups)
    means = ratio(design.totals(cells, 2 * n_groups, values), totals, 0)
    influence = centred(values, cells, means, ratio(1.0, totals, 0), out)
    sampling = linearised(design, cells, influence, n_groups, sources=2)
    return _estimates(means, counts, sampling, design), influence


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


def overall_auc(score: Floats, case: Bools) -> float:
    """The unweighted estimate alone: Mann and Whitney's U over the number of pairs.

    A tie counts a half (Hanley and McNeil, 1982, Radiology 143, 29-36). It is NaN unless there
    are both cases and non-cases.
    """
    if case.all() or not case.any():
        return np.nan
    return float(Standing.of(np.sort(score[~case]), np.sort(score[case])).of_cases().mean())
