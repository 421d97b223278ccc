"""Work on long arrays a block at a time, so that temporaries stay small and in the cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from healthparity.runtime.arrays import Floats
from healthparity.runtime.parallel import batches

_ROWS, _LONG_RUN, _ENOUGH = 1 << 16, 1 << 10, 50_000
# Up to so many cells times their width, a comparison for each cell is the fastest way to count.
_FEW_BYTES = 32
Column = NDArray[Any] | None

# Having freed a block this large, glibc keeps smaller ones for reuse, and does not ask the kernel
# for fresh pages each time: see M_MMAP_THRESHOLD in mallopt(3). The block itself is never touched.
np.empty(31 << 20, np.uint8)


def _cut(columns: tuple[Column, ...], rows: slice) -> list[Column]:
    return [None if column is None else column[rows] for column in columns]


def mapped(
    function: Callable[..., Any],
    first: NDArray[Any],
    *others: Column,
    dtype: type = float,
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """The value of `function` for each row. A column that is None is passed on as None."""
    values: NDArray[Any] = np.empty(len(first), dtype) if out is None else out
    for rows in batches(len(first), _ROWS):
        values[rows] = function(*_cut((first, *others), rows))
    return values


def repeated(values: Floats, edges: NDArray[Any], out: Floats) -> Floats:
    """Fill `out` with each value in turn, changing to the next at each of the sorted `edges`."""
    for rows in batches(len(out), _ROWS):
        first, last = edges.searchsorted([rows.start, rows.stop])
        changes = np.bincount(edges[first:last] - rows.start, minlength=rows.stop - rows.start)
        out[rows] = values[first:].take(changes.cumsum())
    return out


def summed(function: Callable[..., Any], first: NDArray[Any], *others: Column) -> Floats:
    """The total of a function that adds over rows."""
    blocks = batches(len(first), _ROWS) or [slice(0)]
    return np.asarray(sum(function(*_cut((first, *others), rows)) for rows in blocks), dtype=float)


def thinned(values: NDArray[Any]) -> NDArray[Any]:
    """Evenly spaced rows, of which there are enough for a quantile that only sets a scale."""
    return values[:: max(len(values) // _ENOUGH, 1)]


def runs(cells: NDArray[Any]) -> Iterator[tuple[slice, Any]]:
    """Blocks of rows, each with its cells. A long run of one cell, as in sorted rows, is a block
    of its own, whose cell is given once.
    """
    for block in batches(len(cells), _ROWS):
        start, stop = block.start, block.stop
        while start + _LONG_RUN < stop and cells[start] == cells[start + _LONG_RUN]:
            end = start + int((cells[start:stop] != cells[start]).argmax() or stop - start)
            if end - start < _LONG_RUN:
                break
            yield slice(start, end), cells[start]
            start = end
        if start < stop:
            yield slice(start, stop), cells[start:stop]


def power_sums(cells: NDArray[Any], size: int, factors: Sequence[Column], *powers: int) -> Floats:
    """For each power, its sum in each cell, of the product of the `factors` that are not None."""
    if not (given := [factor for factor in factors if factor is not None]):
        return np.tile(counted(cells, size).astype(float), (len(powers), 1))
    sums = np.zeros((len(powers), size))
    for rows, cell in runs(cells):
        values = reduce(np.multiply, (factor[rows] for factor in given)).astype(float, copy=False)
        for total, power in zip(sums, powers, strict=True):
            if cell.ndim:
                np.add.at(total, cell.astype(np.intp), reduce(np.multiply, [values] * power))
            else:
                total[cell] += np.einsum(",".join("i" * power) + "->", *[values] * power)
    return sums


def counted(cells: NDArray[Any], size: int) -> NDArray[np.int64]:
    """How many rows are in each of the cells 0 to `size` - 1."""
    counts = np.zeros(size, np.int64)
    for rows, cell in runs(cells):
        if not cell.ndim:
            counts[cell] += rows.stop - rows.start
        elif size * cell.itemsize <= _FEW_BYTES:
            counts += [np.count_nonzero(cell == one) for one in range(size)]
        else:
            np.add.at(counts, cell, 1)
    return counts


def centred(
    values: NDArray[Any], cells: NDArray[Any], means: Floats, scales: Floats, out: Column = None
) -> Floats:
    """Each value less its cell's mean, times its cell's scale. `out` can be `values` itself."""
    found = np.empty(len(values)) if out is None else out
    for rows, cell in runs(cells):
        np.multiply(values[rows] - means.take(cell), scales.take(cell), out=found[rows])
    return found


def in_cell_order(cells: NDArray[Any], size: int, values: Column = None) -> NDArray[Any]:
    """The rows of the first cell, then of the second, and so on, or else their `values`."""
    ordered = np.empty(len(cells), np.intp if values is None else values.dtype)
    blocks = batches(len(cells), max(_ROWS, size * 64))
    counts = [counted(cells[rows], size) for rows in blocks]
    free = [cell.start for cell in spans(sum(counts, np.zeros(size, np.int64)))]
    for rows, own in zip(blocks, counts, strict=True):
        order = np.argsort(cells[rows], kind="stable")
        found = order + rows.start if values is None else values[rows].take(order)
        for cell, span in enumerate(spans(own)):
            start, free[cell] = free[cell], free[cell] + span.stop - span.start
            ordered[start : free[cell]] = found[span]
    return ordered


def members_of(cells: NDArray[Any], size: int) -> list[NDArray[np.intp]]:
    """The rows of each cell, in their own order. An empty cell gets an empty array."""
    return np.split(in_cell_order(cells, size), np.cumsum(counted(cells, size))[:-1])


def spans(counts: NDArray[Any]) -> list[slice]:
    """Where each cell stands among rows that are in order, given how many it has."""
    ends = np.cumulative_sum(counts, include_initial=True).tolist()
    return list(map(slice, ends[:-1], ends[1:]))
