"""Each remedy's lines, and the risks that they give people whom they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from healthparity.parity.groups import MISSING, Grouping
from healthparity.patients.recalibrate.saved import Line, Shifts
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.recalibration import Recalibration, fit_recalibration, log_odds

SHARED, PER_GROUP, MULTI_ATTRIBUTE = "shared", "per-group", "multi-attribute"
# Rows this near in log odds are fitted as one, which makes a large table quick.
_BIN_WIDTH = 0.02


def remedies_for(sample: Sample) -> dict[str, Sequence[Grouping]]:
    """The attributes that each remedy needs, the simplest remedy first."""
    remedies: dict[str, Sequence[Grouping]] = {SHARED: []}
    if sample.grouped:
        remedies[PER_GROUP] = sample.groupings[:1]
    if len(sample.groupings) > 1:
        remedies[MULTI_ATTRIBUTE] = sample.groupings
    return remedies


def edge_of(risk: Floats) -> float:
    """What a risk of 0 is taken as: the power of ten below half the least of the other risks.

    Rounded risks would otherwise lie so far out that they set the slope.
    """
    distance = np.minimum(risk, 1 - risk)
    if distance.min() > 0:
        return 1e-9
    nearest = distance.min(where=distance > 0, initial=0.01)
    return float(10.0 ** max(np.floor(np.log10(nearest / 2)), -9))


@dataclass(frozen=True)
class Fitter:
    """The rows, binned by log odds within each combination of groups."""

    x: Floats
    case: Bools
    groupings: Sequence[Grouping]
    people: Floats
    bins: Ints
    # Each bin's mean log odds, and its group under each attribute.
    bin_x: Floats
    bin_groups: Sequence[Ints]

    @classmethod
    def of(cls, risk: Floats, case: Bools, sample: Sample) -> "Fitter":
        """Weights are scaled to the effective sample size, which sets the shrinkage."""
        x, design = log_odds(risk, edge_of(risk)), sample.design
        # A patient's rows are worth one person. A clinic's are not.
        if sample.groupings[0].patients is None:
            design = Design.of(design.weights)
        weights = np.ones(len(x)) if design.weights is None else design.weights
        effective_size = design.effective_sizes(np.zeros(len(x), dtype=np.intp), 1)[0]
        bins = np.round(x / _BIN_WIDTH).astype(np.int64)
        for grouping in sample.groupings:
            cells = bins * grouping.n_groups + grouping.codes
            _, first, bins = np.unique(cells, return_index=True, return_inverse=True)
        bin_x = np.bincount(bins, weights * x) / np.bincount(bins, weights)
        bin_groups = [grouping.codes[first] for grouping in sample.groupings]
        people = weights * effective_size / weights.sum()
        return cls(x, case, sample.groupings, people, bins, bin_x, bin_groups)

    def fit(self, n_attributes: int, rows: Bools | bool = True) -> Recalibration:
        """Lines over the first so many attributes. A group too small to show gets no shift."""
        groupings, own = self.groupings[:n_attributes], self.people * rows
        people = np.bincount(self.bins, own).astype(float)
        cases = np.bincount(self.bins, own * self.case)
        used = people > 0
        fitted = fit_recalibration(
            self.bin_x[used],
            cases[used] / people[used],
            [codes[used] for codes in self.bin_groups[:n_attributes]],
            [grouping.n_groups for grouping in groupings],
            people[used],
        )
        pairs = zip(fitted.shifts, groupings, strict=True)
        return replace(fitted, shifts=[shift * ~one.withheld[:, None] for shift, one in pairs])

    def cross_fitted(self, n_attributes: int, folds: Ints) -> Floats:
        """Each row's risk, from lines that were fitted on the other folds."""
        risk = np.empty(len(folds))
        for fold in range(folds.max() + 1):
            rows = np.flatnonzero(folds == fold)
            groups = [grouping.codes[rows] for grouping in self.groupings[:n_attributes]]
            risk[rows] = expit(self.fit(n_attributes, folds != fold).log_odds(self.x[rows], groups))
        return risk

    def lines(self, n_attributes: int) -> tuple[Line, list[Shifts]]:
        """As they are saved, fitted on every row. Small groups are not named."""
        fitted, saved = self.fit(n_attributes), []
        for grouping, shift in zip(self.groupings[:n_attributes], fitted.shifts, strict=True):
            shown = np.flatnonzero(~grouping.withheld & (grouping.counts > 0))
            lines = {grouping.names[group]: _line(shift[group]) for group in shown.tolist()}
            blank = lines.pop(MISSING, None)
            saved.append(Shifts(attribute=grouping.attribute, groups=lines, blank=blank))
        return _line(fitted.common), saved


def _line(values: Floats) -> Line:
    intercept, slope = values.round(6).tolist()
    return Line(intercept=intercept, slope=slope)
