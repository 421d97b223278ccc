"""Finds the forecast files and the target data in a hub's folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from healthparity.runtime.errors import InputError, listing
from healthparity.runtime.options import Source
from healthparity.runtime.record import assume

_TABLE = re.compile(r"\.(csv|tsv|parquet|arrow)(\.gz)?$", re.IGNORECASE)
_ROUND = re.compile(r"\d{4}-\d\d-\d\d-")
_OUTPUT_FOLDERS = ("model-output", "data-processed", "data-forecasts")
_OTHER_FOLDERS = ("target-data", "data-truth", "auxiliary-data", "hub-config", "model-metadata")


def _folder(source: Source) -> Path | None:
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        return Path(source).expanduser()
    return None


def _tables_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if _TABLE.search(path.name) and path.is_file())
    return sorted(
        path
        for path in found
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def forecast_files(sources: Sequence[Source]) -> list[Source]:
    """A folder gives the files that are named as submissions are: ROUND-MODEL.csv."""
    files: list[Source] = []
    for source in sources:
        if (folder := _folder(source)) is None:
            files.append(source)
            continue
        root = next((folder / name for name in _OUTPUT_FOLDERS if (folder / name).is_dir()), folder)
        tables = [
            path
            for path in _tables_in(root)
            if path.relative_to(root).parts[0] not in _OTHER_FOLDERS
        ]
        named = [
            path
            for path in tables
            if _ROUND.match(path.name) or f"-{path.parent.name}." in path.name
        ]
        if not tables:
            raise InputError(
                f"{folder} holds no CSV or Parquet file.", "Give a hub's folder, or its files."
            )
        if named and len(named) < len(tables):
            others = listing(path.name for path in tables if path not in named)
            assume(f"{folder.name}: passed over {others}, not named as submissions are.")
        files += named or tables
    if not files:
        raise InputError("There are no forecasts to read.", "Give a hub's folder, or its files.")
    return files


def model_name(source: Source) -> str:
    """For a table with no model column."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return "model"
    path = Path(source).absolute()
    stem = _TABLE.sub("", path.name).removesuffix(".gz")
    return (
        path.parent.name if stem.endswith(f"-{path.parent.name}") else _ROUND.sub("", stem, count=1)
    )


def truth_files(given: Sequence[Source], hubs: Sequence[Source]) -> list[Source]:
    """A folder gives its time series, which has every vintage, or else its oracle output."""
    homes = (
        home
        for hub in map(_folder, hubs)
        if hub
        for home in (
            hub,
            *(
                parent.parent
                for parent in (hub.absolute(), hub.absolute().parent)
                if parent.name in _OUTPUT_FOLDERS
            ),
        )
    )
    beside = {home.resolve() / "target-data" for home in homes if (home / "target-data").is_dir()}
    files: list[Source] = []
    for source in given or sorted(beside):
        if (folder := _folder(source)) is None:
            files.append(source)
            continue
        tables = _tables_in(folder / "target-data" if (folder / "target-data").is_dir() else folder)
        kinds = ("time-series", "oracle-output")
        files += next(
            filter(None, ([path for path in tables if kind in path.as_posix()] for kind in kinds)),
            tables,
        )
    if not files:
        raise InputError(
            "There is nothing to score the forecasts against.",
            "Add --truth with the hub's target data, or with daily counts.",
        )
    return files
