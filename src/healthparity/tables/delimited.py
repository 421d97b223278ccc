"""CSV and its relatives, with any separator, encoding and line ending."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.decoding import as_utf8, first_lines, plain_head
from healthparity.tables.grid import table_from_grid
from healthparity.tables.header import HEADER_ROWS, Wanted, headings
from healthparity.tables.numbers import plain_type
from healthparity.tables.table import Table
from healthparity.tables.widths import MEND_QUOTES, StrayQuoteError, check_rows, with_unnamed_column

_SEPARATORS = ",;\t|"
_SPACED_BY_R = re.compile(r'"[^"\n]*"( "[^"\n]*")+\r?\n')
_MARKUP = re.compile(r"\s*<(!doctype|html|table|meta|\?xml)[\s>]", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,(\d\d?|\d{4,})|-?0,\d+")


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    rows_above: int
    header_line: int
    # The first rows under the header.
    below: list[list[str]]
    point_in_doubt: bool
    quote: str | None = '"'


def read_delimited(
    name: str, source: bytes | Path, wanted: Wanted, head: bytes | None = None
) -> Table:
    """`head` is the source's `plain_head`, if that has been read."""
    # A clean file is parsed where it lies, which is faster, and needs no copy in memory.
    if head := head or plain_head(source):
        with suppress(pl.exceptions.PolarsError, StrayQuoteError):
            return _table(name, source, _layout(name, head, wanted), wanted)
    data = as_utf8(name, source if isinstance(source, bytes) else source.read_bytes())
    layout = _layout(name, first_lines(data), wanted)
    try:
        return _table(name, data, layout, wanted)
    except (pl.exceptions.PolarsError, StrayQuoteError) as error:
        if _unquoted(data, layout):
            assume(f"{name} quotes no cells, so its quote marks were read as text.")
            return _table(name, data, layout._replace(quote=None), wanted)
        if isinstance(error, StrayQuoteError):
            raise
        raise _malformed(name, data.decode(), layout) from None


def _layout(name: str, lines: bytes, wanted: Wanted) -> _Layout:
    head = lines.decode("utf-8-sig", errors="ignore")
    if not head.strip():
        raise InputError(f"{name} is empty.", "Export it again.")
    if _MARKUP.match(head):
        raise InputError(
            f"{name} is a web page or XML, whatever its ending.",
            "Open it in a spreadsheet, and save it as .xlsx or CSV.",
        )
    marks = " " if _SPACED_BY_R.match(head) else [m for m in _SEPARATORS if m in head] or ","
    tables = {mark: list(islice(_rows(head, mark), HEADER_ROWS)) for mark in marks}
    separator = marks[0]
    if len(marks) > 1:
        fits = {mark: wanted.best_fit([row for _, row in tables[mark]])[1] for mark in marks}
        separator = max(fits, key=fits.__getitem__)
    rows = [row for _, row in tables[separator]]
    above = wanted.header_row(rows)
    below, line = rows[above + 1 :], tables[separator][above][0]
    quoted_start = head.split("\n", line)[-1].startswith('"')
    header = with_unnamed_column(name, headings(rows[above]), below, quoted_start=quoted_start)
    cells = chain.from_iterable(below) if separator != "," or '"' in head else ()
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell)
    return _Layout(separator, header, above, line, below, separator == ";" or commas)


def _unquoted(data: bytes, layout: _Layout) -> bool:
    """Database tools put tabs between cells and quote nothing, so 5'10" is written as it is."""
    if layout.separator not in "\t|" or b'"' not in data:
        return False
    lines = pl.scan_lines(data, name="line").slice(layout.header_line - 1).collect().to_series()
    widths = lines.filter(lines != "").str.count_matches(layout.separator, literal=True) + 1
    return '"' not in lines[0] and (widths == len(layout.header)).all()


def _table(name: str, text: bytes | Path, layout: _Layout, wanted: Wanted) -> Table:
    separator, header, line = layout.separator, layout.header, layout.header_line
    positions = wanted.positions(header, name)

    def parsed(types: Mapping[int, type[pl.DataType]]) -> Table:
        body = pl.scan_csv(
            text,
            has_header=False,
            separator=separator,
            quote_char=layout.quote,
            skip_lines=line,
            schema={str(i): types.get(i, pl.String) for i in range(len(header))},
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        table, ends_empty = table_from_grid(name, header, body, positions, layout.rows_above)
        if positions:
            check_rows(
                table,
                body,
                text,
                separator,
                line,
                ends_empty=ends_empty,
                quoting=bool(layout.quote),
            )
        return replace(table, point_in_doubt=layout.point_in_doubt)

    if types := _plain_numbers(layout, positions, wanted):
        with suppress(pl.exceptions.PolarsError):  # Further down there is text, such as NA.
            return parsed(types)
    return parsed({})


def _plain_numbers(
    layout: _Layout, positions: Mapping[str, int], wanted: Wanted
) -> dict[int, type[pl.DataType]]:
    """The types of the columns of numbers whose first cells leave nothing to judge."""
    as_text = {i for column, i in positions.items() if not wanted.is_number(column)}
    columns = list(zip_longest(layout.header, *layout.below))
    # A repeat of the header must fail to parse, or it would be taken for data.
    return {
        i: dtype
        for i in set(positions.values()) - as_text
        if not plain_type([layout.header[i]])
        and (dtype := plain_type(list(filter(None, columns[i][1:]))))
    }


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error:  # A cell so long that it must be an open quote.
        yield reader.line_num, []


def _malformed(name: str, text: str, layout: _Layout) -> InputError:
    separator, width = layout.separator, len(layout.header)
    for line, row in _rows(text, separator):
        if line > layout.header_line and len(row) > width:
            return InputError(
                f"{name}: line {line:,} has {len(row)} cells, and the header has {width}.",
                f"Put quotes around any value that holds {separator!r}, or remove that line.",
            )
    lines = enumerate(text.split("\n"), 1)
    where = next((f" in line {i:,}" for i, line in lines if line.count('"') % 2), "")
    return InputError(
        f"{name} has a stray or unclosed quote mark{where}.",
        MEND_QUOTES,
    )
