"""A loaded table, whose columns are still as the file had them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.record import assume
from healthparity.tables.roles import Roles
from healthparity.tables.text import folded, without_case_rule


@dataclass(frozen=True)
class Conventions:
    """What the user has said about how their files are written."""

    sheet: str | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    # The outcomes and decisions that are negative results, and not the lack of one.
    negative: Sequence[str] = ()
    # How weeks are numbered: "iso" or "mmwr".
    weeks: str | None = None
    # How a line list's rows for one region and date become a count: "sum" or "count".
    line_list: str | None = None
    roles: Roles = field(default_factory=Roles)

    def missing_codes(self, column: str) -> set[str]:
        """The folded codes that are declared missing for this column, or for every column."""
        return self._own_codes(column) | {folded(code) for code in self.missing if "=" not in code}

    def has_no_other_code(self, column: str) -> bool:
        """COLUMN=NA says that what only looks like a code is data. NA for all columns does not."""
        return "na" in self._own_codes(column)

    def _own_codes(self, column: str) -> set[str]:
        key = folded(without_case_rule(column))
        pairs = (declared.rpartition("=") for declared in self.missing if "=" in declared)
        return {folded(code) for name, _, code in pairs if folded(without_case_rule(name)) == key}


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
    # As text, the columns whose empty cells are codes that the file itself declares missing.
    declared_codes: Mapping[str, pl.Series] = field(default_factory=dict)
    # What a statistics package's file calls each column, such as the question that was asked.
    variable_labels: Mapping[str, str] = field(default_factory=dict)

    def has(self, *columns: str) -> bool:
        """Whether all these columns were loaded. One that is only in the header does not count."""
        return all(column in self.frame.columns for column in columns)

    def playing(self, role: str, *usual: str) -> str | None:
        """The column that `--column` gives this role, or else the first of its usual names."""
        return next(filter(self.has, [*self.conventions.roles.names(role), *usual]), None)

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
        labels = self.value_labels.get(column, {})
        # Labels of missing values, such as -9, 99 and Stata's .a, come before and after these.
        count = next(i for i in range(len(labels) + 1) if i + 1 not in labels)
        numbered = count and self.column(column).drop_nulls().unique().to_list()
        is_factor = numbered and set(numbered) <= set(range(1, count + 1))
        return (is_factor and self.by_labels(column)) or self

    def place(self, column: str) -> str:
        """The file and column, as a message about them starts."""
        return f"{self.name}: column {quoted(column)}"

    def cell(self, column: str, row: int) -> str:
        """The start of a message about one cell."""
        return f"{self.place(column)} {self.holds(column, row)}"

    def holds(self, column: str, row: int) -> str:
        """As in "is empty in row 12"."""
        value = self.column(column)[row]
        holds = "is empty" if value is None else f"holds {quoted(value)}"
        return f"{holds} {self.where(row)}"

    def where(self, row: int) -> str:
        """As in "in row 12"."""
        number = self.first_row + row if self.row_numbers is None else self.row_numbers[row]
        return f"for {number}" if isinstance(number, str) else f"in row {number:,}"

    def refuse(self, column: str, bad: pl.Series, problem: str, remedy: str) -> None:
        """Stop at the first cell marked `bad`, if there is one."""
        if bad.any():
            rows = bad.fill_null(False).arg_true()
            others = f" (and {len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
            raise InputError(f"{self.cell(column, rows[0])}{others}, {problem}.", remedy)

    def assume(self, column: str, sentence: str) -> None:
        """Record an assumption about a column. `sentence` goes on from the column's name."""
        assume(f"{self.place(column)} {sentence}")


def is_text(cells: pl.Series) -> bool:
    """Plain or as categories. A type with its own categories is not `== pl.Categorical`."""
    return isinstance(cells.dtype, pl.String | pl.Categorical | pl.Enum)
