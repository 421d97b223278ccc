"""Tables of regions: one gives the populations, and the others add columns to it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.specs import columns_named
from healthparity.regions import geography
from healthparity.regions.places import Places
from healthparity.regions.sources import census
from healthparity.regions.sources.region_rows import (
    KEY_COLUMNS,
    PERIOD_COLUMNS,
    key_column,
    one_row_each,
    population_column,
    stacked,
)
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import region_codes, region_keys
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import heading_key, spelled

_NAMES = ("name", "location_name")
_AGE = re.compile(r"age[_ ](\d+)(?:[-_ ](\d+)|[_ ]?(?:plus|\+|up|over))?", re.IGNORECASE)
_SHARE = re.compile(r"share[_ ](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class RegionTables:
    """The regions, and the tables from which the `wanted` columns are still to be joined."""

    places: Places
    tables: Sequence[Table]
    wanted: Sequence[str]

    @property
    def geographies(self) -> list[str]:
        """The levels that can be audited, the one with the most regions first."""
        if self.places.geographies is None:
            return [geography.COUNTY, geography.STATE]
        levels = [level for level, _ in Counter(self.places.geographies).most_common()]
        return [level for level in levels if level != geography.NATION] or levels

    def at(self, level: str) -> Places:
        """The regions of one level, with the columns asked for. A Census file's states are sums."""
        places = self.places
        if places.geographies is not None:
            places = places.take(np.flatnonzero(places.geographies == level))
        elif level == geography.STATE:
            places = census.as_states(places)
        return self.with_attributes(places)

    def with_attributes(self, places: Places) -> Places:
        """Join the columns asked for to these regions, from the first table that has each."""
        columns = {"population": pl.Series(places.population), "state": places.labels["state"]}
        if places.labels["state"].null_count() == len(places):
            del columns["state"]
        for name, share in places.shares.items():
            columns[f"share_{name.lower().replace(' ', '_')}"] = pl.Series(share)
        header, conventions = list(columns), Conventions()
        value_labels: dict[str, Mapping[object, str]] = {}
        for table in self.tables:
            header += table.header
            if names := [name for name in self.wanted if table.has(name) and name not in columns]:
                columns |= _aligned(table, names, places).to_dict()
                conventions = _conventions(table, names, conventions)
                value_labels |= {name: table.value_labels.get(name, {}) for name in names}
        joined = Table(
            "The table of regions",
            list(dict.fromkeys(header)),
            pl.DataFrame(columns),
            conventions,
            row_numbers="region " + places.labels["region"],
            value_labels=value_labels,
            point_in_doubt=any(table.point_in_doubt for table in self.tables),
        )
        return replace(places, attributes=joined)


def read_regions(
    sources: Sequence[Source],
    wanted: Sequence[str],
    conventions: Conventions,
    *,
    keep: Callable[[Table], Table] | None = None,
    also: Sequence[str] = (),
) -> RegionTables:
    """Take populations from the Census files, or else from the first table that has them.

    `keep` cuts each table down once it is read, and may use the columns in `also`.
    """

    def by_pattern(heading: str) -> bool:
        return bool(_AGE.fullmatch(heading) or _SHARE.fullmatch(heading))

    wanted = columns_named(wanted)
    names = [*census.COLUMNS, *KEY_COLUMNS, *PERIOD_COLUMNS, *_NAMES, "population", "geography"]
    tables = [read_table(one, [*names, *wanted, *also], conventions, by_pattern) for one in sources]
    counted = [table for table in tables if table.has(*census.MARKS)]
    others = [
        one_row_each(keep(table) if keep else table, wanted)
        for table in tables
        if not table.has(*census.MARKS)
    ]
    if counted:
        return RegionTables(census.read_census(stacked(counted)), others, wanted)
    if parts := _with_populations(others):
        whole, rest = stacked(parts), [t for t in others if not any(t is one for one in parts)]
        return RegionTables(_plain(whole), [whole, *rest], wanted)
    where = f" in {listing(table.name for table in tables)}" if tables else ""
    raise InputError(
        f"No populations are given{where}.",
        "Add --regions with the Census file cc-est2019-alldata.csv, or a table with the columns "
        "region and population.",
    )


