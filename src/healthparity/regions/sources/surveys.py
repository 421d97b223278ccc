"""Surveys of the share of people who have ever been infected, such as by their antibodies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.regions.sources.count_layouts import USUAL, column_for
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import known_codes
from healthparity.tables.dates import dates
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table

# Three weeks for antibodies to appear, and three to test the specimens and publish.
USUAL_LAG = 42
_LONGEST_ROUND = 31
_COLUMNS = (*USUAL["region"], *USUAL["date"], "prevalence", "low", "high", "as_of", "round")


@dataclass(frozen=True)
class Surveys:
    """Estimates in order of date."""

    source: str
    # key, code, date, known (the day of publication), round, prevalence, and low and high or NaN.
    rows: pl.DataFrame
    # The days from `date` to `known`, where a file does not give them.
    lag: int | None = None

    def where(self, kept: pl.Expr) -> "Surveys":
        """Some of the estimates."""
        return replace(self, rows=self.rows.filter(kept))


def read_surveys(
    sources: Sequence[Source], conventions: Conventions, lag: int | None
) -> Surveys | None:
    """With no column `as_of`, an estimate is known `lag` days after its date."""
    if not sources:
        if lag is not None:
            raise InputError("--survey-lag has no survey to apply to.", "Add --survey.")
        return None
    lag = USUAL_LAG if lag is None else lag
    tables = [read_table(source, _COLUMNS, conventions) for source in sources]
    source = listing(dict.fromkeys(table.name for table in tables))
    rows = pl.concat(_estimates(table, lag, file) for file, table in enumerate(tables))
    if rows.is_empty():
        raise InputError(f"{source} has no prevalence.", "Give at least one estimate.")
    if len(twice := rows.filter(rows.select("key", "date").is_duplicated())):
        raise InputError(
            f"{source}: region {quoted(twice['code'][0])} has several estimates for "
            f"{twice['date'][0]}.",
            "Keep one row for each region and date: that for all ages and both sexes.",
        )
    rows = rows.sort("date", "key")
    if rows["round"].has_nulls():
        rows = rows.with_columns(round=_rounds(rows))
    rows = rows.with_columns(round=pl.struct(pl.min("date").over("round"), "round").rank("dense"))
    return Surveys(source, rows, None if all(table.has("as_of") for table in tables) else lag)


def _estimates(table: Table, lag: int, file: int) -> pl.DataFrame:
    prevalence = _shares(table, "prevalence")
    if blank := int(np.isnan(prevalence).sum()):
        assume(f"{table.name}: left out {blank:,} of {len(prevalence):,} rows, with no prevalence.")
        table = table.take(pl.Series(~np.isnan(prevalence)).arg_true())
        prevalence = prevalence[~np.isnan(prevalence)]
    codes, places = known_codes(table, column_for(table, "region") or "region")
    day = _days(table, column_for(table, "date") or "date")
    known = day.dt.offset_by(f"{lag}d")
    if table.has("as_of"):
        known = _days(table, "as_of")
        table.refuse(
            "as_of", known < day, "which is before its date", "Give the day of publication."
        )
    low, high = _interval(table, prevalence)
    named = f"{file} " + table.text("round") if table.has("round") else pl.lit(None, pl.String)
    return codes[pl.Series(places, dtype=pl.UInt32)].with_columns(
        date=day, known=known, round=named, prevalence=prevalence, low=low, high=high
    )


def _days(table: Table, column: str) -> pl.Series:
    days = dates(table, column)
    table.refuse(column, days.is_null(), "so its estimate has no date", "Fill it in.")
    return days


def _shares(table: Table, column: str) -> Floats:
    shares = numbers(table, column)
    outside = pl.Series((shares < 0) | (shares > 1))
    remedy = "Write five in a hundred as 0.05, or with its sign, as 5%."
    table.refuse(column, outside, "which is not a share from 0 to 1", remedy)
    return shares


def _interval(table: Table, prevalence: Floats) -> tuple[Floats, Floats]:
    if not table.has("low") and not table.has("high"):
        assume(f"{table.name} has no low and high, so its estimates are taken as equally precise.")
        return np.full(len(prevalence), np.nan), np.full(len(prevalence), np.nan)
    low, high = _shares(table, "low"), _shares(table, "high")
    remedy = "Give the ends of the 95% interval, in the same unit as the prevalence."
    table.refuse("low", pl.Series(low > prevalence), "which is above the prevalence", remedy)
    table.refuse("high", pl.Series(high < prevalence), "which is below the prevalence", remedy)
    return low, high


def _rounds(rows: pl.DataFrame) -> pl.Series:
    """A round ends after a month, or when a place is surveyed again."""
    rounds: list[int] = []
    number, began = 0, rows["date"][0]
    seen: set[str] = set()
    for day, keys in rows.group_by("date", maintain_order=True).agg("key").rows():
        if (day - began).days > _LONGEST_ROUND or not seen.isdisjoint(keys):
            number, began, seen = number + 1, day, set()
        seen.update(keys)
        rounds += [number] * len(keys)
    return pl.Series(rounds)
