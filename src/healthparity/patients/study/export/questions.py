"""What a model asks about a patient, and which answers it takes."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from healthparity.patients.context.sections import Conversion
from healthparity.patients.saved import Part
from healthparity.patients.study.export.groups import Piece
from healthparity.patients.study.training.terms import OTHER, CategoryTerm, NumberTerm, Term
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import listing
from healthparity.tables.text import is_numeral, natural_order, without_case_rule

Range = tuple[float, float]
_INPUTS = {
    **dict.fromkeys(("column", "question", "unit", "answers"), pl.String),
    **dict.fromkeys(("usual_low", "usual_high", "possible_low", "possible_high"), pl.Float64),
    **dict.fromkeys(("or_zero", "optional"), pl.Boolean),
}


class Question(Part):
    """One column. Outside `usual` a number gets a caution, and outside `possible` no decision."""

    kind: Literal["number", "yes-no", "choice"]
    text: str
    optional: bool = False
    # Each value that it can have, and its wording, if it has one. A measurement has none.
    answers: dict[str, str | None] = {}  # noqa: RUF012
    unit: str | None = None
    other_units: dict[str, Conversion] = {}  # noqa: RUF012
    usual: Range | None = None
    possible: Range | None = None
    # 0 is possible too. A column can hold it for "not measured", far below every real value.
    or_zero: bool = False

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if any(span and span[0] > span[1] for span in (self.usual, self.possible)):
            raise ValueError("a range must go from low to high")
        if self.kind != "choice" and not all(map(is_numeral, self.answers)):
            raise ValueError("the answers of a number must be numbers")
        if self.kind != "number" and not self.answers:
            raise ValueError("a choice needs answers")
        return self

    def impossible(self, values: Floats) -> Bools:
        """Which of these numbers get no decision. A blank is not among them."""
        if self.answers:
            return ~np.isin(values, list(map(float, self.answers))) & ~np.isnan(values)
        return np.asarray(_outside(values, self.possible) & ~((values == 0) & self.or_zero))

    def unusual(self, values: Floats) -> Bools:
        """Which of these numbers few patients in training came near."""
        return _outside(values, self.usual)


def _outside(values: Floats, span: Range | None) -> Bools:
    low, high = span or (-np.inf, np.inf)
    return (values < low) | (values > high)


def possible_range(usual: Range) -> Range:
    """As far again as the usual range is wide, but a positive measure stops at half its low end.

    Ages of 40 to 79 give 20 to 118. Most slips of unit or of a digit fall outside that.
    """
    low, high = usual
    width = high - low or abs(high) or 1
    least = max(low - width, low / 2) if low >= 0 else low - width
    return float(f"{least:.10g}"), float(f"{high + width:.10g}")


def default_question(column: str, terms: Sequence[Term], pieces: Sequence[Piece]) -> Question:
    """From the column's term in each disease's model, and the attributes that it is part of."""
    text = without_case_rule(column)
    if measured := [term for term in terms if not isinstance(term, CategoryTerm)]:
        if all(isinstance(term, NumberTerm) and term.yes_or_no for term in measured):
            return Question(kind="yes-no", text=text, answers={"0": None, "1": None})
        # The range that every disease's model has seen.
        low, high = max(term.low for term in measured), min(term.high for term in measured)
        usual = min(low, high), max(low, high)
        return Question(kind="number", text=text, usual=usual, possible=possible_range(usual))
    if not terms and any(piece.cuts for piece in pieces):
        return Question(kind="number", text=text)
    named = [term for term in terms if isinstance(term, CategoryTerm)]
    levels = {level for term in named for level in term.weights if level != OTHER}
    levels |= {name for piece in pieces if not piece.cuts for name in piece.names}
    others = [OTHER] if any(term.takes_others or OTHER in term.weights for term in named) else []
    answers = dict.fromkeys([*sorted(levels, key=natural_order), *others])
    return Question(kind="choice", text=text, answers=answers)


def inputs_table(questions: Mapping[str, Question]) -> pl.DataFrame:
    """The table `inputs`. It outlasts a model of the user's own, which cannot be saved."""
    rows = []
    for column, one in questions.items():
        plain = {"0": "no", "1": "yes"} if one.kind == "yes-no" else {}
        texts = {value: text or plain.get(value) for value, text in one.answers.items()}
        answers = listing((f"{k} ({text})" if text else k for k, text in texts.items()), 500, "or")
        ranges = (*(one.usual or (None, None)), *(one.possible or (None, None)))
        rows.append(
            (column, one.text, one.unit, answers or None, *ranges, one.or_zero, one.optional)
        )
    return pl.DataFrame(rows, _INPUTS, orient="row")
