"""Small symmetric positive definite band matrices, held in the lower triangle of a square."""

from healthparity.runtime.arrays import Floats
from healthparity.solvers.kernel import kernel


@kernel
def factorise(matrix: Floats, band: int) -> bool:
    """Replace the matrix by L below the diagonal and D on it, where it equals L D L'.

    `band` counts the sub-diagonals. Returns whether the matrix was positive definite.
    """
    size = len(matrix)
    for j in range(size):
        if not matrix[j, j] > 0:
            return False
        for i in range(min(j + band, size - 1), j, -1):
            multiplier = matrix[i, j] / matrix[j, j]
            for k in range(j + 1, i + 1):
                matrix[i, k] -= multiplier * matrix[k, j]
            matrix[i, j] = multiplier
    return True


@kernel
def solve(factors: Floats, band: int, vector: Floats) -> None:
    """Multiply the first `len(factors)` entries of `vector` by the inverse, in place."""
    size = len(factors)
    for j in range(size):
        for i in range(j + 1, min(j + band + 1, size)):
            vector[i] -= factors[i, j] * vector[j]
    for j in range(size - 1, -1, -1):
        total = vector[j] / factors[j, j]
        for i in range(j + 1, min(j + band + 1, size)):
            total -= factors[i, j] * vector[i]
        vector[j] = total


@kernel
def invert_within_band(factors: Floats, band: int, inverse: Floats) -> None:
    """Fill in the inverse on both sides of the diagonal, within the band (Takahashi's method)."""
    size = len(factors)
    for j in range(size - 1, -1, -1):
        last = min(j + band, size - 1)
        for i in range(last, j - 1, -1):
            total = 1 / factors[j, j] if i == j else 0.0
            for k in range(j + 1, last + 1):
                total -= factors[k, j] * inverse[i, k]
            inverse[i, j] = inverse[j, i] = total
