"""CSV and its relatives, with any separator, encoding and line ending."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.tables.decoding import as_utf8
from healthparity.tables.grid import table_from_grid
from healthparity.tables.header import HEADER_ROWS, Wanted, headings
from healthparity.tables.table import Table
from healthparity.tables.widths import check_short_rows, with_unnamed_column

_SEPARATORS = ",;\t|"
_SPACED_BY_R = re.compile(r'"[^"\n]*"( "[^"\n]*")+\r?\n')
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,(\d\d?|\d{4,})|-?0,\d+")
_HEAD_BYTES = 1 << 18


def read_delimited(name: str, source: bytes | Path, wanted: Wanted) -> Table:
    """A path must be that of plain text."""
    data = as_utf8(name, source) if isinstance(source, bytes) else source

    def text(size: int = -1) -> str:
        with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as file:
            return file.read(size).decode(errors="ignore")

    head = text(_HEAD_BYTES)
    if not head.strip():
        raise InputError(f"{name} is empty.", "Export it again.")
    marks = " " if _SPACED_BY_R.match(head) else _SEPARATORS
    tables = {mark: list(islice(_rows(name, head, mark), HEADER_ROWS)) for mark in marks}
    separator = max(tables, key=lambda mark: max(wanted.fit(row) for _, row in tables[mark]))
    rows = [row for _, row in tables[separator]]
    above = wanted.header_row(rows)
    below, last_line = rows[above + 1 :], tables[separator][above][0]
    quoted_start = head.split("\n", last_line)[-1].startswith('"')
    header = with_unnamed_column(name, headings(rows[above]), below, quoted_start=quoted_start)
    width = len(header)
    body = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        skip_lines=last_line,
        schema={str(i): pl.String for i in range(width)},
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    )
    check = partial(check_short_rows, text=data, separator=separator, header_line=last_line)
    try:
        table = table_from_grid(name, header, body, wanted, above, check)
    except pl.exceptions.PolarsError:
        raise _malformed(name, text(), separator, last_line, width) from None
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for row in below for cell in row if "," in cell)
    return replace(table, point_in_doubt=separator == ";" or commas)


def _rows(name: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error:  # A cell so long that it must be an open quote.
        yield reader.line_num, []


def _malformed(name: str, text: str, separator: str, header_line: int, width: int) -> InputError:
    for line, row in _rows(name, text, separator):
        if line > header_line and len(row) > width:
            return InputError(
                f"{name}: line {line:,} has {len(row)} cells, and the header has {width}.",
                f"Put quotes around any value that holds {separator!r}, or remove that line.",
            )
    lines = enumerate(text.split("\n"), 1)
    where = next((f" in line {i:,}" for i, line in lines if line.count('"') % 2), "")
    return InputError(
        f"{name} has a stray or unclosed quote mark{where}.",
        'Put quotes around the whole value and double those inside it, as in "5"" tall".',
    )
