"""The measures of a choice among several classes, from each group's square table.

Its cells run through the predicted classes within each true class. Grades run from the least
severe to the most.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.confusion import Confusion, Rate, cell_of, wider_variance
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, undefined_estimates
from healthparity.stats.intervals import critical
from healthparity.stats.means import with_t_interval

LACKS_A_CLASS = "needs cases of every class"
# As in the interval of Agresti and Coull (1998).
_UNSEEN_PEOPLE = 4


def square_table(
    truth: Ints, said: Ints, n_classes: int, groups: Ints, n_groups: int, design: Design
) -> Confusion:
    """Count the rows once, for every class to share."""
    cells = (groups.astype(np.int32) * n_classes + truth) * n_classes + said
    return Confusion.of_cells(cells, n_groups, n_classes**2, design)


def classes_of(table: Confusion) -> tuple[Ints, Ints]:
    """The true class and the predicted class of each cell."""
    size = table.counts.shape[1]
    return np.divmod(np.arange(size), isqrt(size))


def against_rest(table: Confusion, one: int) -> Confusion:
    """The four counts of one class, with all the others as its non-cases."""
    truth, said = classes_of(table)
    return table.merged(cell_of(truth == one, said == one))


def share_called(table: Confusion, one: int | None = None, *, way: int) -> Estimates:
    """The share of a class, or of everyone, put lower (`way` -1), rightly (0) or higher (1)."""
    return table.rate(_called(table, one, way))


def share_called_far(table: Confusion, one: int, *, way: int) -> Estimates:
    """The share of a grade that is put two or more grades lower (`way` -1) or higher (1)."""
    truth, said = classes_of(table)
    among = (truth == one).astype(float)
    return table.rate(Rate(among * ((said - one) * way >= 2), among, "no cases"))


def _called(table: Confusion, one: int | None, way: int) -> Rate:
    truth, said = classes_of(table)
    among = np.ones(len(truth)) if one is None else (truth == one).astype(float)
    return Rate(among * (np.sign(said - truth) == way), among, "no cases")


def balanced_share(table: Confusion, classes: Sequence[int], *, way: int) -> Estimates:
    """The plain mean of `share_called` over these classes, so that their mix does not move it.

    A group that lacks one has none, as a mean over fewer classes would be another measure. `se` is
    the delta method's. The limits combine the classes' Wilson limits by MOVER (Zou and Donner,
    2008). For gaps, no class's variance is less than its Wilson interval implies.
    """
    if not classes:
        return undefined_estimates("level", len(table.counts), LACKS_A_CLASS)
    cells = [_called(table, one, way) for one in classes]
    rates, k = list(map(table.rate, cells)), len(classes)
    each = np.array([rate.estimate for rate in rates])
    gradient = sum(
        ratio(top - own[:, None] * bottom, k * (table.totals @ bottom)[:, None])
        for own, (top, bottom, _) in zip(each, cells, strict=True)
    )
    counts = np.array([rate.n for rate in rates])
    sampling = table.sampling_variance(np.asarray(gradient), cells[counts.sum(1).argmin()].bottom)
    parts = np.array(list(map(wider_variance, rates))) / k**2
    added = parts.sum(axis=0) - sum(rate.sampling.variance for rate in rates) / k**2
    mean = each.mean(axis=0)
    sampling = replace(
        sampling,
        se=np.where(np.isnan(mean), np.nan, sampling.se),
        covariance=sampling.covariance + np.diag(added),
        parts=parts.T,
        effective_sizes=np.hstack([rate.sampling.effective_sizes for rate in rates]),
    )
    # MOVER takes the classes as independent, and those that share clusters are not.
    shared = np.sqrt(np.maximum(ratio(sampling.variance, parts.sum(axis=0), 1), 1)) / k
    below = shared * np.linalg.norm(each - [rate.low for rate in rates], axis=0)
    above = shared * np.linalg.norm(each - [rate.high for rate in rates], axis=0)
    low, high = np.clip([mean - below, mean + above], 0, 1)
    # With few cases the limits are lopsided. This makes a gap's reach as far on the longer side.
    reach = np.array([below, above])
    slopes = ratio((reach / critical(sampling.df)) ** 2 - sampling.variance, reach, 0)
    sampling = replace(sampling, variance_gradient=slopes.clip(min=0).T)
    return Estimates(
        "level", counts.sum(axis=0), counts.min(axis=0), mean, low, high, sampling, LACKS_A_CLASS
    )


def kappa(table: Confusion, graded: bool) -> Estimates:
    """1 - the disagreement seen / that of chance (Cohen, 1960).

    Between grades, a disagreement counts as the square of its distance (Cohen, 1968). `se` is the
    delta method's (Fleiss, Cohen and Everitt, 1969). The interval adds the variance of four unseen
    people, spread over the cells, so that a perfect table has one too.
    """
    truth, said = classes_of(table)
    k, n = isqrt(len(truth)), table.counts.sum(axis=1)
    cost: Floats | Bools = (truth - said) ** 2.0 if graded else truth != said
    square, costs = table.totals.reshape(-1, k, k), cost.reshape(k, k)
    total, seen = table.totals.sum(axis=1)[:, None], (table.totals @ cost)[:, None]
    # What one more person of each true class, and of each predicted class, adds by chance.
    of_truth, of_said = square.sum(axis=1) @ costs, square.sum(axis=2) @ costs
    chance = (of_truth * square.sum(axis=2)).sum(axis=1)[:, None]
    share = ratio(total * seen, chance)
    gradient = ratio(share * (of_truth[:, truth] + of_said[:, said]) - seen - total * cost, chance)
    sampling = table.sampling_variance(gradient, np.ones(k * k))
    unseen = _UNSEEN_PEOPLE * ((gradient * ratio(total, n[:, None])) ** 2).mean(axis=1)
    covariance = sampling.covariance + np.diag(unseen)
    sampling = replace(sampling, covariance=covariance, parts=covariance.diagonal()[:, None])
    level = with_t_interval(1 - share[:, 0], sampling, n)
    low, high = np.clip([level.low, level.high], -1, 1)
    return replace(level, low=low, high=high, undefined="only one class occurs")
