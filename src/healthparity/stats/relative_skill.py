"""Models that made different forecasts, set side by side."""

from collections.abc import Sequence

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import ratio


def relative_skill(tasks: Sequence[Ints], losses: Sequence[Floats]) -> Floats:
    """Each model's pairwise relative skill (Cramer et al., 2022). Lower is better.

    For a pair of models, take the ratio of their mean losses on the tasks that both made. A model's
    skill is the geometric mean of its ratios, with that to itself, which is 1. Each model gives its
    tasks' numbers and its loss on each. A pair with no task in common is left out, and so is a
    ratio to no loss at all.
    """
    from scipy.sparse import csr_array

    starts, columns = np.cumsum([0, *map(len, tasks)]), np.concatenate(tasks)
    shape = (len(tasks), int(columns.max(initial=0)) + 1)
    made = csr_array((np.ones(len(columns)), columns, starts), shape)
    # The loss of the row's model, over the tasks that the column's model made too.
    totals = (csr_array((np.concatenate(losses), columns, starts), shape) @ made.T).toarray()
    ratios = ratio(totals, totals.T)
    np.fill_diagonal(ratios, 1)
    with np.errstate(divide="ignore"):
        return np.asarray(np.exp(np.nanmean(np.log(ratios), axis=1)))
