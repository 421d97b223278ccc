"""Excel workbooks."""

import io
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from zipfile import BadZipFile, ZipFile

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.record import assume
from healthparity.tables.files import check_expanded_size
from healthparity.tables.grid import table_from_grid
from healthparity.tables.header import HEADER_ROWS, Wanted, headings
from healthparity.tables.table import Table
from healthparity.tables.text import folded

MOST_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,10})"[^>/]*>')
_Rows = list[list[Any]]
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_workbook(name: str, raw: bytes, wanted: Wanted, sheet: str | None) -> Table:
    """The wanted columns of `sheet`, or else of the sheet that holds them."""
    try:
        _check_size(name, raw)
        sheets = _sheets(name, CalamineWorkbook.from_filelike(io.BytesIO(raw)), sheet)
    except (CalamineError, BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(
            f"{name} cannot be read as an Excel workbook: {str(error).splitlines()[0]}",
            "Save it again as .xlsx or CSV, without a password. If it is a zip archive, unpack it.",
        ) from None
    tops = {title: rows for title in sheets if (rows := _rows(sheets[title], HEADER_ROWS))}
    if not tops:
        raise InputError(f"{name} is empty.", "Export it again.")
    title = _sheet_with_data(name, tops, wanted)
    if len(sheets) > 1:
        assume(f"{name}: read the sheet {quoted(title)}, which holds the columns asked for.")
    above, _ = wanted.header_row(tops[title])
    header = headings([*map(_whole, tops[title][above])])
    top, _ = sheets[title].start or (0, 0)
    used = wanted.positions(header, name).values()
    spans = _spans(sheets[title])
    if merged := sum(first > above and column in used for first, _, column in spans):
        assume(f"{name}: {merged:,} merged cell(s) were read as holding in every row they span.")
    columns = list(zip(*_rows(sheets[title])[above + 1 :], strict=True)) or [()] * len(header)
    texts = [
        pl.Series(str(i), [*map(_whole, cells)] if i in used else cells, pl.String, strict=False)
        for i, cells in enumerate(columns)
    ]
    for i in used:
        if columns[i] and not any(columns[i]) and _awaits_calculation(raw):
            raise InputError(
                f"{name}: column {quoted(header[i])} is all zero or empty, and the workbook has "
                "formulas that were never calculated.",
                "Open it in a spreadsheet, recalculate it and save it.",
            )
    table, _ = table_from_grid(name, header, pl.LazyFrame(texts), wanted, top + above)
    return replace(table, point_in_doubt=any(_has_typed_thousands(columns[i]) for i in used))


def _check_size(name: str, raw: bytes) -> None:
    """A sheet is loaded as a whole rectangle, so one stray cell far away can take all memory."""
    if not raw.startswith(b"PK"):  # The older format is not zipped, and has small sheets.
        return
    with ZipFile(io.BytesIO(raw)) as book:
        check_expanded_size(name, sum(part.file_size for part in book.infolist()))
        for part in book.infolist():
            height, width, rest = 0, 0, b""
            with book.open(part) as file:
                while block := file.read(1 << 22):
                    if cells := _FILLED_CELL.findall(rest + block):
                        columns, rows = map(set, zip(*cells, strict=True))
                        height = max(height, *map(int, rows))
                        width = max(width, *map(_column_number, columns))
                    rest = block[-200:]
            if height * width > MOST_CELLS:
                raise InputError(
                    f"{name} has a sheet of {height:,} rows by {width:,} columns, and the limit is "
                    f"{MOST_CELLS:,} cells.",
                    "Delete any stray cell far from the table, or save the table as CSV.",
                )


def _column_number(letters: bytes) -> int:
    return sum(26**i * (letter - ord("A") + 1) for i, letter in enumerate(letters[::-1]))


def _awaits_calculation(raw: bytes) -> bool:
    """Programs that write formulas leave their results to the first spreadsheet that opens them."""
    with suppress(BadZipFile, KeyError), ZipFile(io.BytesIO(raw)) as book:
        sheets = (book.read(part) for part in book.namelist() if part.startswith("xl/worksheets/"))
        return b"fullCalcOnLoad" in book.read("xl/workbook.xml") and any(
            b"</f>" in s for s in sheets
        )
    return False


def _has_typed_thousands(cells: Sequence[object]) -> bool:
    """A spreadsheet keeps 1.894 as text among numbers where the point is not its decimal mark."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    return any(map(_THOUSANDS.fullmatch, texts)) and any(isinstance(c, float) for c in cells)


def _sheets(name: str, book: CalamineWorkbook, chosen: str | None) -> dict[str, CalamineSheet]:
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    kept = [title for title in titles if not chosen or folded(title) == folded(chosen)]
    if chosen and not kept:
        raise InputError(
            f"{name} has no sheet {quoted(chosen)}.", suggestion(chosen, titles, "sheets")
        )
    return {title: book.get_sheet_by_name(title, load_merged_cells=True) for title in kept}


def _rows(sheet: CalamineSheet, most: int | None = None) -> _Rows:
    """The cells, from the first row and column that hold anything."""
    rows = sheet.to_python(nrows=most, empty_as_none=True)
    for first, last, column in _spans(sheet):
        for row in rows[first + 1 : last + 1]:
            row[column] = rows[first][column]
    return rows


def _spans(sheet: CalamineSheet) -> list[tuple[int, int, int]]:
    """The first row, last row and column in `_rows` of each cell that is merged downwards."""
    top, left = sheet.start or (0, 0)
    return [
        (first - top, last - top, column - left)
        for (first, column), (last, _) in sheet.merged_cell_ranges
        if top <= first < last and 0 <= column - left < sheet.width
    ]


def _whole(cell: object) -> object:
    """Excel holds 12 as 12.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell


def _sheet_with_data(name: str, tops: dict[str, _Rows], wanted: Wanted) -> str:
    def fit(rows: _Rows) -> tuple[int, bool]:
        above, (held, _) = wanted.header_row(rows)
        return held, above + 1 < len(rows)

    fits = {title: fit(rows) for title, rows in tops.items()}
    best = [title for title in fits if fits[title] == max(fits.values())]
    if len(best) > 1 and fits[best[0]][0]:
        raise InputError(
            f"{name}: the sheets {listing(map(quoted, best))} all hold the columns asked for.",
            "Choose one with --sheet.",
        )
    return best[0]
