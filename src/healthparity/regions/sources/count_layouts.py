"""The layouts in which counts are published. Each becomes rows of region, date and counts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.regions.sources import jhu
from healthparity.regions.sources.new_york import NEW_YORK_CITY
from healthparity.runtime.arrays import Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import distinct_codes, known_codes
from healthparity.tables.dates import is_date, parse_dates
from healthparity.tables.distinct import distinct
from healthparity.tables.numbers import numbers
from healthparity.tables.periods import Step, periods, step_called
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import MISSING_MARKERS

MEASURES = ("cases", "deaths")
_COMBINED = {"sum": "summed", "count": "counted, each as one case"}
# The usual names of the columns of a user's own table. The second of each is DHIS2's CHAP's.
USUAL = {
    "region": ("region", "location"),
    "date": ("date", "time_period", "period"),
    "cases": ("cases", "disease_cases"),
    "deaths": ("deaths",),
    "population": ("population",),
}


@dataclass(frozen=True)
class Reports:
    """One file's counts in long form, whatever its layout was."""

    source: str
    # Each `key`, its `code` as written, and for a publisher's file the code of its US `state`.
    regions: pl.DataFrame
    # `region`, which is a place in `regions`, then date, and cases or deaths or both.
    rows: pl.DataFrame
    # None where the layout does not say.
    cumulative: bool | None
    # What the labels of the periods declare. Each `date` is then a last day.
    step: Step | None = None
    # Whether the rows came from a line list, in which no row means no case.
    listed: bool = False
    populated: bool = False
    # Whether a week's date is its first day, if the heading says.
    dated_by_start: bool | None = None

    def by_key(self, column: str) -> dict[str, str]:
        """A column of `regions` by each region's key. It is empty if there is no such column."""
        if column not in self.regions:
            return {}
        return dict(self.regions.select("key", column).drop_nulls().rows())


def read_reports(source: Source, conventions: Conventions, counts_are: str | None) -> Reports:
    """Load a file of counts and recognise its layout."""
    return reports_in(read_table(source, COLUMNS, conventions, is_date), counts_are)


def reports_in(table: Table, counts_are: str | None = None) -> Reports:
    """Read the table in the first publisher's layout whose columns it has, or as a user's own."""
    own = table.has("region", "date") or (table.playing("region") and counts_are)
    for needs, read in _LAYOUTS.items():
        if table.has(*needs) and not own:
            return read(table)
    if (region := column_for(table, "region")) and column_for(table, "date"):
        return _own(table, region, step_called(counts_are))
    table.conventions.roles.require_found("date")
    raise InputError(
        f"{table.name} is in no known layout of counts. Its columns are "
        f"{listing(map(quoted, table.header))}.",
        "Give a file from NYT, JHU or USAFacts, or a table with region, date, cases and any "
        "deaths. Name your own columns as in --column region=district --column date=week.",
    )


def column_for(table: Table, role: str) -> str | None:
    """The table's column in this role: the one that --column names, or one of the usual name."""
    return table.playing(role, *USUAL[role])


def long_rows(
    table: Table, regions: pl.Series, columns: dict[str, str], expected: Step | None = None
) -> tuple[pl.DataFrame, Step | None]:
    """The rows, and the step that their dates declare. `columns` has each measure's column."""
    column = column_for(table, "date") or "date"
    when = periods(table, column, expected)
    table.refuse(
        column, when.last.is_null(), "so its counts have no day", "Fill it in, or remove the row."
    )
    values = {measure: numbers(table, column, counts=True) for measure, column in columns.items()}
    return pl.DataFrame({regions.name: regions, "date": when.last, **values}), when.step


def _measures(table: Table, *, of_rows: bool = False) -> dict[str, str]:
    """The column of each measure. `of_rows` says that each row is a case."""
    found = {name: column for name in MEASURES if (column := column_for(table, name))}
    if of_rows and "cases" in found:
        raise InputError(
            f"{table.place(found['cases'])} gives each row's cases, so rows cannot be counted.",
            "Use --line-list sum.",
        )
    if not found and not of_rows:
        table.conventions.roles.require_found("cases")
        raise InputError(
            f'{table.name} has no column "cases". Its columns are '
            f"{listing(map(quoted, filter(None, table.header)))}.",
            "Name it with --column cases=NAME. If each row is one case, add --line-list count.",
        )
    return found


