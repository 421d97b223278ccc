"""A recalibration, as it is saved and applied to new rows."""

from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from annotated_types import Gt, Lt
from pydantic import model_validator
from scipy.special import expit

from healthparity.parity.specs import with_ties
from healthparity.patients.saved import Part, Remedy, known_levels, like_shares
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.stats.recalibration import log_odds
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table


class Line(Part):
    """An intercept and a slope, on the log odds."""

    intercept: float = 0
    slope: float = 0


class Scale(Line):
    """From a score that is no risk, or from its logarithm, to the log odds."""

    logs: bool = False
    # Whether a quarter or more of the scores that it was made from were above 1.
    above_one: bool = False


def as_risk(score: Floats, scale: Scale | None, lower_is_positive: bool) -> Floats:
    """The risk of being a case, before any recalibration. With no `scale`, the score is a risk."""
    if scale:
        return np.asarray(
            expit(scale.intercept + scale.slope * (np.log(score) if scale.logs else score))
        )
    return 1 - score if lower_is_positive else score


class Shifts(Part):
    """What each group of one attribute adds to the common line, and what a blank one does."""

    attribute: str
    groups: dict[str, Line]
    blank: Line | None = None

    def for_rows(self, table: Table) -> tuple[Floats, pl.Series]:
        """Each row's intercept and slope, and a warning if its group is blank or has no line."""
        unknown = len(self.groups)
        codes = known_levels(table, self.attribute, self.groups, required=False, otherwise=unknown)
        name, plain = quoted(self.attribute), "the risk is not adjusted for it"
        learnt = "the risk is adjusted as for earlier blanks" if self.blank else plain
        warnings = {
            unknown: f"{name} is a new or rare group, so {plain}",
            -1: f"{name} is blank, so {learnt}",
        }
        for code, warning in warnings.items():
            if count := np.count_nonzero(codes == code):
                assume(f"In {count:,} of {len(codes):,} rows, {warning}.")
        # The code of a blank is -1, so it takes the last line.
        lines = [*self.groups.values(), Line(), self.blank or Line()]
        shifts = np.array([(line.intercept, line.slope) for line in lines])[codes]
        return shifts, pl.Series(codes).replace_strict(
            warnings, default=None, return_dtype=pl.String
        )


class RecalibratedRisk(Remedy):
    """Turns a risk into a recalibrated one and, if there is a threshold, a decision.

    With no `common` line, the risks are left as they are.
    """

    kind: Literal["recalibration"] = "recalibration"
    score: str
    lower_is_positive: bool = False
    # From a score that is no risk to the log odds.
    scale: Scale | None = None
    # On the risk of being a case.
    threshold: Annotated[float, Gt(0), Lt(1)] | None = None
    edge: Annotated[float, Gt(1e-15), Lt(0.5)] = 1e-9
    common: Line | None = None
    shifts: list[Shifts] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.shifts and self.common is None:
            raise ValueError("shifts need a common line")
        if self.scale and (self.scale.slope < 0) != self.lower_is_positive:
            raise ValueError("the slope of the scale goes against lower_is_positive")
        if len({one.attribute for one in self.shifts}) < len(self.shifts):
            raise ValueError("an attribute has shifts twice")
        return self

    def _columns(self) -> list[str]:
        return [self.score, *(one.attribute for one in self.shifts)]

    def _predict(self, table: Table) -> pl.DataFrame:
        score = numbers(table, self.score)
        table.refuse(
            self.score,
            pl.Series(np.isnan(score)),
            "and a missing score is not a low risk",
            "Score those rows, or take them out and decide them by hand.",
        )
        table.refuse(
            self.score,
            pl.Series(((score < 0) | (score > 1)) & (self.scale is None)),
            "and the recalibration was made for risks from 0 to 1",
            "Give the scores on that scale.",
        )
        table.refuse(
            self.score,
            pl.Series((score <= 0) & bool(self.scale and self.scale.logs)),
            "and the recalibration was made for scores above 0",
            "Give the lowest value that can be measured in its place.",
        )
        if self.scale and self.scale.above_one and like_shares(score):
            raise InputError(
                f"{table.place(self.score)} lies between 0 and 1, and the recalibration was made "
                "for larger scores, such as percentages.",
                "Give the scores on that scale.",
            )
        risk = as_risk(score, self.scale, self.lower_is_positive)
        shifts = [one.for_rows(table) for one in self.shifts]
        if self.common:
            common = np.array([self.common.intercept, self.common.slope])
            line = sum((added for added, _ in shifts), common)
            risk = expit(line[..., 0] + line[..., 1] * log_odds(risk, self.edge))
        elif self.threshold is not None:
            risk = with_ties(risk, [self.threshold])
        results = pl.DataFrame({"risk_recalibrated": risk})
        if self.threshold is not None:
            results = results.with_columns(decision=(risk >= self.threshold).astype(np.int8))
        return self._warned(results, [warning for _, warning in shifts])
