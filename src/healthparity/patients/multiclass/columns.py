"""Reads each person's class, and what each model said of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.doubts import MEND
from healthparity.parity.findings import doubt
from healthparity.parity.groups import FEWEST
from healthparity.parity.metrics.classes import CLASS
from healthparity.parity.verdicts import Family
from healthparity.patients.losses import loss_family
from healthparity.patients.multiclass.classes import Classes
from healthparity.patients.outcomes.classes import ClassOutcome
from healthparity.patients.sample import Sample
from healthparity.patients.sample_columns import SampleColumns
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.options import Column, Columns, Value
from healthparity.runtime.record import assume
from healthparity.tables.numbers import numbers
from healthparity.tables.request import Request
from healthparity.tables.table import Table

# The name of a model that has only scores.
_HIGHEST = "highest score"


class ClassColumns:
    """Asks for the outcome, the predictions and the scores, and then reads them."""

    def __init__(
        self,
        request: Request,
        outcome: Column,
        prediction: Columns,
        score: Sequence[str] | Mapping[Value, Column],
        order: Sequence[str],
    ) -> None:
        self.outcome, self._order = request.one(outcome, "outcome"), order
        self._predictions = request.many(prediction, "prediction")
        self._scores = [(name, request.one(one, f"score {name}")) for name, one in _pairs(score)]
        if not self._predictions and not self._scores:
            raise InputError(
                "There is no model to audit.",
                "Add --prediction with a column, or --score CLASS=COLUMN for each class.",
            )
        if self._scores and self._predictions[1:]:
            raise InputError(
                "There are several predictions, so it is not clear whose the scores are.",
                "Give one --prediction, or leave --score out.",
            )

    def read(self, table: Table, sampling: SampleColumns) -> tuple[dict[str, ClassOutcome], Sample]:
        """Each model by name, on the rows that all of them have."""
        classes = Classes(table, self.outcome, self._order, [name for name, _ in self._scores])
        in_order = sorted(self._scores, key=lambda pair: classes.place(pair[0]))
        scores = [numbers(table, column) for _, column in in_order]
        said = {name: classes.predicted(name) for name in self._predictions}
        self._check_unseen(classes, said)
        lacking = {
            f"missing prediction ({name})" if len(said) > 1 else "missing prediction": own < 0
            for name, own in said.items()
        }
        if scores:
            lacking["missing score"] = np.any([np.isnan(score) for score in scores], axis=0)
        sample = _sample(table, sampling, classes, lacking)
        scores = [score[sample.rows] for score in scores]
        said = {name: own[sample.rows] for name, own in said.items()}
        graded, truth = bool(self._order), classes.truth[sample.rows]
        return {
            name: ClassOutcome(classes.names, graded, truth, own, scores)
            for name, own in (said or {_HIGHEST: _highest(scores, graded)}).items()
        }, sample

    def _check_unseen(self, classes: Classes, said: Mapping[str, Ints]) -> None:
        """A class that these people lack is a slip, unless the model knows of it."""
        for name in classes.unseen:
            if not (
                self._scores or any((own == classes.place(name)).any() for own in said.values())
            ):
                raise InputError(
                    f"--order names {quoted(name)}, which is in no outcome and no prediction.",
                    "Correct it, or leave it out.",
                )


def _pairs(score: Sequence[str] | Mapping[Value, Column]) -> list[tuple[str, Column]]:
    if isinstance(score, Mapping):
        return [(str(name), column) for name, column in score.items()]
    given = [score] if isinstance(score, str) else score
    if not isinstance(given, Sequence) or not all(isinstance(x, str) and "=" in x for x in given):
        raise InputError(
            "--score must say which class each column is for.",
            "Write CLASS=COLUMN for every class, as in severe=p_severe. In Python, give a dict.",
        )
    # A class can be called >=3.
    return [(name, column) for name, _, column in (one.rpartition("=") for one in given)]


def _highest(scores: Sequence[Floats], graded: bool) -> Ints:
    """A tie goes to the more severe grade, or else to the class that was named first."""
    top = np.maximum.reduce(scores)
    said, times = np.zeros((2, len(top)), dtype=np.int8)
    for one in range(len(scores))[:: 1 if graded else -1]:
        is_top = scores[one] == top
        said += is_top * (one - said)
        times += is_top
    if ties := np.count_nonzero(times > 1):
        winner = "the more severe" if graded else "the first in --score"
        assume(f"In {ties:,} row(s), classes tie for the highest score, and {winner} was chosen.")
    return said


def _sample(
    table: Table, sampling: SampleColumns, classes: Classes, lacking: Mapping[str, Bools]
) -> Sample:
    """With each class's losses: all of a rare one can go and hardly move a group's share lost."""
    unknown = {"missing outcome": classes.truth < 0}
    sample = sampling.sample(table, {**unknown, **lacking})
    if (kept := ~np.any(list(lacking.values()), axis=0)).all():
        return sample
    whole, losses = sampling.sample(table, unknown), list(sample.losses.measurements)
    findings = list(sample.findings)
    for one, name in enumerate(classes.names):
        rows = classes.truth[whole.rows] == one
        if not (left := kept[whole.rows][rows]).all():
            own, noun = whole.take(rows), f"cases of {quoted(name)}"
            losses += loss_family(own.levels(), own.design, left, rows=noun).measurements
            if (gone := int((~left).sum())) >= FEWEST and gone > left.sum():
                lead = (
                    f"{gone:,} of the {len(left):,} {noun} were excluded, and any that are left "
                    "may not be like them."
                )
                findings.append(doubt("class-lost", lead, MEND, **{CLASS: name}))
    return replace(sample, findings=findings, losses=Family(losses, margin="default"))
