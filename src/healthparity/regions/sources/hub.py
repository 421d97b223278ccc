"""One file of forecasts, in the hubverse's layout or the COVID-19 Forecast Hub's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.regions.sources.hub_files import model_name
from healthparity.regions.sources.hub_tasks import (
    first_of,
    matching_rows,
    require_one_series,
    strata_of,
    text_of,
)
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.codes import region_keys
from healthparity.tables.dates import dates
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions, Table
from healthparity.tables.text import folded

# A forecast is scored on the first of these that it has.
QUANTILE, SAMPLE, UNSCORED = 0, 1, 5
_KINDS = {"quantile": QUANTILE, "sample": SAMPLE, "median": 2, "point": 3, "mean": 4}
_NAMES = {
    "model": ("model_id", "model"),
    "location": ("location", "region"),
    "origin": ("reference_date", "origin_date", "forecast_date", "nowcast_date"),
    "end": ("target_end_date", "target_date", "date"),
    "kind": ("output_type", "type"),
    "level": ("output_type_id", "quantile", "quantile_level"),
    "value": ("value", "predicted"),
    "target": ("target",),
    "horizon": ("horizon",),
}
_AHEAD = r"^(-?\d+) (wk|day) ahead (.+)$"
_OF_ONE_DAY = re.compile(r"\d day ahead|^day\b|^(?!.*(wk|week)).*daily", re.IGNORECASE)
DAILY = " (daily)"
TASK = ["model", "target", "key", "origin", "end", "horizon"]


@dataclass(frozen=True)
class Submitted:
    """`tasks` has a row for each forecast. The arrays have a row for each value of one."""

    tasks: pl.DataFrame
    task: Ints
    levels: Floats
    values: Floats
    # Every target in the file, chosen or not.
    targets: Sequence[str]
    columns: Sequence[str]
    strata: set[tuple[str, str]]


def read_forecasts(
    source: Source, conventions: Conventions, targets: Sequence[str], where: Mapping[str, str]
) -> Submitted:
    """A file's forecasts, with tasks only for the rows that match `targets` and `where`."""
    known = [name for names in _NAMES.values() for name in names]
    table = read_table(source, [*known, *where], conventions, bool)
    columns = {role: name for role, names in _NAMES.items() if (name := first_of(table, names))}
    if lacking := [
        _NAMES[role][0] for role in ("location", "value", "origin") if role not in columns
    ]:
        raise InputError(
            f"{table.name} is not a table of forecasts: it has no {listing(lacking, word='or')} "
            "column.",
            "Give files in the hubverse's layout or the COVID-19 Forecast Hub's.",
        )
    others = [name for name in table.frame.columns if name not in (*known, *where)]
    labels = [name for role, name in columns.items() if role not in ("value", "level")]
    labels += filter(table.has, where)
    labels += [name for name in others if table.column(name).n_unique() <= len(table.frame) // 2]
    # A forecast's rows nearly always stand together, so only the first of each run is parsed.
    starts, lengths = _runs(table.frame, labels)
    heads = table.take(starts)
    runs = _described(heads, columns, model_name(source))
    wanted = matching_rows(heads, where)
    if targets:
        chosen = [name for name in runs["target"].unique() if is_chosen(name, targets)]
        wanted &= runs["target"].is_in(pl.Series(chosen, dtype=pl.String).implode())
    require_one_series(chosen_heads := heads.take(wanted.arg_true()), others, runs.filter(wanted))

    tasks, task = _tasks(runs, wanted)
    is_quantile = np.repeat((runs["kind"].to_numpy() == QUANTILE) & (task >= 0), lengths)
    levels = _levels(table, columns.get("level", "output_type_id"), is_quantile)
    found = runs["target"].unique().to_list()
    return Submitted(
        tasks,
        np.repeat(task, lengths),
        levels,
        numbers(table, columns["value"], signed=True),
        found,
        table.frame.columns,
        strata_of(chosen_heads),
    )


def _runs(frame: pl.DataFrame, names: Sequence[str]) -> tuple[pl.Series, Ints]:
    """The first row and the length of each run of rows that are equal in these columns."""
    columns = (pl.nth(frame.get_column_index(name)) for name in names)
    changes = pl.any_horizontal(column.ne_missing(column.shift()) for column in columns)
    is_start = changes | (pl.int_range(pl.len()) == 0)
    starts = frame.lazy().select(is_start.arg_true()).collect().to_series()
    return starts, np.diff(starts.to_numpy().astype(int), append=len(frame))


def _tasks(runs: pl.DataFrame, wanted: pl.Series) -> tuple[pl.DataFrame, Ints]:
    """The forecasts, and the one that each run is scored for. A run that is not used has -1."""
    kept = runs.with_row_index("run").filter(wanted)
    kept = kept.with_columns(pl.col("model", "target", "key").cast(pl.Categorical))
    task = np.full(len(runs), -1, dtype=np.int32)
    if kept.select(TASK).hash_rows().n_unique() == len(kept):  # Each forecast is one run.
        task[kept["run"].to_numpy()] = np.arange(len(kept))
        return kept.select(*TASK, "kind", "daily"), task
    tasks = kept.group_by(TASK, maintain_order=True).agg("run", pl.min("kind"), pl.first("daily"))
    members = tasks.select("run", task=pl.int_range(pl.len()), best="kind")
    members = members.explode("run", empty_as_null=False)
    members = members.filter(runs["kind"].gather(members["run"]) == members["best"])
    task[members["run"].to_numpy()] = members["task"].to_numpy()
    return tasks.drop("run"), task


def is_chosen(target: str, choices: Sequence[str]) -> bool:
    """Whether a target is among the choices, with or without its "(daily)" ending."""
    return not {folded(target), folded(target.removesuffix(DAILY))}.isdisjoint(map(folded, choices))


def _described(heads: Table, columns: Mapping[str, str], model: str) -> pl.DataFrame:
    def text(role: str, otherwise: str) -> pl.Series:
        return (
            text_of(heads, columns[role])
            if role in columns
            else pl.repeat(otherwise, len(heads.frame), eager=True)
        )

    origin = dates(heads, columns["origin"])
    heads.refuse(columns["origin"], origin.is_null(), "so the forecast has no date", "Fill it in.")
    written = text("target", "value")
    parts = {name: re.fullmatch(_AHEAD, name) for name in written.unique()}
    kinds = text("kind", "quantile" if "level" in columns else "point")
    runs = pl.DataFrame(
        {
            "model": text("model", model),
            "target": written.replace(
                {
                    name: found[3] + (DAILY if found[2] == "day" else "")
                    for name, found in parts.items()
                    if found
                }
            ),
            "key": region_keys(heads, columns["location"]),
            "origin": origin,
            "horizon": written.replace_strict(
                {name: found and float(found[1]) for name, found in parts.items()},
                return_dtype=pl.Float64,
            ),
            "daily": written.replace_strict(
                {name: bool(_OF_ONE_DAY.search(name)) for name in parts}
            ),
            "kind": kinds.replace_strict(
                {name: _KINDS.get(folded(name), UNSCORED) for name in kinds.unique()},
                return_dtype=pl.Int8,
            ),
        }
    )
    if "horizon" in columns:
        runs = runs.with_columns(
            pl.col("horizon").fill_null(
                pl.Series(numbers(heads, columns["horizon"], signed=True), nan_to_null=True)
            )
        )
        heads.refuse(
            columns["horizon"],
            (runs["horizon"] % 1 != 0) | (runs["horizon"].abs() > 9999),
            "which is no horizon",
            "Give a whole number.",
        )
    runs = runs.with_columns(pl.col("horizon").cast(pl.Int64))
    if "end" in columns:
        runs = runs.with_columns(end=dates(heads, columns["end"]))
        weeks = ((pl.col("end") - pl.col("origin")).dt.total_days() / 7).ceil().cast(pl.Int64)
        return runs.with_columns(pl.col("horizon").fill_null(weeks))
    if "horizon" not in columns:
        raise InputError(
            f"{heads.name} has neither a target_end_date nor a horizon column.", "Add one."
        )
    assume(
        "Where a file has no target_end_date, a horizon is taken to count weeks from the origin, "
        "or days for a daily target."
    )
    days = pl.col("horizon") * pl.when("daily").then(1).otherwise(7)
    return runs.with_columns(end=pl.col("origin") + pl.duration(days=days))


def _levels(table: Table, column: str, is_quantile: Bools) -> Floats:
    """Only quantiles' rows are read: the column also names samples and categories."""
    if not is_quantile.any():
        return np.full(len(is_quantile), 0.5)
    if is_quantile.all():
        levels = numbers(table, column)
    else:
        levels = np.full(len(is_quantile), 0.5)
        levels[is_quantile] = numbers(table.take(pl.Series(np.flatnonzero(is_quantile))), column)
    if not (levels.min() >= 0 and levels.max() <= 1):
        outside = pl.Series(~((levels >= 0) & (levels <= 1)))
        table.refuse(column, outside, "which is no quantile level", "Give a level from 0 to 1.")
    return levels
