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
    # The outcomes and decisions that are negative results, and not the lack of one.
    negative: Sequence[str] = ()

    def missing_codes(self, column: str) -> set[str]:
        """The folded codes that are declared missing for this column, or for every column."""
        codes = set()
        for declared in self.missing:
            name, equals, code = declared.rpartition("=")
            if not equals or folded(name) == folded(column):
                codes.add(folded(code))
        return codes

    def has_no_other_code(self, column: str) -> bool:
        """Declaring NA, which is missing anyway, says that what only looks like a code is data."""
        return "na" in self.missing_codes(column)


@dataclass(frozen=True)
class Table:
    """The loaded columns, with what a message needs to name the file, column and row."""

    name: str
    header: Sequence[str]
    frame: pl.DataFrame
    conventions: Conventions = field(default_factory=Conventions)
    first_row: int = 1
    # The number that a spreadsheet would show beside each row, or its name, if not simply counted.
    row_numbers: pl.Series | None = None
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)
    # The file has semicolons or decimal commas, so a point in it may set off thousands.
    point_in_doubt: bool = False

    def has(self, *columns: str) -> bool:
        """Whether all these columns were loaded. One that is only in the header does not count."""
        return all(column in self.frame.columns for column in columns)

    def column(self, name: str) -> pl.Series:
        """The cells as loaded. An unknown name is an `InputError` that suggests a near one."""
        try:
            return self.frame.get_column(name)
        except pl.exceptions.ColumnNotFoundError:
            raise InputError(
                f"{self.name} has no column {quoted(name)}.",
                suggestion(name, filter(None, self.header), "columns"),
            ) from None

    def cells(self, column: str) -> pl.Series:
        """Without its name, which polars would take for a pattern if it were such as ^a$."""
        return self.column(column).alias("cell")

    def missing_codes(self, column: str) -> set[str]:
        """Those declared, and the codes of any value labels that were."""
        declared, labels = self.conventions.missing_codes(column), self.value_labels.get(column, {})
        return declared | {folded(code) for code, x in labels.items() if folded(x) in declared}

    def take(self, rows: pl.Series) -> "Table":
        """Some rows, by position, which keep their numbers for messages."""
        numbers = rows + self.first_row if self.row_numbers is None else self.row_numbers[rows]
        return replace(self, frame=self.frame.select(pl.all().gather(rows)), row_numbers=numbers)

    def by_labels(self, column: str) -> "Table | None":
        """With the column's value labels in place of its codes, if every code in it has one."""
        if not (labels := self.value_labels.get(column)):
            return None
        cells = self.column(column)
        names = {code: labels.get(code) for code in cells.drop_nulls().unique()}
        if None in names.values():
            return None
        absent = self.missing_codes(column)
        kept = {code: name for code, name in names.items() if folded(code) not in absent}
        text = cells.replace_strict(kept, default=None, return_dtype=pl.String)
        others = {name: own for name, own in self.value_labels.items() if name != column}
        return replace(self, frame=self.frame.with_columns(text), value_labels=others)

    def text(self, column: str) -> pl.Series:
        """A column of names, which a statistics package may keep as labelled codes."""
        return (self.by_labels(column) or self).column(column).cast(pl.String)

    def decoded(self, column: str) -> "Table":
        """R's factors and Stata's encode number a column's values from 1, anew in each file."""
        codes = set(self.value_labels.get(column, ()))
        return (codes == set(range(1, len(codes) + 1)) and self.by_labels(column)) or self

    def place(self, column: str) -> str:
        """The file and column, as a message about them starts."""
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
        """Record an assumption about a column. `sentence` goes on from the column's name."""
        assume(f"{self.place(column)} {sentence}")
