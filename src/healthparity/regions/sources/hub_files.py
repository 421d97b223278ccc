"""Finds a hub's folder, and the forecasts, target data and locations in it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from healthparity.regions.sources.hub_config import declared_output_folder
from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume
from healthparity.tables.table import Table

_TABLE = re.compile(r"(\.gz)?\.(csv|tsv|parquet|arrow)(\.gz)?$", re.IGNORECASE)
ROUND_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ROUND = re.compile(rf"^{ROUND_DATE.pattern}-")
_OUTPUT_FOLDERS = ("model-output", "data-processed", "data-forecasts", "submissions")
_TRUTH_FOLDERS = ("target-data", "data-truth")
_LOCATION_FOLDERS = ("auxiliary-data", "data-locations", "supporting-files", "target-data", ".")
_OTHER_FOLDERS = (*_TRUTH_FOLDERS, *_LOCATION_FOLDERS, "hub-config", "model-metadata")
_LOCATIONS = re.compile(r"(locations|population)([-_]\w+)?", re.IGNORECASE)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ForecastFile:
    """A source of forecasts, with what its path says. That counts where it has no such column."""

    source: Source
    model: str = "model"
    # As in DATE-survstat-influenza-MODEL.csv.
    target: str | None = None
    # The values of partitions that do not name their column, as in MODEL/2024-01-06/inc hosp/.
    folders: Sequence[str] = ()
    # The values of those that do, as in origin_date=2024-01-06/.
    partitions: Mapping[str, str | None] = field(default_factory=dict)


def _path(source: Source) -> Path | None:
    if isinstance(source, str | os.PathLike) and source != "-":
        # Links are not followed, as a submission's own name and folder say whose it is.
        return Path(os.path.normpath(Path(source).expanduser().absolute()))
    return None


def _folder(source: Source) -> Path | None:
    path = _path(source)
    return Path(str(source)).expanduser() if path and path.is_dir() else None


def _stem(path: Path) -> str:
    return _TABLE.sub("", path.name)


def _tables_in(folder: Path, pattern: str = "**/*") -> list[Path]:
    found = (path for path in folder.glob(pattern) if _TABLE.search(path.name) and path.is_file())
    return sorted(
        path
        for path in found
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _output_folder(root: Path) -> Path | None:
    names = filter(None, [declared_output_folder(root), *_OUTPUT_FOLDERS])
    return next((root / name for name in names if (root / name).is_dir()), None)


def _root(source: Source) -> Path | None:
    """The hub that a path is, or is among the submissions of."""
    if (path := _path(source)) is None:
        return None
    if any((path / name).is_dir() for name in ("hub-config", *_TRUTH_FOLDERS, *_OUTPUT_FOLDERS)):
        return path
    for parent in path.parents:
        could_be = (parent / "hub-config").is_dir() or path.relative_to(parent).parts[0] in (
            _OUTPUT_FOLDERS
        )
        if could_be and (output := _output_folder(parent)) and path.is_relative_to(output):
            return parent
    return None


def hub_roots(sources: Sequence[Source]) -> list[Path]:
    """The folder of each hub that the sources belong to."""
    return sorted(set(filter(None, map(_root, sources))))


def forecast_files(sources: Sequence[Source]) -> list[ForecastFile]:
    """A folder gives the files that are named or placed as submissions are."""
    files = []
    for source in sources:
        output = (root := _root(source)) and _output_folder(root)
        folder = _folder(source)
        found = [source] if folder is None else _submissions(_output_folder(folder) or folder)
        files += [_described(one, output) for one in found]
    if not files:
        raise InputError("There are no forecasts to read.", "Give a hub's folder, or its files.")
    return files


def _submissions(folder: Path) -> list[Path]:
    tables = [
        path
        for path in _tables_in(folder)
        if path.relative_to(folder).parts[0] not in _OTHER_FOLDERS
    ]
    if not tables:
        raise InputError(
            f"{folder} holds no CSV or Parquet file.", "Give a hub's folder, or its files."
        )
    named = [
        path
        for path in tables
        if ROUND_DATE.match(path.name)
        or f"-{path.parent.name}." in path.name
        or path.name.startswith("part-")
        or "=" in path.relative_to(folder).parent.name
    ]
    if named and len(named) < len(tables):
        others = listing(path.name for path in sorted(set(tables) - set(named)))
        assume(f"{folder.name}: passed over {others}, not named as submissions are.")
    return named or tables


def _described(source: Source, output: Path | None) -> ForecastFile:
    if (path := _path(source)) is None:
        return ForecastFile(source)
    stem = _stem(path)
    name = _ROUND.sub("", stem)
    below = path.parent.relative_to(output).parts if output and output in path.parents else ()
    file = ForecastFile(source, name, partitions=partitions(source))
    # A partitioned submission numbers its parts: MODEL/.../ROUND-MODEL0.parquet.
    for depth, folder in enumerate(path.parents[: max(len(below), 1)]):
        part = r"(-?\d+)?" if depth else ""
        # In a folder "ensemble", ROUND-FluSight-ensemble.csv names a team and not a target.
        target = r"(?:(.+)-)?" if "-" in folder.name else "()"
        if found := re.fullmatch(target + re.escape(folder.name) + part, name):
            between = [parent.name for parent in path.parents[:depth]]
            return replace(
                file,
                model=folder.name,
                target=(found[1] or None) if name != stem else None,
                folders=between,
            )
    if below and (name == stem or len(below) > 1):
        return replace(file, model=below[0], folders=below[1:])
    return file


def partitions(source: Source) -> dict[str, str | None]:
    """The columns that a file keeps in the names of its nearest folders, as Hive writes them."""
    found: dict[str, str | None] = {}
    for folder in path.parents if (path := _path(source)) else ():
        column, equals, value = folder.name.partition("=")
        if not equals or (folder / "hub-config").is_dir():
            break
        found[unquote(column)] = None if value == _NO_VALUE else unquote(value)
    return found


def with_constants(table: Table, values: Mapping[str, str | None]) -> Table:
    """With a column for each of these that the table lacks."""
    added = {
        name: pl.lit(value, pl.String) for name, value in values.items() if not table.has(name)
    }
    return replace(table, frame=table.frame.with_columns(**added)) if added else table


def truth_files(given: Sequence[Source], roots: Sequence[Path]) -> list[Source]:
    """Those given, or else the hubs' own."""
    files: list[Source] = [] if given else [path for root in roots for path in _hubs_truth(root)]
    for source in given:
        folder = _folder(source)
        files += [source] if folder is None else _hubs_truth(folder) or _target_data(folder)
    if not files:
        raise InputError(
            "There is nothing to score the forecasts against.",
            "Add --truth with the hub's target data, or with counts.",
        )
    return files


