"""A threshold rule, as it is saved and applied to new rows."""

from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import AfterValidator, AllowInfNan, model_validator

from healthparity.parity.groups import Grouping
from healthparity.parity.specs import with_ties
from healthparity.patients.saved import Part, Remedy, known_levels, like_shares
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table


def _not_nan(cut: float) -> float:
    if np.isnan(cut):
        raise ValueError("a cut-off must be a number")
    return cut


# An infinite cut-off flags nobody.
Cut = Annotated[float, AllowInfNan(True), AfterValidator(_not_nan)]


class Cutoffs(Part):
    """One `threshold` for all, or `thresholds` for the groups of `attribute`."""

    threshold: Cut | None = None
    attribute: str | None = None
    thresholds: dict[str, Cut] = {}  # noqa: RUF012

    @classmethod
    def of(cls, rule: str, grouping: Grouping, cuts: Floats) -> "Cutoffs":
        """The saved form of a search's cuts: one threshold if shared, or one by group name."""
        if rule == "shared":
            return cls(threshold=float(cuts[0]))
        return cls(
            attribute=grouping.attribute,
            thresholds={grouping.names[g]: float(cuts[g]) for g in grouping.named},
        )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.threshold is None) != bool(self.thresholds) or bool(self.attribute) != bool(
            self.thresholds
        ):
            raise ValueError("give either threshold, or attribute and thresholds")
        return self

    def require_zero_to_one(self) -> None:
        """For scores from 0 to 1. An infinite cut-off is meant, as it flags nobody or everybody."""
        cuts = self.thresholds.values() if self.threshold is None else [self.threshold]
        for cut in (cut for cut in cuts if np.isfinite(cut) and not 0 <= cut <= 1):
            raise ValueError(f"the cut-off is {cut:g}, and the scores run from 0 to 1")

    def for_rows(self, table: Table, rows: int) -> Floats:
        """The threshold that applies to each row, looked up by group if the rule has several."""
        if self.attribute is None:
            return np.full(rows, self.threshold, dtype=float)
        groups = known_levels(table, self.attribute, self.thresholds, required=True)
        return np.array(list(self.thresholds.values()))[groups]


class ThresholdRule(Remedy):
    """Turns a score into a decision, with no randomness."""

    kind: Literal["threshold rule"] = "threshold rule"
    score: str
    lower_is_positive: bool = False
    # Whether the scores that it was made from all lay in 0 to 1.
    zero_to_one: bool = False
    cutoffs: Cutoffs

    @model_validator(mode="after")
    def _on_the_scale(self) -> Self:
        if self.zero_to_one:
            self.cutoffs.require_zero_to_one()
        return self

    def _columns(self) -> list[str]:
        return [self.score, *filter(None, [self.cutoffs.attribute])]

    def _predict(self, table: Table) -> pl.DataFrame:
        score = numbers(table, self.score)
        table.refuse(
            self.score,
            pl.Series(np.isnan(score)),
            "and a missing score is not a negative result",
            "Score those rows, or take them out and decide them by hand.",
        )
        cuts = self.cutoffs.for_rows(table, len(score))
        self._check_scale(table, score, cuts)
        for cut in set(self.cutoffs.thresholds.values()) or {cuts[0]}:
            score = np.where(cuts == cut, with_ties(score, [cut]), score)
        flagged = score <= cuts if self.lower_is_positive else score >= cuts
        return self._warned(pl.DataFrame({"threshold": cuts, "decision": flagged.astype(np.int8)}))

    def _check_scale(self, table: Table, score: Floats, cuts: Floats) -> None:
        """Percentages where shares were, or the reverse, would give everyone one decision."""
        remedy = "Give the scores on the scale that the rule was made for."
        if self.zero_to_one:  # A linear model can stray a little beyond them.
            problem = "and the rule was made for scores from 0 to 1"
            table.refuse(self.score, pl.Series((score <= -1) | (score > 2)), problem, remedy)
        elif like_shares(score) and 1 < cuts.min() < np.inf:
            raise InputError(
                f"{table.place(self.score)} lies between 0 and 1, and the rule cuts at "
                f"{cuts.min():g} or more.",
                remedy,
            )
