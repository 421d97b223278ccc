"""Reads the truth for a forecast audit: a hub's target data, or daily counts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from healthparity.regions.sources.count_layouts import COLUMNS, reports_in
from healthparity.regions.sources.counts import joined
from healthparity.regions.sources.hub_tasks import (
    first_of,
    matching_rows,
    require_one_series,
    strata_of,
    text_of,
)
from healthparity.regions.sources.observed import (
    ANY_TARGET,
    Truth,
)
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import region_keys
from healthparity.tables.dates import dates
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import folded

_VALUES = ("observation", "oracle_value", "value")
_DATES = ("target_end_date", "target_date", "date", "time")
_PLACES = ("location", "region")
_NOT_TASKS = ("target", "signal", "as_of", "output_type", "output_type_id", "horizon")


def read_hub_truth(
    sources: Sequence[Source],
    conventions: Conventions,
    counts_are: str | None,
    as_of: date | None,
    where: Mapping[str, str],
) -> Truth:
    """Read each file as observations or else as counts. The latest vintage by `as_of` counts."""
    observations, reports, strata = [], [], set()
    names = [*_VALUES, *_DATES, *_PLACES, *_NOT_TASKS, *COLUMNS, *where]
    for source in sources:
        table = read_table(source, names, conventions, bool)
        table = _with_partitions(table, source)
        if first_of(table, _VALUES) and first_of(table, _DATES) and first_of(table, _PLACES):
            table = table.take(matching_rows(table, where).arg_true())
            observations.append(_observations(table))
            strata |= strata_of(table)
        else:
            reports.append(reports_in(table))
    rows = pl.concat(observations) if observations else None
    if as_of and (rows is None or rows["as_of"].has_nulls()):
        raise InputError(
            "--as-of needs truth with an as_of column.",
            "Give the hub's time series, or leave it out.",
        )
    return Truth(
        None if rows is None else _latest(rows, as_of),
        joined(reports, counts_are) if reports else None,
        strata,
    )


def _with_partitions(table: Table, source: Source) -> Table:
    """A partitioned hub keeps some columns' values in the names of its folders."""
    folders = Path(source).parent.parts if isinstance(source, str | os.PathLike) else ()
    parts = dict(folder.split("=", 1) for folder in folders if "=" in folder)
    added = {name: pl.lit(unquote(value)) for name, value in parts.items() if not table.has(name)}
    return replace(table, frame=table.frame.with_columns(**added))


def _observations(table: Table) -> pl.DataFrame:
    if table.has("output_type"):  # For these two, an oracle's value is a 0 or a 1.
        table = table.take(
            (~text_of(table, "output_type").str.to_lowercase().is_in(["pmf", "cdf"])).arg_true()
        )
    value, day, place = (str(first_of(table, names)) for names in (_VALUES, _DATES, _PLACES))
    target = first_of(table, ("target", "signal"))
    names = (
        text_of(table, target) if target else pl.repeat(ANY_TARGET, len(table.frame), eager=True)
    )
    rows = pl.DataFrame(
        {
            "target": names.replace({name: folded(name) for name in names.unique()}),
            "key": region_keys(table, place),
            "date": dates(table, day),
            "as_of": dates(table, "as_of")
            if table.has("as_of")
            else pl.repeat(None, len(names), dtype=pl.Date, eager=True),
        }
    )
    others = [
        name
        for name in table.frame.columns
        if name not in (*_VALUES, *_DATES, *_PLACES, *_NOT_TASKS)
    ]
    require_one_series(table, others, rows)
    return rows.with_columns(value=numbers(table, value, signed=True)).drop_nulls("date")


def _latest(rows: pl.DataFrame, as_of: date | None) -> pl.DataFrame:
    unit = ["target", "key", "date"]
    if as_of and (rows := rows.filter(pl.col("as_of") <= as_of)).is_empty():
        raise InputError(
            f"The truth has no vintage from {as_of} or before.", "Give a later --as-of."
        )
    if (latest := rows["as_of"].max()) is not None:
        assume(f"Each observation is from its latest vintage, up to {latest!s}.")
    rows = rows.filter(pl.col("as_of").eq_missing(pl.col("as_of").max().over(unit))).unique(
        [*unit, "value"]
    )
    if len(clashes := rows.filter(pl.len().over(unit) > 1)):
        first = clashes.sort(unit).row(0, named=True)
        raise InputError(
            f"The truth has several values for location {quoted(first['key'])} on {first['date']}.",
            "Keep one row for each target, location, date and vintage.",
        )
    return rows
