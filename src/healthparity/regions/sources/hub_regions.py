"""The regions of a forecast audit, and whether it compares them or strata within them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from healthparity.regions.sources.hub_columns import Reading, text_of
from healthparity.regions.sources.hub_files import ForecastFile
from healthparity.regions.sources.hub_strata import Strata, is_total, require_one_stratum
from healthparity.regions.sources.places import RegionTables, read_regions
from healthparity.regions.sources.region_rows import key_column
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.options import Source
from healthparity.tables.codes import region_keys
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Table
from healthparity.tables.text import heading_key

# Groupings of regions, even if a table of forecasts repeats their columns.
_OF_REGIONS = re.compile(r"majority|plurality|above-average|population|state|.*[:+].*")


def compared_column(
    groups: Sequence[str], file: ForecastFile, regions: Sequence[Source], reading: Reading
) -> str | None:
    """The column of the forecasts that `--group` names, if it names one."""
    roles = [name for names in reading.forecast_names().values() for name in names]
    names = [name for name in groups if name not in roles and not _OF_REGIONS.fullmatch(name)]
    known = [name for name in names if heading_key(name) in reading.strata.columns]
    if "-" in [one for one in (file.source, *regions) if isinstance(one, str)]:
        return next(iter(known), None)  # Standard input can be read only once.
    for source in reversed(regions):  # The large Census file usually comes first.
        if names != known:
            table = read_table(source, names, reading.conventions)
            names = [name for name in names if name in known or not table.has(name)]
    if names:
        first = read_table(file.source, names, reading.conventions)
        names = [name for name in names if first.has(name) or name in file.partitions]
    if len(names) > 1:
        raise InputError(
            f"--group names {listing(map(quoted, names))}, which are all columns of the forecasts.",
            "Compare by one, and choose a value of each other with --where.",
        )
    return next(iter(names), None)


def read_hub_regions(
    sources: Sequence[Source], wanted: Sequence[str], reading: Reading
) -> tuple[RegionTables, pl.DataFrame | None]:
    """The regions, and the key, stratum and population of each stratum if a table has them."""
    strata, by_stratum = reading.strata, []

    def by_region(table: Table) -> Table:
        columns = [name for name in (*strata.columns, strata.compared) if name and table.has(name)]
        if not columns or not region_keys(table, key_column(table)).is_duplicated().any():
            return table
        own = replace(strata, only=_of(strata.only, columns), never=_of(strata.never, columns))
        if not len(rows := own.matching(table).arg_true()):
            raise InputError(f"No row of {table.name} is left after --where.", "Choose others.")
        require_one_stratum(strata.found(table := table.take(rows)))
        if strata.compared in columns and table.playing("population", "population"):
            table, people = _totalled(table, strata)
            by_stratum.append(people)
        return table

    wanted = [name for name in wanted if name != strata.compared]
    also = [*strata.columns, *filter(None, [strata.compared])]
    places = read_regions(sources, wanted, reading.conventions, keep=by_region, also=also)
    return places, next(iter(by_stratum), None)


def _of(
    conditions: Mapping[str, Collection[str]], columns: Sequence[str]
) -> Mapping[str, Collection[str]]:
    return {name: values for name, values in conditions.items() if name in columns}


def _totalled(table: Table, strata: Strata) -> tuple[Table, pl.DataFrame]:
    """One row for each region, with its total's population or else the sum of its strata's."""
    column = str(table.playing("population", "population"))
    people = pl.DataFrame(
        {
            "key": region_keys(table, key_column(table)),
            "stratum": text_of(table, str(strata.compared)),
            "population": numbers(table, column, counts=True),
        }
    )
    size = pl.col("population")
    table.refuse(
        column,
        people.select(
            pl.struct("key", "stratum").is_duplicated() | size.is_nan() | (size <= 0)
        ).to_series(),
        "which is not the one population of its region and stratum",
        "Give each one row, with a population above 0.",
    )
    total = pl.col("stratum").is_in([name for name in people["stratum"].unique() if is_total(name)])
    regions = (
        people.with_row_index()
        .group_by("key", maintain_order=True)
        .agg(pl.first("index"), size.filter(total).max().fill_null(size.sum()))
    )
    table = table.take(regions["index"])
    return replace(
        table, frame=table.frame.with_columns(regions["population"].alias(column))
    ), people
