"""The screening model, as it is saved and applied to new patients."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator
from scipy.special import expit, logit

from healthparity.patients.features import Feature
from healthparity.patients.saved import Part, Saved, known_levels
from healthparity.patients.study.training.terms import (
    OTHER,
    CategoryTerm,
    Features,
    Linear,
    NumberTerm,
    Term,
    require_once,
)
from healthparity.patients.thresholds.rule import Cutoffs
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.table import Table

Share = Field(gt=0, lt=1)


class Disease(Part):
    """The log odds and the cut-offs, which are on the risk, are both for `prevalence`."""

    outcome: str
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


class ScreeningModel(Saved):
    """Gives each patient a risk and a decision for each disease."""

    kind: Literal["screening model"] = "screening model"
    diseases: list[Disease] = Field(min_length=1)

    @model_validator(mode="after")
    def _each_disease_once(self) -> Self:
        require_once((disease.outcome for disease in self.diseases), "an outcome")
        return self

    def inputs(self) -> list[Term]:
        """One term for each column. Its range is the one that every disease's model has seen."""
        found: dict[str, Any] = {}
        for term in (term for disease in self.diseases for term in disease.log_odds.terms):
            if (
                other := found.setdefault(term.name, term)
            ).kind != "category" and term.kind != "category":
                found[term.name] = other.model_copy(
                    update={"low": max(other.low, term.low), "high": min(other.high, term.high)}
                )
            elif term.kind == other.kind == "category":
                levels = [
                    x
                    for x in other.weights | term.weights
                    if all(x in t.weights or t.takes_others for t in (other, term))
                ]
                both = {
                    "weights": dict.fromkeys(levels, 0.0),
                    "takes_others": other.takes_others and term.takes_others,
                }
                found[term.name] = other.model_copy(update=both)
        for term in (term for disease in self.diseases for term in disease.log_odds.inputs()):
            found.setdefault(term.name, term)
        return list(found.values())

    def _columns(self) -> list[str]:
        others = [
            name
            for disease in self.diseases
            for name in (disease.split_by, disease.cutoffs.attribute)
            if name
        ]
        return [term.name for term in self.inputs()] + others

    def _log_odds(self, disease: Disease, features: Features, levels: Ints) -> Floats:
        return disease.value(features, levels)

    def _predict(self, table: Table) -> pl.DataFrame:
        inputs = self.inputs()
        features = {term.name: _read(table, term) for term in inputs}
        blank = np.asarray(np.isnan([feature.values for feature in features.values()]).all(axis=0))
        if blank.any():
            raise InputError(
                f"{table.name}: data row {np.argmax(blank) + 1:,} has no value for any feature.",
                "Fill it in or take it out. No information is not a negative result.",
            )
        columns: dict[str, Any] = {}
        for disease in self.diseases:
            levels = np.full(len(blank), -1)
            if disease.split_by:
                levels = known_levels(table, disease.split_by, disease.split_levels, required=False)
            log_odds = self._log_odds(disease, features, levels)
            risk = columns[f"{disease.outcome}_risk"] = expit(log_odds)
            for end, share in zip(("low", "high"), disease.prevalence_interval or (), strict=False):
                columns[f"{disease.outcome}_risk_{end}"] = expit(
                    log_odds + logit(share) - logit(disease.prevalence)
                )
            columns[f"{disease.outcome}_decision"] = (
                risk >= disease.cutoffs.for_rows(table, len(risk))
            ).astype(np.int8)
        return pl.DataFrame({**columns, "warning": _warnings(inputs, features)})


def _read(table: Table, term: Term) -> Feature:
    if isinstance(term, NumberTerm) and term.yes_or_no:
        return Feature(term.name, _ones_and_zeros(table, term.name))
    if not isinstance(term, CategoryTerm):
        return Feature(term.name, numbers(table, term.name))
    levels = list(term.weights | {OTHER: 0} if term.takes_others else term.weights)
    codes = known_levels(
        table,
        term.name,
        levels,
        required=False,
        otherwise=levels.index(OTHER) if term.takes_others else None,
    )
    return Feature(term.name, np.where(codes < 0, np.nan, codes), levels)


def _ones_and_zeros(table: Table, column: str) -> Floats:
    if not holds_numbers(table, column) and column not in table.value_labels:
        codes = known_levels(table, column, ["0", "1"], required=False)
        return np.where(codes < 0, np.nan, codes)
    values = numbers(table, column)
    if not (values == 0).any():
        problem = "and the model was trained on 0 for no and 1 for yes"
        table.refuse(column, pl.Series(values == 2), problem, "Code it in that way.")
    return values


def _warnings(inputs: Sequence[Term], features: Features) -> pl.Series:
    """What is unlike anything in training, in each row."""
    reasons = {}
    for term in inputs:
        values = features[term.name].values
        if term.if_missing is None:
            reasons[f"{term.name} is missing, as it hardly ever was in training"] = np.isnan(values)
        if isinstance(term, CategoryTerm) and term.takes_others:
            reasons[f"{term.name} has a value that was rare or absent in training"] = (
                values == list(features[term.name].levels or ()).index(OTHER)
            )
        elif not isinstance(term, CategoryTerm):
            reasons[f"{term.name} is outside {term.low:g} to {term.high:g}"] = (
                values < term.low
            ) | (values > term.high)
    texts = [pl.when(pl.Series(rows)).then(pl.lit(reason)) for reason, rows in reasons.items()]
    blank = pl.repeat(None, len(next(iter(features.values())).values), dtype=pl.String)
    return pl.select(
        pl.concat_str([blank, *texts], separator="; ", ignore_nulls=True).replace("", None)
    ).to_series()
