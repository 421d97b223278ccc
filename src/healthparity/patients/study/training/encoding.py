"""Features become the columns of a matrix, by rules that only the training rows have shaped."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST, MISSING, smallest_group
from healthparity.parity.specs import range_names
from healthparity.parity.wording.rounding import rounded_down
from healthparity.patients.features import Feature
from healthparity.patients.study.training.specs import FeatureSpec
from healthparity.patients.study.training.terms import (
    OTHER,
    BinsTerm,
    CategoryTerm,
    Features,
    Linear,
    NumberTerm,
    Term,
    relative,
)
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume


@dataclass(frozen=True)
class Encoding:
    """Numbers are standardised, with a missing one at the mean. Levels but the first get a column.

    A feature that is missing in ten rows or more gets one more column to say so.
    """

    terms: Sequence[Term]

    @classmethod
    def fitted(cls, specs: Sequence[FeatureSpec], features: Features, healthy: Bools) -> "Encoding":
        """Learn each feature's term from these rows. One with hardly any values is left out."""
        usable = {spec.column: spec for spec in specs if _has_enough(features[spec.column])}
        for spec in (spec for spec in specs if spec.column not in usable):
            assume(
                f"{quoted(spec.column)} has under {smallest_group()} values, or as few besides its "
                "commonest, in some model's training rows, and is left out of it."
            )
        if not usable:
            raise InputError(
                f"No feature has {smallest_group()} values in the training rows.",
                "Choose other features, or another test set.",
            )
        return cls([_term(spec, features, healthy) for spec in usable.values()])

    def centred(self, features: Features, weights: Floats) -> "Encoding":
        """On the weighted means, so that the average patient is the population's."""
        terms = list(self.terms)
        for i, term in enumerate(terms):
            if isinstance(term, NumberTerm):
                known = ~np.isnan(values := features[term.name].values)
                mean = float(np.average(values[known], weights=weights[known]))
                terms[i] = term.model_copy(update={"mean": mean})
        return Encoding(terms)

    def matrix(self, features: Features) -> Floats:
        """The design matrix, term by term, with no column for the intercept."""
        blocks = [block for term in self.terms for block in _blocks(term, features)]
        return np.vstack(blocks, dtype=float).T

    def labels(self) -> list[tuple[Term, str]]:
        """Each column's term, and its level. A number's own column has no level."""
        return [
            (term, level)
            for term in self.terms
            for level in ([""] if isinstance(term, NumberTerm) else list(term.weights)[1:])
            + ([] if term.if_missing is None else [MISSING])
        ]

    def categories(self) -> list[list[int]]:
        """The sets of columns that each stand for one category, and cannot be averaged."""
        sets: dict[tuple[str, bool], list[int]] = {}
        for i, (term, level) in enumerate(self.labels()):
            measured = isinstance(term, NumberTerm) and not term.yes_or_no
            if level or not measured:
                sets.setdefault((term.name, measured), []).append(i)
        return list(sets.values())

    def linear(self, coefficients: Floats) -> Linear:
        """The model with these coefficients, in the features' own units."""
        weights, terms = iter(coefficients[1:].tolist()), []
        for term in self.terms:
            if isinstance(term, NumberTerm):
                learnt: dict[str, Any] = {"weight": next(weights) / term.sd}
            else:
                learnt = {
                    "weights": {
                        level: next(weights) if i else 0.0 for i, level in enumerate(term.weights)
                    }
                }
            if term.if_missing is not None:
                learnt["if_missing"] = next(weights)
            terms.append(term.model_copy(update=learnt))
        return Linear(intercept=float(coefficients[0]), terms=terms)

    def frame(self, features: Features) -> Any:
        """The columns as they were given, for a pipeline that picks them by name."""
        columns = {}
        for term in Linear(intercept=0, terms=list(self.terms)).inputs():
            feature = features[term.name]
            columns[term.name] = feature.values
            if feature.levels is not None:
                names = np.array([*feature.levels, None], dtype=object)
                columns[term.name] = names[np.nan_to_num(feature.values, nan=-1).astype(int)]
        try:
            import pandas as pd  # type: ignore[import-untyped]
        except ImportError:
            return pl.DataFrame({name: values.tolist() for name, values in columns.items()})
        return pd.DataFrame(columns).fillna(np.nan)


def _has_enough(feature: Feature) -> bool:
    """A mean and a weight would tell of the few who have a value, or any but the commonest."""
    known = feature.values[~np.isnan(feature.values)]
    if len(known) < smallest_group() or feature.levels is not None:
        return len(known) >= smallest_group()
    # If nearly all are the same, that value is the commonest among the first few too.
    first, counts = np.unique(known[: 2 * smallest_group()], return_counts=True)
    return not 0 < np.count_nonzero(known != first[counts.argmax()]) < smallest_group()


