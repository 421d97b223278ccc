"""One file of forecasts, in the hubverse's layout or one like it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.regions.sources.hub_columns import SAMPLE_COLUMNS, Reading, text_of
from healthparity.regions.sources.hub_config import HubConfig
from healthparity.regions.sources.hub_dates import timed
from healthparity.regions.sources.hub_files import ROUND_DATE, ForecastFile, with_constants
from healthparity.regions.sources.hub_strata import require_one_series
from healthparity.regions.sources.hub_targets import Target, is_chosen
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, listing
from healthparity.tables.codes import region_keys
from healthparity.tables.distinct import distinct
from healthparity.tables.labels import labels
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Table
from healthparity.tables.text import MISSING_MARKERS, folded

# A forecast is scored on the first of these that it has.
QUANTILE, SAMPLE, CDF, PMF, MEDIAN, POINT, MEAN, UNSCORED = range(8)
_KINDS = {
    name: kind
    for kind, name in enumerate(["quantile", "sample", "cdf", "pmf", "median", "point", "mean"])
}
_WIDE = re.compile(r"sample[_ ]?\d+", re.IGNORECASE)
TASK = ["model", "target", "key", "stratum", "origin", "end", "horizon"]


@dataclass(frozen=True)
class Contents:
    """What a file holds, for the checks that need every file."""

    # Every target in the file, chosen or not.
    targets: Sequence[str]
    columns: Sequence[str]
    strata: set[tuple[str, str]]


@dataclass(frozen=True)
class Submitted:
    """`tasks` has a row for each forecast. The arrays have a row for each value of one."""

    tasks: pl.DataFrame
    task: Ints
    # A quantile's level, a place in `categories`, or a number for each sample (NaN if unnamed).
    levels: Floats
    values: Floats
    categories: Sequence[str]
    # What is declared of each of the tasks' targets.
    targets: Mapping[str, Target]
    contents: Contents


def read_forecasts(file: ForecastFile, reading: Reading) -> Submitted:
    """A file's forecasts, with tasks only for the targets and strata that are chosen."""
    names, strata = reading.forecast_names(), reading.strata
    known = [*(name for own in names.values() for name in own), *SAMPLE_COLUMNS, *strata.named]
    table = read_table(file.source, known, reading.conventions, bool)
    table = _with_folders(with_constants(table, file.partitions), file.folders, reading.config)
    wide = [name for name in table.frame.columns if _WIDE.fullmatch(name)]
    columns = _columns(table, names, wide=bool(wide))
    ids = [*filter(None, [columns.get("quantile")]), *filter(table.has, SAMPLE_COLUMNS)]
    known += [*wide, *reading.conventions.roles.names()]
    others = [name for name in table.frame.columns if name not in known]
    labelling = [name for role, name in columns.items() if role not in ("value", "quantile")]
    labelling += filter(table.has, [*strata.named, *reading.config.target_columns])
    labelling += [name for name in others if table.column(name).n_unique() <= len(table.frame) // 2]
    # Only the first row of each run is parsed, so a forecast's rows had better stand together.
    starts, lengths = _runs(table.frame, labelling)
    if ids and len(starts) > len(table.frame) // 2:
        table = table.take(_alike_together(table.frame, labelling))
        starts, lengths = _runs(table.frame, labelling)
    heads = table.take(starts)
    runs = _described(heads, columns, file, reading, SAMPLE if wide else None)
    found = runs["target"].unique().to_list()
    wanted = strata.matching(heads)
    if reading.targets:
        chosen = [name for name in found if is_chosen(name, reading.targets)]
        wanted &= runs["target"].is_in(pl.Series(chosen, dtype=pl.String).implode())
    require_one_series(chosen_heads := heads.take(wanted.arg_true()), others, runs.filter(wanted))

    tasks, task = _tasks(runs, wanted)
    contents = Contents(found, table.frame.columns, strata.found(chosen_heads))
    about = {name: reading.config.target(name) for name in found}
    if wide:
        values = np.column_stack([numbers(table, name, signed=True) for name in wide])
        samples = np.tile(np.arange(len(wide), dtype=float), len(values))
        task = np.repeat(task, lengths * len(wide))
        return Submitted(tasks, task, samples, values.ravel(), (), about, contents)
    kinds = np.where(task >= 0, runs["kind"].to_numpy(), UNSCORED)

    def rows_of(*wanted: int) -> Bools:
        return np.repeat(np.isin(kinds, wanted), lengths)

    level = columns.get("quantile", "output_type_id")
    levels = _quantile_levels(table, level, rows_of(QUANTILE))
    categories: Sequence[str] = ()
    if SAMPLE in kinds:
        levels = np.where(rows_of(SAMPLE), _sample_numbers(table, ids), levels)
    if CDF in kinds or PMF in kinds:
        levels, binned = levels.copy(), rows_of(CDF, PMF)
        categories, levels[binned] = _categories(_only(table, level, binned), level)
    table = _with_decimal_of_levels(table, level, rows_of(QUANTILE))
    values = _numbers_in(table, columns["value"], rows_of(*range(UNSCORED)), np.nan)
    return Submitted(tasks, np.repeat(task, lengths), levels, values, categories, about, contents)


def _with_folders(table: Table, folders: Sequence[str], config: HubConfig) -> Table:
    """The scenario hubs part a submission into folders that bear values, and not their columns."""
    values = {}
    for folder in (folder for folder in folders if "=" not in folder):
        declared = (name for name, own in config.task_values.items() if folded(folder) in own)
        usual = "origin_date" if ROUND_DATE.fullmatch(folder) else "target"
        if not table.has(column := next(declared, usual)) and column in values:
            raise InputError(
                f"{table.name} lies in the folders {listing(folders[::-1])}, and nothing says "
                "which column each stands for.",
                "Name them as in target=VALUE, or keep the hub's hub-config beside them.",
            )
        values[column] = folder
    return with_constants(table, values)


def _columns(table: Table, names: Mapping[str, Sequence[str]], *, wide: bool) -> dict[str, str]:
    columns = {role: name for role, own in names.items() if (name := table.playing(role, *own))}
    # CHAP's tables of samples have periods and no origin.
    sampled = wide or any(map(table.has, SAMPLE_COLUMNS))
    needed = {"region": True, "value": not wide, "origin": not (sampled and "date" in columns)}
    if lacking := [role for role, must in needed.items() if must and role not in columns]:
        raise InputError(
            f"{table.name} is not a table of forecasts: it has no "
            f"{listing((names[role][0] for role in lacking), word='or')} column.",
            f"Give files in the hubverse's layout, or name yours with --column {lacking[0]}=NAME.",
        )
    return columns


def _runs(frame: pl.DataFrame, names: Sequence[str]) -> tuple[pl.Series, Ints]:
    """The first row and the length of each run of rows that are equal in these columns."""
    changes = pl.any_horizontal(one.ne_missing(one.shift()) for one in _by_place(frame, names))
    is_start = changes | (pl.int_range(pl.len()) == 0)
    starts = frame.lazy().select(is_start.arg_true()).collect().to_series()
    return starts, np.diff(starts.to_numpy().astype(int), append=len(frame))


def _alike_together(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """An order of the rows that makes long runs. Two equal hashes would only make more runs."""
    rows = frame.select(_by_place(frame, names)).hash_rows().to_frame("hash").with_row_index()
    groups = rows.group_by("hash", maintain_order=True).agg("index")
    return groups["index"].explode(empty_as_null=False)


def _by_place(frame: pl.DataFrame, names: Sequence[str]) -> list[pl.Expr]:
    """Polars would take a name such as ^a$ for a pattern."""
    return [pl.nth(frame.get_column_index(name)) for name in dict.fromkeys(names)]


def _described(
    heads: Table, columns: Mapping[str, str], file: ForecastFile, reading: Reading, kind: int | None
) -> pl.DataFrame:
    """A row for each run: its task, step and kind."""

    def text(names: Sequence[str | None], otherwise: str) -> pl.Series:
        if found := list(filter(None, names)):
            return text_of(heads, *found)
        return pl.repeat(otherwise, len(heads.frame), eager=True)

    config = reading.config
    named_by = reading.target_columns(heads, *reading.forecast_names()["target"])
    runs = timed(
        heads, columns, text(named_by, config.only_target or file.target or "value"), reading
    )
    sampled = any(map(heads.has, SAMPLE_COLUMNS))
    usual = "quantile" if "quantile" in columns else "sample" if sampled else "point"
    written = text([columns.get("kind")], usual)
    kinds = {name: kind or _KINDS.get(folded(name), UNSCORED) for name in written.unique()}
    runs = runs.with_columns(
        model=text([columns.get("model")], file.model),
        key=region_keys(heads, columns["region"]),
        stratum=text([reading.strata.compared], ""),
        kind=written.replace_strict(kinds, return_dtype=pl.Int8),
    )
    # A quantile or a sample of a date or a category has no score here.
    if wordy := [name for name in runs["target"].unique() if not config.target(name).numeric]:
        unscored = pl.col("target").is_in(wordy) & ~pl.col("kind").is_in([CDF, PMF])
        runs = runs.with_columns(
            kind=pl.when(unscored).then(UNSCORED).otherwise("kind").cast(pl.Int8)
        )
    return runs


def _tasks(runs: pl.DataFrame, wanted: pl.Series) -> tuple[pl.DataFrame, Ints]:
    """The forecasts, and the one that each run is scored for. A run that is not used has -1."""
    kept = runs.with_row_index("run").filter(wanted)
    kept = kept.with_columns(pl.col("model", "target", "key", "stratum").cast(pl.Categorical))
    task = np.full(len(runs), -1, dtype=np.int32)
    if kept.select(TASK).hash_rows().n_unique() == len(kept):  # Each forecast is one run.
        task[kept["run"].to_numpy()] = np.arange(len(kept))
        return kept.select(*TASK, "kind", "step"), task
    tasks = kept.group_by(TASK, maintain_order=True).agg("run", pl.min("kind"), pl.first("step"))
    members = tasks.select("run", task=pl.int_range(pl.len()), best="kind")
    members = members.explode("run", empty_as_null=False)
    members = members.filter(runs["kind"].gather(members["run"]) == members["best"])
    task[members["run"].to_numpy()] = members["task"].to_numpy()
    return tasks.drop("run"), task


def _only(table: Table, column: str, rows: Bools) -> Table:
    """Some rows of one column."""
    narrow = replace(table, frame=table.column(column).to_frame())
    return narrow.take(pl.Series(np.flatnonzero(rows)))


def _numbers_in(table: Table, column: str, rows: Bools, elsewhere: float) -> Floats:
    """Only these rows are read: the others can hold names or dates."""
    if rows.all():
        return numbers(table, column, signed=True)
    values = np.full(len(rows), elsewhere)
    if rows.any():
        values[rows] = numbers(_only(table, column, rows), column, signed=True)
    return values


def _quantile_levels(table: Table, column: str, is_quantile: Bools) -> Floats:
    levels = _numbers_in(table, column, is_quantile, 0.5)
    if not (levels.min() >= 0 and levels.max() <= 1):
        outside = pl.Series(~((levels >= 0) & (levels <= 1)))
        table.refuse(column, outside, "which is no quantile level", "Give a level from 0 to 1.")
    return levels


def _with_decimal_of_levels(table: Table, column: str, is_quantile: Bools) -> Table:
    """A value such as 307.025 is in no doubt beside a level such as 0.975."""
    if table.conventions.decimal or table.point_in_doubt or not is_quantile.any():
        return table
    level = table.column(column)[int(is_quantile.argmax())]
    if not (isinstance(level, str) and "." in level):
        return table
    return replace(table, conventions=replace(table.conventions, decimal="point"))


def _sample_numbers(table: Table, columns: Sequence[str]) -> Floats:
    """A number for each combination of these columns. It is NaN where all are empty."""
    number, named = np.zeros(len(table.frame)), np.zeros(len(table.frame), dtype=bool)
    for column in columns:
        values, places = distinct(table, column)
        filled = ~values.cast(pl.String).str.to_lowercase().is_in(list(MISSING_MARKERS))
        named |= np.append(filled, False)[places]
        number = number * (len(values) + 1) + places
    return np.where(named, number, np.nan)


def _categories(table: Table, column: str) -> tuple[Sequence[str], Ints]:
    found = labels(table, column)
    unnamed = pl.Series(found.codes < 0)
    table.refuse(column, unnamed, "so its probability is of nothing", "Name the category.")
    return found.names, found.codes