def _long(table: Table, regions: pl.DataFrame, places: Ints, cumulative: bool) -> Reports:
    rows, step = long_rows(table, pl.Series("region", places), _measures(table))
    return Reports(table.name, regions, rows, cumulative, step)


def _fips(table: Table, column: str) -> tuple[pl.DataFrame, Ints]:
    """A region can be called NA, but a FIPS code is a number, and R writes NA for none."""
    return distinct_codes(table, column, MISSING_MARKERS)


def _named(
    table: Table, regions: pl.DataFrame, places: Ints, *columns: str
) -> tuple[pl.DataFrame, Ints]:
    """A place with no code goes by its name, so that it is counted when it is left out."""
    rows = np.flatnonzero(regions["key"].is_null().to_numpy()[places])
    if not len(rows):
        return regions, places
    parts = pl.DataFrame([table.text(name).gather(rows) for name in columns])
    name = pl.concat_str(pl.all().str.strip_chars(), separator=", ", ignore_nulls=True)
    names, own = distinct(replace(table, frame=parts.select(key=name)), "key")
    keys = [NEW_YORK_CITY if key.lower() == "new york city, new york" else key for key in names]
    places = places.astype(np.int32)
    places[rows] = own.astype(np.int32) + len(regions)
    if "" in keys:
        nameless = pl.Series(places == len(regions) + keys.index(""))
        table.refuse(
            columns[0], nameless, "and there is no code either", "Fill one in, or remove the row."
        )
    return pl.concat([regions, pl.DataFrame({"key": keys})], how="diagonal"), places


def _in_states(table: Table, regions: pl.DataFrame, places: Ints, column: str) -> pl.DataFrame:
    """A place with no county's code is in the state of the counties with the same state name."""
    if not table.has(column):
        return regions
    row_of = np.zeros(len(regions), dtype=np.int32)
    row_of[places] = np.arange(len(places), dtype=np.int32)
    names = table.text(column).gather(row_of).str.strip_chars().str.to_lowercase()
    code = pl.col("key").cast(pl.Int64, strict=False) // 1000
    own = pl.when(code.is_between(1, 78)).then(code)
    state = own.fill_null(own.drop_nulls().mode().min().over("name")).cast(pl.String)
    return regions.with_columns(name=names).select(*regions.columns, state=state)


def _nyt(table: Table) -> Reports:
    regions, places = _named(table, *_fips(table, "fips"), "county", "state")
    return _long(table, _in_states(table, regions, places, "state"), places, True)


def _nyt_states(table: Table) -> Reports:
    regions, places = known_codes(table, "fips")
    table.refuse(
        "fips",
        pl.Series((regions["key"].str.len_chars() > 2).fill_null(False).to_numpy()[places]),
        "which is no state's code",
        "For a table of your own, add --column region=fips and --counts-are.",
    )
    return _long(table, regions.with_columns(state="key"), places, True)


def _nyt_averages(table: Table) -> Reports:
    """The daily counts are used. The file's own averages cover 7 days or 30, by measure."""
    regions, places = known_codes(table, "geoid")
    regions = regions.with_columns(pl.col("key").str.replace(r"^usa-0*", ""))
    return _long(table, _in_states(table, regions, places, "state"), places, False)


