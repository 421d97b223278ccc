"""The one way in: any file or frame becomes a `Table`."""

import gzip
import os
import sys
import tomllib
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from healthparity.runtime.errors import InputError, suggestion
from healthparity.runtime.options import FilePath, Source
from healthparity.runtime.record import note_input
from healthparity.tables.decoding import as_utf8, plain_head
from healthparity.tables.delimited import read_delimited
from healthparity.tables.frames import read_frame, read_lazy, with_pandas_index
from healthparity.tables.header import Wanted
from healthparity.tables.table import Conventions, Table

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TEXT = (".csv", ".tsv", ".txt")
_OBJECTS = (".rds", ".rda", ".rdata", ".pkl", ".pickle")
_ARROW = b"ARROW1"
_STATISTICAL = (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt")


def read_table(
    source: Source,
    names: Sequence[str],
    conventions: Conventions,
    also: Callable[[str], bool] | None = None,
    numbers: Collection[str] = (),
    *,
    also_numbers: bool = False,
    first_will_do: bool = False,
) -> Table:
    """Load the named columns that the source has. Using one that it lacks raises `InputError`.

    Those that will only be used as `numbers` load faster. With `also_numbers`, so do all that
    `also` picks. Two that it picks under one heading are an error, unless the `first_will_do`.
    """
    wanted = Wanted(list(dict.fromkeys(names)), also, first_will_do=first_will_do)
    if conventions.decimal != "comma":
        wanted = replace(wanted, numbers=numbers, also_numbers=also_numbers)
    if isinstance(source, str | os.PathLike):
        table = _read_file(source, wanted, conventions.sheet)
    else:
        table = read_frame("The table", source, wanted)
    if table.frame.width and table.frame.is_empty():
        raise InputError(f"{table.name} has a header and no rows.", "Export it again.")
    return replace(table, conventions=conventions)


def existing_file(source: FilePath) -> Path:
    """The path, with ~ expanded. A folder is refused, and a missing file gets a suggestion."""
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give the path of a file.")
    if not path.exists():
        neighbours = [other.name for other in path.parent.glob("*")] if path.parent.is_dir() else []
        near = suggestion(path.name, neighbours, "files")
        remedy = near if near.startswith("Did") else f"Check the path. This folder is {Path.cwd()}."
        raise InputError(f"There is no file {path}.", remedy)
    return path


def file_bytes(source: FilePath) -> bytes:
    """A file's content, unzipped. Its hash goes into the record of the run."""
    path = None if source == "-" else existing_file(source)
    try:
        raw = path.read_bytes() if path else sys.stdin.buffer.read()
        note_input(path if path and path.is_file() else raw)
        return gzip.decompress(raw) if raw.startswith(_GZIP) else raw
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{source} cannot be read: {error}", "Check that it is whole, and yours to read."
        ) from None


def file_toml(source: FilePath) -> dict[str, Any]:
    """A TOML file's contents, in any encoding that `as_utf8` reads."""
    text = as_utf8(Path(source).name, file_bytes(source)).decode()
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}.", "Mend that line.") from None


def _read_file(source: FilePath, wanted: Wanted, sheet: str | None) -> Table:
    name = "Standard input" if source == "-" else Path(source).name
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    path = None if source == "-" else existing_file(source)
    # These are scanned where they lie, which is faster, and needs no copy in memory.
    if path and path.suffix.lower() == ".parquet":
        note_input(path)
        return _read_parquet(name, path, wanted)
    if path and suffix in _TEXT and _can_reread(path) and (head := plain_head(path)):
        note_input(path)
        return read_delimited(name, path, wanted, head)
    if suffix in _OBJECTS:
        raise InputError(
            f"{name} holds objects of R or Python, which are not read, as they can run code.",
            "Save the table as Parquet or CSV.",
        )
    raw = file_bytes(source)
    if raw.startswith(_PARQUET):
        return _read_parquet(name, raw, wanted)
    if raw.startswith(_ARROW):
        return _read_arrow(name, raw, wanted)
    if raw.startswith(_WORKBOOKS):
        from healthparity.tables.workbook import read_workbook

        return read_workbook(name, raw, wanted, sheet)
    if suffix in _STATISTICAL:
        from healthparity.tables.statistical import read_statistical

        return read_statistical(name, raw, wanted, suffix)
    return read_delimited(name, raw, wanted)


def _can_reread(path: Path) -> bool:
    """A pipe can be read only once, and `file_bytes` says why any other file cannot be."""
    return path.is_file() and os.access(path, os.R_OK)


def _read_parquet(name: str, source: Path | bytes, wanted: Wanted) -> Table:
    try:
        frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        rows = frame.select(pl.len()).collect().item()
        frame = with_pandas_index(frame, rows, pl.read_parquet_metadata(source))
        return read_lazy(name, frame, wanted, compact=rows > 15_000_000)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{name} cannot be read as Parquet: {str(error).splitlines()[0]}", "Export it again."
        ) from None


def _read_arrow(name: str, raw: bytes, wanted: Wanted) -> Table:
    try:
        return read_lazy(name, pl.read_ipc(raw).lazy(), wanted)
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(f"{name} cannot be read as an Arrow file.", "Export it again.") from None
