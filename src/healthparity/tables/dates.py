"""Columns of dates, however they are written."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

import polars as pl

from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.tables.distinct import distinct
from healthparity.tables.table import Table
from healthparity.tables.text import MISSING_MARKERS, folded

_TIME = re.compile(r"([ t]|(?<=[a-z]{3}\d{4}):)\d{1,2}:\d\d.*$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+")
# R turns the heading 1/22/20 into X1.22.20, and SAS into _1_22_20.
_AS_VARIABLE = re.compile(r"^[x_](\d+)[._](\d+)[._](\d+)$")
# These are tried once a date's parts are set off by single spaces.
_FORMATS = ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y"]
_ORDERS = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"]}
# Smaller day numbers are from SAS or Stata, which count from 1960.
_SERIAL = re.compile(r"[3-6]\d{4}")
_SERIAL_ZERO = date(1899, 12, 30)


def dates(table: Table, column: str) -> pl.Series:
    """The column as dates, with null for missing. Any other text is refused."""
    table = table.decoded(column)
    cells = table.column(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.date()
    texts, places = distinct_texts(table, column)
    filled = [text for text in texts if text]
    if any(unreadable := [bool(text and not is_date(text)) for text in texts]):
        bad = pl.Series(unreadable).gather(places)
        table.refuse(column, bad, "which is not a date", "Write it as in 2020-12-31.")
    read = parse_dates(filled, table.place(column), table.conventions.date_order)
    by_text = dict(zip(filled, read, strict=True))
    return pl.Series(column, list(map(by_text.get, texts)), dtype=pl.Date).gather(places)


def distinct_texts(table: Table, column: str) -> tuple[list[str], Ints]:
    """The column's values, folded and with "" for missing, and each row's place among them."""
    values, places = distinct(table, column)
    absent = MISSING_MARKERS | table.conventions.missing_codes(column)
    return ["" if text in absent else text for text in (*map(folded, values), "")], places


def is_date(text: str) -> bool:
    """Whether the text reads as a date, with either the month or the day first."""
    key = folded(text)
    return bool(_date(key, "month-first") or _date(key, "day-first"))


def parse_dates(texts: Sequence[str], place: str, stated_order: str | None) -> list[date]:
    """Read dates that belong together, and so put the day and the month in one order."""
    keys = [folded(text) for text in texts]
    orders = [stated_order] if stated_order else list(_ORDERS)
    readings = {order: [_date(key, order) for key in keys] for order in orders}
    whole = {order: days for order, days in readings.items() if all(days)}
    if not whole:
        misfits = [quoted(texts[days.index(None)]) for days in readings.values()]
        problem = f"does not fit --date-order {stated_order}" if stated_order else "mixes orders"
        raise InputError(
            f"{place} {problem}: it holds {' and '.join(misfits)}.",
            "Write every date as in 2020-12-31.",
        )
    (order, days), *rival = whole.items()
    if rival and rival[0][1] != days:
        open_one = next(t for t, a, b in zip(texts, days, rival[0][1], strict=True) if a != b)
        raise InputError(
            f"{place} holds dates such as {quoted(open_one)}, where either the day or the month "
            "could come first.",
            "Add --date-order day-first or --date-order month-first.",
        )
    if not rival and not stated_order:
        assume(f"{place} has its dates {order}, the only order that fits them all.")
    if any(_SERIAL.fullmatch(key) for key in keys):
        assume(f"{place} has spreadsheet day numbers, where 43831 is 2020-01-01.")
    return [day for day in days if day]


@lru_cache(maxsize=1 << 14)
def _date(text: str, order: str) -> date | None:
    text = _WEEKDAY.sub("", _TIME.sub("", _AS_VARIABLE.sub(r"\1/\2/\3", text)))
    if _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + timedelta(int(text))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    parts = re.sub(r"[-/., ]+", " ", re.sub("([a-z]{3})[a-z]*", r" \1 ", text)).strip()
    for spelling in _FORMATS + _ORDERS[order]:
        with suppress(ValueError):
            return datetime.strptime(parts, spelling).date()
    return None