def _jhu(table: Table) -> Reports:
    regions, places = _named(table, *_fips(table, "FIPS"), "Combined_Key")
    measure = "deaths" if table.has("Population") else "cases"
    reports = _wide(table, regions, places, measure)
    counts = np.nan_to_num(reports.rows[measure].to_numpy()).reshape(-1, len(places))
    latest = reports.rows["date"].gather_every(len(places)).arg_max()
    name = table.text("Combined_Key").str.to_lowercase()
    rows = pl.DataFrame(
        {"place": places, "name": name, "last": counts[latest], "most": counts.max(axis=0)}
    )
    described = reports.regions.with_row_index("place").join(
        rows.cast({"place": pl.UInt32}).unique("place"), "place", "left", maintain_order="left"
    )
    regions = jhu.true_places(described, table.name, measure)
    kept = regions["key"].is_not_null().gather(reports.rows["region"])
    return replace(reports, regions=regions, rows=reports.rows.filter(kept))


def _usafacts(table: Table) -> Reports:
    name = table.name.lower()
    deaths, cases = "death" in name, "confirmed" in name or "case" in name
    if deaths == cases:
        raise InputError(
            f"{table.name} is in the USAFacts layout, which does not say what it counts.",
            'Give it as a file whose name has "confirmed" or "deaths" in it.',
        )
    regions, places = _fips(table, "countyFIPS")
    regions = regions.with_columns(pl.col("key").replace("0", None))  # One for each state.
    county = "County Name" if table.has("County Name") else "County.Name"
    regions, places = _named(table, regions, places, county, "state")
    return _wide(table, regions, places, "deaths" if deaths else "cases")


def _wide(table: Table, regions: pl.DataFrame, places: Ints, measure: str) -> Reports:
    columns = [name for name in table.frame.columns if is_date(name)]
    if not columns:
        raise InputError(f"{table.name} has no column for any day.", "Give the file as published.")
    # Both publishers put the month first. Only a spreadsheet can have changed that.
    order = table.conventions.date_order or ("month-first" if len(columns) < 13 else None)
    days = pl.Series(parse_dates(columns, f"{table.name}: the header", order))
    rows = {
        "region": np.tile(places, len(days)),
        "date": pl.Series(np.repeat(days.to_physical().to_numpy(), len(places))).cast(pl.Date),
        measure: np.concatenate([numbers(table, name, counts=True) for name in columns]),
    }
    state = "state" if table.has("state") else "Province_State"
    return Reports(table.name, _in_states(table, regions, places, state), pl.DataFrame(rows), True)


def _own(table: Table, region: str, expected: Step | None) -> Reports:
    regions, places = known_codes(table, region)
    how = table.conventions.line_list
    measures = _measures(table, of_rows=how == "count")
    rows, step = long_rows(table, pl.Series("region", places), measures, expected)
    if how == "count":
        rows = rows.with_columns(cases=1.0)
    if how:
        counts = pl.col(name for name in MEASURES if name in rows).fill_nan(None)
        sums = pl.when(counts.is_not_null().any()).then(counts.sum()).otherwise(np.nan)
        assume(f"{table.name}: the rows of each region and date were {_COMBINED[how]}.")
        for measure, column in measures.items():
            if blank := rows[measure].is_nan().sum():
                table.assume(column, f"has no count in {blank:,} row(s), which add none.")
        rows = rows.group_by("region", "date").agg(sums.name.keep())
    populated = bool(column_for(table, "population"))
    return Reports(
        table.name, regions, rows, None, step, bool(how), populated, _dated_by_start(table)
    )


def _dated_by_start(table: Table) -> bool | None:
    heading = (column_for(table, "date") or "").lower()
    if re.search("start|begin|commenc", heading):
        return True
    return False if re.search(r"(?<!cal)end", heading) else None


# A layout is known by these columns.
_LAYOUTS: dict[tuple[str, ...], Callable[[Table], Reports]] = {
    ("geoid", "date", "cases_avg"): _nyt_averages,
    ("fips", "date", "county", "state"): _nyt,
    ("fips", "date", "state", "cases", "deaths"): _nyt_states,
    ("FIPS", "Combined_Key"): _jhu,
    ("countyFIPS", "County Name"): _usafacts,
    ("countyFIPS", "County.Name"): _usafacts,  # As R saves it.
}
COLUMNS = (
    *(name for needs in _LAYOUTS for name in needs),
    *(name for names in USUAL.values() for name in names),
    "Population",
    "Province_State",
)
