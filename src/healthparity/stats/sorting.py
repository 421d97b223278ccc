"""Rows in order of a value. Sorting integers is much faster than `np.argsort`, so a row's cell,
value and number are packed into one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import mapped


def in_order(values: Floats, cells: Ints | None = None) -> tuple[NDArray[np.intp], Floats]:
    """The rows by any cell, then from the lowest value to the highest, and the values.

    Ties keep their order. No value may be NaN.
    """
    if not len(values):
        return np.arange(0), values
    row_bits = len(values).bit_length()
    keys = _keys(values, cells, row_bits)
    keys.sort()
    rows = (keys & ((1 << row_bits) - 1)).view(np.int64)
    ordered = values.take(rows)
    # Values that differ only in the bits that made way are still in the order of their rows.
    keys >>= row_bits
    falls = np.flatnonzero(ordered[1:] < ordered[:-1])
    if len(shared := np.unique(keys[falls][keys[falls] == keys[falls + 1]])):
        starts = keys.searchsorted(shared)
        sizes = keys.searchsorted(shared, "right") - starts
        places = np.arange(sizes.sum()) + (starts - (sizes.cumsum() - sizes)).repeat(sizes)
        mended = places[np.lexsort([ordered[places], keys[places]])]
        rows[places], ordered[places] = rows[mended], ordered[mended]
    return rows, ordered


def _keys(values: Floats, cells: Ints | None, row_bits: int) -> NDArray[np.uint64]:
    """From the first bit: the cell, as much of the value as there is room for, and the row."""
    cell_bits = 0 if cells is None else int(cells.max()).bit_length()
    lowest, highest = _as_integers(np.array([values.min(), values.max()])).tolist()
    spare = max((highest - lowest).bit_length() - (64 - cell_bits - row_bits), 0)

    def packed(own: Floats, cell: Ints | None, rows: Ints) -> Any:
        found = (_as_integers(own) - lowest).view(np.uint64) >> spare << row_bits | rows
        return found if cell is None else found | cell.astype(np.uint64) << (64 - cell_bits)

    keys = np.arange(len(values), dtype=np.uint64)
    return mapped(packed, values, cells, keys, out=keys)


def _as_integers(values: Floats) -> NDArray[np.int64]:
    """Floats' bits keep their order, but for the negative ones, which must be turned round."""
    bits = np.add(values, 0.0, dtype=float).view(np.int64)  # Adding 0 makes -0 into 0.
    return bits ^ (bits >> 63 & np.iinfo(np.int64).max) if bits.min() < 0 else bits
