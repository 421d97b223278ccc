"""Excel workbooks."""

from dataclasses import replace

import fastexcel
import polars as pl

from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.record import assume
from healthparity.tables.grid import table_from_grid
from healthparity.tables.header import HEADER_ROWS, Wanted, headings
from healthparity.tables.table import Table
from healthparity.tables.text import folded


def read_workbook(name: str, raw: bytes, wanted: Wanted, sheet: str | None) -> Table:
    try:
        return _read(name, fastexcel.read_excel(raw), wanted, sheet)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{name} cannot be read as an Excel workbook: {str(error).splitlines()[0]}",
            "Save it again as .xlsx or CSV, without a password. If it is a zip archive, unpack it.",
        ) from None


def _read(name: str, book: fastexcel.ExcelReader, wanted: Wanted, sheet: str | None) -> Table:
    def cells(title: str, rows: int | None = None) -> pl.DataFrame:
        return book.load_sheet(
            title, header_row=None, skip_rows=0, n_rows=rows, dtypes="string"
        ).to_polars()

    titles = [title for title in book.sheet_names if not sheet or folded(title) == folded(sheet)]
    if not titles:
        raise InputError(
            f"{name} has no sheet {quoted(sheet)}.",
            suggestion(str(sheet), book.sheet_names, "sheets"),
        )
    tops = {title: rows for title in titles if (rows := cells(title, HEADER_ROWS).rows())}
    if not tops:
        raise InputError(f"{name} is empty.", "Export it again.")
    title = _sheet_with_data(name, tops, wanted)
    if len(titles) > 1:
        assume(f"{name}: read the sheet {quoted(title)}, which holds the columns asked for.")
    above = wanted.header_row(tops[title])
    header = headings(tops[title][above])
    body = cells(title)[above + 1 :]
    table = table_from_grid(name, header, body.lazy(), wanted, above)

    # Text rounds a number to nine decimals, so cells that are numbers are taken as numbers.
    numbers = book.load_sheet(title, header_row=None, skip_rows=above + 1, dtypes="float")
    exact = numbers.to_polars()
    counted = pl.int_range(len(table.frame), eager=True)
    kept = counted if table.row_numbers is None else table.row_numbers - above - 2
    restored = []
    for column, position in wanted.positions(header, name).items():
        text, number = table.column(column), exact.to_series(position).gather(kept)
        rounded = text.str.contains(r"^-?\d+(\.\d+)?$") & (number != number.floor())
        restored.append(
            number.cast(pl.String).zip_with(rounded.fill_null(False), text).alias(column)
        )
    return replace(table, frame=pl.DataFrame(restored))


def _sheet_with_data(name: str, tops: dict[str, list[tuple[str, ...]]], wanted: Wanted) -> str:
    def fit(rows: list[tuple[str, ...]]) -> tuple[int, bool]:
        above = wanted.header_row(rows)
        return wanted.fit(rows[above])[0], above + 1 < len(rows)

    fits = {title: fit(rows) for title, rows in tops.items()}
    best = [title for title in fits if fits[title] == max(fits.values())]
    if len(best) > 1 and fits[best[0]][0]:
        raise InputError(
            f"{name}: the sheets {listing(map(quoted, best))} all hold the columns asked for.",
            "Choose one with --sheet.",
        )
    return best[0]
