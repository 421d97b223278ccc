"""Single columns that are already in memory: polars, pandas, Arrow, NumPy and lists."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from healthparity.runtime.errors import InputError, quoted


def is_pandas(value: object) -> bool:
    """Whether this is a pandas frame or series, without importing pandas."""
    return hasattr(value, "iloc") and hasattr(value, "index")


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
