"""The inner loops of a refit experiment: drawing training sets, and ranking test scores."""

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.solvers.kernel import kernel


@kernel
def draw(pool: Ints, uniforms: Floats) -> Ints:
    """A sample without replacement for each row of `uniforms`, by a partial shuffle."""
    pool = pool.copy()
    drawn = np.empty(uniforms.shape, np.int64)
    for row in range(uniforms.shape[0]):
        for i in range(uniforms.shape[1]):
            pick = i + int(uniforms[row, i] * (len(pool) - i))
            pool[i], pool[pick] = pool[pick], pool[i]
            drawn[row, i] = pool[i]
    return drawn


@kernel
def rank_scores(scores: Floats, orders: Ints, cells: Ints, counts: Ints, placed: Floats) -> Floats:
    """Each refit's AUC in each group, and last over everyone. Placements are added to `placed`.

    `orders` sorts each row of `scores`. A cell is 2 x group + case, and `counts` counts them.
    """
    groups = len(counts) // 2
    areas = np.zeros((len(scores), groups + 1))
    below, tied = np.zeros(len(counts) + 2), np.zeros(len(counts) + 2)
    for refit in range(len(scores)):
        score, order = scores[refit], orders[refit]
        for cell in range(len(below)):
            below[cell] = 0
        start = 0
        while start < len(order):
            end = start
            while end < len(order) and (end == start or score[order[end]] == score[order[start]]):
                cell = cells[order[end]]
                tied[cell] += 1
                tied[2 * groups + cell % 2] += 1
                end += 1
            for i in range(start, end):
                cell = cells[order[i]]
                share = (below[cell ^ 1] + tied[cell ^ 1] / 2) / counts[cell ^ 1]
                placed[order[i]] += share if cell % 2 else 1 - share
                if cell % 2:
                    areas[refit, cell // 2] += share / counts[cell]
                    areas[refit, groups] += below[2 * groups] + tied[2 * groups] / 2
            for i in range(start, end):
                for cell in (cells[order[i]], 2 * groups + cells[order[i]] % 2):
                    below[cell] += tied[cell]
                    tied[cell] = 0
            start = end
        areas[refit, groups] /= below[2 * groups] * below[2 * groups + 1]
    return areas
