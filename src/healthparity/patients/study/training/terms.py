"""The terms of a linear model, as they are saved. Each gives its part of the log odds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from healthparity.patients.features import Feature
from healthparity.patients.saved import Part
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import quoted
from healthparity.stats.design import ratio

Features = Mapping[str, Feature]
OTHER = "(other)"


class NumberTerm(Part):
    """`weight` for each unit above `mean`. `low` to `high` is the usual range in training."""

    kind: Literal["number"] = "number"
    name: str
    mean: float
    sd: float
    low: float
    high: float
    yes_or_no: bool = False
    weight: float = 0
    # None if the value was hardly ever missing in training.
    if_missing: float | None = None

    def contribution(self, features: Features) -> Floats:
        """Each row's part of the log odds. A missing value adds `if_missing`, or nothing."""
        values = features[self.name].values
        return np.where(np.isnan(values), self.if_missing or 0, self.weight * (values - self.mean))


class _Levels(Part):
    """A weight for each level. The first is the baseline."""

    name: str
    weights: Annotated[dict[str, float], Field(min_length=1)]
    if_missing: float | None = None
    # Of the training rows, in each level. A model of format 1 has none.
    shares: list[Annotated[float, Field(ge=0, le=1)]] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _a_share_for_each_level(self) -> Self:
        if self.shares and not (len(self.shares) == len(self.weights) and any(self.shares)):
            raise ValueError("there must be one share for each weight")
        return self

    def mix(self) -> Floats:
        """The average patient's part in each level."""
        shares = np.array(self.shares or [1.0] * len(self.weights))
        return np.asarray(shares / shares.sum())

    def codes(self, features: Features) -> Floats:
        """Each row's place in `weights`.

        Any other level counts as `(other)`, or else the baseline.
        """
        feature, place = features[self.name], {level: i for i, level in enumerate(self.weights)}
        lookup = np.array(
            [*(place.get(level, place.get(OTHER, 0)) for level in feature.levels or ()), np.nan]
        )
        return np.asarray(lookup[np.nan_to_num(feature.values, nan=-1).astype(int)])

    def contribution(self, features: Features) -> Floats:
        """A missing value adds `if_missing`, or else what the average patient's does."""
        own = list(self.weights.values())
        weights = np.array([*own, self.mix() @ own if self.if_missing is None else self.if_missing])
        return np.asarray(weights[np.nan_to_num(self.codes(features), nan=-1).astype(int)])


class CategoryTerm(_Levels):
    """A feature whose values are names, with a weight for each."""

    kind: Literal["category"] = "category"
    # Whether training had rare levels, which are not listed. If not, an unlisted level is an error.
    takes_others: bool = False


class BinsTerm(_Levels):
    """A number cut at `cuts`, after division by its `expected` value if there is one."""

    kind: Literal["bins"] = "bins"
    cuts: list[float]
    low: float
    high: float
    expected: "Linear | None" = None

    @model_validator(mode="after")
    def _a_weight_for_each_bin(self) -> Self:
        if len(self.weights) != len(self.cuts) + 1 or self.cuts != sorted(self.cuts):
            raise ValueError("cuts must rise, with one more weight than cuts")
        return self

    def codes(self, features: Features) -> Floats:
        """Each row's bin, or NaN. A value that equals a cut goes in the bin above."""
        values = relative(features[self.name].values, self.expected, features)
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.cuts, values, "right"))


Term = Annotated[NumberTerm | CategoryTerm | BinsTerm, Field(discriminator="kind")]


class Linear(Part):
    """A linear predictor in the features' own units: of log odds, or of an expected value."""

    intercept: float
    terms: list[Term]

    @model_validator(mode="after")
    def _sound_terms(self) -> Self:
        require_once((term.name for term in self.terms), "a term")
        for term in self.terms:
            if not isinstance(term, CategoryTerm) and term.low > term.high:
                raise ValueError(f"for {quoted(term.name)}, low is above high")
        return self

    def value(self, features: Features) -> Floats:
        """The intercept plus every term's contribution, for each row."""
        rows = len(next(iter(features.values())).values)
        return sum(
            (term.contribution(features) for term in self.terms), np.full(rows, self.intercept)
        )

    def inputs(self) -> list[Term]:
        """The terms, and those that expected values rest on."""
        nested = [
            term.expected for term in self.terms if isinstance(term, BinsTerm) and term.expected
        ]
        return [*self.terms, *(term for linear in nested for term in linear.inputs())]


def require_once(names: Iterable[str], role: str) -> None:
    """For a file that was edited by hand, where a copy would count twice or hide the first."""
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{quoted(name)} is {role} twice")


def relative(values: Floats, expected: Linear | None, features: Features) -> Floats:
    """The values as shares of their expected values, or unchanged with no `expected`."""
    return values if expected is None else ratio(values, expected.value(features))


BinsTerm.model_rebuild()
