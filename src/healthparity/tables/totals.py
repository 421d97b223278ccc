"""Rows of totals with no label, or one in any language, show by their arithmetic."""

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Bools, Floats
from healthparity.tables.table import Table

# A total sums at least so many rows that are not zero.
_ENOUGH = 10
# How many rows, such as means and counts, can lie beyond a row of totals.
_EDGE = 5
# The cells may have been rounded after they were summed.
_TOLERANCE = 2e-3


def refuse_total(table: Table, column: str, values: Floats, low: float, high: float) -> None:
    """`low` and `high` are the extremes of `values`."""
    total = high if high >= -low else low
    if len(values) < 2 * _ENOUGH or not total:
        return

    def refuse(row: int, problem: str) -> None:
        bad = pl.Series(np.arange(len(values)) == row)
        table.refuse(column, bad, f"which is the sum of {problem}", "Remove the rows of totals.")

    top = [row for row in range(_EDGE) if values[row] == total]
    bottom = [row for row in range(len(values) - _EDGE, len(values)) if values[row] == total]
    sides = [(row, values[row + 1 :]) for row in top] + [(row, values[:row]) for row in bottom]
    for row, others in sides:
        if (np.abs(others) > 0).sum() >= _ENOUGH and _is_near(float(np.nansum(others)), total):
            refuse(row, "the other rows")
    # One large value can match by chance. Two in turn do not.
    if (row := _subtotal(values, abs(total))) and _subtotal(values[row + 1 :], abs(total)):
        refuse(row, "the rows above it")


def _subtotal(values: Floats, largest: float) -> int:
    """The first row that is the sum of those above it, or 0."""
    reach = 64
    while reach < len(values) and abs(np.nansum(values[:reach])) <= 2 * largest:
        reach *= 8
    head = np.nan_to_num(values[:reach])
    above = np.cumsum(head) - head
    rows = np.flatnonzero(_is_near(above, head) & (head != 0))
    if not len(rows):
        return 0
    rows = rows[np.cumsum(head != 0)[rows] > _ENOUGH]
    # Sums of both signs wander, and pass close to many a small value.
    largest_above = np.maximum.accumulate(np.abs(head))[rows - 1]
    return next(iter(rows[np.abs(head[rows]) > largest_above].tolist()), 0)


def _is_near(sums: Floats | float, totals: Floats | float) -> Bools:
    return np.abs(np.subtract(sums, totals)) <= _TOLERANCE * np.abs(totals)
