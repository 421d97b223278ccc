"""CSV and its relatives, with any separator, encoding and line ending."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.files import as_utf8
from healthparity.tables.grid import table_from_grid
from healthparity.tables.header import HEADER_ROWS, Wanted, headings
from healthparity.tables.table import Table

_HEAD = re.compile(rb"(?:.*\n?){0,%d}" % (2 * HEADER_ROWS))
_SPACED_BY_R = re.compile(r'"[^"\n]*"( "[^"\n]*")+\r?\n')
_MARKUP = re.compile(r"\s*<(!doctype|html|table|meta|\?xml)[\s>]", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,(\d\d?|\d{4,})|-?0,\d+")
_MEND_QUOTES = 'Put quotes around the whole value and double those inside it, as in "5"" tall".'


def read_delimited(name: str, raw: bytes, wanted: Wanted) -> Table:
    """The wanted columns, as text. Every row of data must have the header's cells."""
    data = as_utf8(name, raw)
    head = next(_HEAD.finditer(data))[0].decode()
    if not head.strip():
        raise InputError(f"{name} is empty.", "Export it again.")
    if _MARKUP.match(head):
        raise InputError(
            f"{name} is a web page or XML, whatever its ending.",
            "Open it in a spreadsheet, and save it as .xlsx or CSV.",
        )
    marks = " " if _SPACED_BY_R.match(head) else [mark for mark in ",;\t|" if mark in head] or ","
    tops = {mark: list(islice(_rows(head, mark), HEADER_ROWS)) for mark in marks}
    fits = {mark: wanted.header_row([row for _, row in top]) for mark, top in tops.items()}
    separator = max(fits, key=lambda mark: fits[mark][1])
    above = fits[separator][0]
    (line, row), *rest = tops[separator][above:]
    below = [row for _, row in rest if len(row) > 1]
    header = _with_unnamed_column(name, headings(row), below, head.split("\n", line)[-1])

    lines = pl.scan_lines(data, name="text").with_row_index("number", 1).slice(line - 1)
    quoting = b'"' in data and not _never_quotes(name, lines, separator, len(header))
    body = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        quote_char='"' if quoting else None,
        skip_lines=line,
        schema=dict.fromkeys(map(str, range(len(header))), pl.String),
        missing_columns="insert",
        raise_if_empty=False,
    )
    try:
        table, ends_empty = table_from_grid(name, header, body, wanted, above)
    except pl.exceptions.PolarsError:
        raise _malformed(name, data.decode(), separator, len(header), line) from None
    if table.frame.width and (quoting or ends_empty):
        _check_lines(table, lines.slice(1), separator, quoting=quoting)
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for cell in chain(*below) if "," in cell)
    return replace(table, point_in_doubt=separator == ";" or commas)


def _with_unnamed_column(
    name: str, header: list[str], rows: Sequence[Sequence[str]], text_below: str
) -> list[str]:
    """Rows can all have one cell more: R's row name, or the empty one after a final separator."""
    if not rows or any(len(row) != len(header) + 1 for row in rows[:10]):
        return header
    firsts = [row[0] for row in rows]
    could_be_names = len(set(firsts)) == len(firsts) and not any("." in first for first in firsts)
    ends_empty = not any(cell for row in rows for cell in row[len(header) :])
    if ends_empty and not could_be_names:
        return [*header, ""]
    if could_be_names and text_below.startswith('"') and not ends_empty:
        assume(f"{name}: each row starts with a row name, as R writes it, which has no heading.")
        return ["", *header]
    raise InputError(
        f"{name}: the rows have one cell more than the header. They start with a row name, end "
        "with a separator, or have an unquoted separator in a value.",
        "Give the extra column a heading, at the start or the end, or quote that value. In R, "
        "write with row.names = FALSE.",
    )


def _never_quotes(name: str, lines: pl.LazyFrame, separator: str, width: int) -> bool:
    """Database tools put tabs between cells and quote nothing, so 5'10" is written as it is."""
    if separator not in "\t|":
        return False
    texts = lines.filter(pl.col("text") != "").collect()["text"]
    whole = '"' not in texts[0] and (texts.str.count_matches(f"[{separator}]") == width - 1).all()
    stray = pl.element().str.contains('"') & ~pl.element().str.contains('^"([^"]|"")*"$')
    if never := bool(whole and texts.str.split(separator).list.eval(stray).list.any().any()):
        assume(f"{name} quotes no cells, so its quote marks were read as text.")
    return never


def _check_lines(table: Table, lines: pl.LazyFrame, separator: str, *, quoting: bool) -> None:
    """Refuse a row with too few cells, and a whole row inside the quotes of another's cell."""
    text, mark = pl.col("text"), f"[{separator}]"
    odd = text.str.count_matches('"', literal=True) % 2 if quoting else pl.repeat(0, pl.len())
    # A line that starts inside quotes goes on with the row above it.
    lines = lines.with_columns(goes_on=(odd.cum_sum() - odd) % 2 == 1)
    found = lines.with_columns(
        row=(~pl.col("goes_on")).cum_sum() + table.first_row - 1,
        marks=text.str.count_matches(separator, literal=True),
    ).collect()
    whole = pl.col("marks") == len(table.header) - 1
    has_number = text.str.contains(rf'(^|{mark})"?-?[\d.,]*\d"?({mark}|$)')
    if len(swallowed := found.filter("goes_on", whole, whole.shift()).filter(has_number)):
        raise InputError(
            f"{table.name}: a stray quote mark in or before line {swallowed['number'][0] - 1:,} "
            "makes one cell of the rows that follow.",
            _MEND_QUOTES,
        )
    if quoting:
        reopened = pl.when("goes_on").then('"' + text).otherwise(text)
        bare = reopened.str.replace_all('"[^"]*"?', "")
        found = found.with_columns(marks=bare.str.count_matches(separator, literal=True))
    width = max(i for i, heading in enumerate(["-", *table.header]) if heading)
    rows = found.group_by(pl.col("row").set_sorted()).agg(pl.min("number"), pl.sum("marks"))
    short = rows.filter(pl.col("marks") + 1 < width)
    if table.row_numbers is None:  # Empty rows and notes can be short.
        short = short.filter(pl.col("row") < table.first_row + len(table.frame))
    else:
        short = short.filter(pl.col("row").is_in(table.row_numbers.implode()))
    if len(short):
        _, line, marks = short.sort("number").row(0)
        others = f" (and {len(short) - 1:,} more like it)" if len(short) > 1 else ""
        raise InputError(
            f"{table.name}: line {line:,}{others} has {marks + 1} cell(s), and the header has "
            f"{width}, so it is not clear which are left out.",
            "Check that the file is whole, and give every row all its separators. If only the "
            "last cells are left out, open it in a spreadsheet and save it as .xlsx.",
        )


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error:  # A cell so long that it must be an open quote.
        yield reader.line_num, []


def _malformed(name: str, text: str, separator: str, width: int, header_line: int) -> InputError:
    for line, row in _rows(text, separator):
        if line > header_line and len(row) > width:
            return InputError(
                f"{name}: line {line:,} has {len(row)} cells, and the header has {width}.",
                f"Put quotes around any value that holds {separator!r}, or remove that line.",
            )
    lines = enumerate(text.split("\n"), 1)
    where = next((f" in line {i:,}" for i, line in lines if line.count('"') % 2), "")
    return InputError(f"{name} has a stray or unclosed quote mark{where}.", _MEND_QUOTES)
