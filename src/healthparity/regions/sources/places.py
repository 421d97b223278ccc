"""Tables of regions: one gives the populations, and the others add columns to it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from healthparity.parity.specs import columns_named
from healthparity.regions.places import Places
from healthparity.regions.sources import census
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import region_codes, region_keys
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import heading_key, spelled

_KEY_COLUMNS = ("region", "location", "fips", "FIPStxt", "FIPS_Code", "countyFIPS", "geoid")
_AGE = re.compile(r"age[_ ](\d+)(?:[-_ ](\d+)|[_ ]?(?:plus|\+|up|over))?", re.IGNORECASE)
_SHARE = re.compile(r"share[_ ](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class RegionTables:
    """The regions, and the tables from which the `wanted` columns are still to be joined."""

    places: Places
    tables: Sequence[Table]
    wanted: Sequence[str]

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
    also: Sequence[str] = (),
    keep: Callable[[Table], Table] = lambda table: table,
) -> RegionTables:
    """Take populations from a Census file, or else from the first table that has them.

    `keep` is given each table, with the columns `also`, to leave one row for each region.
    """

    def by_pattern(heading: str) -> bool:
        return bool(_AGE.fullmatch(heading) or _SHARE.fullmatch(heading))

    wanted = columns_named(wanted)
    names = [*census.COLUMNS, *_KEY_COLUMNS, "population", "name", *wanted, *also]
    tables = [keep(read_table(source, names, conventions, by_pattern)) for source in sources]
    for table in tables:
        if table.has(*census.MARKS):
            others = [other for other in tables if other is not table]
            return RegionTables(census.read_census(table), others, wanted)
    for table in tables:
        if table.has("population"):
            return RegionTables(_plain(table), tables, wanted)
    where = f" in {listing(table.name for table in tables)}" if tables else ""
    raise InputError(
        f"No populations are given{where}.",
        "Add --regions with the Census file cc-est2019-alldata.csv, or a table with the columns "
        "region and population.",
    )


def key_column(table: Table) -> str:
    """The column of region codes."""
    # In the CDC's file LOCATION is a name, so a FIPS code comes before it.
    for name in sorted(_KEY_COLUMNS, key=lambda name: name == "location"):
        if table.has(name):
            return name
    raise InputError(
        f"{table.name} has no column of region codes.", 'Name that column "region" or "fips".'
    )


def _key_column(table: Table) -> str:
    keys = region_codes(table, name := key_column(table))["key"]
    repeated = keys.is_duplicated() & keys.is_not_null()
    table.refuse(name, repeated, "which has several rows", "Keep one row for each region.")
    return name


def _plain(table: Table) -> Places:
    key = _key_column(table)
    table = table.take(region_keys(table, key).arg_sort())
    population = numbers(table, "population", counts=True)
    table.refuse(
        "population",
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

    names = text("name").fill_null(codes["code"])
    labels = pl.DataFrame(
        {"key": codes["key"], "region": codes["code"], "name": names, "state": text("state")}
    )
    shares = {
        found[1]: _share(table, name)
        for name in table.frame.columns
        if (found := _SHARE.fullmatch(name))
    }
    return Places(labels, population, dict(sorted(shares.items())), _ages(table))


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
    keys = region_codes(table, _key_column(table))["key"]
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