def _hubs_truth(root: Path) -> list[Path]:
    for name in _TRUTH_FOLDERS:
        if (root / name).is_dir():
            return _target_data(root / name)
    return _tables_in(root, "target-*") if _output_folder(root) else []


def _target_data(folder: Path) -> list[Path]:
    """The hubverse's two data sets, or else what a folder holds beside its older copies."""
    tables = [path for path in _tables_in(folder) if not _LOCATIONS.fullmatch(_stem(path))]
    inside = {path: path.relative_to(folder) for path in tables}
    choices = (
        [p for p in tables if _stem(Path(inside[p].parts[0])) in ("time-series", "oracle-output")],
        [p for p in tables if re.search("time-series|oracle-output", inside[p].as_posix())],
        [p for p in tables if p.parent == folder and p.name.startswith("truth-")],
        [p for p in tables if not {"archive", "snapshots"} & set(inside[p].parts)],
    )
    return next(filter(None, choices), tables)


def file_stem(source: Source) -> str:
    """A file's name without its ending. A frame has none."""
    return _stem(path) if (path := _path(source)) else ""


def locations_files(roots: Sequence[Path]) -> list[Source]:
    """The first hub's own table of locations, if it has one."""
    for folder in (root / name for root in roots for name in _LOCATION_FOLDERS):
        found = [path for path in _tables_in(folder, "*") if _LOCATIONS.fullmatch(_stem(path))]
        if found:
            path = min(found, key=lambda path: len(path.name))
            assume(f"The regions are the hub's own, from {path.name}.")
            return [path]
    return []