def _with_populations(tables: Sequence[Table]) -> list[Table]:
    """The first such table, and any that go on with other regions in the same columns."""
    parts: list[Table] = []
    seen: set[str] = set()
    for table in filter(population_column, tables):
        keys = set(region_keys(table, key_column(table)))
        if not parts or (seen.isdisjoint(keys) and key_column(table) == key_column(parts[0])):
            parts.append(table)
            seen |= keys
    return parts


def _plain(table: Table) -> Places:
    key, people = key_column(table), population_column(table) or "population"
    table = table.take(region_keys(table, key).arg_sort())
    population = numbers(table, people, counts=True)
    table.refuse(
        people,
        pl.Series(~(population > 0)),
        "and errors are measured per person",
        "Give every region a population above 0, or remove its row.",
    )
    codes = region_codes(table, key)

    def text(column: str) -> pl.Series:
        cells = table.text(column) if table.has(column) else [None] * len(population)
        return pl.Series(
            [cell if cell is None else spelled(cell) or None for cell in cells], dtype=pl.String
        )

    names = text(next(filter(table.has, _NAMES), "name")).fill_null(codes["code"])
    labels = pl.DataFrame(
        {"key": codes["key"], "region": codes["code"], "name": names, "state": text("state")}
    )
    shares = {
        found[1]: _share(table, name)
        for name in table.frame.columns
        if (found := _SHARE.fullmatch(name))
    }
    if (levels := geography.declared(text("geography"))) is None:
        levels = geography.inferred(labels.with_columns(population=population))
        if len(counts := Counter(levels).most_common()) > 1:
            assume(
                f"{table.name} holds wholes and their parts, which are never pooled: "
                f"{listing(f'{count:,} as {level}' for level, count in counts)}. To say otherwise, "
                "add a column geography, with nation, state, county or region."
            )
    shares = dict(sorted(shares.items()))
    return Places(labels, population, shares, _ages(table), geographies=levels)


def _share(table: Table, column: str) -> Floats:
    share = numbers(table, column)
    outside = pl.Series((share < 0) | (share > 1))
    table.refuse(column, outside, "and a share lies between 0 and 1", "Divide percentages by 100.")
    return share


def _ages(table: Table) -> dict[int, Floats]:
    found = filter(None, map(_AGE.fullmatch, table.frame.columns))
    bands = sorted((int(band[1]), int(band[2] or -1), band[0]) for band in found)
    starts = [0, *(last + 1 for _, last, _ in bands)]
    if bands and [first for first, _, _ in bands] != starts[:-1]:
        raise InputError(
            f"{table.name}: the age columns {listing(quoted(name) for *_, name in bands)} overlap "
            "or leave a gap.",
            "Cover every age once, as in age_0_9, age_10_19, ..., age_80_plus.",
        )
    if bands and 0 <= bands[-1][1] < 84:
        raise InputError(
            f"{table.name}: the age columns stop at {bands[-1][1]}.",
            f"Add age_{bands[-1][1] + 1}_plus: the oldest people count most in a fatality rate.",
        )
    return {first: numbers(table, name, counts=True) for first, _, name in bands}


def _aligned(table: Table, names: Sequence[str], places: Places) -> pl.DataFrame:
    keys = region_codes(table, key_column(table))["key"]
    row_of = {key: row for row, key in enumerate(keys)}
    rows = pl.Series([row_of.get(key) for key in places.keys], dtype=pl.UInt32)
    if rows.null_count() == len(rows):
        remedy = f"Use the same codes in both, such as {places.labels['region'][0]}."
        if places.census == "us-states":
            remedy += " For counties alone, add --geography county."
        raise InputError(f"{table.name} shares no region with the table of populations.", remedy)
    if rows.has_nulls():
        assume(
            f"{table.name} has no row for {rows.null_count():,} region(s); their values "
            "are missing."
        )
    return pl.DataFrame([table.column(name).gather(rows) for name in names])


def _conventions(table: Table, names: Sequence[str], so_far: Conventions) -> Conventions:
    missing = [*so_far.missing, *table.conventions.missing]
    if "rpl_themes" in map(heading_key, table.header):
        assume(f"{table.name} is the CDC's vulnerability index, in which -999 means missing.")
        missing += [f"{name}=-999" for name in names]
    return replace(table.conventions, missing=missing)
