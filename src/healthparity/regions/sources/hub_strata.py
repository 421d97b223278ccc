"""Columns such as age group, which part one series of a region from another."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from healthparity.runtime.errors import InputError, listing, quoted, typed
from healthparity.tables.header import UNNAMED
from healthparity.tables.labels import labels
from healthparity.tables.table import Table
from healthparity.tables.text import folded, heading_key

SCENARIOS = ("scenario_id", "scenario")
# Hubs' usual names for such columns.
USUAL = (
    *SCENARIOS,
    "age_group",
    "age",
    "sex",
    "race_ethnicity",
    "variant",
    "clade",
    "pathogen",
    "disease",
)
_TOTAL = re.compile(r"0+ ?\+|0+ ?- ?(99|1\d\d)\+?|all([ _-]\w+)?|total|overall|both( sexes)?")


@dataclass(frozen=True)
class Strata:
    """Which columns are strata, the values that `--where` chooses, and the one to compare by."""

    columns: Collection[str] = USUAL
    # The folded values that a column must hold one of, and those that it must not hold.
    only: Mapping[str, Collection[str]] = field(default_factory=dict)
    never: Mapping[str, Collection[str]] = field(default_factory=dict)
    compared: str | None = None

    @classmethod
    def of(cls, conditions: Sequence[str], declared: Collection[str]) -> "Strata":
        """From each COLUMN=VALUE or COLUMN!=VALUE, split at its first equals sign."""
        only: dict[str, set[str]] = {}
        never: dict[str, set[str]] = {}
        for text in conditions:
            column, equals, value = text.partition("=")
            if not equals:
                raise InputError(
                    f"--where {quoted(text)} names no value.",
                    "Write COLUMN=VALUE, as in age_group=0-130.",
                )
            side = never if column.endswith("!") else only
            side.setdefault(column.removesuffix("!").strip(), set()).add(folded(value))
        return cls({*USUAL, *map(heading_key, declared)}, only, never)

    @property
    def filtered(self) -> list[str]:
        """The columns that `--where` names."""
        return list({**self.only, **self.never})

    @property
    def named(self) -> list[str]:
        """The columns that the user has named."""
        return [*self.filtered, *filter(None, [self.compared])]

    def matching(self, table: Table, but: str = "") -> pl.Series:
        """Which rows meet every condition, other than on `but` or on a column that is not there."""
        kept = np.ones(len(table.frame), dtype=bool)
        for column in filter(table.has, set(self.filtered) - {but}):
            found = labels(table, column)
            allowed = [
                key in self.only.get(column, [key]) and key not in self.never.get(column, ())
                for key in map(folded, found.names)
            ]
            kept &= np.array([*allowed, column not in self.only])[found.codes]
        return pl.Series(kept)

    def found(self, table: Table) -> set[tuple[str, str]]:
        """The age groups, scenarios and the like that a table's rows are for, unless compared."""
        return {
            (heading_key(name), folded(value))
            for name in table.frame.columns
            if heading_key(name) in self.columns and name != self.compared
            for value in table.column(name).drop_nulls().unique()
        }


def is_total(stratum: str) -> bool:
    """Whether a value stands for everyone, as "00+", "0-130" and "all" do."""
    return bool(_TOTAL.fullmatch(folded(stratum)))


def require_one_stratum(strata: set[tuple[str, str]]) -> None:
    """Refuse (column, value) pairs in which a column, such as age group, has two values."""
    for column in sorted({column for column, _ in strata}):
        if len(values := sorted(value for name, value in strata if name == column)) > 1:
            raise InputError(
                f"The forecasts and the truth are for more than one {column}: "
                f"{listing(map(quoted, values))}.",
                _choose(column, values[0]),
            )


def require_one_series(table: Table, others: Sequence[str], keys: pl.DataFrame) -> None:
    """Rows for two age groups or scenarios are different things, and must not be pooled."""
    for column in others:
        cells = table.column(column)
        if (
            not column.startswith(("row name", UNNAMED))
            and cells.n_unique() > 1
            and keys.with_columns(cells.alias("(other)")).n_unique() > keys.n_unique()
        ):
            values = cells.drop_nulls().unique().sort()
            raise InputError(
                f"{table.place(column)} tells apart rows that are otherwise alike: "
                f"{listing(map(quoted, values))}.",
                _choose(column, values[0]),
            )


def _choose(column: str, value: object) -> str:
    return (
        f"Choose one with --where {typed(column)}={typed(str(value))}, or compare them with "
        f"--group {typed(column)}."
    )


def keys_within(keys: pl.Series, strata: pl.Series) -> pl.Series:
    """A key for each region and stratum, under which the truth is kept and looked up."""
    strata = strata.cast(pl.String)
    return keys.cast(pl.String) + " | " + strata.replace({s: folded(s) for s in strata.unique()})
