"""Columns of periods: dates, numbered weeks, months and ranges of dates."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

import polars as pl

from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.dates import dates, distinct_texts, is_date, parse_dates
from healthparity.tables.table import Table
from healthparity.tables.text import folded

Step = Literal["day", "week", "month"]
Span = tuple[date, date]

_FIRST_WEEKDAY = {"mon": 0, "tue": 1, "wed": 2, "thu": 3, "fri": 4, "sat": 5, "sun": 6}
_CALENDARS = {"iso": "mon", "mmwr": "sun"}
_YEAR, _NUMBER, _GAP = r"(?P<year>(19|20)\d\d)", r"(?P<number>\d\d?)", r"[-_/., ]*"
_WORD = rf"(?P<word>({'|'.join(_FIRST_WEEKDAY)})?w|kw|wk|ew|se|(iso|mmwr|epi)?[-_ ]?week)"
_WEEKS = [
    re.compile(f"{_YEAR}{_GAP}{_WORD}{_GAP}{_NUMBER}"),
    re.compile(f"{_WORD}{_GAP}{_NUMBER}[-_/., ]+{_YEAR}"),
]
# 2024-03 and 202403 are months to DHIS2, and weeks to many surveillance systems.
_BARE = [
    re.compile(rf"{_YEAR}([-_/ ]|(?=\d\d$)){_NUMBER}"),
    re.compile(f"{_NUMBER}[-_/ ]{_YEAR}"),
]
_MONTH_FORMATS = ["%b %Y", "%B %Y", "%Y %b", "%Y %B", "%Ym%m", "%Y m%m"]
# DHIS2 names a week as in "Week 1 2024-01-01 - 2024-01-07".
_RANGE = re.compile(r"(?:(?:week |w)\d\d? )?(.{6,}?)(?: to | - |--| ?[\u2013\u2014_] ?|/)(.{6,})")
_LONGER = re.compile(r"\d{4}(-?(nov|april)?[qs][1-4]|biw\d\d?|\d\db|april|july|oct|nov)?")


@dataclass(frozen=True)
class Periods:
    """Each row's first and last day, with null for missing. A plain date is both."""

    first: pl.Series
    last: pl.Series
    # What the labels declare. Plain dates declare nothing: see `spacing`.
    step: Step | None


def periods(table: Table, column: str, expected: Step | None = None) -> Periods:
    """The column as periods. `expected` settles only whether 2024-03 is a week or a month."""
    table = table.decoded(column)
    if table.column(column).dtype not in (pl.Date, pl.Datetime):
        texts, places = distinct_texts(table, column)
        labels = [text for text in texts if text]
        # Where most are dates, the odd ones out are the fault, and `dates` names them.
        if 2 * sum(is_date(label) and not _range(label) for label in labels) < len(labels):
            spans = _spans(labels, table, column, expected)
            unread = [bool(text) and text not in spans for text in texts]
            _refuse(table, column, pl.Series(unread).gather(places))
            first, last = (
                pl.Series(column, [spans[text][i] if text in spans else None for text in texts])
                for i in (0, 1)
            )
            step = _step_of(spans, table.place(column))
            return Periods(first.gather(places), last.gather(places), step)
    days = dates(table, column)
    return Periods(days, days, None)


def step_called(how_often: str | None) -> Step | None:
    """The step that "daily", "weekly" or "monthly" names. Any other word names none."""
    steps: dict[str | None, Step] = {"daily": "day", "weekly": "week", "monthly": "month"}
    return steps.get(how_often)


def spacing(days: pl.Series) -> Step | None:
    """The step at which these dates fall, gaps allowed. Fewer than two dates have none."""
    days = days.drop_nulls().unique().sort()
    gaps = days.diff().dt.total_days().drop_nulls().to_numpy()
    if not len(gaps):
        return None
    # Monthly dates can wander, as the last working day does.
    one_a_month = gaps.min() >= 25 and days.dt.month_start().n_unique() == len(days)
    if one_a_month and ((gaps % 7).any() or len(gaps) > 2 or (days.dt.day() == 1).all()):
        return "month"
    return "day" if (gaps % 7).any() else "week"


def _refuse(table: Table, column: str, unread: pl.Series) -> None:
    if not unread.any():
        return
    text = folded(table.column(column)[unread.arg_true()[0]])
    if is_date(text):
        problem, remedy = "which is a date among weeks or months", "Write every period alike."
    elif _LONGER.fullmatch(text):
        problem, remedy = "which is no day, week or month", "Export the counts by week or by month."
    else:
        problem = "which is not a date, a week or a month"
        remedy = "Write it as in 2020-12-31, 2020-W53 or 2020-12."
    table.refuse(column, unread, problem, remedy)


