"""Surveys of the share of people who have ever been infected, such as by their antibodies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.regions.sources.count_layouts import USUAL, column_for
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import known_codes
from healthparity.tables.dates import dates
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table

# Three weeks for antibodies to appear, and three to test the specimens and publish.
USUAL_LAG = 42


@dataclass(frozen=True)
class Surveys:
    """Estimates in order of date."""

    source: str
    # key, code, date, known (the day of publication), prevalence, low and high.
    rows: pl.DataFrame


def read_surveys(
    sources: Sequence[Source], conventions: Conventions, lag: int | None
) -> Surveys | None:
    """With no column `as_of`, an estimate is known `lag` days after its date."""
    if not sources:
        return None
    names = (*USUAL["region"], *USUAL["date"], "prevalence", "low", "high", "as_of")
    tables = [read_table(source, names, conventions) for source in sources]
    rows = pl.concat(_estimates(table, USUAL_LAG if lag is None else lag) for table in tables)
    source = listing(dict.fromkeys(table.name for table in tables))
    if rows.is_empty():
        raise InputError(f"{source} has no prevalence.", "Give at least one estimate.")
    return Surveys(source, rows.sort("date", "key"))


def _estimates(table: Table, lag: int) -> pl.DataFrame:
    codes, places = known_codes(table, column_for(table, "region") or "region")
    when = column_for(table, "date") or "date"
    rows = codes[pl.Series(places, dtype=pl.UInt32)].with_columns(date=dates(table, when))
    table.refuse(when, rows["date"].is_null(), "so its survey has no date", "Fill it in.")
    rows = rows.with_columns(
        known=pl.col("date") + pl.duration(days=lag), prevalence=_shares(table, "prevalence")
    )
    if blank := int(rows["prevalence"].is_nan().sum()):
        assume(f"{table.name}: left out {blank:,} rows with no prevalence.")
    return rows.filter(pl.col("prevalence").is_not_nan())


def _shares(table: Table, column: str) -> Floats:
    shares = numbers(table, column)
    table.refuse(
        column,
        pl.Series(np.abs(shares - 0.5) > 0.5),
        "which is not a share from 0 to 1",
        "Write 5% as 0.05.",
    )
    return shares
