"""The inner loops of a refit experiment: drawing training sets, and ranking test scores.

The kernels are handed their arrays, as each one that they made would slow their compiling.
"""

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.solvers.kernel import kernel


def draw(pool: Ints, uniforms: Floats) -> Ints:
    """A sample without replacement for each row of `uniforms`, by a partial shuffle."""
    drawn = np.empty(uniforms.shape, np.int64)
    _draw(pool.copy(), uniforms, drawn)
    return drawn


@kernel
def _draw(pool: Ints, uniforms: Floats, drawn: Ints) -> None:
    for row in range(uniforms.shape[0]):
        for i in range(uniforms.shape[1]):
            pick = i + int(uniforms[row, i] * (len(pool) - i))
            pool[i], pool[pick] = pool[pick], pool[i]
            drawn[row, i] = pool[i]


def rank_scores(scores: Floats, orders: Ints, cells: Ints, counts: Ints, placed: Floats) -> Floats:
    """Each refit's AUC in each group, and last over everyone. Placements are added to `placed`.

    `orders` sorts each row of `scores`. A cell is 2 x group + case, and `counts` counts them.
    """
    groups = len(counts) // 2
    wins, (below, tied) = np.zeros((len(scores), groups + 1)), np.zeros((2, len(counts) + 2))
    _count_wins(scores, orders, cells, 1 / counts, below, tied, wins, placed)
    others, cases = (np.append(own, own.sum()) for own in (counts[::2], counts[1::2]))
    return np.asarray(wins / (cases * others))


@kernel
def _count_wins(
    scores: Floats,
    orders: Ints,
    cells: Ints,
    shares: Floats,
    below: Floats,
    tied: Floats,
    wins: Floats,
    placed: Floats,
) -> None:
    """`below` and `tied` count each cell, and then the non-cases and the cases of everyone."""
    rows, groups = len(cells), len(shares) // 2
    for refit in range(len(scores)):
        for cell in range(len(below)):
            below[cell] = 0
        start = 0
        for end in range(1, rows + 1):
            row = orders[refit, end - 1]
            tied[cells[row]] += 1
            tied[2 * groups + (cells[row] & 1)] += 1
            if end < rows and scores[refit, orders[refit, end]] == scores[refit, row]:
                continue
            for i in range(start, end):
                row = orders[refit, i]
                case, other = cells[row] & 1, cells[row] ^ 1
                beaten = below[other] + tied[other] / 2
                placed[row] += 1 - case + (2 * case - 1) * beaten * shares[other]
                wins[refit, other >> 1] += case * beaten
                wins[refit, groups] += case * (below[2 * groups] + tied[2 * groups] / 2)
            for cell in range(len(below)):
                below[cell] += tied[cell]
                tied[cell] = 0
            start = end
