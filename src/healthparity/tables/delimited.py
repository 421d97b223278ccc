"""CSV and its relatives, with any separator, encoding and line ending."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.tables.decoding import as_utf8
from healthparity.tables.grid import table_from_grid
from healthparity.tables.header import HEADER_ROWS, Wanted, headings
from healthparity.tables.table import Table

_SEPARATORS = ",;\t|"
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
    tables = {mark: list(islice(_rows(name, head, mark), HEADER_ROWS)) for mark in _SEPARATORS}
    separator = max(tables, key=lambda mark: max(wanted.fit(row) for _, row in tables[mark]))
    rows = [row for _, row in tables[separator]]
    above = wanted.header_row(rows)
    header, last_line = headings(rows[above]), tables[separator][above][0]
    width = len(header)
    below = [row for row in rows[above + 1 : above + 11] if len(row) > 1]
    if below and all(row[width:] == [""] for row in below):  # Each row ends with a separator.
        width += 1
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
    try:
        table = table_from_grid(name, header, body, wanted, above)
    except pl.exceptions.PolarsError:
        raise _malformed(name, text(), separator, last_line, width) from None
    return replace(table, semicolons=separator == ";")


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
