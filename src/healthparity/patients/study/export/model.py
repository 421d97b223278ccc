"""The screening model, as it is saved and applied to new patients."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator
from scipy.special import expit, logit

from healthparity.patients.context.sections import FormText, OutcomeText
from healthparity.patients.saved import Part, Saved
from healthparity.patients.study.export.answers import Answers, Reasons, any_of, read_answers
from healthparity.patients.study.export.groups import BLANK, UNKNOWN, Attribute
from healthparity.patients.study.export.questions import Question, default_question
from healthparity.patients.study.training.terms import (
    OTHER,
    BinsTerm,
    CategoryTerm,
    Features,
    Linear,
    Term,
    require_once,
)
from healthparity.patients.thresholds.rule import Cutoffs
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import listing, quoted
from healthparity.runtime.record import assume
from healthparity.tables.table import Table

Share = Field(gt=0, lt=1)


class Disease(Part):
    """The log odds and the cut-offs, which are on the risk, are both for `prevalence`."""

    outcome: str
    text: OutcomeText = OutcomeText()
    training_prevalence: float = Share
    prevalence: float = Share
    # The 95% interval of a prevalence that came from a count.
    prevalence_interval: tuple[float, float] | None = None
    cutoffs: Cutoffs
    log_odds: Linear
    # Levels of `split_by` that have a model of their own are in `by_level`. Others use `log_odds`.
    split_by: str | None = None
    split_levels: list[str] = []  # noqa: RUF012
    by_level: dict[str, Linear] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        self.cutoffs.require_zero_to_one()
        low, high = self.prevalence_interval or (self.prevalence, self.prevalence)
        if not 0 < low <= self.prevalence <= high < 1:
            raise ValueError("prevalence_interval must hold the prevalence, inside 0 to 1")
        if self.by_level and not (self.split_by and self.by_level.keys() <= set(self.split_levels)):
            raise ValueError("each model in by_level needs split_by, and its level in split_levels")
        common = {(term.name, term.kind == "category") for term in self.log_odds.inputs()}
        for term in (term for linear in self.by_level.values() for term in linear.inputs()):
            if (term.name, term.kind == "category") not in common:
                raise ValueError(f"by_level has {quoted(term.name)}, which log_odds lacks")
        return self

    def value(self, features: Features, levels: Ints) -> Floats:
        """Each row's log odds, from its level's own model where there is one."""
        values = self.log_odds.value(features)
        for i, level in enumerate(self.split_levels):
            if level in self.by_level:
                values = np.where(levels == i, self.by_level[level].value(features), values)
        return values

    @property
    def split(self) -> Attribute | None:
        """What chooses a patient's model."""
        return Attribute.of(self.split_by, self.split_levels) if self.split_by else None

    @property
    def cut_by(self) -> Attribute | None:
        """What chooses a patient's cut-off."""
        spec = self.cutoffs.attribute
        return Attribute.of(spec, self.cutoffs.thresholds) if spec else None

    def inputs(self) -> dict[str, Term]:
        """One term for each column: its own, or else that in an expected value."""
        terms = self.log_odds.inputs()
        return {term.name: next(one for one in terms if one.name == term.name) for term in terms}

    def columns(self) -> list[str]:
        """All that a decision needs."""
        groups = (name for one in (self.split, self.cut_by) if one for name in one.columns)
        return list(dict.fromkeys([*self.inputs(), *groups]))

    def limits(self, answers: Mapping[str, Answers]) -> tuple[Reasons, Reasons]:
        """Why some rows get no decision, and why some get a caution."""
        own = {column: answers[column] for column in self.columns()}
        features = {column: one.feature for column, one in own.items()}
        stops = _joined(one.stops for one in own.values())
        cautions = _joined(one.cautions for one in own.values())
        blank = {name: np.isnan(feature.values) for name, feature in features.items()}
        stopped = any_of(stops, len(next(iter(blank.values()))))
        nothing = np.all([blank[name] for name in self.inputs()], axis=0)
        stops["no feature has a value"] = nothing & ~stopped
        for name, term in self.inputs().items():
            if isinstance(term, CategoryTerm):
                levels = enumerate(features[name].levels or ())
                rare = [i for i, level in levels if level == OTHER or level not in term.weights]
                reason = f"{name} has a value that was rare or absent in training"
                kind = cautions if term.takes_others else stops
                kind[reason] = np.isin(features[name].values, rare)
        for term in self.log_odds.terms:
            if isinstance(term, BinsTerm) and term.expected:
                given = listing(one.name for one in term.expected.terms)
                reason = f"no {term.name} can be expected for that {given}"
                stops[reason] = (term.expected.value(features) <= 0) & ~stopped
        for attribute, needed in ((self.split, False), (self.cut_by, True)):
            if attribute:
                codes = attribute.codes(features)
                lacking = (codes == UNKNOWN) | ((codes == BLANK) & needed)
                reason = f"the model knows no such group by {listing(attribute.columns)}"
                stops = _joined([stops, {reason: lacking & ~stopped}])
        return stops, cautions

    def cuts(self, features: Features) -> Floats | float:
        """Each row's cut-off. A row with no known group has NaN."""
        if (attribute := self.cut_by) is None:
            return float(self.cutoffs.threshold or 0)
        cuts = np.array([*self.cutoffs.thresholds.values(), np.nan, np.nan])
        return cuts[attribute.codes(features)]


