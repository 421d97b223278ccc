"""A column as its distinct values, so that each is judged once however many rows hold it."""

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError
from healthparity.tables.table import Table, is_text

# The most characters in a group's name, an outcome, an identifier, a code or a date.
LONGEST_LABEL = 1000


def distinct(table: Table, column: str, most: int | None = None) -> tuple[pl.Series, Ints]:
    """The values in order, and each row's place among them. Empty cells come last."""
    cells = table.cells(column)
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(f"{table.place(column)} holds {cells.dtype} values.", "Give plain values.")
    whole = (cells.dtype.is_integer() or cells.dtype == pl.Boolean) and not cells.has_nulls()
    if whole and (cells.min(), cells.max()) == (0, 1):  # The usual outcome is its own places.
        return pl.Series([0, 1]).cast(cells.dtype), cells.cast(pl.Int16).to_numpy()
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    values = cells.unique().drop_nulls()
    if most is not None and len(values) > most:
        raise InputError(
            f"{table.place(column)} has {len(values):,} different values, so it looks like an "
            "identifier or a measurement.",
            "Choose a column with a few categories. To group by a number, cut it, as in "
            f"{column}:q4. A model's scores go in --score.",
        )
    if is_text(cells) or cells.dtype == pl.Null:
        values = values.cast(pl.String).sort()
        if (values.str.len_chars() > LONGEST_LABEL).any():
            long = cells.cast(pl.String).str.len_chars() > LONGEST_LABEL
            table.refuse(column, long, f"which is over {LONGEST_LABEL:,} characters", "Shorten it.")
        places = cells.cast(pl.Enum(values)).to_physical()
    else:
        values = values.sort()
        places = values.search_sorted(cells).scatter(cells.is_null().arg_true(), None)
    small = np.int16 if len(values) < 2**15 - 1 else np.int32
    return values, places.fill_null(len(values)).to_numpy().astype(small)
