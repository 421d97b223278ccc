"""The models under audit, as their scores or decisions for each person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST
from healthparity.parity.specs import rounded_again, with_ties
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.blocks import thinned
from healthparity.tables.binary import Binary, decisions
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table


@dataclass(frozen=True)
class Predictions:
    """A high `score` always means a case: one given the other way round is held negated.

    Risks meant for a population of another prevalence have their odds multiplied by `odds_factor`
    to be set against this sample.
    """

    name: str
    score: Floats | None = None
    threshold: float | None = None
    flagged: Bools | None = None
    negated: bool = False
    probability: bool = False
    odds_factor: float = 1.0

    def take(self, rows: Ints | Bools | slice) -> "Predictions":
        """The same model and threshold, for these rows only."""
        score = None if self.score is None else self.score[rows]
        return replace(
            self, score=score, flagged=None if self.flagged is None else self.flagged[rows]
        )

    def as_given(self, scores: Floats) -> Floats:
        """Scores on the user's own scale, undoing the negation if there was one."""
        return -scores if self.negated else scores

    def stated_risk_at(self, scores: Floats) -> Floats:
        """The probability of being a case. A negated score is the probability of not being one."""
        return 1 + scores if self.negated else scores

    def risk_at(self, scores: Floats) -> Floats:
        """The share of cases that these scores would have in this sample, if they were right."""
        risk, factor = self.stated_risk_at(scores), self.odds_factor
        return risk if factor == 1 else factor * risk / (1 + (factor - 1) * risk)

    @property
    def zero_to_one(self) -> bool:
        """Whether every score, as the user gave it, lies from 0 to 1."""
        assert self.score is not None
        ends = self.as_given(np.array([self.score.min(), self.score.max()]))
        return bool(ends.min() >= 0 and ends.max() <= 1)

    @property
    def like_percentages(self) -> bool:
        """Whether the scores may be risks out of 100."""
        given = None if self.score is None else self.as_given(self.score)
        return given is not None and bool(20 < given.max() <= 100 and given.min() >= 0)

    @property
    def risk_threshold(self) -> float | None:
        """The risk at which it flags, if it has one that lies strictly between 0 and 1."""
        if not self.probability or self.threshold is None:
            return None
        return risk if 0 < (risk := self.threshold + self.negated) < 1 else None

    def described(self) -> str:
        """A phrase that names the column and any threshold, on the user's own scale."""
        if self.score is None:
            return f"the decisions in {quoted(self.name)}"
        if self.threshold is None:
            return f"the score {quoted(self.name)}, with no threshold"
        cut, side = (-self.threshold, "under") if self.negated else (self.threshold, "over")
        return f"the score {quoted(self.name)}, positive at {cut:.12g} and {side}"


@dataclass(frozen=True)
class ModelColumns:
    """The columns of scores and of ready decisions, and how to read them."""

    scores: Sequence[str]
    predictions: Sequence[str] = ()
    thresholds: Sequence[float] = ()
    predicted_positive: Sequence[str] = ()
    lower_is_positive: bool = False
    probability: bool | None = False

    def __len__(self) -> int:
        return len(self.scores) + len(self.predictions)

    def each(self) -> list["ModelColumns"]:
        """One for each model, with its own threshold."""
        _check(self.scores, self.predictions, self.thresholds)
        cuts = list(self.thresholds) * len(self.scores)
        return [
            *(
                replace(self, scores=[name], predictions=(), thresholds=cuts[i : i + 1])
                for i, name in enumerate(self.scores)
            ),
            *(replace(self, scores=(), predictions=[name]) for name in self.predictions),
        ]

    def read(self, table: Table, outcome: Binary) -> tuple[list[Predictions], dict[str, Bools]]:
        """The models, and the rows that lack what each needs, by reason."""
        models, lacking = [], {}
        for own in self.each():
            model, blank = (own._score if own.scores else own._decision)(table, outcome)
            reason = f"missing {'score' if own.scores else 'prediction'}"
            lacking[f"{reason} ({model.name})" if len(self) > 1 else reason] = blank
            models.append(model)
        return models, lacking

    def _score(self, table: Table, outcome: Binary) -> tuple[Predictions, Bools]:
        (name,), negated = self.scores, self.lower_is_positive
        values = rounded_again(numbers(table, name))
        if self.thresholds:
            values = with_ties(values, self.thresholds)
        _refuse_two_scales(table, name, values, outcome)
        is_probability = _is_probability(table, name, values, self.probability, negated)
        score = -values if negated else values
        cut = (-1 if negated else 1) * self.thresholds[0] if self.thresholds else None
        flagged = None if cut is None else score >= cut
        return Predictions(name, score, cut, flagged, negated, is_probability), np.isnan(values)

    def _decision(self, table: Table, outcome: Binary) -> tuple[Predictions, Bools]:
        decided = decisions(table, self.predictions[0], outcome, self.predicted_positive)
        return Predictions(self.predictions[0], flagged=decided.yes), ~decided.known


def _check(scores: Sequence[str], predictions: Sequence[str], thresholds: Sequence[float]) -> None:
    if not scores and not predictions:
        raise InputError(
            "There is no model to audit.",
            "Add --score with a column of scores, or --prediction with a column of decisions.",
        )
    if thresholds and not scores:
        raise InputError("--threshold needs a --score to cut.", "Use --score, or leave it out.")
    if len(thresholds) not in (0, 1, len(scores)):
        raise InputError(
            f"There are {len(thresholds)} thresholds for {len(scores)} score(s).",
            "Give one --threshold for all scores, or one for each, in the same order.",
        )
    if both := set(scores) & set(predictions):
        raise InputError(f"{quoted(both.pop())} is both a score and a prediction.", "Choose one.")


def _refuse_two_scales(table: Table, column: str, values: Floats, outcome: Binary) -> None:
    """Where some rows give a risk as a share and some as a percentage, cases grow commoner up to
    1, are rare just past it, and grow commoner again. No real measurement does that."""
    if not 1 < np.fmax.reduce(values) <= 100:
        return
    ends = []
    for rows in ((values > 0) & (values < 1), values > 1):
        if np.count_nonzero(rows := rows & outcome.known) < 3 * FEWEST:
            return
        some = thinned(np.flatnonzero(rows))
        scores, cases = values[some], outcome.yes[some]
        low, high = np.quantile(scores, [1 / 3, 2 / 3])
        ends += [cases[scores <= low], cases[scores >= high]]
    rates, sizes = np.array([(end.mean(), len(end)) for end in ends]).T
    overall = np.average(rates, weights=sizes)
    errors = np.sqrt(overall * (1 - overall) * (1 / sizes[1:] + 1 / sizes[:-1]))
    turns = np.diff(rates) * [1, -1, 1]
    if (turns > 2.5 * errors).all() or (turns < -2.5 * errors).all():
        table.refuse(
            column,
            pl.Series(values > 1),
            "and the outcome follows the values over 1 as it does those under 1, so it seems to "
            "mix percentages and shares",
            "Put all the scores on one scale.",
        )


def _is_probability(
    table: Table, column: str, values: Floats, stated: bool | None, negated: bool
) -> bool:
    if stated is False:
        return False
    outside = (values < 0) | (values > 1)
    if stated:
        table.refuse(
            column, pl.Series(outside), "which is no probability", "Leave --probability out."
        )
    elif outside.any() or not ((values > 0) & (values < 1)).any():
        return False
    else:
        event = "not being a case" if negated else "being a case"
        table.assume(
            column,
            f"lies between 0 and 1, so it was taken as the probability of {event}. "
            "If it is not one, add --no-probability.",
        )
    return True
