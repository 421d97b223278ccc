"""Rows of text with more or fewer cells than their header, whose columns may have shifted."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.tables.table import Table

MEND_QUOTES = 'Put quotes around the whole value and double those inside it, as in "5"" tall".'
_BLOCK = 1 << 18
# How often a value must recur in a column to be taken as that column's own.
_USUAL = 5


class StrayQuoteError(InputError):
    """An unmatched quote mark has made one cell of several rows."""


def with_unnamed_column(
    name: str, header: list[str], rows: Sequence[Sequence[str]], *, quoted_start: bool
) -> list[str]:
    """The header, with a blank heading where the first rows all have one cell more.

    That cell is a row name in front, as R writes it, or the empty one after a final separator.
    """
    rows = [row for row in rows if len(row) > 1]
    if not rows or any(len(row) != len(header) + 1 for row in rows[:10]):
        return header
    firsts = [row[0] for row in rows]
    could_be_names = len(set(firsts)) == len(firsts) and not any("." in first for first in firsts)
    ends_empty = not any(cell for row in rows for cell in row[len(header) :])
    if ends_empty and not could_be_names:
        return [*header, ""]
    if could_be_names and quoted_start and not ends_empty:
        assume(f"{name}: each row starts with a row name, as R writes it, which has no heading.")
        return ["", *header]
    other = (
        "each row ends with a separator" if ends_empty else "a value holds an unquoted separator"
    )
    raise InputError(
        f"{name}: the rows have one cell more than the header. Either they start with a row "
        f"name, or {other}.",
        "Give the extra column a heading, at the start or the end, or quote that value. In R, "
        "write with row.names = FALSE.",
    )


def check_rows(
    table: Table,
    body: pl.LazyFrame,
    text: bytes | Path,
    separator: str,
    header_line: int,
    *,
    ends_empty: bool,
    quoting: bool,
) -> None:
    """`body` holds every cell under the header. No row is short unless one `ends_empty`."""
    separators, has_quotes = _survey(text, separator if ends_empty else None)
    if ends_empty and separators != (len(table.frame) + 1) * (len(table.header) - 1):
        _check_short_rows(table, body, text, separator, header_line)
    if quoting and has_quotes and _survey(text, "\n")[0] > header_line + len(table.frame):
        _refuse_swallowed_rows(table, text, separator, header_line)


def _survey(text: bytes | Path, mark: str | None) -> tuple[int, bool]:
    """How often `mark` occurs, and whether a quote mark does. Most files need no closer look."""
    count, has_quotes, block = 0, False, bytearray(_BLOCK)
    with io.BytesIO(text) if isinstance(text, bytes) else text.open("rb") as file:
        while (mark or not has_quotes) and (size := file.readinto(block)):
            has_quotes = has_quotes or block.find(b'"', 0, size) >= 0
            if mark:
                count += int(np.count_nonzero(np.frombuffer(block, np.uint8, size) == ord(mark)))
    return count, has_quotes


def _check_short_rows(
    table: Table, body: pl.LazyFrame, text: bytes | Path, separator: str, header_line: int
) -> None:
    """A few programs leave out a row's last cells when they are empty, here and there.

    One unbroken run of short rows is more likely another export, which lacks some other column.
    """
    unquoted = pl.col("line").str.replace_all('"[^"]*"', "")
    records = (
        _lines(text, header_line)
        .filter(~pl.col("goes_on"))
        .select("number", "opens", cells=unquoted.str.count_matches(separator, literal=True) + 1)
        .with_row_index("record")
        .collect()
    )
    rows = records[: len(table.frame)]
    if table.row_numbers is not None:
        rows = records[table.row_numbers - table.first_row]
    width = max(i for i, heading in enumerate(table.header, 1) if heading)
    short = rows.with_row_index("row").filter(~pl.col("opens"), pl.col("cells") < width)
    if short.is_empty():
        return
    first, last = short.row(0, named=True), short["row"][-1]
    if last - first["row"] + 1 == len(short) and (len(short) > 1 or last == len(rows) - 1):
        others = f" (and the next {len(short) - 1:,})" if len(short) > 1 else ""
        raise InputError(
            f"{table.name}: line {first['number']:,}{others} has {first['cells']} cell(s), and the "
            f"header has {width}, so it is not clear which are left out.",
            "Give every row the same columns and separator, and check that the file is whole.",
        )
    _refuse_shifted(table, body, short, width)
    assume(
        f"{table.name}: {len(short):,} row(s) have fewer cells than the header, the first in line "
        f"{first['number']:,}. Their last cells were taken as empty."
    )


def _refuse_shifted(table: Table, body: pl.LazyFrame, short: pl.DataFrame, width: int) -> None:
    """A row that lost a cell in the middle ends with a value that belongs in the last column."""
    for (cells,), rows in short.group_by("cells", maintain_order=True):
        pair = body.select(own=pl.nth(cells - 1), last=pl.nth(width - 1))
        loaded = pair.cast(pl.String).collect()
        whole = loaded.drop_nulls("last")
        usual = whole.filter(pl.len().over("last") >= _USUAL)["last"].implode()
        ends = loaded["own"].gather(rows["record"])
        moved = ends.is_in(usual) & ~ends.is_in(whole["own"].implode())
        if moved.any():
            raise InputError(
                f"{table.name}: line {rows['number'].filter(moved)[0]:,} has {cells} cell(s), and "
                f"the header has {width}. It ends with a value of {quoted(table.header[width - 1])}"
                ", so a cell before that is left out.",
                "Put a separator in the place of the missing cell.",
            )


def _refuse_swallowed_rows(
    table: Table, text: bytes | Path, separator: str, header_line: int
) -> None:
    """Two stray quote marks make one cell of all the rows between them."""
    cells = pl.col("line").str.split(separator)
    # A line of a long note does not have a row's cells, with its numbers in the same places.
    numbers = cells.list.eval(pl.element().str.contains(r'^"?-?[\d.,]+"?\s*$'))
    swallowed = (
        _lines(text, header_line)
        .with_columns(above=pl.col("line").shift())
        .filter("goes_on", cells.list.len() == len(table.header))
        .with_columns(own=numbers)
        .with_columns(line="above")
        .filter(pl.col("own").list.any(), pl.col("own") == numbers)
        .collect()
    )
    if len(swallowed):
        raise StrayQuoteError(
            f"{table.name}: a stray quote mark in or before line {swallowed['number'][0] - 1:,} "
            "makes one cell of the rows that follow.",
            MEND_QUOTES,
        )


def _lines(text: bytes | Path, header_line: int) -> pl.LazyFrame:
    """Those under the header. One that starts inside quotes `goes_on` with the row above it."""
    return (
        pl.scan_lines(text, name="line", glob=False)
        .with_row_index("number", 1)
        .slice(header_line)
        .with_columns(opens=pl.col("line").str.count_matches('"', literal=True) % 2 == 1)
        .with_columns(goes_on=(pl.col("opens").cum_sum() - pl.col("opens")) % 2 == 1)
    )
