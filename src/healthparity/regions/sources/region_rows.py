"""Tables of regions come in parts, or with a row for each period. Each becomes a row a region."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from healthparity.runtime.errors import InputError, listing
from healthparity.tables.codes import region_codes
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table

KEY_COLUMNS = ("region", "fips", "FIPStxt", "FIPS_Code", "countyFIPS", "geoid", "location")
PERIOD_COLUMNS = ("date", "time_period", "period", "year")


def key_column(table: Table) -> str:
    """In the CDC's file LOCATION is a name, so a FIPS code comes before it."""
    if (name := table.playing("region", *KEY_COLUMNS)) is None:
        raise InputError(
            f"{table.name} has no column of region codes.",
            'Name that column "region" or "fips", or add --column region=NAME.',
        )
    return name


def population_column(table: Table) -> str | None:
    """If it has one."""
    return table.playing("population", "population")


def stacked(tables: Sequence[Table]) -> Table:
    """Files with the same columns, such as one for each state, as one table."""
    if len(tables) == 1:
        return tables[0]
    places = [
        f"row {number:,} of {table.name}"
        for table in tables
        for number in range(table.first_row, table.first_row + len(table.frame))
    ]
    return replace(
        tables[0],
        name=listing((table.name for table in tables), 3),
        frame=pl.concat([table.frame for table in tables], how="diagonal_relaxed"),
        row_numbers=pl.Series(places),
    )


def one_row_each(table: Table, fixed: Sequence[str]) -> Table:
    """Of a region's periods, the row with its median population. `fixed` columns must not vary."""
    key = key_column(table)
    keys = region_codes(table, key)["key"]
    if not (repeated := keys.is_duplicated() & keys.is_not_null()).any():
        return table
    period = table.playing("date", *PERIOD_COLUMNS)
    rows = pl.DataFrame({"key": keys, "period": table.column(period) if period else 0})
    problem = "which has several rows" + (" for one period" if period else "")
    table.refuse(key, repeated & rows.is_duplicated(), problem, "Keep one row for each region.")
    people = population_column(table)
    for name in (name for name in fixed if table.has(name) and name != people):
        cells = rows.with_columns(cell=table.column(name))
        table.refuse(
            name,
            cells.select(pl.col("cell").ne_missing(pl.first("cell")).over("key")).to_series(),
            "and another row of that region differs",
            "Regions are grouped once, so give this column in a table with one row for each.",
        )
    rows = rows.with_row_index().with_columns(
        people=pl.Series(numbers(table, people, counts=True), nan_to_null=True) if people else 0
    )
    if people and rows.select(pl.n_unique("people").over("key").max()).item() > 1:
        table.assume(people, "changes over time, and each region's median was used.")
    middle = pl.col("index").sort_by("people", nulls_last=True).get(pl.count("people") // 2)
    return table.take(rows.group_by("key").agg(middle)["index"].sort())
