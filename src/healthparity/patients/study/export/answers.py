"""Reads new patients' answers. A bad cell costs its own row a decision, and no other row."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.patients.features import Feature
from healthparity.patients.saved import known_levels
from healthparity.patients.study.export.questions import Question
from healthparity.patients.study.training.terms import OTHER
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.table import Table

# Each sentence, with the rows of which it is true.
Reasons = dict[str, Bools]


@dataclass(frozen=True)
class Answers:
    """One column, why some rows get no decision from it, and why some get a caution."""

    feature: Feature
    stops: Reasons
    cautions: Reasons


def read_answers(table: Table, column: str, question: Question) -> Answers:
    """A value that cannot be used is NaN in the feature."""
    cautions: Reasons = {}
    if question.kind == "choice":
        levels = list(question.answers)
        values, stops = _choices(table, column, levels)
        feature = Feature(column, values, levels)
    else:
        read = _ones_and_zeros if question.kind == "yes-no" else _numbers
        values, stops = read(table, column)
        impossible = question.impossible(values)
        stops[f"{column} is {_not_taken(question)}"] = impossible
        feature = Feature(column, np.where(impossible, np.nan, values))
        if question.usual:
            low, high = question.usual
            cautions[f"{column} is outside {low:g} to {high:g}"] = question.unusual(feature.values)
    blank = np.isnan(feature.values) & ~any_of(stops, len(values))
    if question.optional:
        cautions[f"{column} is missing, and the decision could be different with it"] = blank
    else:
        stops[f"{column} is missing"] = blank
    return Answers(feature, stops, cautions)


def any_of(reasons: Reasons, rows: int) -> Bools:
    """The rows that have a reason."""
    return np.asarray(np.any([np.zeros(rows, dtype=bool), *reasons.values()], axis=0))


def _not_taken(question: Question) -> str:
    if question.answers or not question.possible:
        return f"not {listing(question.answers, word='or')}"
    low, high = question.possible
    unit = f" {question.unit}" if question.unit else ""
    return f"not within {low:g} to {high:g}{unit}, so check the value and its unit"


def _choices(table: Table, column: str, levels: list[str]) -> tuple[Floats, Reasons]:
    named = [level for level in levels if level != OTHER]
    codes = known_levels(table, column, named, required=False, otherwise=len(named))
    places = [*map(levels.index, named), levels.index(OTHER) if OTHER in levels else np.nan, np.nan]
    unknown = (codes == len(named)) & (OTHER not in levels)
    reason = f"{column} is not {listing(map(quoted, named), word='or')}"
    return np.array(places, dtype=float)[codes], {reason: unknown}


def _ones_and_zeros(table: Table, column: str) -> tuple[Floats, Reasons]:
    if not holds_numbers(table, column) and column not in table.value_labels:
        return _choices(table, column, ["0", "1"])
    values, stops = _numbers(table, column)
    if not (values == 0).any():  # Then 1 may mean no, and no row is safe.
        problem = "and the model was trained on 0 for no and 1 for yes"
        table.refuse(column, pl.Series(values == 2), problem, "Code it in that way.")
    return values, stops


class _BadCells(Exception):
    def __init__(self, rows: Bools, error: InputError) -> None:
        self.rows, self.error = rows, error


class _Naming(Table):
    """Says which cells it refuses, so that the others can be read without them."""

    def refuse(self, column: str, bad: pl.Series, problem: str, remedy: str) -> None:
        try:
            super().refuse(column, bad, problem, remedy)
        except InputError as error:
            raise _BadCells(bad.fill_null(False).to_numpy(), error) from None


def _numbers(table: Table, column: str) -> tuple[Floats, Reasons]:
    """If most of a column is unreadable, the fault is the file's, and is raised."""
    cells = table.cells(column)
    filled, unread = cells.is_not_null().to_numpy(), np.zeros(len(cells), dtype=bool)
    while True:
        rest = cells.clone().scatter(np.flatnonzero(unread), None) if unread.any() else cells
        frame = table.frame.with_columns(rest.alias(column))
        try:
            values = numbers(replace(_Naming(**vars(table)), frame=frame), column)
        except _BadCells as bad:
            rows = bad.rows & filled & ~unread
            if 2 * rows.sum() > filled.sum():
                # One comma or percent sign makes all the plain numbers look like the odd ones.
                marked = rest.cast(pl.String).str.contains("[,%]").fill_null(False).to_numpy()
                rows = marked & ~rows
            else:
                assume(" ".join(str(bad.error).splitlines()))
            if not rows.any():
                raise bad.error from None
            unread |= rows
        else:
            return values, {f"{column} is not a number, or looks like a code for missing": unread}
