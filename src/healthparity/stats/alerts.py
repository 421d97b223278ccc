"""The estimators that only an audit of alerts needs."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.intervals import critical
from healthparity.stats.means import mean_level, ratio_influence, with_t_interval


def median(values: Floats, groups: Ints, n_groups: int, design: Design) -> Estimates:
    """The weighted median, with Woodruff's (1952) interval: the quantiles at 1/2 +- t se.

    Here se is that of the share below the median. Ties shrink it, so it is held to at least
    1 / (2 sqrt(n)). The median's own variance is the one that the interval's longer arm implies.
    """
    weights = np.ones(len(values)) if design.weights is None else design.weights

    def quantiles(shares: Floats) -> Floats:
        found = np.full(shares.shape, np.nan)
        for group in np.flatnonzero(~np.isnan(shares[0]) & (counted(groups, n_groups) > 0)):
            own, at = groups == group, shares[:, group].clip(0, 1)
            found[:, group] = np.quantile(
                values[own], at, method="inverted_cdf", weights=weights[own]
            )
        return found

    middle = quantiles(0.5 + np.outer([-1e-12, 1e-12], np.ones(n_groups))).mean(axis=0)
    below = mean_level(np.sign(middle[groups] - values) / 2, groups, n_groups, design)
    t, own_se = critical(below.sampling.df), np.sqrt(below.sampling.variance)
    reach = t * np.fmax(own_se, ratio(0.5, np.sqrt(below.n)))
    low, high = quantiles(0.5 + np.array([-reach, reach]))
    se = np.maximum(middle - low, high - middle) / t
    scaled = below.sampling.scaled(ratio(se, own_se, 0))
    np.fill_diagonal(scaled.covariance, se**2)
    sampling = replace(scaled, se=se, parts=se[:, None] ** 2, variance_gradient=None)
    return replace(below, estimate=middle, low=low, high=high, sampling=sampling)


def case_excess(values: Floats, case: Bools, design: Design) -> Estimates:
    """The cases' mean less the non-cases', over everyone, with a t interval by linearisation."""
    classes = case.astype(np.int16)
    means, influence = ratio_influence(values, np.ones(len(values)), classes, 2, design)
    sampling = linearised(design, classes, np.where(case, influence, -influence), 1, sources=2)
    return with_t_interval(np.diff(means), sampling, np.array([len(values)]))
