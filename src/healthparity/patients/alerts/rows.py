"""Reads a table with many rows an encounter, and finds what holds for each encounter."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.specs import rounded_again, with_ties
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.sorting import in_order
from healthparity.tables.labels import identifiers
from healthparity.tables.numbers import numbers
from healthparity.tables.placeholders import declaring, refuse_codes
from healthparity.tables.table import Table
from healthparity.tables.text import MISSING_MARKERS
from healthparity.tables.times import times

# Times that agree to this many decimals are the same, so that 0.3 - 0.1 is inside a window of 0.2.
DECIMALS = 6


@dataclass(frozen=True)
class Rows:
    """The table's rows, in order of encounter and time.

    Attributes:
        places: Where each stands in the table.
        encounter: Numbered from 0.
        time: NaN where it is blank.
        score: NaN where it is blank.
        starts: Each encounter's first row.
        onset: Each encounter's, or NaN.
        in_hours: Whether times are known to be. If not, they are in the user's own unit.
    """

    places: Ints
    encounter: Ints
    time: Floats
    score: Floats
    starts: Ints
    onset: Floats
    in_hours: bool

    @property
    def longest(self) -> float:
        """The longest time that any encounter's rows span."""
        return float(np.nanmax(np.fmax.reduceat(self.time, self.starts) - self.time[self.starts]))


def read_rows(
    table: Table, encounter: str, time: str, onset: str, score: str, threshold: float
) -> Rows:
    """An onset may be on any or all of its encounter's rows."""
    codes = identifiers(table, encounter)
    problem, remedy = "so its encounter is unknown", "Give every row one, or remove those rows."
    table.refuse(encounter, pl.Series(codes < 0), problem, remedy)
    (clock, onsets), in_hours = times(table, [time, onset])
    scores = with_ties(rounded_again(numbers(table, score)), [threshold])
    if (np.isnan(clock) | np.isnan(scores)).all():
        raise InputError(
            f"{table.name} has no row with both {quoted(time)} and {quoted(score)}.",
            "Check that the columns are the right ones.",
        )
    places = in_order(np.where(np.isnan(clock), np.inf, clock))[0]
    places = places.take(in_order(codes.take(places).astype(float))[0])
    sizes = np.bincount(codes)
    sizes = sizes[sizes > 0]
    starts, ordered = sizes.cumsum() - sizes, np.arange(len(sizes), dtype=np.int32).repeat(sizes)

    onsets = onsets[places]
    earliest = np.fmin.reduceat(onsets, starts)
    if (later := onsets > earliest[ordered] + 10.0**-DECIMALS).any():
        row = later.argmax()
        other = places[(ordered == ordered[row]) & (onsets == earliest[ordered[row]])][0]
        remedy = (
            "Give each encounter the time of its first onset, or give each episode its own name."
        )
        raise _two_values(table, onset, int(other), int(places[row]), remedy)
    _check_onsets(table.take(pl.Series(places[starts])), onset, earliest, in_hours)
    return Rows(places, ordered, clock[places], scores[places], starts, earliest, in_hours)


def _check_onsets(table: Table, column: str, onsets: Floats, in_hours: bool) -> None:
    known = onsets[~np.isnan(onsets)]
    meant = "--onset is the time of the event, and is empty where there was none."
    if np.isin(known, [0, 1]).all():
        raise InputError(f"{table.place(column)} is empty, or only says yes or no.", meant)
    if len(known) == len(onsets):
        commonest = str(table.cells(column).cast(pl.String).drop_nulls().mode().min())
        raise InputError(
            f"{table.place(column)} gives every encounter an onset, so there is no non-case.",
            f"{meant} If one value means none, add {declaring(column, commonest)}.",
        )
    if not in_hours:  # Once an encounter: on every row, a real onset would look like a heap.
        refuse_codes(
            replace(table, frame=table.frame.with_columns(pl.Series(column, onsets))),
            column,
            onsets,
        )


def _two_values(table: Table, column: str, one: int, other: int, remedy: str) -> InputError:
    second = table.holds(column, other)
    return InputError(
        f"{table.cell(column, one)} and {second}, which are of one encounter.", remedy
    )


def one_row_each(
    table: Table, rows: Rows, columns: Iterable[str], constant: Collection[str]
) -> tuple[Table, dict[str, int]]:
    """Each encounter's earliest value in these columns, and in how many encounters it changes.

    The columns that must be `constant` are refused if they do.
    """
    first = pl.Series(rows.places[rows.starts])
    first_of_own = np.empty_like(rows.places)
    first_of_own[rows.places] = first.to_numpy()[rows.encounter]
    reduced, changes = table.take(first), {}
    for column in columns:
        cells = table.cells(column)
        if (
            cells.dtype.is_object()
            or cells.dtype.is_nested()
            or cells.eq_missing(cells.gather(first_of_own)).all()
        ):
            continue
        text = pl.col("cell").cast(pl.String).str.strip_chars().str.to_lowercase()
        known = (
            pl.DataFrame(
                {"encounter": rows.encounter, "row": rows.places, "cell": cells.gather(rows.places)}
            )
            .filter(~text.is_in(list(MISSING_MARKERS | table.missing_codes(column))))
            .with_columns(
                first=pl.col("encounter").diff().ne_missing(0), other=text != text.shift()
            )
        )
        changed = known.with_columns(before=pl.col("row").shift()).filter("other", ~pl.col("first"))
        if len(changed) and column in constant:
            remedy = "It must not change. Check that --encounter names one stay of one patient."
            raise _two_values(table, column, changed["before"][0], changed["row"][0], remedy)
        if len(changed):
            changes[column] = changed["encounter"].n_unique()
        earliest = known.filter("first")
        picked = first.clone().scatter(earliest["encounter"], earliest["row"])
        reduced = replace(
            reduced, frame=reduced.frame.with_columns(cells.gather(picked).alias(column))
        )
    return reduced, changes
