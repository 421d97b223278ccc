"""Files from SPSS, Stata and SAS, with their value labels and declared missing values."""

import io
from dataclasses import replace
from typing import Any

import polars as pl
import pyreadstat

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume
from healthparity.tables.columns import widened
from healthparity.tables.header import Wanted, headings
from healthparity.tables.table import Table

_READERS = {".zsav": "read_sav", ".xpt": "read_xport"}


def read_statistical(name: str, raw: bytes, wanted: Wanted, suffix: str) -> Table:
    """The wanted columns only, by the reader that `suffix` selects."""

    def read(**options: Any) -> Any:
        try:
            reader = getattr(pyreadstat, _READERS.get(suffix, f"read_{suffix[1:]}"))
            return reader(io.BytesIO(raw), output_format="polars", **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            # A transport file names no encoding, so pyreadstat must be told if it is not UTF-8.
            if suffix == ".xpt" and isinstance(error, UnicodeError) and "encoding" not in options:
                assume(f"{name} is not UTF-8 throughout, and was read as Windows-1252.")
                return read(encoding="WINDOWS-1252", **options)
            raise InputError(
                f"{name} cannot be read as a {suffix} file: {error}", "Export it again, or as CSV."
            ) from None

    variables = read(metadataonly=True)[1].column_names
    header = headings(variables)
    chosen = {column: variables[i] for column, i in wanted.positions(header, name).items()}
    if not chosen:
        return Table(name, header, pl.DataFrame())
    used = sorted(set(chosen.values()))
    frame, about = read(usecols=used)
    types, labels = about.readstat_variable_types, about.variable_value_labels
    cells = {column: _as_shown(frame[v], types[v]) for column, v in chosen.items()}
    labels = {column: labels[v] for column, v in chosen.items() if v in labels}
    labels = {c: {code: x for code, x in own.items() if x.strip()} for c, own in labels.items()}
    titles = {c: (about.column_names_to_labels.get(v) or "").strip() for c, v in chosen.items()}
    table = Table(name, header, pl.DataFrame(cells), value_labels=labels, variable_labels=titles)
    if not wanted.everything or suffix == ".xpt":
        return table
    whole = read(usecols=used, user_missing=True)[0]
    declared = {
        column: pl.Series([_missing_code(code) for code in whole[v]], dtype=pl.String)
        for column, v in chosen.items()
        if whole[v].null_count() < frame[v].null_count() or whole[v].dtype == pl.Object
    }
    return replace(table, declared_codes=declared)


def _missing_code(code: object) -> str | None:
    return None if code is None else str(code).removesuffix(".0")


def _as_shown(cells: pl.Series, stored: str) -> pl.Series:
    """These formats hold the identifier 1001 as 1001.0, and Stata holds 0.19 as 0.1899999976."""
    if not cells.dtype.is_float():
        return cells
    if ((cells % 1 == 0) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    return widened(cells.cast(pl.Float32)) if stored == "float" else cells
