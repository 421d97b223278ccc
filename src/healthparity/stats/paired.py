"""Differences between two models on the same people."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.auc import from_placements, placements
from healthparity.stats.confusion import Rate, cell_of
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.means import with_t_interval
from healthparity.stats.ranking import Ranking


def rate_difference(
    definition: Rate,
    case: Bools,
    flagged: tuple[Bools, Bools],
    groups: Ints,
    n_groups: int,
    design: Design,
) -> Estimates:
    """The rate under the second set of decisions, less the rate under the first.

    A row's influence is the difference of its influences on the two rates, so their denominators
    may differ, as for PPV. `n` counts the rows in either. The variance gains 2 / n^2, for one more
    disagreement each way. That follows Bonett and Price (2012), but the interval is a t interval
    about the plain difference, which they shrink.
    """
    top, bottom, undefined = definition
    difference, influence = np.zeros(n_groups), np.zeros(len(case))
    counted = np.zeros(len(case), dtype=bool)
    for sign, decisions in zip((-1, 1), flagged, strict=True):
        cells = cell_of(case, decisions)
        total = design.totals(groups, n_groups, bottom[cells])
        rate = ratio(design.totals(groups, n_groups, top[cells]), total)
        residual = top[cells] - np.nan_to_num(rate)[groups] * bottom[cells]
        influence += sign * residual * ratio(1.0, total, 0)[groups]
        difference += sign * rate
        counted |= bottom[cells] > 0
    sampling = linearised(design.take(counted), groups[counted], influence[counted], n_groups)
    n = np.bincount(groups[counted], minlength=n_groups)
    # Few disagreements are no proof of none: one more is assumed each way (Bonett and Price).
    doubt = ratio(2.0, n**2, 0)
    sampling = replace(
        sampling,
        covariance=sampling.covariance + np.diag(doubt),
        parts=sampling.parts + doubt[:, None],
    )
    return replace(with_t_interval(difference, sampling, n), undefined=undefined)


def auc_difference(
    scores: tuple[Floats, Floats], case: Bools, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """The second score's AUC less the first's, on the same people (DeLong et al., 1988).

    In a simple sample, the variance is var(d) / n among cases plus the same among non-cases, where
    d is the change in a person's placement. Under a design, d is linearised. The interval is
    Wald's.
    """
    first, second = (
        Ranking.of(score, case, groups, n_groups, design, keep_rows=True) for score in scores
    )
    moved = second.in_row_order(placements(second)) - first.in_row_order(placements(first))
    return from_placements(moved, groups * 2 + case, n_groups, design)