class StudyWarning(Part):
    """A finding that goes wherever the model does. After a `fault`, no decision is reliable."""

    kind: Literal["fault", "gap", "other"]
    text: str
    # None if it is about every disease.
    outcome: str | None = None


class ScreeningModel(Saved):
    """Gives each patient a risk and a decision for each disease."""

    kind: Literal["screening model"] = "screening model"
    warnings: list[StudyWarning] = []  # noqa: RUF012
    # By column. Without them, they follow from the diseases' terms, and all are required.
    questions: dict[str, Question] = Field(default_factory=dict)
    diseases: list[Disease] = Field(min_length=1)
    form: FormText = FormText()

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        require_once((disease.outcome for disease in self.diseases), "an outcome")
        defaults = _default_questions(self.diseases)
        if not self.questions:
            self.questions.update(defaults)
        for column in self.questions | defaults:
            own, default = self.questions.get(column), defaults.get(column)
            if not (own and default and own.kind == default.kind):
                raise ValueError(f"the question for {quoted(column)} does not fit the terms")
        return self

    def inputs(self) -> list[Term]:
        """One term for each column that is a feature."""
        terms = _joined_terms(self.diseases)
        return [own[0] for own in terms.values()]

    def undecided(self, table: Table) -> Reasons:
        """Why rows of this table would get no decision for some disease."""
        answers = self._answers(table)
        return _joined(disease.limits(answers)[0] for disease in self.diseases)

    def _columns(self) -> list[str]:
        return list(self.questions)

    def _answers(self, table: Table) -> dict[str, Answers]:
        return {name: read_answers(table, name, one) for name, one in self.questions.items()}

    def _log_odds(self, disease: Disease, features: Features, levels: Ints) -> Floats:
        return disease.value(features, levels)

    def _predict(self, table: Table) -> pl.DataFrame:
        answers, rows = self._answers(table), len(table.frame)
        limits = [disease.limits(answers) for disease in self.diseases]
        columns: dict[str, pl.Series] = {}
        for disease, (own, _) in zip(self.diseases, limits, strict=True):
            columns |= self._results(disease, answers, ~any_of(own, rows))
        stops, cautions = (_joined(each) for each in zip(*limits, strict=True))
        if count := int((stopped := any_of(stops, rows)).sum()):
            assume(f"{count:,} of {rows:,} rows got no decision. The column warning says why.")
        for one in self.warnings:
            assume(f"From the model's study: {one.text}")
            if one.kind == "fault":
                which = f"the {one.outcome} model" if one.outcome else "this model"
                cautions[f"not reliable: the study found a fault in {which}"] = np.ones(rows, bool)
        warning = _sentences(stops | cautions, rows)
        lead = pl.when(pl.Series(stopped)).then(pl.lit("no decision: ")).otherwise(pl.lit(""))
        return pl.DataFrame(columns).with_columns(warning=lead + warning)

    def _results(
        self, disease: Disease, answers: Mapping[str, Answers], decided: Bools
    ) -> dict[str, pl.Series]:
        """They are null in the rows that are not `decided`."""
        features = {name: one.feature.take(decided) for name, one in answers.items()}
        log_odds, flagged = np.full((2, len(decided)), np.nan)
        if decided.any():
            split = disease.split
            levels = split.codes(features) if split else np.full(decided.sum(), BLANK)
            log_odds[decided] = self._log_odds(disease, features, levels)
            flagged[decided] = expit(log_odds[decided]) >= disease.cuts(features)
        risks = {"risk": expit(log_odds)}
        for end, share in zip(("low", "high"), disease.prevalence_interval or (), strict=False):
            risks[f"risk_{end}"] = expit(log_odds + logit(share) - logit(disease.prevalence))
        results = {name: pl.Series(values, nan_to_null=True) for name, values in risks.items()}
        results["decision"] = pl.Series(flagged, nan_to_null=True).cast(pl.Int8)
        return {f"{disease.outcome}_{name}": values for name, values in results.items()}


def _joined_terms(diseases: Sequence[Disease]) -> dict[str, list[Term]]:
    terms: dict[str, list[Term]] = {}
    for name, term in (pair for disease in diseases for pair in disease.inputs().items()):
        terms.setdefault(name, []).append(term)
    return terms


def _default_questions(diseases: Sequence[Disease]) -> dict[str, Question]:
    terms = _joined_terms(diseases)
    attributes = (one for disease in diseases for one in (disease.split, disease.cut_by) if one)
    pieces = [piece for attribute in attributes for piece in attribute.pieces]
    return {
        column: default_question(
            column, terms.get(column, []), [piece for piece in pieces if piece.column == column]
        )
        for column in dict.fromkeys([*terms, *(piece.column for piece in pieces)])
    }


def _joined(several: Iterable[Reasons]) -> Reasons:
    joined: Reasons = {}
    for reason, rows in (pair for reasons in several for pair in reasons.items()):
        joined[reason] = joined.get(reason, False) | rows
    return joined


def _sentences(reasons: Reasons, rows: int) -> pl.Series:
    """Each row's reasons as one text, or null."""
    texts = [
        pl.when(pl.Series(own)).then(pl.lit(text)) for text, own in reasons.items() if own.any()
    ]
    blank = pl.repeat(None, rows, dtype=pl.String)
    return pl.select(
        pl.concat_str([blank, *texts], separator="; ", ignore_nulls=True).replace("", None)
    ).to_series()
