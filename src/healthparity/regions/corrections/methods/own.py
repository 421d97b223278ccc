"""A user's own correction: a Python callable, or a file of corrected counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from healthparity.regions.corrections.methods.method import Corrected, History, Method
from healthparity.regions.sources.count_layouts import USUAL, column_for, long_rows
from healthparity.regions.sources.counts import is_cumulative
from healthparity.regions.sources.observed import periods_dated
from healthparity.regions.timeline import HOW_OFTEN, WEEK, day_numbers
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import Source
from healthparity.runtime.parallel import batches, parallel_map
from healthparity.tables.codes import region_keys
from healthparity.tables.dates import dates
from healthparity.tables.periods import Step, spacing, step_called
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

Correction = Callable[[pl.DataFrame], Any]


def from_callable(function: Correction) -> Method:
    """A user's function as a method, under the function's own name."""
    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return Method(name, partial(_apply, function, name, {}), needs_deaths=False)


def _apply(function: Correction, name: str, last: dict[int, Floats], history: History) -> Corrected:
    """`last` keeps the latest result, as checking a correction asks for the same one again."""
    counts, rows = history.counts.take(history.rows), history.rows
    table = pl.DataFrame(
        {
            "region": history.places.labels["region"].gather(np.repeat(rows, counts.periods)),
            "date": counts.dates(np.tile(np.arange(counts.periods), len(rows))),
            "cases": counts.new(counts.cases).ravel(),
            "deaths": counts.new(counts.deaths).ravel(),
            "population": np.repeat(history.places.population[rows], counts.periods),
        }
    )
    parts = [
        table[b.start * counts.periods : b.stop * counts.periods] for b in batches(len(rows), 200)
    ]
    correct = partial(_each_region, function, name, counts.periods)
    if (daily := last.get(key := int(table.hash_rows().sum()))) is None:
        daily = np.concatenate(parallel_map(correct, parts, f"Applying {name}", users_code=True))
        last.clear()
        last[key] = daily
    return Corrected(_series(history, daily, cumulative=False))


def _each_region(function: Correction, name: str, days: int, table: pl.DataFrame) -> Floats:
    corrected = []
    for region in table.iter_slices(days):
        where = f"The correction {quoted(name)}, in region {quoted(region['region'][0])},"
        remedy = "It takes one region's frame, and returns a corrected count for each row."
        try:
            values = np.asarray(function(region), dtype=float)
        except Exception as error:
            raise InputError(f"{where} raised {error!r}.", remedy) from error
        if values.shape != (days,):
            raise InputError(f"{where} returned the shape {values.shape} for {days} rows.", remedy)
        corrected.append(values)
    return np.array(corrected)


def _series(history: History, values: Floats, cumulative: bool) -> Floats:
    """Unknown periods stay unknown. Before a region's first value, its counts are zero."""
    known = np.isfinite(values)
    waiting = ~np.logical_or.accumulate(known, axis=1) & known.any(axis=1, keepdims=True)
    totals = np.where(known, values, 0)
    totals = np.where(known | waiting, totals if cumulative else totals.cumsum(axis=1), np.nan)
    counts = replace(history.counts, from_zero=not cumulative)
    return replace(history, counts=counts).of_totals(totals)


def from_file(source: Source, conventions: Conventions, counts_are: str | None) -> Method:
    """Counts that were corrected elsewhere, as a method. A column `as_of` marks vintages."""
    values = ("corrected", "cases")
    names = (*USUAL["region"], *USUAL["date"], *values, "as_of", "unit")
    table = read_table(source, names, conventions)
    column = "cases" if table.has("cases") and not table.has("corrected") else "corrected"
    keys = region_keys(table, column_for(table, "region") or "region")
    rows, labelled = long_rows(table, keys, {"value": column}, step_called(counts_are))
    step = labelled or spacing(rows["date"]) or "day"
    if table.has("as_of"):
        rows = rows.with_columns(as_of=dates(table, "as_of"))
        table.refuse("as_of", rows["as_of"].is_null(), "so its date is unknown", "Fill it in.")
        early = (rows["as_of"] < rows["date"]) & rows["value"].is_not_nan()
        table.refuse(
            "as_of",
            early,
            "which is before the day counted",
            "Give the date on which the value was known.",
        )
    repeated = rows.drop("value").is_duplicated()
    when = column_for(table, "date") or "date"
    table.refuse(when, repeated, "which that region has twice", "Keep one row a region and date.")
    if table.has("unit"):  # As `healthparity correct` writes it.
        other = table.text("unit") != "cumulative"
        table.refuse("unit", other, "and counts are needed", "Write it with --series cumulative.")
        counts_are = "cumulative"
    cumulative = is_cumulative(table.name, None, counts_are, step)
    name = "corrected" if table.name == "The table" else PurePath(table.name).name.split(".")[0]
    return Method(name, _Vintages(table.name, rows, cumulative, step), needs_deaths=False)


@dataclass(frozen=True)
class _Vintages:
    source: str
    rows: pl.DataFrame
    cumulative: bool
    step: Step

    def __call__(self, history: History) -> Corrected:
        counts, rows = history.counts, self.rows
        if self.step != counts.step:
            raise InputError(
                f"{self.source} is {HOW_OFTEN[self.step]}, and the counts are "
                f"{HOW_OFTEN[counts.step]}.",
                "Give both for the same periods.",
            )
        if "as_of" in rows:
            if not history.hindsight:
                rows = rows.filter(pl.col("as_of") < counts.first_day(counts.periods))
            rows = rows.sort("as_of").unique(["key", "date"], keep="last")
        elif not history.hindsight:
            raise InputError(
                f"{self.source} has no as_of column, so it may have been made with later data.",
                "Add the date on which each value was known, or use --protocol paper.",
            )
        row_of = {counts.keys[row]: i for i, row in enumerate(history.rows)}
        placed = rows.select(
            row=pl.col("key").replace_strict(row_of, default=None),
            day=periods_dated(counts.timeline, day_numbers(rows["date"])),
            value="value",
        ).filter(pl.col("row").is_not_null() & pl.col("day").is_between(0, counts.periods - 1))
        values = np.full((len(history.rows), counts.periods), np.nan)
        values[placed["row"].to_numpy(), placed["day"].to_numpy()] = placed["value"].to_numpy()
        series = _series(history, values, self.cumulative)
        # The file's first day is where its knowledge starts, not where infections did.
        begins = int(placed["day"].to_numpy().min(initial=counts.periods))
        if begins > 0:
            # A 7-day mean, or a change in running totals, looks back that far.
            back = WEEK if counts.step == "day" else int(self.cumulative)
            unknown = (
                begins + (0 if history.series == "cumulative" else back) - history.window.start
            )
            series[:, : max(unknown, 0)] = np.nan
        return Corrected(series)
