"""The body of a text file or sheet: its data rows, without empty rows and a footer."""

import re
from collections.abc import Sequence

import polars as pl

from healthparity.runtime.record import assume
from healthparity.tables.header import Wanted
from healthparity.tables.table import Table

_FOOTER_ROWS = 50
_TOTAL = re.compile(r"\s*((grand )?totals?|sum)\s*:?\s*", re.IGNORECASE)
_PROSE = re.compile(r"[^\W\d].*[ :]|[ :].*[^\W\d]|^\s*[#*`]")


def table_from_grid(
    name: str, header: Sequence[str], body: pl.LazyFrame, wanted: Wanted, rows_above: int
) -> Table:
    """`body` holds the cells below the header, as text."""
    cells = body.collect_schema().names()
    positions = wanted.positions(header, name)
    loaded = body.select(
        *(pl.col(cells[position]).alias(str(i)) for i, position in enumerate(positions.values())),
        filled=pl.sum_horizontal(pl.all().is_not_null().cast(pl.UInt16)),
        first=pl.nth(0),
    ).collect()
    columns = {column: loaded[str(i)] for i, column in enumerate(positions)}
    frame, first_row = pl.DataFrame(columns), rows_above + 2
    if rows_above:
        assume(f"{name}: the header is row {rows_above + 1}; the rows above it were passed over.")
    if not columns:
        return Table(name, header, frame)

    empty = _empty_rows(loaded)
    end = _end_of_data(loaded, empty, len(header))
    if footer := int((~empty[end:]).sum()):
        assume(f"{name}: passed over {footer:,} footer or total row(s) below the data.")
    if not (gaps := int(empty[:end].sum())):
        return Table(name, header, frame[:end], first_row=first_row)
    assume(f"{name}: passed over {gaps:,} empty row(s).")
    kept = (~empty[:end]).arg_true()
    return Table(name, header, frame[kept], row_numbers=kept + first_row)


def _empty_rows(loaded: pl.DataFrame) -> pl.Series:
    if loaded.is_empty() or not (loaded["first"].is_null() | (loaded["filled"] < 2)).any():
        return pl.repeat(False, len(loaded), eager=True)
    blank_first = pl.col("first").str.strip_chars() == ""
    empty = (pl.col("filled") == 0) | ((pl.col("filled") == 1) & blank_first)
    return loaded.select(empty.fill_null(False)).to_series()


def _end_of_data(loaded: pl.DataFrame, empty: pl.Series, width: int) -> int:
    end = len(loaded)
    for row in range(end - 1, max(end - 1 - _FOOTER_ROWS, -1), -1):
        first, filled = loaded["first"][row] or "", loaded["filled"][row]
        # A note has words in its first cell, and little else. "Rows: ,120" has two cells.
        sparse = width > 1 and (filled == 1 or (filled == 2 < width and ":" in first))
        if not (empty[row] or _TOTAL.fullmatch(first) or (sparse and _PROSE.search(first))):
            break
        end = row
    return end
