"""An outcome with several classes or grades, with a model's choice among them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Figure, labelled
from healthparity.parity.metrics.classes import (
    BALANCED_ACCURACY,
    BALANCED_UNDER_TRIAGE,
    CLASS,
    FAR_OVER_TRIAGE,
    FAR_UNDER_TRIAGE,
    KAPPA,
    OVER_TRIAGE,
    UNDER_TRIAGE,
)
from healthparity.parity.metrics.decisions import (
    ACCURACY,
    NPV,
    PPV,
    PREVALENCE,
    SELECTION_RATE,
    SENSITIVITY,
    SPECIFICITY,
)
from healthparity.parity.metrics.scores import AUC
from healthparity.parity.wording.rounding import interval, number
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.outcomes.interface import Measured, Outcome, Part
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import listing
from healthparity.stats.blocks import counted
from healthparity.stats.class_auc import one_against_one_auc
from healthparity.stats.classes import against_rest, classes_of, share_called, square_table
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design, ratio

_RATES = (PREVALENCE, SELECTION_RATE, SENSITIVITY, SPECIFICITY, PPV, NPV)


@dataclass(frozen=True)
class ClassOutcome(Outcome):
    """Each person's class, and the one that the model chose.

    Attributes:
        names: The classes. Grades run from the least severe to the most.
        graded: Whether they are grades.
        truth: Each person's place in `names`.
        said: The place of the class that the model gave them.
        scores: The model's score for each class, or none.
    """

    keys = (CLASS,)

    names: Sequence[str]
    graded: bool
    truth: Ints
    said: Ints
    scores: Sequence[Floats] = ()

    def take(self, rows: Ints | Bools | slice) -> Self:
        """Some of the people."""
        scores = [score[rows] for score in self.scores]
        return replace(self, truth=self.truth[rows], said=self.said[rows], scores=scores)

    def judged(self) -> Collection[str]:
        """Those that do not move with a group's mix of classes."""
        return [BALANCED_ACCURACY.name, BALANCED_UNDER_TRIAGE.name, AUC.name]

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        """All classes together, each class against the rest, and the table of each group."""
        k = len(self.names)
        present = np.flatnonzero(counted(self.truth, k)).tolist()
        for grouping in groupings:
            groups = (grouping.codes, grouping.n_groups, design)
            table = square_table(self.truth, self.said, k, *groups)
            estimates = [
                ACCURACY.named(share_called(table, way=0)),
                BALANCED_ACCURACY.estimate(table, present),
                KAPPA.estimate(table, self.graded),
            ]
            if self.graded:
                estimates += [UNDER_TRIAGE.estimate(table), OVER_TRIAGE.estimate(table)]
                estimates.append(BALANCED_UNDER_TRIAGE.estimate(table, [i for i in present if i]))
            if self.scores:
                scores = {one: self.scores[one] for one in present}
                estimates.append(AUC.named(one_against_one_auc(scores, self.truth, *groups)))
            parts = [self._part(table, one, occurs=one in present) for one in range(k)]
            yield Measured(estimates, {"confusion": self._cells(table, grouping)}, parts)

    def doubts(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """Its choices, and any scores, must be shown to beat guessing."""
        advice = "Check that each class is coded alike in the outcome and in the model."
        for about, guessing in ((KAPPA, 0), (AUC, 0.5)):
            found = overall.get(about.name)
            # A class of one person leaves the AUC with no interval, which is no sign of a fault.
            if not found or found.shown_above(guessing) or (about is AUC and found.low is None):
                continue
            value = "unknown"
            if found.estimate is not None:
                value = f"{number(found.estimate)} {interval(found.low, found.high)}"
            lead = (
                f"{subject} is not shown to tell the classes apart: its {about.label} is {value}, "
                f"against {guessing} for guessing."
            )
            return [doubt("no-skill", lead, advice, low=found.low, **{about.name: found.estimate})]
        return []

    def overview(self, subject: str, overall: Mapping[str, Figure]) -> str:
        """How often it is right, and which way it errs."""
        phrases = {
            ACCURACY.name: "is right in {}",
            UNDER_TRIAGE.name: "under-triages {}",
            OVER_TRIAGE.name: "over-triages {}",
            BALANCED_ACCURACY.name: "has a balanced accuracy of {}",
        }
        parts = [
            phrase.format(shown(name, overall[name].estimate))
            for name, phrase in phrases.items()
            if name in overall
        ]
        return f"{subject} {listing(parts)}."

    def _part(self, table: Confusion, one: int, *, occurs: bool) -> Part:
        alone, last = against_rest(table, one), len(self.names) - 1
        estimates, judged = [rate.estimate(alone) for rate in _RATES], [SENSITIVITY.name]
        if self.graded:
            estimates += [UNDER_TRIAGE.estimate(table, one)] if one > 0 else []
            estimates += [OVER_TRIAGE.estimate(table, one)] if one < last else []
            # In the most severe class it is 1 - sensitivity, which is judged already.
            judged += [UNDER_TRIAGE.name] if one < last else []
            # Groups can be put wrong as often, and one of them much further.
            estimates += [FAR_UNDER_TRIAGE.estimate(table, one)] if one > 1 else []
            estimates += [FAR_OVER_TRIAGE.estimate(table, one)] if one < last - 1 else []
            judged += [FAR_UNDER_TRIAGE.name, FAR_OVER_TRIAGE.name]
        return Part({CLASS: self.names[one]}, estimates, judged if occurs else ())

    def _cells(self, table: Confusion, grouping: Grouping) -> pl.DataFrame:
        """The table `confusion`. `share` is of the true class, and is weighted."""
        names, (truth, said) = np.array(self.names), classes_of(table)
        groups = np.flatnonzero(~grouping.withheld & (grouping.counts > 0))
        square = table.totals[groups].reshape(-1, len(names), len(names))
        columns = {
            "group": np.repeat(np.array(grouping.names)[groups], len(truth)),
            "true_class": np.tile(names[truth], len(groups)),
            "predicted_class": np.tile(names[said], len(groups)),
            "n": table.counts[groups].ravel(),
            "share": ratio(square, square.sum(axis=2, keepdims=True)).ravel(),
        }
        return labelled(pl.DataFrame(columns, nan_to_null=True), attribute=grouping.attribute)