def _blocks(term: Term, features: Features) -> Iterator[Floats | Bools]:
    """Each block has a row for each of its columns in the matrix."""
    if isinstance(term, NumberTerm):
        values = features[term.name].values
        yield np.where(np.isnan(values), 0, (values - term.mean) / term.sd)
    else:
        values = term.codes(features)
        levels = values == np.arange(1, len(term.weights))[:, None]
        if term.if_missing is None and np.isnan(values).any():
            # The baseline can be the worst level, which is no guess for a value that is missing.
            yield np.where(np.isnan(values), term.mix()[1:, None], levels)
        else:
            yield levels
    if term.if_missing is not None:
        yield np.isnan(values)


def _term(spec: FeatureSpec, features: Features, healthy: Bools) -> Term:
    feature = features[spec.column]
    known = feature.values[~np.isnan(feature.values)]
    common: dict[str, Any] = {
        "name": feature.name,
        "if_missing": 0.0 if len(feature.values) - len(known) >= smallest_group() else None,
    }
    if feature.levels is not None:
        counts = dict(zip(feature.levels, np.bincount(known.astype(int)).tolist(), strict=False))
        # A rare level's coefficient would be noise, and would tell of its few patients' outcomes.
        rare = sum(count for count in counts.values() if count < smallest_group())
        counts = {level: count for level, count in counts.items() if count >= smallest_group()}
        if rare >= smallest_group() or not counts:
            counts[OTHER] = rare
        levels = sorted(counts, key=lambda level: -counts[level])
        common["shares"] = _shares([counts[level] for level in levels])
        return CategoryTerm(**common, weights=dict.fromkeys(levels, 0.0), takes_others=bool(rare))
    common["low"], common["high"] = usual_range(known)
    if not (spec.cuts or spec.quantiles):
        # 0 and 1 are not scaled, so that they are penalised as "no" and "yes" would be.
        yes_or_no = _is_yes_or_no(known)
        sd = 1 if yes_or_no else known.std() or 1
        return NumberTerm(**common, mean=known.mean(), sd=sd, yes_or_no=yes_or_no)
    expected = _expected(spec, features, healthy) if spec.given else None
    values = relative(feature.values, expected, features)
    own = Feature(feature.name, values)
    cuts = list(spec.cuts) or (own.cut_points if expected else own.midpoints)(spec.quantiles)
    names = ["low", "medium", "high"] if expected and len(cuts) == 2 else range_names(cuts)
    bins = np.searchsorted(cuts, values[~np.isnan(values)], "right")
    common["shares"] = _shares(np.bincount(bins, minlength=len(names)).tolist())
    return BinsTerm(**common, cuts=cuts, weights=dict.fromkeys(names, 0.0), expected=expected)


def _shares(counts: Sequence[int]) -> list[float]:
    return [round(count / sum(counts), 3) for count in counts] if any(counts) else []


def _expected(spec: FeatureSpec, features: Features, healthy: Bools) -> Linear:
    """A least-squares fit on the healthy training rows."""
    rows = healthy & ~np.isnan(features[spec.column].values)
    well = {name: features[name].take(rows) for name in spec.columns}
    enough = FEWEST * len(spec.columns)
    remedy = f"Give it plainly, or cut it, as in {spec.column}:q3."
    if rows.sum() < enough:
        raise InputError(
            f"An expected value for {quoted(spec.column)} needs {enough} healthy training "
            f"rows, not {rows.sum()}.",
            remedy,
        )
    if well[spec.column].values.min() <= 0:
        raise InputError(
            f"{quoted(spec.column)} is not always above 0, so it cannot be a share of its "
            "expected value.",
            remedy,
        )
    encoding = Encoding.fitted([FeatureSpec(name) for name in spec.given], well, rows[rows])
    x = np.column_stack([np.ones(rows.sum()), encoding.matrix(well)])
    return encoding.linear(np.linalg.lstsq(x, well[spec.column].values)[0])


def usual_range(values: Floats) -> tuple[float, float]:
    """Without the few most extreme at each end, as the oldest patient is known by their age.

    It is rounded outwards, so that it reads well.
    """
    if _is_yes_or_no(values):
        return 0, 1
    ordered, inwards = np.sort(values), min(smallest_group(), len(values) // 2) - 1
    low, high = ordered[inwards], ordered[-1 - inwards]
    decimals = 1 - math.floor(math.log10(high - low or abs(high) or 1))
    # A low end keeps its first digit, which tells a value in another unit from a small one.
    own = max(decimals, -math.floor(math.log10(low))) if low > 0 else decimals
    return rounded_down(low, own), -rounded_down(-high, decimals) + 0.0


def _is_yes_or_no(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())
