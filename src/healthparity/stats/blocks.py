"""Work on long arrays a block at a time, so that temporaries stay small and in the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from healthparity.runtime.arrays import Floats
from healthparity.runtime.parallel import batches

_ROWS, _LONG_RUN, _ENOUGH = 1 << 16, 64, 50_000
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
    for part in batches(len(edges), _ROWS):
        start, own = edges[part.start - 1] if part.start else 0, edges[part]
        out[start : own[-1]] = values[part].repeat(np.diff(own, prepend=start))
    out[edges[-1] :] = values[-1]
    return out


def summed(function: Callable[..., Any], first: NDArray[Any], *others: Column) -> Floats:
    """The total of a function that adds over rows."""
    blocks = batches(len(first), _ROWS) or [slice(0)]
    return np.asarray(sum(function(*_cut((first, *others), rows)) for rows in blocks), dtype=float)


def thinned(values: NDArray[Any]) -> NDArray[Any]:
    """Evenly spaced rows, of which there are enough for a quantile that only sets a scale."""
    return values[:: max(len(values) // _ENOUGH, 1)]


def binned(cells: NDArray[Any], values: Column, size: int) -> Floats:
    """`np.bincount` for one block. That is slow on runs of one cell, as in sorted rows."""
    if (edges := _runs(cells)) is not None:
        starts = edges[:-1]
        sums = np.diff(edges) if values is None else np.add.reduceat(values, starts, dtype=float)
        cells, values = cells[starts], sums
    elif values is None and size * cells.itemsize <= _FEW_BYTES:
        return np.array([np.count_nonzero(cells == cell) for cell in range(size)], dtype=float)
    return np.asarray(np.bincount(cells, values, size), dtype=float)


def looked_up(values: NDArray[Any], cells: NDArray[Any]) -> NDArray[Any]:
    """`values[cells]` for one block, which is faster on runs of one cell."""
    if (edges := _runs(cells)) is None:
        return values.take(cells)
    own = values[cells[edges[:-1]]]
    return np.broadcast_to(own, cells.shape) if len(own) == 1 else np.repeat(own, np.diff(edges))


def _runs(cells: NDArray[Any]) -> NDArray[np.intp] | None:
    """The edges of the runs of one cell, if the block is large and opens with a long one."""
    if len(cells) < _ROWS // 16 or (cells[:_LONG_RUN] != cells[0]).any():
        return None
    return np.concatenate([[0], np.flatnonzero(cells[1:] != cells[:-1]) + 1, [len(cells)]])


def counted(cells: NDArray[Any], size: int) -> NDArray[np.int64]:
    """How many rows are in each of the cells 0 to `size` - 1."""
    return summed(lambda part: binned(part, None, size), cells).astype(np.int64)


def in_cell_order(cells: NDArray[Any], size: int, values: Column = None) -> NDArray[Any]:
    """The rows of the first cell, then of the second, and so on, or else their `values`."""
    ordered = np.empty(len(cells), np.intp if values is None else values.dtype)
    blocks = batches(len(cells), max(_ROWS, size * _LONG_RUN))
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


def spans_or_members(cells: NDArray[Any], size: int) -> Sequence[NDArray[np.intp] | slice]:
    """As `members_of`, but as slices, which copy nothing, if the rows are in order already."""
    if (cells[1:] < cells[:-1]).any():
        return members_of(cells, size)
    return spans(counted(cells, size))


def spans(counts: NDArray[Any]) -> list[slice]:
    """Where each cell stands among rows that are in order, given how many it has."""
    ends = np.cumulative_sum(counts, include_initial=True).tolist()
    return list(map(slice, ends[:-1], ends[1:]))


def in_order(values: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The rows from the lowest value to the highest, and the values. Ties keep their order.

    Sorting is much faster than `np.argsort`, so each row's number rides in its value's last bits.
    The few values that differ in those bits alone are put right afterwards.
    """
    bits, last_bits = np.asarray(values, float).view(np.int64), (1 << len(values).bit_length()) - 1
    # As integers, floats keep their order, but for the negative ones, which must be turned round.
    rows = bits >> 63
    rows &= np.iinfo(np.int64).max
    rows ^= bits
    rows &= ~last_bits
    rows |= np.arange(len(rows))
    rows.sort()
    rows &= last_bits
    ordered = values.take(rows)
    if (ordered[1:] < ordered[:-1]).any():
        mended = np.argsort(ordered, kind="stable")
        return rows.take(mended), ordered.take(mended)
    return rows, ordered
