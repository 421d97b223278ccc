"""Two curves on one cubic B-spline basis, and products with their design matrix X.

The curves' coefficients alternate. A day touches four splines, so X'WX is then a band matrix.
"""

from typing import NamedTuple

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.solvers.kernel import kernel

SPLINES = 10
COEFFICIENTS = 2 * SPLINES
BAND = 7
_SPANS = SPLINES - 3


class Basis(NamedTuple):
    """The B-splines in banded form: only four are not zero on any day."""

    values: Floats  # [4, days]: the splines that are not zero on each day.
    edges: Ints  # The first day of each span between knots, and then the number of days.


def spline_basis(days: int) -> Basis:
    """Cubic B-splines on evenly spaced knots, from the first day to the last."""
    position = np.linspace(0, _SPANS, days)
    span = np.minimum(position.astype(int), _SPANS - 1)
    x = position - span
    values = [(1 - x) ** 3, 4 - 3 * x**2 * (2 - x), 4 - 3 * (1 - x) ** 2 * (1 + x), x**3]
    # Unsigned indices need no test for counting from the end, which lets the loops vectorise.
    edges = np.searchsorted(span, np.arange(_SPANS + 1)).astype(np.uint64)
    return Basis(np.array(values) / 6, edges)


@kernel
def evaluate(basis: Basis, coefficients: Floats, curves: Floats) -> None:
    """Set `curves[2, days]` to X times the coefficients."""
    values, edges = basis
    for span in range(_SPANS):
        for curve in range(2):
            j = 2 * span + curve
            a, b = coefficients[j], coefficients[j + 2]
            c, d = coefficients[j + 4], coefficients[j + 6]
            for t in range(edges[span], edges[span + 1]):
                curves[curve, t] = (
                    a * values[0, t] + b * values[1, t] + c * values[2, t] + d * values[3, t]
                )


@kernel
def add_transposed(basis: Basis, curves: Floats, total: Floats) -> None:
    """Add X' times `curves[2, days]` to `total`."""
    values, edges = basis
    for span in range(_SPANS):
        for j in range(4):
            first = second = 0.0
            for t in range(edges[span], edges[span + 1]):
                first += values[j, t] * curves[0, t]
                second += values[j, t] * curves[1, t]
            total[2 * (span + j)] += first
            total[2 * (span + j) + 1] += second


@kernel
def add_crossproduct(basis: Basis, weights: Floats, total: Floats) -> None:
    """Add X'WX to the lower triangle of `total`.

    `weights[3, days]` holds each day's 2 by 2 block of W: first curve, both, second curve.
    """
    values, edges = basis
    for span in range(_SPANS):
        for j in range(4):
            for k in range(j + 1):
                first = both = second = 0.0
                for t in range(edges[span], edges[span + 1]):
                    product = values[j, t] * values[k, t]
                    first += product * weights[0, t]
                    both += product * weights[1, t]
                    second += product * weights[2, t]
                row, column = 2 * (span + j), 2 * (span + k)
                total[row, column] += first
                total[row + 1, column] += both
                total[row + 1, column + 1] += second
                if k < j:
                    total[row, column + 1] += both


@kernel
def daily_covariance(basis: Basis, covariance: Floats, blocks: Floats) -> None:
    """Set `blocks[3, days]` to each day's block of X C X': first curve, both, second curve."""
    values, edges = basis
    for block in range(3):
        for t in range(blocks.shape[1]):
            blocks[block, t] = 0.0
        for span in range(_SPANS):
            column = 2 * span + (block == 2)
            for j in range(4):
                row = 2 * (span + j) + (block > 0)
                a, b = covariance[row, column], covariance[row, column + 2]
                c, d = covariance[row, column + 4], covariance[row, column + 6]
                for t in range(edges[span], edges[span + 1]):
                    blocks[block, t] += values[j, t] * (
                        a * values[0, t] + b * values[1, t] + c * values[2, t] + d * values[3, t]
                    )
