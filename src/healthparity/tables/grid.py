"""The body of a text file or sheet: its data rows, without empty rows and a footer."""

import re
from collections.abc import Sequence

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.header import Wanted
from healthparity.tables.table import Table
from healthparity.tables.text import (
    MISSING_MARKERS,
    SUMMARY,
    heading_key,
    spelled,
    without_case_rule,
)

# Each of several joined files can start with a byte-order mark, which hides the quotes after it.
_AFTER_MARK = '^(?:\ufeff|ï»¿)"?(.*?)"?$'
_FOOTER_ROWS = 50
_SUMMARY = re.compile(rf"{SUMMARY}|minimum|maximum|variance|standard (deviation|error)|\x1a")
# Away from a mean or a total, these are as likely South Dakota, Sweden and Max.
_STATISTIC = re.compile(r"min|max|count|n|s\.?[de]\.?|std?\.? ?(dev\.?)?")
_PROSE = re.compile(r"[^\W\d].*[ :]|[ :].*[^\W\d]|^[#*`]")
# A note that is not set off by an empty row must show that it is one, as a name does not.
_NOTE = re.compile(r"^[#*`(]|:|\.$|^(source|notes?|total|generated|exported|printed|end of)\b")


def table_from_grid(
    name: str, header: Sequence[str], body: pl.LazyFrame, wanted: Wanted, rows_above: int
) -> tuple[Table, bool]:
    """The wanted columns of the text in `body`, and whether any row's last cell is empty."""
    if rows_above:
        assume(f"{name}: the header is row {rows_above + 1}; the rows above it were passed over.")
    if not (positions := wanted.positions(header, name)):
        return Table(name, header, pl.DataFrame()), False
    kept = [str(i) for i in sorted({*positions.values(), 0, min(1, len(header) - 1)})]
    last = pl.nth(max((i for i, heading in enumerate(header) if heading), default=0))
    cases = (str, spelled, str.lower, str.upper, str.title, str.capitalize)
    spellings = list({case(heading) for heading in header if heading for case in cases})
    cells = body.select(
        pl.col(kept),
        # Using every column also makes polars notice a row with too many cells.
        others=pl.when(pl.coalesce(pl.exclude(kept), None).is_not_null()).then(True),
        ends_empty=last.is_null(),
        # Joined files keep their headers. The first heading is often blank, so try the last.
        like_header=last.is_in(spellings),
    ).collect()
    ends_empty, like_header = cells.drop_in_place("ends_empty"), cells.drop_in_place("like_header")
    frame = pl.DataFrame({column: cells[str(i)] for column, i in positions.items()})

    empty = cells.select(pl.all_horizontal(pl.exclude("0").is_null())).to_series()
    rows = empty.arg_true()
    empty = empty.scatter(rows, cells["0"][rows].str.strip_chars().fill_null("") == "")
    # Database tools draw a line of dashes under the header.
    if len(frame) and re.fullmatch(r"[ -]*---[ -]*", "".join(map(str, frame.row(0)))):
        empty = empty.scatter(0, True)
    end = _end_of_data(cells, empty, ends_empty, len(header))
    if footer := int((~empty[end:]).sum()):
        assume(f"{name}: passed over {footer:,} footer or total row(s) below the data.")
    table = Table(name, header, frame[:end], first_row=rows_above + 2)
    if gaps := int(empty[:end].sum()):
        assume(f"{name}: passed over {gaps:,} empty row(s).")
    repeats = _repeated_headers(table, like_header[:end].arg_true(), spellings)
    if gaps or len(repeats):
        table = table.take((~empty[:end]).scatter(repeats, False).arg_true())
    return table, (ends_empty & ~empty)[:end].any()


def _repeated_headers(table: Table, rows: pl.Series, spellings: list[str]) -> pl.Series:
    """Which of these rows are the header again."""
    if rows.is_empty():
        return rows
    cells = table.frame[rows].select(pl.all().str.replace(_AFTER_MARK, "$1"))
    are_headings = cells.select(pl.all_horizontal(pl.all().is_in(spellings))).to_series()
    rows, cells = rows.filter(are_headings), cells.filter(are_headings)
    for row, again in zip(rows, cells.rows(), strict=True):
        if list(map(heading_key, again)) != [
            heading_key(without_case_rule(c)) for c in cells.columns
        ]:
            raise InputError(
                f"{table.name}: row {table.first_row + row:,} is a second header, with the columns "
                "in another order.",
                "Join the files by their column names.",
            )
    if len(rows):
        assume(f"{table.name}: passed over {len(rows):,} repeat(s) of the header.")
    return rows


def _end_of_data(rows: pl.DataFrame, empty: pl.Series, ends_empty: pl.Series, width: int) -> int:
    """`rows` starts with the first two columns. Its others are null where the rest are empty."""
    end = 0 if empty.all() else (~empty).arg_true()[-1] + 1
    summed_up, labels = False, set()
    for row in range(end - 1, max(end - 1 - _FOOTER_ROWS, -1), -1):
        if empty[row]:
            end = row
            continue
        first, second, *rest = cells = rows.row(row)
        label = str(first or second or "").strip().lower()
        labels.add(word := label.removesuffix(":").strip())
        stops = all(cell is None for cell in rest)
        alone = width > 1 and stops and second is None
        paired = width > 2 and stops and ":" in label  # As in "Rows: ,120".
        # The commas in a sentence split it into cells, which then start with a space.
        split = ends_empty[row] and str(second)[:1] == " " != str(rows[0, 1])[:1]
        note = first and _PROSE.search(label) and (alone or paired or split)
        statistic, summary = _STATISTIC.fullmatch(word), _SUMMARY.fullmatch(word)
        if not (summary or statistic or note) or _has_a_category(cells, rows[:row]):
            break
        summed_up = summed_up or bool(summary) or {"min", "max"} <= labels
        if (summed_up and (summary or statistic)) or (note and _NOTE.search(label)):
            end = row
    return end


def _has_a_category(cells: Sequence[object], above: pl.DataFrame) -> bool:
    """Average is also a rating, and Total an operation, but a row of data has words that recur."""
    return any(
        cell.lower() not in MISSING_MARKERS and re.search(r"[^\W\d]", cell) and cell in column
        for cell, column in zip(cells, above, strict=True)
        if isinstance(cell, str)
    )