def _spans(
    labels: Sequence[str], table: Table, column: str, expected: Step | None
) -> dict[str, Span]:
    """The first and last day of each label that is a period."""
    bare = {label: found for label in labels if (found := _matched(_BARE, label))}
    weeks = {label: found for label in labels if (found := _matched(_WEEKS, label))}
    spans = {label: _whole_month(day) for label in labels if (day := _named_month(label))}
    numbers = {int(found["number"]) for found in bare.values()}
    of_weeks = table.conventions.weeks or "week" in folded(column) or max(numbers, default=0) > 12
    if expected == "week" or (expected != "month" and of_weeks):
        weeks |= bare
    else:
        for label, found in bare.items():
            with suppress(ValueError):
                spans[label] = _whole_month(date(int(found["year"]), int(found["number"]), 1))
    spans |= {label: _week(found, table, column) for label, found in weeks.items()}
    ranges = {label: pair for label in labels if (pair := _range(label))}
    if ranges:
        ends = [end for pair in ranges.values() for end in pair]
        days = parse_dates(ends, table.place(column), table.conventions.date_order)
        spans |= dict(zip(ranges, zip(days[::2], days[1::2], strict=True), strict=True))
    return spans


def _matched(patterns: Sequence[re.Pattern[str]], label: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(label) for pattern in patterns)), None)


def _range(label: str) -> tuple[str, str] | None:
    found = _RANGE.fullmatch(label)
    return (found[1], found[2]) if found and is_date(found[1]) and is_date(found[2]) else None


def _named_month(label: str) -> date | None:
    for spelling in _MONTH_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-_/., ]+", " ", label), spelling).date()
    return None


def _whole_month(first: date) -> Span:
    return first, first.replace(day=calendar.monthrange(first.year, first.month)[1])


def _week(label: re.Match[str], table: Table, column: str) -> Span:
    """In ISO 8601, MMWR and DHIS2 alike, week 1 is the one that holds 4 January."""
    year, number = int(label["year"]), int(label["number"])
    weekday = _FIRST_WEEKDAY[_first_weekday(label, table, column)]
    first, next_year = (
        day - timedelta((day.weekday() - weekday) % 7)
        for day in (date(year, 1, 4), date(year + 1, 1, 4))
    )
    if not 1 <= number <= (weeks := (next_year - first).days // 7):
        raise InputError(
            f"{table.place(column)} holds {quoted(label[0].upper())}, but {year} has weeks 1 to "
            f"{weeks} when they start on {calendar.day_name[weekday]}.",
            "Correct it, or say how weeks are numbered with --weeks iso or --weeks mmwr.",
        )
    first += timedelta(weeks=number - 1)
    return first, first + timedelta(6)


def _first_weekday(label: re.Match[str], table: Table, column: str) -> str:
    word = label.groupdict().get("word", "")
    if word[:3] in _FIRST_WEEKDAY:
        return word[:3]
    named = [name for name in _CALENDARS if name in word or name in folded(column)]
    if stated := table.conventions.weeks or next(iter(named), None):
        return _CALENDARS[stated]
    if word not in ("w", "kw"):
        raise InputError(
            f"{table.place(column)} holds weeks such as {quoted(label[0].upper())}, which could "
            "be ISO weeks, from Monday, or MMWR weeks, from Sunday.",
            "Add --weeks iso or --weeks mmwr.",
        )
    table.assume(
        column,
        "has weeks written as ISO 8601 and DHIS2 do, so they start on Monday. For MMWR weeks, add "
        "--weeks mmwr.",
    )
    return _CALENDARS["iso"]


def _step_of(spans: dict[str, Span], place: str) -> Step:
    steps: dict[Step, str] = {}
    for label, (first, last) in spans.items():
        days = (last - first).days + 1
        if days in (1, 7):
            steps["day" if days == 1 else "week"] = label
        elif (first, last) == _whole_month(first.replace(day=1)):
            steps["month"] = label
        else:
            raise InputError(
                f"{place} holds {quoted(label)}, which is {days} days.",
                "Give periods of a day, a week or a calendar month, with both ends included.",
            )
    if len(steps) > 1:
        (one, this), (other, that), *_ = steps.items()
        raise InputError(
            f"{place} holds a {one}, {quoted(this)}, and a {other}, {quoted(that)}.",
            "Give periods of one length.",
        )
    return next(iter(steps))
