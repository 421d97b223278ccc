"""The one way in: any file or frame becomes a `Table`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from healthparity.runtime.errors import InputError
from healthparity.runtime.options import FilePath, Source
from healthparity.runtime.record import note_input
from healthparity.tables.checkboxes import with_checkboxes
from healthparity.tables.delimited import read_delimited
from healthparity.tables.files import existing_file, file_bytes
from healthparity.tables.frames import read_frame, read_lazy, with_pandas_index
from healthparity.tables.header import Wanted
from healthparity.tables.table import Conventions, Table


def read_table(
    source: Source,
    names: Sequence[str],
    conventions: Conventions,
    also: Callable[[str], bool] | None = None,
) -> Table:
    """Load the named columns that the source has, and any whose heading `also` picks."""
    return read_wanted(source, Wanted(names, also), conventions)


def read_wanted(source: Source, wanted: Wanted, conventions: Conventions) -> Table:
    """Load what is `wanted`. Using a column that the source lacks raises `InputError`."""
    wanted = replace(wanted, names=list(dict.fromkeys([*wanted.names, *conventions.roles.names()])))
    if isinstance(source, str | os.PathLike):
        table = _read_file(source, wanted, conventions.sheet)
    else:
        table = read_frame("The table", source, wanted)
    if table.frame.width and table.frame.is_empty():
        raise InputError(f"{table.name} has a header and no rows.", "Export it again.")
    conventions.roles.note(table.frame.columns, table.header)
    return with_checkboxes(replace(table, conventions=conventions), wanted.names)


def _read_file(source: FilePath, wanted: Wanted, sheet: str | None) -> Table:
    name = "Standard input" if source == "-" else Path(source).name
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if name.lower().endswith(".parquet"):  # Scanned where it lies, so that it can be very large.
        return _read_columns(name, existing_file(source), wanted, "Parquet")
    raw = file_bytes(source)
    if suffix in (".rds", ".rda", ".rdata", ".pkl", ".pickle"):
        raise InputError(
            f"{name} holds objects of R or Python, which are not read, as they can run code.",
            "Save the table as Parquet or CSV.",
        )
    if raw.startswith((b"PAR1", b"ARROW1")):
        return _read_columns(name, raw, wanted, "Parquet" if raw.startswith(b"P") else "Arrow")
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from healthparity.tables.workbook import read_workbook

        return read_workbook(name, raw, wanted, sheet)
    if suffix in (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"):
        from healthparity.tables.statistical import read_statistical

        return read_statistical(name, raw, wanted, suffix)
    return read_delimited(name, raw, wanted)


def _read_columns(name: str, source: Path | bytes, wanted: Wanted, kind: str) -> Table:
    try:
        if isinstance(source, Path):
            note_input(source)
        if kind == "Arrow":
            return read_lazy(name, pl.scan_ipc(source), wanted)
        frame = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        rows = frame.select(pl.len()).collect().item()
        frame = with_pandas_index(frame, rows, pl.read_parquet_metadata(source))
        return read_lazy(name, frame, wanted, compact=rows > 15_000_000)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{name} cannot be read as {kind}: {str(error).splitlines()[0]}", "Export it again."
        ) from None
