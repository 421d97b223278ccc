"""Tables as they are shown: rounded, with intervals beside their estimates."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.parity.wording.rounding import number

# A row of any table. Its columns are those that the reference lists.
Row = dict[str, Any]
# Each heading has a column to show, or a function of the row.
Columns = Mapping[str, str | Callable[[Any], str]]

# The columns with which most tables start.
GROUP: Columns = {"Attribute": "attribute", "Group": "group"}
MEASURE: Columns = {"Measure": lambda row: metric(row["metric"]).label}
GAP: Columns = {**GROUP, "Reference": "reference", **MEASURE}


def split(table: pl.DataFrame, *keys: str) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    """The rows at each value of these columns, in order."""
    if not keys and len(table):
        yield {}, table
    elif keys:
        for values, part in table.group_by(keys, maintain_order=True):
            yield dict(zip(keys, values, strict=True)), part


def cell(value: object) -> str:
    """Any value as a table shows it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else number(value) if isinstance(value, float) else str(value)


def with_interval(row: Row, text: Callable[[Any], str] = cell, of: str = "estimate") -> str:
    """The column `of`, with `low` to `high` in brackets."""
    if row[of] is None:
        return ""
    span = "" if row["low"] is None else f" ({text(row['low'])} to {text(row['high'])})"
    return text(row[of]) + span
