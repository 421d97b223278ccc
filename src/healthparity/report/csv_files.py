"""Tables as CSV files that are safe to open in a spreadsheet, and back again."""

from collections.abc import Mapping

import polars as pl
from polars.datatypes import DataTypeClass

_NUMBER = r"^[+-]?[\d.,]*(\d[eE][+-]?\d+|%)?$"
_KINDS = [
    *(pl.String, pl.Categorical, pl.Boolean, pl.Date, pl.Null, pl.Float32, pl.Float64),
    *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
]
# The types that a result's tables can have, by the names that result.json gives them.
TYPES = {kind.__name__: kind for kind in _KINDS}


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(_NUMBER)


def _is_escaped(text: pl.Expr) -> pl.Expr:
    return text.str.starts_with("'") & _is_formula(text.str.strip_chars_start("'"))


def as_csv(table: pl.DataFrame, *, reversibly: bool = False) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it.

    `reversibly`, so does such text that has apostrophes already, and `from_csv` can tell the two.
    """

    def inert(text: pl.Expr) -> pl.Expr:
        formula = _is_formula(text.str.strip_chars_start("'") if reversibly else text)
        return pl.when(formula).then("'" + text).otherwise(text).name.keep()

    table = table.with_columns(_as_text(column) for column in table if not _is_plain(column.dtype))
    names = pl.DataFrame({"name": table.columns}).select(inert(pl.col("name"))).to_series()
    texts = [inert(pl.nth(i)) for i, kind in enumerate(table.dtypes) if kind == pl.String]
    safe = table.with_columns(texts)
    safe.columns = names.to_list()
    text = safe.write_csv()
    # Excel needs a byte-order mark to read accents. Other readers are better off without one.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def from_csv(content: bytes, types: Mapping[str, str]) -> pl.DataFrame:
    """The table that `as_csv` wrote, given its columns' names and types."""
    if not types:
        return pl.DataFrame()
    kinds = [TYPES[name] for name in types.values()]
    as_read = [pl.String if kind in (pl.Categorical, pl.Null) else kind for kind in kinds]
    table = pl.read_csv(content, infer_schema=False, schema_overrides=as_read)
    table.columns = list(types)

    def restored(cells: pl.Expr, kind: DataTypeClass) -> pl.Expr:
        if kind in (pl.String, pl.Categorical):
            cells = pl.when(_is_escaped(cells)).then(cells.str.slice(1)).otherwise(cells)
        return cells.cast(kind)

    return table.select(restored(pl.nth(i), kind) for i, kind in enumerate(kinds))


def _is_plain(kind: pl.DataType) -> bool:
    return kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _as_text(column: pl.Series) -> pl.Series:
    """Categories, and whatever else a Parquet file can hold and a CSV file cannot."""
    if isinstance(column.dtype, pl.Categorical | pl.Enum | pl.Null):
        return column.cast(pl.String)
    texts = [None if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, texts, pl.String)
