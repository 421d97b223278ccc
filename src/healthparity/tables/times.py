"""Columns of times on one clock: numbers in the user's own unit, or timestamps, as hours."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.tables.dates import is_date, parse_dates
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.placeholders import declaring
from healthparity.tables.table import Table, is_text
from healthparity.tables.text import MISSING_MARKERS

_NUMBERS, _ZONED, _LOCAL = "numbers", "timestamps with a time zone", "timestamps with no time zone"
_HOUR = 3_600_000_000  # In microseconds.
_ISO = [
    f"%Y-%m-%d{mark}%H:%M{seconds}{zone}"
    for zone in ("", "%#z")
    for seconds in (":%S", "", ":%S%.f")
    for mark in " T"
]
_PARTS = (
    r"^(?<day>[^:]+?)(?:(?:,? +|t|:)(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))? *(?<half>[ap]m)? *"
    r"(?<zone>z|utc|gmt|(?<east>[+-]\d\d):?(?<east_minutes>\d\d)?)?)?$"
)
_RUN_TOGETHER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")


def times(table: Table, columns: Sequence[str]) -> tuple[list[Floats], bool]:
    """Each column, with NaN for missing, and whether they are in hours. None may be empty."""
    written = _from_text(table, [name for name in columns if _holds_text(table, name)])
    read = [written.get(name) or _from_values(table, name) for name in columns]
    for name, (values, kind) in zip(columns, read, strict=True):
        if kind != read[0][1] and not values.is_nan().all():
            raise InputError(
                f"{table.place(columns[0])} holds {read[0][1]}, and {quoted(name)} holds {kind}.",
                "Write both in one form, on the same clock.",
            )
    if read[0][1] == _LOCAL:
        table.assume(columns[0], "has no time zone, so any change of the clocks was ignored.")
    return [values.to_numpy() for values, _ in read], read[0][1] != _NUMBERS


def _holds_text(table: Table, column: str) -> bool:
    if not is_text(cells := table.cells(column)):
        return False
    filled = cells.cast(pl.String).str.contains("[0-9]").arg_true()
    return len(filled) > 0 and not holds_numbers(
        table.take(filled.gather_every(len(filled) // 1000 + 1)), column
    )


def _from_values(table: Table, column: str) -> tuple[pl.Series, str]:
    cells = table.cells(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        return _stamps(_hours(cells), bool(getattr(cells.dtype, "time_zone", None)))
    if cells.dtype == pl.Duration:
        values, kind = cells.dt.total_hours(fractional=True).fill_null(float("nan")), "durations"
    else:
        values, kind = pl.Series(numbers(table, column, signed=True)), _NUMBERS
    least, most = (f"{end.reduce(values.to_numpy()):.15g}" for end in (np.fmin, np.fmax))
    if _RUN_TOGETHER.fullmatch(least) and _RUN_TOGETHER.fullmatch(most):
        problem = "which looks like a date with its parts run together"
        table.refuse(column, values.is_not_nan(), problem, "Write it as in 2020-12-31 14:30.")
    if (
        kind == _NUMBERS
        and 30_000 <= float(least) <= float(most) < 70_000
        and (values % 1).drop_nans().sum()
    ):
        table.assume(
            column, "was read as a spreadsheet's timestamps: 43831.5 is noon on 2020-01-01."
        )
        return (values * 86_400).round() / 3600, _LOCAL
    table.refuse(
        column,
        values < 0,
        "and a time cannot be negative",
        "Count from a start that comes before every row. If it means that there is no value, "
        f"add {declaring(column, least)}.",
    )
    return values, kind


def _hours(stamps: pl.Series) -> pl.Series:
    return stamps.dt.epoch("us") / _HOUR


def _stamps(hours: pl.Series, zoned: bool) -> tuple[pl.Series, str]:
    """A date alone, among timestamps, would be taken for midnight."""
    timed = (hours % 24 != 0).any()
    kind = _ZONED if zoned else _LOCAL if timed else "dates with no time of day"
    return hours.fill_null(float("nan")), kind


def _from_text(table: Table, columns: Sequence[str]) -> dict[str, tuple[pl.Series, str]]:
    """The columns are read together, so that one can settle the other's order of day and month."""
    read, split = {}, {}
    for name in columns:
        cells, absent = table.cells(name).cast(pl.String), table.missing_codes(name)
        if quick := None if absent else _iso(cells):
            read[name] = quick
        else:
            split[name] = _split(table, name, cells, absent | MISSING_MARKERS)
    if not split:
        return read
    days = sorted({day for parts in split.values() for day in parts["day"].drop_nulls().unique()})
    place = f"{table.name}: column {listing(map(quoted, split), word='or')}"
    midnights = _hours(
        pl.Series(parse_dates(days, place, table.conventions.date_order), dtype=pl.Date)
    )
    for name, parts in split.items():
        hours = parts["day"].replace_strict(days, midnights, default=None) + parts["clock"]
        if zoned := parts["zoned"].any():
            bare = hours.is_not_null() & ~parts["zoned"]
            table.refuse(name, bare, "while other rows have a time zone", "Give it on all or none.")
        read[name] = _stamps(hours, zoned)
    return read


def _iso(cells: pl.Series) -> tuple[pl.Series, str] | None:
    """Most exports keep to one form of ISO 8601, which polars reads ten times as fast."""
    first = cells.drop_nulls().head(1)
    for form in _ISO if re.match(r"\d{4}-", first[0]) else ():
        if not first.str.to_datetime(form, strict=False).has_nulls():
            stamps = cells.str.to_datetime(form, strict=False, cache=False)
            if stamps.null_count() == cells.null_count():
                return _stamps(_hours(stamps), form.endswith("z"))
    return None


def _split(table: Table, column: str, cells: pl.Series, absent: set[str]) -> pl.DataFrame:
    """Each row's day as text, its hours from that midnight, and whether it names a zone."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    text, half = pl.col("cell").str.strip_chars().str.to_lowercase(), pl.col("half")
    hour = (
        pl.when(half.is_null())
        .then(part("hour"))
        .otherwise(part("hour") % 12 + 12 * (half == "pm"))
    )
    sign = pl.when(pl.col("east").str.starts_with("-")).then(-1).otherwise(1)
    minutes = part("minute") + part("second") / 60 - sign * part("east_minutes")
    parts = (
        cells.unique()
        .to_frame()
        .filter(~text.is_in(list(absent)))
        .with_columns(parts=text.str.replace_all(r"\s", " ").str.extract_groups(_PARTS))
        .unnest("parts")
        .select(
            "cell",
            "day",
            clock=hour - part("east") + minutes / 60,
            zoned=pl.col("zone").is_not_null(),
        )
    )
    # A bare number among timestamps could be anything.
    days = [day for day in parts["day"].drop_nulls().unique() if is_date(day) and not day.isdigit()]
    table.refuse(
        column,
        cells.is_in(parts.filter(~pl.col("day").is_in(days).fill_null(False))["cell"].implode()),
        "which is neither a number nor a timestamp like the rest",
        "Write it as in 2020-12-31 14:30, or add --missing with that text if it means no value.",
    )
    return cells.to_frame().join(parts, on="cell", how="left", maintain_order="left")
