"""Tells notes and totals below the data from the last people in it."""

import re
from collections.abc import Sequence

import polars as pl

from healthparity.tables.text import MISSING_MARKERS, SUMMARY

_MOST_ROWS = 50
_SUMMARY = re.compile(
    rf"\s*({SUMMARY}|minimum|maximum|variance|standard (deviation|error))\s*:?\s*|\x1a",
    re.IGNORECASE,
)
# Away from a mean or a total, these are as likely South Dakota, Sweden and Max.
_STATISTIC = re.compile(
    r"\s*(min|max|count|n|s\.?[de]\.?|std?\.? ?(dev\.?)?)\s*:?\s*", re.IGNORECASE
)
_PROSE = re.compile(r"[^\W\d].*[ :]|[ :].*[^\W\d]|^\s*[#*`]")


def end_of_data(rows: pl.DataFrame, empty: pl.Series, ends_empty: pl.Series, width: int) -> int:
    """`rows` starts with the first two columns. Its others are null where the rest are empty."""
    end = len(rows)
    if end and empty[-1]:
        end = 0 if empty.all() else (~empty).arg_true()[-1] + 1
    summed_up, statistics = False, set()
    for row in range(end - 1, max(end - 1 - _MOST_ROWS, -1), -1):
        if empty[row]:
            end = row if end == row + 1 else end
            continue
        cells = rows.row(row)
        side = int(cells[0] is None)
        label = cells[side] if isinstance(cells[side], str) else ""
        summary, statistic = _SUMMARY.fullmatch(label), _STATISTIC.fullmatch(label)
        note = not (summary or statistic) and _is_note(cells, width, rows[0, 1], ends_empty[row])
        if not (summary or statistic or note) or _has_a_category(rows, row):
            break
        if note and row and not empty[row - 1] and _is_name(label, rows.to_series(side)[:row]):
            break
        statistics.add(statistic and statistic[1].lower())
        summed_up = summed_up or bool(summary) or {"min", "max"} <= statistics
        end = row if summed_up or note else end
    return end


def _has_a_category(rows: pl.DataFrame, row: int) -> bool:
    """Average is also a rating, and Total an operation, but a row of data has words that recur."""
    words = (column for column in rows if column.dtype == pl.String)
    cells = ((column[row] or "", column[:row]) for column in words)
    return any(
        cell.lower() not in MISSING_MARKERS and re.search(r"[^\W\d]", cell) and cell in above
        for cell, above in cells
    )


def _is_note(cells: Sequence[object], width: int, usual_second: object, ends_empty: bool) -> bool:
    """A note has words in its first cell, and little else."""
    label, second, *rest = cells
    if not isinstance(label, str) or not _PROSE.search(label):
        return False
    stops = all(cell is None for cell in rest)
    alone = width > 1 and stops and second is None
    paired = width > 2 and stops and ":" in label  # As in "Rows: ,120".
    # The commas in a sentence split it into cells, which then start with a space.
    split = str(second).startswith(" ") and not str(usual_second).startswith(" ")
    return alone or paired or (split and ends_empty)


def _is_name(label: str, above: pl.Series) -> bool:
    """Whether it is one more in a column of people's names, with the rest of its row unfilled."""

    def shape(text: str) -> tuple[int, set[str]]:
        return len(text.split()), set(re.findall(r"[:#*0]", re.sub(r"\d", "0", text)))

    names = above.tail(_MOST_ROWS).drop_nulls()
    return names.n_unique() > 0.8 * len(names) and shape(label) in map(shape, names)
