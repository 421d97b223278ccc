"""A loaded table, whose columns are still as the file had them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.record import assume
from healthparity.tables.text import folded


@dataclass(frozen=True)
class Conventions:
    """What the user has said about how their files are written."""

    sheet: str | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None

    def missing_codes(self, column: str) -> set[str]:
        codes = set()
        for declared in self.missing:
            name, equals, code = declared.rpartition("=")
            if not equals or folded(name) == folded(column):
                codes.add(folded(code))
        return codes


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    frame: pl.DataFrame
    conventions: Conventions = field(default_factory=Conventions)
    first_row: int = 1
    # The number that a spreadsheet would show beside each row, or its name, if not simply counted.
    row_numbers: pl.Series | None = None
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    semicolons: bool = False

    def has(self, *columns: str) -> bool:
        return all(column in self.frame.columns for column in columns)

    def column(self, name: str) -> pl.Series:
        if not self.has(name):
            raise InputError(
                f"{self.name} has no column {quoted(name)}.",
                suggestion(name, filter(None, self.header), "columns"),
            )
        return self.frame.get_column(name)

    def take(self, rows: pl.Series) -> "Table":
        """Some rows, by position, which keep their numbers for messages."""
        numbers = rows + self.first_row if self.row_numbers is None else self.row_numbers[rows]
        return replace(self, frame=self.frame.select(pl.all().gather(rows)), row_numbers=numbers)

    def place(self, column: str) -> str:
        return f"{self.name}: column {quoted(column)}"

    def cell(self, column: str, row: int) -> str:
        """The start of a message about one cell."""
        number = self.first_row + row if self.row_numbers is None else self.row_numbers[row]
        value = self.column(column)[row]
        holds = "is empty" if value is None else f"holds {quoted(value)}"
        where = f"for {number}" if isinstance(number, str) else f"in row {number:,}"
        return f"{self.place(column)} {holds} {where}"

    def refuse(self, column: str, bad: pl.Series, problem: str, remedy: str) -> None:
        """Stop at the first cell marked `bad`, if there is one."""
        if bad.any():
            rows = bad.fill_null(False).arg_true()
            others = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
            raise InputError(f"{self.cell(column, rows[0])}{others}, {problem}.", remedy)

    def assume(self, column: str, sentence: str) -> None:
        assume(f"{self.place(column)} {sentence}")
