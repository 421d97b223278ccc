"""A gap between two groups, with both weighted to the people whom they have in common.

A logistic regression gives each person's chance e of being in group 1, from the columns to adjust
for. Members of group 1 are weighted by 1 - e, and those of group 0 by e. These are the overlap
weights of Li, Morgan and Zaslavsky (2018), JASA 113, 390-400. They give both groups exactly the
same mean of every column of the regression, and no weight is above 1.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import expit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.means import ratio_influence
from healthparity.stats.skewness import bounded_variance_gradient, cumulants, mean_variance_gradient
from healthparity.stats.splines import RIDGE, logistic_coefficients, whitening


@dataclass(frozen=True)
class Statistic:
    """A metric, as it takes to measure it under any weights.

    Attributes:
        metric: Its name.
        kind: A `share` lies in 0 to 1, a `level` is signed, and an `amount` is compared by ratio.
        denominators: Who is in each, by a name that tells them apart. The AUC has two: cases and
            non-cases.
        linearise: From some rows, their two groups and their design, each group's estimate and
            each row's influence on it.
        events: The rows from which its precision comes, if not all of the denominator.
    """

    metric: str
    kind: Literal["share", "level", "amount"]
    denominators: Mapping[str, Bools]
    linearise: Callable[[Ints, Ints, Design], tuple[Floats, Floats]]
    events: Bools | None = None


def ratio_of(
    top: Floats | Bools, bottom: Floats | None = None, power: float = 1
) -> Callable[[Ints, Ints, Design], tuple[Floats, Floats]]:
    """A `Statistic.linearise` for a ratio of totals, or else a mean, raised to a power."""

    def linearise(rows: Ints, groups: Ints, design: Design) -> tuple[Floats, Floats]:
        below = np.ones(len(rows)) if bottom is None else bottom[rows]
        estimate, influence = ratio_influence(top[rows], below, groups, 2, design)
        if power == 1:
            return estimate, influence
        return estimate**power, influence * ratio(power * estimate**power, estimate, 0)[groups]

    return linearise


@dataclass(frozen=True)
class Overlap:
    """The weights of one denominator.

    Attributes:
        rows: Its people.
        weights: Each one's chance of being in the other group.
        basis: The regression's columns, made orthonormal.
        curvature: Each row's part in the regression's information: its share times e (1 - e).
        common: The weighted mean of e (1 - e), over its value for groups that are alike. It is 1
            for those, and 0 for groups with nobody in common.
    """

    rows: Ints
    weights: Floats
    basis: Floats
    curvature: Floats
    common: float

    @classmethod
    def of(cls, rows: Ints, columns: Floats, groups: Ints, design: Design) -> "Overlap":
        """`columns`, `groups` and `design` are of these rows. Both groups must have some."""
        shares = np.ones(len(rows)) if design.weights is None else design.weights
        shares = shares / shares.sum()
        basis = np.column_stack([np.ones(len(rows)), columns])
        basis = basis @ whitening(basis, shares)
        chance = expit(basis @ logistic_coefficients(basis, groups == 1, shares))
        curvature, in_group = shares * chance * (1 - chance), shares @ groups
        common = float(curvature.sum() / (in_group * (1 - in_group)))
        # A weight of exactly 0 would leave the top of a ranking with nothing to divide by.
        return cls(rows, np.abs(groups - chance).clip(min=1e-100), basis, curvature, common)

    def residuals(self, influence: Floats) -> Floats:
        """Each row's influence on the gap, allowing for its influence on the weights.

        Stacking the regression's score equations with the estimator's (Li, Thomas and Li, 2019,
        American Journal of Epidemiology 188, 250-257) comes to taking the residuals of the
        influence on the regression's columns, by least squares with the weights `curvature`.
        Residuals are too small by the root of 1 less their leverage, and are divided by that.
        """
        x = self.basis
        inverse = np.linalg.inv((x.T * self.curvature) @ x + RIDGE * np.eye(x.shape[1]))
        leverage = self.curvature * np.einsum("ij,ij->i", x @ inverse, x)
        fitted = x @ (inverse @ ((self.curvature * influence) @ x))
        return np.asarray((influence - fitted) / np.sqrt(1 - leverage.clip(max=0.99)))


def overlap_estimates(
    statistic: Statistic,
    fits: Sequence[Overlap],
    groups: Ints,
    design: Design,
    fewest: int,
) -> Estimates | None:
    """The statistic in groups 0 and 1 under overlap weights, with one fit for each denominator.

    The sampling variance is what each group's rows add to that of the gap, by Taylor linearisation
    under the design. So it serves for their contrast alone, and neither estimate has an interval.
    The result is None if either group is left with the worth of under `fewest` people.
    """
    rows = np.concatenate([fit.rows for fit in fits])
    weights = np.concatenate([fit.weights for fit in fits])
    sizes = [len(fit.rows) for fit in fits]
    groups, design = groups[rows], design.take(rows)
    cells = groups * len(fits) + np.repeat(np.arange(len(fits)), sizes)
    design = (
        Design.of(weights) if design.simple else replace(design, weights=design.weighted(weights))
    )

    counted = slice(None) if statistic.events is None else statistic.events[rows]
    people = (
        replace(design, clusters=None).take(counted).effective_sizes(cells[counted], 2 * len(fits))
    )
    support = people.reshape(2, -1).min(axis=1)
    # Where the groups separate, all weights are near 0, and Kish's size does not see it. Among
    # groups that are alike, the weights of the smaller one sum to half its size or more.
    shared = min(np.bincount(cells, weights).reshape(2, -1).max(axis=0))
    if min(support.min(), 2 * shared) < fewest - 1e-6:
        return None

    estimate, influence = statistic.linearise(rows, groups, design)
    if statistic.kind == "amount":
        influence = influence * ratio(1.0, estimate, 0)[groups]
    parts = np.split(influence, np.cumsum(sizes)[:-1])
    influence = np.concatenate([fit.residuals(own) for fit, own in zip(fits, parts, strict=True)])
    if statistic.kind == "share":
        moments = cumulants(design, groups, 2, influence)
        gradient = bounded_variance_gradient(estimate, moments, support).T
    else:
        gradient = mean_variance_gradient(design, groups, 2, influence)
    sampling = linearised(design, cells, influence, 2, len(fits))
    # Cases and non-cases of one cluster move an AUC in opposite ways, so parts overstate the whole.
    parts_share = ratio(sampling.parts, sampling.parts.sum(axis=1, keepdims=True), 0)
    sampling = replace(sampling, parts=parts_share * sampling.variance[:, None])
    unknown = np.full(2, np.nan)
    return Estimates(
        "auc" if statistic.kind == "share" else statistic.kind,
        np.bincount(groups),
        support.round().astype(int),
        estimate,
        unknown,
        unknown,
        replace(sampling, variance_gradient=gradient),
        "",
        statistic.metric,
    )
