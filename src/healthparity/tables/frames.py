"""Tables that need no parsing: polars, pandas and Arrow frames, and mappings of columns."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.columns import as_series, is_pandas, require_same_index, side_by_side
from healthparity.tables.header import Wanted, headings
from healthparity.tables.table import Table

_PERIODS = {"Y": ("y", "%Y"), "A": ("y", "%Y"), "M": ("mo", "%Y-%m"), "D": ("d", "%F")}
_PERIODS |= {"h": ("h", "%F %R"), "min": ("m", "%F %R"), "s": ("s", "%F %T")}


def read_frame(name: str, frame: Any, wanted: Wanted) -> Table:
    """The wanted columns of a pandas, polars or Arrow table, or of a mapping of arrays."""
    if is_pandas(frame) and hasattr(frame, "columns"):
        arrays = [frame.iloc[:, i] for i in range(frame.shape[1])]
        return _from_arrays(name, list(frame.columns), arrays, wanted)
    if isinstance(frame, Mapping):
        require_same_index(frame.values())
        return _from_arrays(name, list(frame), list(frame.values()), wanted)
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return read_lazy(name, frame.lazy(), wanted)
    if hasattr(frame, "__arrow_c_stream__"):
        return read_lazy(name, pl.DataFrame(frame).lazy(), wanted)
    raise InputError(
        f"A {type(frame).__name__} cannot be read as a table.",
        "Give a path, or a pandas, polars or Arrow table.",
    )


def read_lazy(name: str, frame: pl.LazyFrame, wanted: Wanted, *, compact: bool = False) -> Table:
    """With `compact`, text is held as categories, which take a quarter of the memory."""
    schema = frame.collect_schema()
    header, dtypes = headings(schema.names()), schema.dtypes()
    columns = []
    for column, position in wanted.positions(header, name).items():
        cells, dtype = pl.nth(position), dtypes[position]
        if compact and dtype == pl.String:
            cells = cells.cast(pl.Categorical(pl.Categories.random()))
        elif isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period":
            frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
            cells = _periods(cells.ext.storage(), str(frequency), f"{name}: {quoted(column)}")
        columns.append(cells.alias(column))
    return Table(name, header, frame.select(columns).collect())


def _periods(number: pl.Expr, frequency: str, place: str) -> pl.Expr:
    """Pandas stores a period as its number since 1970, and shows it as this text."""
    unit, _, end = frequency.partition("-")
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + number // 4, number % 4 + 1)
    if unit == "W":
        last = 7 * number - 6 + "FRISATSUNMONTUEWEDTHU".find(end) // 3
        return pl.format("{}/{}", (last - 6).cast(pl.Date), last.cast(pl.Date))
    if unit not in _PERIODS:
        raise InputError(f"{place} holds pandas periods of {frequency}.", "Save them as text.")
    step, spelling = _PERIODS[unit]
    return (
        pl.datetime(1970, 1, 1).dt.offset_by(pl.format("{}" + step, number)).dt.strftime(spelling)
    )


def with_pandas_index(frame: pl.LazyFrame, rows: int, metadata: Mapping[str, str]) -> pl.LazyFrame:
    """An index of evenly spaced numbers, such as patients', is only in a file's metadata."""
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        (index,) = json.loads(metadata["pandas"])["index_columns"]
        name, start, stop, step = (index[key] for key in ("name", "start", "stop", "step"))
        if name and name not in frame.collect_schema() and len(range(start, stop, step)) == rows:
            return frame.select(pl.int_range(start, stop, step).alias(name), pl.all())
    return frame


def _from_arrays(name: str, names: list[Any], arrays: list[Any], wanted: Wanted) -> Table:
    header = headings(names)
    positions = wanted.positions(header, name)
    return Table(
        name, header, side_by_side({c: as_series(c, arrays[i]) for c, i in positions.items()})
    )
