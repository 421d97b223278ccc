"""Design matrices for many fits at once. They are sparse where a category has many levels."""

from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from healthparity.runtime.arrays import Floats, Ints

# An array, or one of SciPy's sparse arrays.
Matrix: TypeAlias = Any
# Sparse products are the quicker when no more than this share of the cells is filled.
_FULLEST = 0.1


def with_intercept(x: Floats, order: Literal["C", "F"]) -> Matrix:
    """A column of ones and then `x`, laid out in that order if it is dense."""
    rows, columns = len(x), x.shape[1] + 1
    some = x[:: 1 + rows // 100]
    if np.count_nonzero(some) + len(some) > _FULLEST * len(some) * columns:
        table = np.empty((rows, columns), x.dtype, order)
        table[:, 0], table[:, 1:] = 1, x
        return table
    column, row = np.divmod(np.flatnonzero(x.T != 0), rows)
    cells = np.append(np.arange(rows), row), np.append(np.zeros(rows, int), column + 1)
    return sparse.csr_array(
        (np.append(np.ones(rows, x.dtype), x[row, column]), cells), (rows, columns)
    )


def stacked(table: Matrix, subsets: Ints) -> Matrix:
    """A matrix for each subset: a stack if they are dense, or else the blocks of a diagonal."""
    if isinstance(table, np.ndarray):
        return table.take(subsets, axis=0)
    rows, (count, size), width = table[subsets.ravel()], subsets.shape, table.shape[1]
    columns = rows.indices + np.repeat(np.arange(count) * width, np.diff(rows.indptr[::size]))
    return sparse.csr_array((rows.data, columns, rows.indptr), (count * size, count * width))


def transposed(matrices: Matrix) -> Matrix:
    """Of one matrix, or of each in what `stacked` gives."""
    return matrices.mT if isinstance(matrices, np.ndarray) else matrices.T


def times(matrices: Matrix, vectors: Floats) -> Floats:
    """Each row of `vectors` by the one matrix, or by its own in what `stacked` gives."""
    vectors = vectors.astype(matrices.dtype, copy=False)
    if isinstance(matrices, np.ndarray):
        return np.asarray(matrices @ vectors[..., None], dtype=float)[..., 0]
    products = [matrices @ vector for vector in vectors.reshape(-1, matrices.shape[1])]
    return np.array(products, dtype=float).reshape(len(vectors), -1)


def gram(table: Matrix, weights: Floats) -> Floats:
    """X' W X, for weights that are not negative."""
    if not isinstance(table, np.ndarray):
        return np.asarray((table.T @ (table * weights[:, None])).toarray())
    scaled = table * np.sqrt(weights)[:, None]
    return np.asarray(scaled.T @ scaled)
