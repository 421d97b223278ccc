"""Columns that say what a forecast or an observation is about, beyond those that we know."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.tables.labels import labels
from healthparity.tables.table import Table
from healthparity.tables.text import folded, heading_key

_RATE = re.compile(
    r"\b(prop|proportion|rate|pct|perc|percent|percentage|share|per|w?ili)\b|%", re.IGNORECASE
)
# Hubs' usual names for columns that part one series from another.
_STRATA = (
    "age_group",
    "age",
    "scenario_id",
    "scenario",
    "sex",
    "race_ethnicity",
    "variant",
    "clade",
    "pathogen",
    "disease",
)


def is_rate(target: str) -> bool:
    """Whether a target's name says that it is a rate, and not a count."""
    return bool(_RATE.search(target.replace("_", " ")))


def strata_of(table: Table) -> set[tuple[str, str]]:
    """The age groups, scenarios and the like that a table's rows are for."""
    columns = [name for name in table.frame.columns if heading_key(name) in _STRATA]
    return {
        (heading_key(name), folded(value))
        for name in columns
        for value in table.column(name).drop_nulls().unique()
    }


def require_one_stratum(strata: set[tuple[str, str]]) -> None:
    """Refuse (column, value) pairs in which a column, such as age group, has two values."""
    for column in sorted({column for column, _ in strata}):
        if len(values := sorted(value for name, value in strata if name == column)) > 1:
            raise InputError(
                f"The forecasts and the truth are for more than one {column}: "
                f"{listing(map(quoted, values))}.",
                f"Choose one with --where {column}={values[0]}.",
            )


def parse_where(conditions: Sequence[str]) -> dict[str, str]:
    """Each COLUMN=VALUE of `--where`, split at its first equals sign."""
    if bad := [text for text in conditions if "=" not in text]:
        raise InputError(
            f"--where {quoted(bad[0])} names no value.",
            "Write COLUMN=VALUE, as in age_group=0-130.",
        )
    return {column: value for column, _, value in (text.partition("=") for text in conditions)}


def matching_rows(table: Table, where: Mapping[str, str]) -> pl.Series:
    """Which rows meet every condition. One on a column that the table lacks is ignored."""
    kept = np.ones(len(table.frame), dtype=bool)
    for column in filter(table.has, where):
        found = labels(table, column)
        kept &= np.array([*(folded(name) == folded(where[column]) for name in found.names), False])[
            found.codes
        ]
    return pl.Series(kept)


def first_of(table: Table, names: Sequence[str]) -> str | None:
    """The first of these columns that the table has, or None."""
    return next(filter(table.has, names), None)


def text_of(table: Table, column: str) -> pl.Series:
    """A column's labels as text. A missing value is refused."""
    found = labels(table, column)
    table.refuse(
        column,
        pl.Series(found.codes < 0),
        "which a hub's file must have",
        "Fill it in, or remove the row.",
    )
    return pl.Series(found.names, dtype=pl.String).gather(found.codes)


def require_one_series(table: Table, others: Sequence[str], keys: pl.DataFrame) -> None:
    """Forecasts for two age groups or scenarios are different things, and must not be pooled."""
    for column in others:
        cells = table.column(column)
        if (
            cells.n_unique() > 1
            and keys.with_columns(cells.alias("(other)")).n_unique() > keys.n_unique()
        ):
            values = cells.drop_nulls().unique().sort()
            raise InputError(
                f"{table.place(column)} tells apart rows that are otherwise alike: "
                f"{listing(map(quoted, values))}.",
                f"Choose one with --where {column}={values[0]}.",
            )
