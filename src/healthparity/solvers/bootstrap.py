"""The inner loop of the bootstrap: reweight the rows, and total each group's cells and AUC."""

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.solvers.kernel import kernel


@kernel
def resample(bits: Ints, stratum_ends: Ints, copies: Ints) -> None:
    """Draw one unit fewer than each stratum has. The weights make up for it (Rao and Wu).

    Units are numbered stratum by stratum. `bits` has 32 random bits for each.
    """
    start = 0
    for end in stratum_ends:
        stratum, size = copies[start:end], np.uint64(end - start)
        stratum.fill(size == 1)
        for drawn in bits[start : end - 1]:
            stratum[(np.uint64(drawn) * size) >> np.uint64(32)] += 1
        start = end


@kernel
def total(
    copies: Ints,
    units: Ints,
    weights: Floats,
    cells: Ints,
    run_ends: Bools,
    group_ends: Ints,
    totals: Floats,
) -> None:
    """For each group: its four cells, then the weight of its rightly ranked pairs.

    Rows are in order of group and score, and `run_ends` marks the last of each tie. A cell is
    2 x case + decision.
    """
    start = 0
    for group, end in enumerate(group_ends):
        others = cases = others_before = cases_before = false_alarms = found = pairs = 0.0
        # An unsigned index is not checked for counting from the end.
        for i in range(np.uint64(start), np.uint64(end)):
            weight = copies[units[i]] * weights[i]
            of_case, flagged = weight * (cells[i] >> 1), cells[i] & 1
            cases += of_case
            others += weight - of_case
            found += of_case * flagged
            false_alarms += (weight - of_case) * flagged
            if run_ends[i]:
                pairs += (cases - cases_before) * (others + others_before) / 2
                others_before, cases_before = others, cases
        totals[group, 0], totals[group, 1] = others - false_alarms, false_alarms
        totals[group, 2], totals[group, 3], totals[group, 4] = cases - found, found, pairs
        start = end
