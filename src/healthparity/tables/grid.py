"""The body of a text file or sheet: its data rows, without empty rows and a footer."""

from collections.abc import Mapping, Sequence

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
    schema = body.collect_schema()
    cells = schema.names()
    last = max((i for i, heading in enumerate(header) if heading), default=0)
    # Joined files keep their headers. The first heading is often blank, so try the last.
    like_header = pl.lit(False)
    if set(schema.dtypes()) == {pl.String}:  # Otherwise a heading would not have been parsed.
        like_header = pl.nth(last).is_in(_spellings(header))
    loaded = body.select(
        *(pl.col(cells[position]).alias(str(i)) for i, position in enumerate(positions.values())),
        first=pl.nth(0),
        second=pl.nth(min(1, len(cells) - 1)),
        # Using every column also makes polars notice a row with too many cells.
        after_first=pl.any_horizontal(pl.lit(False), pl.exclude(cells[:1]).is_not_null()),
        after_second=pl.any_horizontal(pl.lit(False), pl.exclude(cells[:2]).is_not_null()),
        ends_empty=pl.nth(last).is_null(),
        like_header=like_header,
    ).collect()
    columns = {column: loaded[str(i)] for i, column in enumerate(positions)}
    frame, first_row = pl.DataFrame(columns), rows_above + 2
    if rows_above:
        assume(f"{name}: the header is row {rows_above + 1}; the rows above it were passed over.")
    if not columns:
        return Table(name, header, frame), False

    empty = _empty_rows(loaded)
    if _is_rule(frame[:1]):
        empty = empty.scatter(0, True)
    end = end_of_data(loaded, empty, len(header))
    if footer := int((~empty[end:]).sum()):
        assume(f"{name}: passed over {footer:,} footer or total row(s) below the data.")
    if gaps := int(empty[:end].sum()):
        assume(f"{name}: passed over {gaps:,} empty row(s).")
    table = Table(name, header, frame[:end], first_row=first_row)
    if gaps or loaded["like_header"].any():
        repeats = _repeated_headers(table, loaded["like_header"][:end].fill_null(False).arg_true())
        table = table.take((~empty[:end]).scatter(repeats, False).arg_true())
    return table, (loaded["ends_empty"] & ~empty)[:end].any()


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


def _empty_rows(loaded: pl.DataFrame) -> pl.Series:
    empty = ~loaded["after_first"]
    if empty.any():
        rows = empty.arg_true()
        first = loaded["first"].gather(rows).cast(pl.String).str.strip_chars()
        empty = empty.scatter(rows, first.fill_null("") == "")
    return empty


def _is_rule(row: pl.DataFrame) -> bool:
    """Database tools draw a line of dashes under the header."""
    cells = [str(cell).strip() for cells in row.rows() for cell in cells]
    return any("---" in cell for cell in cells) and not "".join(cells).strip("-")
