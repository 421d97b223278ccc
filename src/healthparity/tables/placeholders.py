"""Numbers that are no measurement: codes for a missing value, and totals."""

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import listing, quoted, typed
from healthparity.tables.table import Table
from healthparity.tables.text import NO_ANSWER

_LOW_CODES, _HIGH_CODES = (-9, -99, -999, -9999), (99, 999, 9999, 99999)
# With fewer other values, one that stands apart from them is no surprise.
_ENOUGH = 20
# How many rows, such as means and counts, can lie beyond a row of totals.
_EDGE = 5


def declare_or_keep(column: str, code: str) -> str:
    """The remedy for a value that looks like a code for missing."""
    return (
        f"Add --missing {typed(code)}. If it is a real "
        f"value, add --missing {quoted(column + '=NA')} to say that the column has no other code."
    )


def refuse_codes(table: Table, column: str, values: Floats, low: float, high: float) -> None:
    """`low` and `high` are the extremes of `values`."""
    labelled = {
        code: label
        for code, label in table.value_labels.get(column, {}).items()
        if (values == code).any()
    }
    signs = {
        float(str(code)): f"whose label is {quoted(label)}"
        for code, label in labelled.items()
        if NO_ANSWER.search(label)
    }
    if low in _LOW_CODES and not ((values < 0) & (values != low)).any():
        signs[low] = "and nothing else in it is negative"
    if (
        high in _HIGH_CODES
        and len(rest := values[values < high]) >= _ENOUGH
        and rest.max() < high / 2
    ):
        signs[high] = "and nothing else in it is half as large"
    if signs and not table.conventions.has_no_other_code(column):
        code, sign = next(iter(signs.items()))
        table.refuse(
            column,
            pl.Series(values == code),
            f"{sign}, so that looks like a code for missing",
            declare_or_keep(column, f"{code:g}"),
        )
    if labelled:
        pairs = listing(f"{code:g} for {quoted(label)}" for code, label in labelled.items())
        table.assume(column, f"was read as its stored numbers, with {pairs}.")


def refuse_total(table: Table, column: str, values: Floats, low: float, high: float) -> None:
    """A row of totals with no label, or one in any language, shows by its arithmetic."""
    total = high if high >= -low else low
    if len(values) < _ENOUGH or not total:
        return
    top = [row for row in range(_EDGE) if values[row] == total]
    bottom = [row for row in range(len(values) - _EDGE, len(values)) if values[row] == total]
    sides = [(row, values[row + 1 :]) for row in top] + [(row, values[:row]) for row in bottom]
    for row, others in sides:
        # The cells may have been rounded after they were summed.
        if (np.abs(others) > 0).sum() >= 10 and np.isclose(np.nansum(others), total, 2e-3, 0):
            table.refuse(
                column,
                pl.Series(np.arange(len(values)) == row),
                "which is the sum of the other rows",
                "Remove the row of totals.",
            )
