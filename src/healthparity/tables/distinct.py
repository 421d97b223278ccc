"""A column as its distinct values, so that each is judged once however many rows hold it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError
from healthparity.tables.frames import on_all_cores
from healthparity.tables.table import Table

_SAMPLE, _FEW = 2000, 50
# With fewer rows, the short cuts and polars' threads cost more than they save.
_LONG = 30_000


def distinct(table: Table, column: str, most: int | None = None) -> tuple[pl.Series, Ints]:
    """The values in order, and each row's place among them. Empty cells come last."""
    cells = table.cells(column)
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(f"{table.place(column)} holds {cells.dtype} values.", "Give plain values.")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    whole = cells.dtype.is_integer() or cells.dtype == pl.Boolean
    if whole and len(cells) and not cells.has_nulls():
        codes = cells.cast(pl.Int16, strict=False).fill_null(-1).to_numpy()
        low, high = codes.min(), codes.max()
        if low >= 0 and high <= 1:  # The usual outcome, which needs no hashing.
            return pl.Series(range(low, high + 1)).cast(cells.dtype), codes - low
    lengths = None
    if len(cells) >= _LONG:
        step = len(cells) // _SAMPLE
        sample = cells[1:].gather_every(step)
        # A sample nearly always holds every value of a column that has few. That saves a pass.
        if len(values := _values(sample)) <= _FEW:
            places = _places(cells, values)
            if np.count_nonzero(places == len(values)) == cells.null_count():
                return values, places
        if sample.eq_missing(cells[:-1].gather_every(step)).sum() > 0.9 * len(sample):
            starts, lengths = runs_of(table.frame, [column])  # It is sorted, as by date.
            cells = cells.gather(starts)
    values = _values(cells)
    if most is not None and len(values) > most:
        raise InputError(
            f"{table.place(column)} has {len(values):,} different values, so it looks like an "
            "identifier or a measurement.",
            "Choose a column with a few categories. To group by a number, cut it, as in "
            f"{column}:q4. A model's scores go in --score.",
        )
    places = _places(cells, values)
    return values, places if lengths is None else np.repeat(places, lengths)


def runs_of(frame: pl.DataFrame, names: Sequence[str]) -> tuple[pl.Series, Ints]:
    """The first row and the length of each run of rows that are equal in these columns."""
    columns = (pl.nth(frame.get_column_index(name)) for name in names)
    changes = pl.any_horizontal(column.ne_missing(column.shift()) for column in columns)
    is_start = changes | (pl.int_range(pl.len()) == 0)
    starts = frame.lazy().select(is_start.arg_true()).collect().to_series()
    return starts, np.diff(starts.to_numpy().astype(int), append=len(frame))


def _values(cells: pl.Series) -> pl.Series:
    values = on_all_cores(cells, pl.first().unique()) if len(cells) >= _LONG else cells.unique()
    values = values.drop_nulls()
    return (values.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else values).sort()


def _places(cells: pl.Series, values: pl.Series) -> Ints:
    absent = len(values)
    if cells.dtype == pl.String and absent <= 3:  # Comparing is faster than hashing.
        found = np.full(len(cells), absent, dtype=np.int8)
        for i, value in enumerate(values):
            equal = cells.eq_missing(value) if cells.has_nulls() else cells == value
            found -= equal.to_numpy().view(np.int8) * (absent - i)
        return found.astype(np.int16)
    small = pl.Int16 if absent < 2**15 - 1 else pl.Int32
    if values.dtype != pl.String:
        place = pl.first().replace_strict(values, range(absent), default=None)
    elif len(cells) >= _LONG:
        place = pl.first().cast(pl.Enum(values), strict=False).to_physical()
    else:
        codes = cells.cast(pl.Enum(values)).to_physical().cast(small)
        return (codes.fill_null(absent) if codes.has_nulls() else codes).to_numpy()
    return on_all_cores(cells, place.cast(small).fill_null(absent)).to_numpy()
