"""Columns that describe patients: each is a number or a category."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import MISSING
from healthparity.parity.specs import MOST_GROUPS, labels_of, range_names
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.tables.numbers import holds_numbers, numbers
from healthparity.tables.table import Table

AS_CATEGORY = ":category"


@dataclass(frozen=True)
class Feature:
    """A category's values index `levels`. A missing value of either kind is NaN."""

    name: str
    values: Floats
    levels: Sequence[str] | None = None

    def take(self, rows: Ints | Bools | slice) -> "Feature":
        """The same column, for these rows only."""
        return replace(self, values=self.values[rows])

    def binned(self, most: int = 5) -> tuple[list[str], Ints]:
        """Names and codes of a few levels, the last of which is for missing values."""
        if self.levels is not None:
            return self.cut_at(None)
        ordered = self._ordered()
        if np.count_nonzero(ordered[1:] != ordered[:-1]) >= most:
            return self.cut_at(_cut_points(ordered, most))
        distinct = np.unique(ordered)
        codes = np.where(np.isnan(self.values), np.nan, np.searchsorted(distinct, self.values))
        return Feature(self.name, codes, [f"{value:g}" for value in distinct]).cut_at(None)

    def cut_at(self, points: Sequence[float] | None) -> tuple[list[str], Ints]:
        """As `binned`, at these points. A category takes none."""
        names = range_names(points) if points else self.levels or []
        codes = sum(self.values >= point for point in points) if points else self.values
        return [*names, MISSING], np.where(np.isnan(self.values), len(names), codes).astype(int)

    def midpoints(self, parts: int) -> list[float]:
        """Quantiles, each midway between two values. Rounding them would follow the unit."""
        distinct = np.unique(ordered := self._ordered())
        if len(distinct) < 2:
            return self.cut_points(parts)
        above = np.searchsorted(distinct, _quantiles(ordered, parts))
        above = np.unique(above[above > 0] if above.any() else 1)
        return [float(f"{point:.8g}") for point in (distinct[above - 1] + distinct[above]) / 2]

    def cut_points(self, parts: int) -> list[float]:
        """Quantiles, rounded so that they read well and are no one patient's value."""
        return _cut_points(self._ordered(), parts)

    def _ordered(self) -> Floats:
        return np.sort(self.values[~np.isnan(self.values)])


def _quantiles(ordered: Floats, parts: int) -> Floats:
    places = np.ceil((len(ordered) - 1) * (np.arange(1, parts) / parts))
    return np.asarray(ordered[places.astype(int)])


def _cut_points(ordered: Floats, parts: int) -> list[float]:
    if not len(ordered):
        return [0]
    least, most = ordered[0], ordered[-1]
    rounded = _quantiles(ordered, parts).round(2 - int(np.floor(np.log10(most - least or 1))))
    points = sorted({float(point) for point in rounded if point > least})
    return points or [float(ordered[ordered > least].min(initial=most))]


def read_features(table: Table, specs: Sequence[str], rows: Bools | slice) -> list[Feature]:
    """A specification is a column, one cut as groups are (`age:40,65`), or `code:category`."""
    features = []
    for given in specs:
        spec = given if table.has(given) else given.removesuffix(AS_CATEGORY)
        if table.has(given) and holds_numbers(table, spec):
            try:
                feature = Feature(spec, numbers(table, spec))
            except InputError as error:
                other = f"If it is a category, give it as {quoted(spec + AS_CATEGORY)}."
                raise InputError(str(error), other) from None
        else:
            found = labels_of(table, spec)
            if len(found.names) > min(MOST_GROUPS, max(20, len(found.codes) // 2)):
                raise InputError(
                    f"{table.place(spec)} has {len(found.names):,} categories, as an "
                    "identifier would.",
                    "Leave it out, or merge its categories.",
                )
            feature = Feature(spec, np.where(found.codes < 0, np.nan, found.codes), found.names)
        if np.isnan((feature := feature.take(rows)).values).all():
            raise InputError(f"{table.place(spec)} has no values.", "Leave it out.")
        features.append(feature)
    return features


def standardised(features: Sequence[Feature]) -> Floats:
    """A matrix in which each feature counts alike. A missing number is put at the mean."""
    columns = []
    for feature in features:
        known = ~np.isnan(feature.values)
        if feature.levels is not None:
            codes = feature.binned()[1]
            columns += [(codes == code) * 1.0 for code in np.unique(codes)]
        elif not known.any():
            columns.append(np.zeros(len(known)))
        else:
            centred = np.where(known, feature.values - feature.values[known].mean(), 0)
            columns.append(centred / (feature.values[known].std() or 1))
    return np.column_stack(columns)
