"""A seeded bootstrap of the rates and AUC, as a check on the intervals that have a formula."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import batches, parallel_map
from healthparity.stats.confusion import FN, FP, TN, TP, Rate, cell_of
from healthparity.stats.design import Design, ratio


def replicates(
    rates: Mapping[str, Rate],
    score: Floats,
    case: Bools,
    flagged: Bools,
    groups: Ints,
    n_groups: int,
    design: Design,
    count: int,
    seed: int,
) -> dict[str, Floats]:
    """Each of `rates`, and `auc`, by replicate and group: Rao and Wu's (1988) bootstrap.

    A stratum of n units gives n - 1 draws with replacement, and their weights are multiplied by n /
    (n - 1). A lone unit is always kept, so it adds no variance. Units are whole clusters. Without
    clusters, rows are drawn within their group too, so no group is ever lost. A measure that a
    replicate leaves undefined is NaN there.
    """
    cells = cell_of(case, flagged)
    weights = np.ones(len(case)) if design.weights is None else design.weights
    strata = np.zeros(len(case), dtype=int) if design.strata is None else design.strata.astype(int)
    order = np.lexsort([strata, weights, cells, score, groups])
    units: Ints
    sizes: Ints
    if design.clusters is None or design.units_in_stratum is None:
        strata = groups.astype(int) * (strata.max() + 1) + strata
        units, sizes = np.argsort(np.argsort(strata[order], kind="stable")), np.bincount(strata)
    else:
        units, sizes = design.clusters[order], design.units_in_stratum
    weights = weights * ratio(sizes, sizes - 1, 1)[strata]
    ranked, group_ends = score[order], np.cumsum(np.bincount(groups, minlength=n_groups))
    run_ends = np.append(ranked[1:] != ranked[:-1], True)
    run_ends[group_ends - 1] = True
    rows = (
        units.astype(np.uint32),
        weights[order],
        cells[order].view(np.uint8),
        run_ends,
        group_ends,
    )
    parts_done = parallel_map(
        partial(_batch, rows, np.cumsum(sizes), seed), batches(count, 50), "Resampling"
    )
    totals, pairs = np.split(np.concatenate(parts_done), [4], axis=2)
    # A cell that a replicate left empty can hold rounding dust.
    totals = np.where(totals > 1e-9 * weights.min(), totals, 0)
    measures = {
        name: ratio(totals @ top, totals @ bottom) for name, (top, bottom, _) in rates.items()
    }
    return measures | {"auc": ratio(pairs[..., 0], (totals @ (TP + FN)) * (totals @ (TN + FP)))}


def _batch(
    rows: tuple[Ints, Floats, Ints, Bools, Ints], stratum_ends: Ints, seed: int, which: slice
) -> Floats:
    from healthparity.solvers.bootstrap import resample, total

    source, copies = np.random.SFC64([seed, which.start]), np.empty(stratum_ends[-1], np.uint8)
    totals = np.empty((which.stop - which.start, len(rows[-1]), 5))
    for replicate in totals:
        resample(source.random_raw(len(copies) // 2 + 1).view(np.uint32), stratum_ends, copies)
        total(copies, *rows, replicate)
    return totals
