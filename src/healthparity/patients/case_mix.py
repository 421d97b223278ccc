"""A group and its reference, among people who are alike in some columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.groups import Grouping, smallest_group
from healthparity.patients.features import Feature
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates, Kind, undefined_estimates
from healthparity.stats.overlap import Overlap, Statistic, overlap_estimates
from healthparity.stats.splines import knots_of, restricted_cubic

# A number with no more values than this is taken as a category.
_FEW_VALUES = 5
_FEWEST_KNOTS, _MOST_KNOTS = 3, 16


class CaseMix:
    """The people of two groups who can be compared, and their overlap weights.

    A blank is alike to nothing, so its row is left out. So is a row at a level that the other
    group lacks, or beyond the other group's range.

    Attributes:
        pair: The people who are left: the reference as group 0, and the group as group 1.
        dropped: How many rows of the two groups were left out.
        unmatched: How many of those had no blank.
    """

    def __init__(
        self, features: Sequence[Feature], grouping: Grouping, group: int, design: Design
    ) -> None:
        self._features, self._design = features, design
        self._groups = (grouping.codes == group).astype(np.int16)
        both, pair = grouping.beside_reference(group)
        known = ~blank(features)[both]
        shared = known.copy()
        for feature in features:
            shared[known] &= _in_common(feature.take(both[known]), pair.codes[known])
        self._rows, self.pair = both[shared], pair.take(shared)
        self.dropped, self.unmatched = int((~shared).sum()), int((known & ~shared).sum())
        self._both = both
        self._fits: dict[str, Overlap | None] = {}

    def estimates(self, statistic: Statistic) -> Estimates:
        """In the two groups, for their contrast. They are NaN if too few people are alike."""
        fits = [self._fit(name, members) for name, members in statistic.denominators.items()]
        found = None
        if all(fits):
            fitted = list(filter(None, fits))
            found = overlap_estimates(
                statistic, fitted, self._groups, self._design, smallest_group()
            )
        why = f"the groups have fewer than {smallest_group()} comparable people to measure it on"
        kind: Kind = "amount" if statistic.kind == "amount" else "level"
        return found or replace(undefined_estimates(kind, 2, why), metric=statistic.metric)

    def in_common(self, statistic: Statistic) -> float:
        """From 0 to 1, how far the groups overlap in the statistic's denominators."""
        shares = []
        for name, members in statistic.denominators.items():
            if not (fit := self._fit(name, members)):
                return 0
            kept = np.bincount(self._groups[fit.rows]) / np.bincount(
                self._groups[self._both[members[self._both]]]
            )
            shares.append(fit.common * float(kept.min()))
        return min(shares)

    def _fit(self, name: str, members: Bools) -> Overlap | None:
        if name not in self._fits:
            rows = self._rows[members[self._rows]]
            groups, self._fits[name] = self._groups[rows], None
            if np.bincount(groups, minlength=2).min() >= smallest_group():
                columns = [_columns(feature.take(rows), groups) for feature in self._features]
                design = self._design.take(rows)
                self._fits[name] = Overlap.of(rows, np.column_stack(columns), groups, design)
        return self._fits[name]


def blank(features: Sequence[Feature]) -> Bools:
    """The rows that lack a value in any of these."""
    return np.asarray(np.any([np.isnan(feature.values) for feature in features], axis=0))


def _is_category(feature: Feature) -> bool:
    return feature.levels is not None or len(np.unique(feature.values)) <= _FEW_VALUES


def _in_common(feature: Feature, groups: Ints) -> Bools:
    values = feature.values
    theirs, own = values[groups == 0], values[groups == 1]
    if not (len(theirs) and len(own)):
        return np.zeros(len(values), dtype=bool)
    if _is_category(feature):
        return np.isin(values, np.intersect1d(theirs, own))
    low, high = max(theirs.min(), own.min()), min(theirs.max(), own.max())
    return np.asarray((values >= low) & (values <= high))


def _columns(feature: Feature, groups: Ints) -> Floats:
    """An indicator for each level but the first, or a spline that suits the smaller group."""
    values = feature.values
    if _is_category(feature):
        return np.asarray(values[:, None] == np.unique(values)[1:], dtype=float)
    smaller = values[groups == np.bincount(groups).argmin()]
    count = int(np.clip(round(len(smaller) ** (1 / 3)), _FEWEST_KNOTS, _MOST_KNOTS))
    if len(knots := knots_of(smaller, count)) < _FEWEST_KNOTS:  # Most have one value, such as 0.
        knots = knots_of(np.unique(values), count)
    # Quantiles alone would leave no knot between two humps, where the groups' odds change fastest.
    return restricted_cubic(values, (knots + np.linspace(knots[0], knots[-1], len(knots))) / 2)
