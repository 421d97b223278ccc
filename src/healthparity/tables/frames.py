"""Tables and columns that are already in memory: polars, pandas, Arrow, NumPy and lists."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.header import Wanted, headings
from healthparity.tables.table import Table

_PERIODS = {"Y": ("y", "%Y"), "A": ("y", "%Y"), "M": ("mo", "%Y-%m"), "D": ("d", "%F")}
_PERIODS |= {"h": ("h", "%F %R"), "min": ("m", "%F %R"), "s": ("s", "%F %T")}


def is_pandas(value: object) -> bool:
    """Whether this is a pandas frame or series, without importing pandas."""
    return hasattr(value, "iloc") and hasattr(value, "index")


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


def widened(cells: pl.Series) -> pl.Series:
    """Single precision as it is written. Widened in binary, 0.19 is under a cut-off of 0.19."""
    if cells.dtype != pl.Float32:
        return cells
    return cells.cast(pl.String).cast(pl.Float64)


def side_by_side(columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    """One frame of these columns. Columns of unequal length are refused."""
    if len({len(series) for series in columns.values()}) > 1:
        lengths = ", ".join(f"{quoted(name)} {len(series):,}" for name, series in columns.items())
        raise InputError(
            f"The columns differ in length: {lengths}.", "Give one value a row in each."
        )
    return pl.DataFrame(columns)


def as_series(name: str, values: Any) -> pl.Series:
    """Any one-dimensional array as a polars column. Python objects become text."""
    if getattr(values, "shape", ())[1:] == (1,):  # A table of one column is that column.
        values = values.iloc[:, 0] if is_pandas(values) else values[:, 0]
    if is_pandas(values) and hasattr(values, "sparse") and values.ndim == 1:
        values = values.sparse.to_dense()
    if isinstance(values, pl.Series):
        return values.alias(name)
    if is_pandas(values) and values.ndim == 1:
        if values.dtype.kind in "iuf" and not (values.hasnans and values.dtype.kind != "f"):
            plain = getattr(values.dtype, "numpy_dtype", values.dtype)
            return pl.Series(name, values.to_numpy(plain, na_value=np.nan if values.hasnans else 0))
        codes, distinct = values.factorize()
        texts = pl.Series(name, [*map(str, distinct), None], dtype=pl.String)
        return texts.gather(np.where(codes < 0, len(distinct), codes))
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series(name, values)
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    array = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
    if array.ndim != 1:
        raise InputError(
            f"{quoted(name)} has the shape {array.shape}, and a column has one value a row.",
            "From predict_proba, take [:, 1].",
        )
    if array.dtype.kind in "iufbU":
        return pl.Series(name, array)
    texts_or_none = [None if _is_missing(value) else str(value) for value in array]
    return pl.Series(name, texts_or_none, dtype=pl.String)


def _is_missing(value: object) -> bool:
    nan = isinstance(value, float | np.floating) and np.isnan(value)
    return value is None or bool(nan) or type(value).__name__ in ("NAType", "NaTType")


def require_same_index(objects: Iterable[object]) -> None:
    """Pandas pairs rows by index and arrays pair them by position, so the two must agree."""
    indexes = [value.index for value in objects if is_pandas(value)]  # type: ignore[attr-defined]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise InputError(
            "The pandas columns have different indexes, so it is not clear which rows belong "
            "together.",
            "Put them in one frame, or use .to_numpy() on each if they are already in one order.",
        )
