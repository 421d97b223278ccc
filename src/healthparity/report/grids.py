"""Tables as they are shown: rounded, with intervals beside their estimates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from healthparity.parity.wording.rounding import number, p_value
from healthparity.report.parts import Grid

# The columns that say what a row is about, in the order in which titles give them.
KEYS = (
    "table",
    "outcome",
    "model",
    "target",
    "geography",
    "method",
    "series",
    "rule",
    "remedy",
    "period",
    "horizon",
)
_MOST_ROWS = 600
# Each heading has a column to show, or a function of the row.
Columns = Mapping[str, str | Callable[[Any], str]]


def keys_of(table: pl.DataFrame) -> list[str]:
    """The key columns that tell this table's rows apart."""
    columns = table.columns
    # After the attribute, `outcome` is the paper's outcome and not a disease.
    late = columns[columns.index("attribute") :] if "attribute" in columns else []
    keys = [key for key in KEYS if key in columns and not (key == "outcome" and key in late)]
    return [key for key in keys if table[key].n_unique() > 1]


def split(table: pl.DataFrame, *keys: str) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    if not keys and len(table):
        yield {}, table
    elif keys:
        for values, part in table.group_by(keys, maintain_order=True):
            yield dict(zip(keys, values, strict=True)), part


def titled(title: str, keys: Mapping[str, Any]) -> str:
    which = [
        f"horizon {value}" if key == "horizon" else str(value)
        for key, value in keys.items()
        if key in KEYS and value is not None
    ]
    return title[:1].upper() + title[1:] + (f" ({', '.join(which)})" if which else "")


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else number(value) if isinstance(value, float) else str(value)


def with_interval(
    row: Mapping[str, Any], text: Callable[[Any], str] = cell, of: str = "estimate"
) -> str:
    if row[of] is None:
        return ""
    span = "" if row["low"] is None else f" ({text(row['low'])} to {text(row['high'])})"
    return text(row[of]) + span


def grid(
    title: str,
    table: pl.DataFrame,
    columns: Columns,
    *,
    folded: bool = False,
) -> Grid:
    shown: dict[str, Any] = {key.capitalize(): key for key in keys_of(table)} | dict(columns)
    if shown.get("Horizon") == "horizon":
        shown["Horizon"] = lambda row: "all" if row["horizon"] is None else str(row["horizon"])
    rows: list[Sequence[str]] = [
        [source(row) if callable(source) else cell(row[source]) for source in shown.values()]
        for row in table.head(_MOST_ROWS).to_dicts()
    ]
    if len(table) > _MOST_ROWS:
        title += f": the first {_MOST_ROWS} of {len(table):,} rows; the CSV file has them all"
    filled = [i for i in range(len(shown)) if any(row[i] for row in rows)]
    headings = list(shown)
    return Grid(
        title, [headings[i] for i in filled], [[row[i] for i in filled] for row in rows], folded
    )


def plain_grid(title: str, table: pl.DataFrame, *, folded: bool = False) -> Grid:
    """Every column, with `low` and `high` beside the estimate."""
    columns: dict[str, Any] = {}
    for name in table.columns:
        heading = name.replace("_", " ").capitalize()
        if name == "estimate" and "low" in table.columns:
            columns["Estimate (95% interval)"] = with_interval
        elif name == "p" or name.startswith("p_") or name.endswith("_p"):
            columns[name.replace("_", " ")] = lambda row, name=name: p_value(row[name])
        elif name not in ("low", "high") or "estimate" not in table.columns:
            columns[heading] = name
    return grid(title, table, columns, folded=folded)
