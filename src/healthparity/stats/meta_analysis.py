"""Random-effects meta-analysis of a figure, or of a gap, that several sites have measured."""

from dataclasses import dataclass, replace

import numpy as np

from healthparity.runtime.arrays import Floats
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Kind
from healthparity.stats.intervals import critical

# A site's own spread counts for half once it rests on this many people.
_TRUSTED_FROM = 100
_LEAST_VARIANCE = 1e-24


@dataclass(frozen=True)
class Pooled:
    """The mean over sites, with `tau`, the standard deviation of the sites' true values."""

    estimate: float
    se: float
    tau: float
    # Each site's share of the mean, and the sampling variance that it was given.
    weights: Floats
    variances: Floats

    @property
    def df(self) -> int:
        """One less than the sites."""
        return len(self.weights) - 1

    @property
    def se_new(self) -> float:
        """Of the true value at a new site."""
        return float(np.hypot(self.se, self.tau))

    def limits(self, se: float) -> Floats:
        """The confidence interval for `se`, and the prediction interval for `se_new`."""
        return np.asarray(self.estimate + np.array([-1, 1]) * critical(self.df) * se)


def random_effects(values: Floats, variances: Floats) -> Pooled:
    """Weights are 1 / (variance + tau^2), with tau^2 by restricted maximum likelihood.

    The standard error is Knapp and Hartung's (2003), but never less than the usual one, as theirs
    vanishes when the sites agree by chance. It is `rma(test = "adhoc")` in R's metafor.
    """
    tau = _reml(values, variances)
    weights = 1 / (variances + tau**2)
    mean = weights @ values / weights.sum()
    scatter = weights @ (values - mean) ** 2 / max(len(values) - 1, 1)
    se = np.sqrt(max(scatter, 1) / weights.sum())
    return Pooled(float(mean), float(se), tau, weights / weights.sum(), variances)


def _reml(values: Floats, variances: Floats) -> float:
    """By ever finer grids, as the likelihood can have two peaks."""
    low, high, steps = 0.0, float(np.ptp(values)), np.linspace(0, 1, 33)
    for _ in range(5):
        taus = low + (high - low) * steps
        weights = 1 / (variances + taus[:, None] ** 2)
        total = weights.sum(axis=1)
        residuals = values - (weights @ values / total)[:, None]
        deviance = (weights * residuals**2 - np.log(weights)).sum(axis=1) + np.log(total)
        best = int(deviance.argmin())
        low, high = taus[max(best - 1, 0)], taus[min(best + 1, len(taus) - 1)]
    return float(taus[best])


def pool_sites(
    kind: Kind, values: Floats, variances: Floats, covariances: Floats, sizes: Floats
) -> tuple[Pooled, Floats]:
    """One group's figure, or its gap from a second, with each group's mean under the same weights.

    Arrays are by site and group, and `covariances` by site. All are on the scale of the values.
    A gap is the difference of the two means. For amounts it is the logarithm of their ratio, and
    the sites enter by its linear approximation, which is unbiased and has room for a value of 0.
    No amount may be 0 at every site.
    """
    signs = np.array([1, -1])[: values.shape[1]]
    if kind != "amount":
        pooled = random_effects(
            values @ signs, _smoothed(kind, values, variances, covariances, sizes)
        )
        return pooled, pooled.weights @ values
    means = np.average(values, axis=0, weights=_worth(sizes))
    # Errors can be ten times as large at one site as at another, with the same ratio.
    level = _site_factor(values / means, sizes)[:, None]
    for _ in range(2):
        scale = level * means
        relative = (values / scale, variances / scale**2, covariances / scale.prod(axis=1))
        pooled = random_effects(relative[0] @ signs, _smoothed(kind, *relative, sizes))
        means = pooled.weights @ (values / level)
    means /= pooled.weights @ (1 / level)
    return replace(pooled, estimate=float(np.log(means) @ signs)), means


def _smoothed(
    kind: Kind, values: Floats, variances: Floats, covariances: Floats, sizes: Floats
) -> Floats:
    """Each site's variance, from its sizes and a spread per person that all sites help to estimate.

    A small site's own variance moves with its estimate, and is 0 at a rate of 0 or 1. As a weight
    it would favour the sites where a small group happened to do well.
    """
    worth, own, total = _worth(sizes), variances * sizes, sizes.sum(axis=0)
    spread = np.average(own, axis=0, weights=worth)
    factor = _site_factor(ratio(own, np.asarray(np.average(own, weights=sizes)), 1), sizes)
    if kind == "rate":  # Two hits and two misses are added, as by Agresti and Coull (1998).
        eased = (np.average(values, axis=0, weights=worth) * total + 2) / (total + 4)
        spread = np.maximum(spread, eased * (1 - eased))
    elif kind == "auc":
        spread = np.maximum(spread, 2 / (total + 4))
    # As in one audit, the smaller group is taken to vary no less than the larger.
    spread = np.maximum(spread, spread[total.argmax()])
    shared = ratio(2 * worth**2 @ covariances, worth**2 @ variances.sum(axis=1), 0)
    return np.asarray(factor * (spread / sizes).sum(axis=1) * (1 - shared)).clip(_LEAST_VARIANCE)


def _worth(sizes: Floats) -> Floats:
    """Mantel and Haenszel's weight: n m / (n + m) for two groups, and n for one."""
    return np.asarray(1 / (1 / sizes).sum(axis=1))


def _site_factor(relative: Floats, sizes: Floats) -> Floats:
    """A site's mean over both groups, drawn towards 1. It says nothing of which group is higher.

    With one group it would move with the estimate, so it is 1.
    """
    if sizes.shape[1] == 1:
        return np.ones(len(sizes))
    total = (relative * sizes).sum(axis=1) + _TRUSTED_FROM
    return np.asarray(total / (sizes.sum(axis=1) + _TRUSTED_FROM))
