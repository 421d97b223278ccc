"""One measure in every group, with all that is needed to compare groups on it."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import Design, ratio

Kind: TypeAlias = Literal["rate", "level", "auc", "amount"]


@dataclass(frozen=True)
class Clustered:
    """A second variance, from clusters that cross. No interval is narrower than it makes it.

    Each is by group and group: of the gap between two, and on the diagonal of a group's own
    estimate. An amount's is that of its logarithm.
    """

    variance: Floats
    df: Floats

    def take(self, groups: Ints) -> "Clustered":
        """Some of the groups, in the order given."""
        return Clustered(self.variance[np.ix_(groups, groups)], self.df[np.ix_(groups, groups)])


@dataclass(frozen=True)
class SamplingVariance:
    """The sampling variation of one estimate a group."""

    # As survey software reports it.
    se: Floats
    # Between groups, enlarged where a group rests on few units. Intervals and tests use this.
    covariance: Floats
    df: Floats
    # Each group's variance by source (cases and non-cases, for AUC), and each source's size.
    parts: Floats
    effective_sizes: Floats
    # What the variance gains for each unit that the true value lies below, and above, the estimate.
    variance_gradient: Floats | None = None
    clustered: Clustered | None = None

    @property
    def variance(self) -> Floats:
        """The diagonal of `covariance`, with rounding below zero removed."""
        return np.maximum(self.covariance.diagonal(), 0)

    def scaled(self, factor: Floats) -> "SamplingVariance":
        """Of the estimates times a positive factor each. `se` keeps its scale."""
        gradient = self.variance_gradient
        return replace(
            self,
            covariance=self.covariance * np.outer(factor, factor),
            parts=self.parts * factor[:, None] ** 2,
            variance_gradient=None if gradient is None else gradient * factor[:, None],
        )


@dataclass(frozen=True)
class Estimates:
    """One estimate a group, with its 95% interval from `low` to `high`.

    For an amount, `sampling.covariance` and `sampling.parts` are those of its logarithm, while
    `sampling.se` stays on the scale of the estimate.
    """

    # A rate is compared by score intervals, a level by its difference, an amount by its ratio.
    # An AUC is a level that lies in 0 to 1.
    kind: Kind
    # The denominator, and the smallest count on which the estimate rests.
    n: Ints
    support: Ints
    estimate: Floats
    low: Floats
    high: Floats
    sampling: SamplingVariance
    # Why an estimate is NaN, where it is.
    undefined: str
    # Set by the metric's definition. An estimator does not know what it is used for.
    metric: str = ""
    # Why the estimates have no interval and groups cannot be compared, if that is so.
    biased: str = ""

    def take(self, groups: Ints) -> "Estimates":
        """Some of the groups, in the order given."""
        whole = self.sampling
        sampling = SamplingVariance(
            whole.se[groups],
            whole.covariance[np.ix_(groups, groups)],
            whole.df[groups],
            whole.parts[groups],
            whole.effective_sizes[groups],
            None if whole.variance_gradient is None else whole.variance_gradient[groups],
            whole.clustered and whole.clustered.take(groups),
        )
        names = ("n", "support", "estimate", "low", "high")
        return replace(
            self, sampling=sampling, **{name: getattr(self, name)[groups] for name in names}
        )


def undefined_estimates(kind: Kind, n_groups: int, why: str) -> Estimates:
    """NaN in every group, with no variance."""
    none, unknown = np.zeros(n_groups, dtype=int), np.full(n_groups, np.nan)
    column = unknown[:, None]
    sampling = SamplingVariance(unknown, np.outer(unknown, unknown), unknown, column, column)
    return Estimates(kind, none, none, unknown, unknown, unknown, sampling, why)


def linearised(
    design: Design, cells: Ints, influence: Floats, n_groups: int, sources: int = 1
) -> SamplingVariance:
    """The variance of estimates that move by `influence` for each unit of a row's weight.

    By Taylor linearisation, it is the design's variance of the total influence (Binder, 1983). That
    holds in large samples, for a smooth estimator. A row's cell is its group times `sources`, plus
    its source.
    """
    n_cells = n_groups * sources
    return sampling_variance(
        design,
        design.covariance(cells, n_cells, influence),
        design.effective_sizes(cells, n_cells),
        sources,
    )


def sampling_variance(
    design: Design, plain: Floats, effective_sizes: Floats, sources: int
) -> SamplingVariance:
    """From the covariance of the cells' totals of influence, and what each cell is worth."""
    n_groups = len(effective_sizes) // sources
    enlarged = plain * np.outer(*[np.sqrt(small_sample_factor(effective_sizes))] * 2)

    def by_group(covariance: Floats) -> Floats:
        return np.asarray(covariance.reshape(n_groups, sources, n_groups, sources).sum(axis=(1, 3)))

    sizes = effective_sizes.reshape(n_groups, sources)
    fewest = sizes.min(axis=1)
    reported = by_group(enlarged if design.simple else plain).diagonal()
    return SamplingVariance(
        se=np.where(fewest > 1 + 1e-9, np.sqrt(np.maximum(reported, 0)), np.nan),
        covariance=by_group(enlarged),
        df=design.degrees_of_freedom(fewest),
        parts=np.maximum(enlarged.diagonal(), 0).reshape(n_groups, sources),
        effective_sizes=sizes,
    )


def small_sample_factor(effective_sizes: Floats) -> Floats:
    """n / (n - 1): residuals about a group's own mean understate its variance."""
    return ratio(effective_sizes, np.where(effective_sizes > 1 + 1e-9, effective_sizes - 1, 0), 1)
