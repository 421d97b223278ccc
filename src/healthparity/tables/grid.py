"""The body of a text file or sheet: its data rows, without empty rows and a footer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.footer import end_of_data
from healthparity.tables.table import Table
from healthparity.tables.text import heading_key

# Each of several joined files can start with a byte-order mark, which hides the quotes after it.
_AFTER_MARK = '^(?:\ufeff|ï»¿)"?(.*?)"?$'


def table_from_grid(
    name: str,
    header: Sequence[str],
    body: pl.LazyFrame,
    positions: Mapping[str, int],
    rows_above: int,
) -> tuple[Table, bool]:
    """The columns at `positions`, and whether any row's last cell is empty.

    `body` holds the cells below the header. All are text, but for columns of plain numbers.
    """
    places = sorted({*positions.values(), 0, min(1, len(header) - 1)})
    cells, ends_empty, like_header = _loaded(header, body, places)
    if rows_above:
        assume(f"{name}: the header is row {rows_above + 1}; the rows above it were passed over.")
    if not positions:
        return Table(name, header, pl.DataFrame()), False
    at = dict(zip(places, cells.get_columns(), strict=False))
    frame = pl.DataFrame(height=len(cells)).hstack(
        [at[i].alias(column) for column, i in positions.items()]
    )

    empty = _empty_rows(cells, ends_empty if any(header[1:]) else ends_empty | True)
    if _is_rule(frame):
        empty = empty.scatter(0, True)
    end = end_of_data(cells, empty, ends_empty, len(header))
    table = Table(name, header, frame, first_row=rows_above + 2)
    if end < len(frame):
        if footer := int((~empty[end:]).sum()):
            assume(f"{name}: passed over {footer:,} footer or total row(s) below the data.")
        table = replace(table, frame=frame[:end])
        empty, ends_empty, like_header = empty[:end], ends_empty[:end], like_header[:end]
    if gaps := int(empty.sum()):
        assume(f"{name}: passed over {gaps:,} empty row(s).")
    if gaps or like_header.any():
        repeats = _repeated_headers(table, like_header.fill_null(False).arg_true())
        table = table.take((~empty).scatter(repeats, False).arg_true())
    return table, (ends_empty & ~empty).any()


def _loaded(
    header: Sequence[str], body: pl.LazyFrame, places: Sequence[int]
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """The columns at `places`, and then one that is null where all the others are empty.

    With them, whether each row's last cell is empty, and whether it is like a heading.
    """
    schema = body.collect_schema()
    names = schema.names()
    last = pl.nth(max((i for i, heading in enumerate(header) if heading), default=0))
    # Joined files keep their headers. The first heading is often blank, so try the last.
    like_header = pl.lit(False)
    if set(schema.dtypes()) == {pl.String}:  # Otherwise a heading would not have been parsed.
        like_header = last.is_in(_spellings(header))
    kept = [names[i] for i in places]
    # Using every column also makes polars notice a row with too many cells.
    others = pl.coalesce(pl.exclude(kept), None).is_not_null()
    cells = body.select(
        pl.col(kept),
        others=pl.when(others).then(True),
        ends_empty=last.is_null(),
        like_header=like_header,
    ).collect()
    return cells, cells.drop_in_place("ends_empty"), cells.drop_in_place("like_header")


def _spellings(header: Sequence[str]) -> list[str]:
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    return list({case(heading) for heading in header if heading for case in cases})


def _repeated_headers(table: Table, rows: pl.Series) -> pl.Series:
    """Which of these rows are the header again."""
    if rows.is_empty():
        return rows
    cells = table.frame[rows].select(pl.all().str.replace(_AFTER_MARK, "$1"))
    are_headings = cells.select(
        pl.all_horizontal(pl.all().is_in(_spellings(table.header)))
    ).to_series()
    rows, cells = rows.filter(are_headings), cells.filter(are_headings)
    for row, again in zip(rows, cells.rows(), strict=True):
        if list(map(heading_key, again)) != list(map(heading_key, cells.columns)):
            raise InputError(
                f"{table.name}: row {table.first_row + row:,} is a second header, with the columns "
                "in another order.",
                "Join the files by their column names.",
            )
    if len(rows):
        assume(f"{table.name}: passed over {len(rows):,} repeat(s) of the header.")
    return rows


def _empty_rows(cells: pl.DataFrame, perhaps: pl.Series) -> pl.Series:
    """Which of the rows marked `perhaps` have nothing but spaces in their first cell."""
    if not perhaps.any():
        return perhaps.clone()
    rows = perhaps.arg_true()
    blank = pl.first().cast(pl.String).str.strip_chars().fill_null("") == ""
    empty = pl.all_horizontal(blank, pl.exclude(cells.columns[0]).is_null())
    return perhaps.clone().scatter(rows, cells[rows].select(empty).to_series())


def _is_rule(frame: pl.DataFrame) -> bool:
    """Database tools draw a line of dashes under the header."""
    cells = [str(cell).strip() for cell in frame.row(0)] if len(frame) else []
    return any("---" in cell for cell in cells) and not "".join(cells).strip("-")
