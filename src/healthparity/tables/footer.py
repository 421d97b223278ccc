"""Tells notes and totals below the data from the last people in it."""

import re
from typing import Any

import polars as pl

from healthparity.tables.text import MISSING_MARKERS, SUMMARY

_MOST_ROWS = 50
_SUMMARY = re.compile(rf"\s*({SUMMARY})\s*:?\s*|\x1a", re.IGNORECASE)
# Away from a mean or a total, these are as likely South Dakota, Sweden and Max.
_STATISTIC = re.compile(
    r"\s*(min(imum)?|max(imum)?|count|n|variance|s\.?[de]\.?|std?\.? ?(dev\.?)?"
    r"|standard (deviation|error))\s*:?\s*",
    re.IGNORECASE,
)
_PROSE = re.compile(r"[^\W\d].*[ :]|[ :].*[^\W\d]|^\s*[#*`]")


def end_of_data(rows: pl.DataFrame, empty: pl.Series, width: int) -> int:
    """`rows` has each row's `first` and `second` cells, and whether anything comes after them."""
    end = len(rows)
    if end and empty[-1]:
        end = 0 if empty.all() else (~empty).arg_true()[-1] + 1
    summed_up = False
    for row in range(end - 1, max(end - 1 - _MOST_ROWS, -1), -1):
        if empty[row]:
            end = row if end == row + 1 else end
            continue
        cells = rows.row(row, named=True)
        side = "second" if cells["first"] is None else "first"
        label = cells[side] if isinstance(cells[side], str) else ""
        summary, statistic = _SUMMARY.fullmatch(label), _STATISTIC.fullmatch(label)
        note = not (summary or statistic) and _is_note(cells, label, width, rows["second"][0])
        if not (summary or statistic or note) or _has_a_category(rows, row):
            break
        if note and row and not empty[row - 1] and _is_name(label, rows[side][:row]):
            break
        summed_up = summed_up or bool(summary)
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


def _is_note(cells: dict[str, Any], label: str, width: int, usual_second: object) -> bool:
    """A note has words in its first cell, and little else."""
    if cells["first"] is None or not _PROSE.search(label):
        return False
    alone = width > 1 and not cells["after_first"]
    paired = width > 2 and not cells["after_second"] and ":" in label  # As in "Rows: ,120".
    # The commas in a sentence split it into cells, which then start with a space.
    split = str(cells["second"]).startswith(" ") and not str(usual_second).startswith(" ")
    return alone or paired or (split and cells["ends_empty"])


def _is_name(label: str, above: pl.Series) -> bool:
    """Whether it is one more in a column of people's names, with the rest of its row unfilled."""

    def shape(text: str) -> tuple[int, set[str]]:
        return len(text.split()), set(re.findall(r"[:#*0]", re.sub(r"\d", "0", text)))

    names = above.tail(_MOST_ROWS).drop_nulls()
    return names.n_unique() > 0.8 * len(names) and shape(label) in map(shape, names)
