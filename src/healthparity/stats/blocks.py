"""Work on long arrays a block at a time, so that temporaries stay small and in the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from healthparity.runtime.arrays import Floats
from healthparity.runtime.parallel import batches

_ROWS = 1 << 16
Column = NDArray[Any] | None


def _cut(columns: tuple[Column, ...], rows: slice) -> list[Column]:
    return [None if column is None else column[rows] for column in columns]


def mapped(function: Callable[..., Any], first: NDArray[Any], *others: Column) -> Floats:
    """The value of `function` for each row. A column that is None is passed on as None."""
    values = np.empty(len(first))
    for rows in batches(len(first), _ROWS):
        values[rows] = function(*_cut((first, *others), rows))
    return values


def summed(function: Callable[..., Any], first: NDArray[Any], *others: Column) -> Floats:
    """The total of a function that adds over rows."""
    blocks = batches(len(first), _ROWS) or [slice(0)]
    return np.asarray(sum(function(*_cut((first, *others), rows)) for rows in blocks), dtype=float)


def binned(cells: NDArray[Any], values: Column, size: int) -> Floats:
    """`np.bincount` for one block. That is slow on a run of one cell, as in sorted rows."""
    if not len(cells) or cells[0] != cells[-1] or (cells != cells[0]).any():
        return np.asarray(np.bincount(cells, values, size), dtype=float)
    totals = np.zeros(size)
    totals[cells[0]] = len(cells) if values is None else values.sum()
    return totals


def counted(cells: NDArray[Any], size: int) -> NDArray[np.int64]:
    """How many rows are in each of the cells 0 to `size` - 1."""
    if size <= 4:  # Counting into so few cells makes each addition wait for the last.
        return np.array([np.count_nonzero(cells == cell) for cell in range(size)], dtype=np.int64)
    return summed(lambda part: binned(part, None, size), cells).astype(np.int64)


def in_cell_order(cells: NDArray[Any], size: int) -> NDArray[np.intp]:
    """The rows of the first cell, then of the second, and so on, each in their own order."""
    if size <= 4:  # With so few cells, a pass for each is faster than a radix sort.
        return np.concatenate([np.flatnonzero(cells == cell) for cell in range(size)])
    return np.argsort(cells, kind="stable")


def members_of(cells: NDArray[Any], size: int) -> list[NDArray[np.intp]]:
    """The rows of each cell, in their own order. An empty cell gets an empty array."""
    return np.split(in_cell_order(cells, size), np.cumsum(counted(cells, size))[:-1])
