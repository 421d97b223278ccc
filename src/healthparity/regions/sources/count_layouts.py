"""The layouts in which counts are published. Each becomes rows of region, date and counts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.tables.codes import code_key, region_codes
from healthparity.tables.dates import dates, is_date, parse_dates
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import spelled

MEASURES = ("cases", "deaths")
# The Times' own code for the five boroughs together, which its main file leaves blank.
NEW_YORK_CITY = "36998"


@dataclass(frozen=True)
class Reports:
    """`rows` has key, date, and cases or deaths or both."""

    source: str
    rows: pl.DataFrame
    # None where the layout does not say.
    cumulative: bool | None
    # The code of the US state that each key is in, for a publisher's file.
    states: Mapping[str, str] = field(default_factory=dict)
    # Each key as the file wrote it.
    spellings: Mapping[str, str] = field(default_factory=dict)


def read_reports(source: Source, conventions: Conventions) -> Reports:
    return reports_in(read_table(source, COLUMNS, conventions, also=is_date))


def reports_in(table: Table) -> Reports:
    for needs, read in _LAYOUTS.items():
        if table.has(*needs):
            codes = sorted(map(spelled, table.column(needs[0]).unique().drop_nulls()))
            return replace(read(table), spellings={code_key(code): code for code in codes})
    raise InputError(
        f"{table.name} is in no known layout of counts. Its columns are "
        f"{listing(map(quoted, table.header))}.",
        "Give a file from NYT, JHU or USAFacts, or a table with region, date, cases and deaths.",
    )


def long_rows(table: Table, keys: pl.Series, columns: dict[str, str]) -> pl.DataFrame:
    """`columns` gives the table's column for each measure."""
    days = dates(table, "date")
    table.refuse(
        "date", days.is_null(), "so its counts have no day", "Fill it in, or remove the row."
    )
    values = {measure: numbers(table, column, counts=True) for measure, column in columns.items()}
    return pl.DataFrame({"key": keys, "date": days, **values})


def region_keys(table: Table, column: str = "region") -> pl.Series:
    keys = region_codes(table, column)["key"]
    table.refuse(
        column, keys.is_null(), "so its region is unknown", "Fill it in, or remove the row."
    )
    return keys


def _measures(table: Table) -> dict[str, str]:
    return {measure: measure for measure in MEASURES if table.has(measure)} or {"cases": "cases"}


def _named(table: Table, keys: pl.Series, *columns: str) -> pl.Series:
    """A place with no code goes by its name, so that it is counted when it is left out."""
    rows = keys.is_null().arg_true()
    if rows.is_empty():
        return keys
    parts = [table.column(name).gather(rows).cast(pl.String) for name in columns]
    name = pl.concat_str(pl.all().str.strip_chars(), separator=", ", ignore_nulls=True)
    names = pl.DataFrame(parts).select(name).to_series()
    city = names.str.to_lowercase() == "new york city, new york"
    return keys.scatter(
        rows, pl.select(pl.when(city).then(pl.lit(NEW_YORK_CITY)).otherwise(names)).to_series()
    )


def _states(table: Table, keys: pl.Series, column: str) -> dict[str, str]:
    """A place with no code is in the state of the counties that have the same state name."""
    if not table.has(column):
        return {}
    places = pl.DataFrame({"key": keys, "name": table.column(column).cast(pl.String)}).unique()
    code = pl.col("key").cast(pl.Int64, strict=False) // 1000
    state = (
        code.filter(code.is_between(1, 78))
        .mode()
        .min()
        .over(pl.col("name").str.strip_chars().str.to_lowercase())
    )
    return dict(places.select("key", state.cast(pl.String).alias("state")).drop_nulls().rows())


def _nyt(table: Table) -> Reports:
    keys = _named(table, region_codes(table, "fips")["key"], "county", "state")
    return Reports(
        table.name, long_rows(table, keys, _measures(table)), True, _states(table, keys, "state")
    )


def _nyt_averages(table: Table) -> Reports:
    """The daily counts are used. The file's own averages cover 7 days or 30, by measure."""
    keys = region_keys(table, "geoid").str.replace(r"^usa-0*", "")
    return Reports(
        table.name, long_rows(table, keys, _measures(table)), False, _states(table, keys, "state")
    )


def _jhu(table: Table) -> Reports:
    keys = _named(table, region_codes(table, "FIPS")["key"], "Combined_Key")
    return _wide(table, keys, "deaths" if table.has("Population") else "cases")


def _usafacts(table: Table) -> Reports:
    name = table.name.lower()
    deaths, cases = "death" in name, "confirmed" in name or "case" in name
    if deaths == cases:
        raise InputError(
            f"{table.name} is in the USAFacts layout, which does not say what it counts.",
            'Give it as a file whose name has "confirmed" or "deaths" in it.',
        )
    codes = region_codes(table, "countyFIPS")["key"].replace("0", None)  # One for each state.
    return _wide(
        table, _named(table, codes, "County Name", "state"), "deaths" if deaths else "cases"
    )


def _wide(table: Table, keys: pl.Series, measure: str) -> Reports:
    columns = [name for name in table.frame.columns if is_date(name)]
    if not columns:
        raise InputError(f"{table.name} has no column for any day.", "Give the file as published.")
    # Both publishers put the month first. Only a spreadsheet can have changed that.
    order = table.conventions.date_order or ("month-first" if len(columns) < 13 else None)
    days = pl.Series(parse_dates(columns, f"{table.name}: the header", order))
    rows = {
        "key": keys.gather(np.tile(np.arange(len(keys)), len(days))),
        "date": days.gather(np.repeat(np.arange(len(days)), len(keys))),
        measure: np.concatenate([numbers(table, name, counts=True) for name in columns]),
    }
    return Reports(
        table.name,
        pl.DataFrame(rows),
        True,
        _states(table, keys, "state" if table.has("state") else "Province_State"),
    )


def _plain(table: Table) -> Reports:
    return Reports(table.name, long_rows(table, region_keys(table), _measures(table)), None)


# A layout is known by these columns.
_LAYOUTS: dict[tuple[str, ...], Callable[[Table], Reports]] = {
    ("region", "date"): _plain,
    ("geoid", "date", "cases_avg"): _nyt_averages,
    ("fips", "date", "county", "state"): _nyt,
    ("FIPS", "Combined_Key"): _jhu,
    ("countyFIPS", "County Name"): _usafacts,
}
COLUMNS = (
    *(name for needs in _LAYOUTS for name in needs),
    *MEASURES,
    "Population",
    "Province_State",
)
