"""Files from SPSS, Stata and SAS, with their value labels and declared missing values."""

import io
from typing import Any

import polars as pl
import pyreadstat

from healthparity.runtime.errors import InputError
from healthparity.tables.frames import widened
from healthparity.tables.header import Wanted, headings
from healthparity.tables.table import Table

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_statistical(name: str, raw: bytes, wanted: Wanted, suffix: str) -> Table:
    """The wanted columns only, by the reader that `suffix` selects."""

    def read(**options: Any) -> Any:
        try:
            reader = getattr(pyreadstat, READERS[suffix])
            return reader(io.BytesIO(raw), output_format="polars", **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise InputError(
                f"{name} cannot be read as a {suffix} file: {error}", "Export it again, or as CSV."
            ) from None

    variables = read(metadataonly=True)[1].column_names
    header = headings(variables)
    chosen = {column: variables[i] for column, i in wanted.positions(header, name).items()}
    if not chosen:
        return Table(name, header, pl.DataFrame())
    frame, about = read(usecols=sorted(set(chosen.values())))
    labels = about.variable_value_labels
    types = about.readstat_variable_types
    return Table(
        name,
        header,
        pl.DataFrame(
            {
                column: _as_shown(frame[variable], types[variable])
                for column, variable in chosen.items()
            }
        ),
        value_labels={column: labels[v] for column, v in chosen.items() if v in labels},
    )


def _as_shown(cells: pl.Series, stored: str) -> pl.Series:
    """These formats hold the identifier 1001 as 1001.0, and Stata holds 0.19 as 0.1899999976."""
    if not cells.dtype.is_float():
        return cells
    if ((cells % 1 == 0) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    return widened(cells.cast(pl.Float32)) if stored == "float" else cells
