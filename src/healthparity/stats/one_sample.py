"""Each group's own figure against a stated value or range."""

import numpy as np
from scipy.special import betainc, ndtri

from healthparity.runtime.arrays import Floats
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import critical, two_sided_p


def p_outside(estimates: Estimates, low: float, high: float) -> Floats:
    """The two-sided p-value against a true value from `low` to `high`, at its nearer end.

    The statistic is t * d / h. Here d is the distance from the estimate to that end, h is the
    distance to the end of its 95% interval on the same side, and t is that interval's critical
    value. So p is 0.05 where the interval touches the range. Amounts are on the log scale. A
    rate's p is never less than twice the tail of the exact binomial test (Clopper and Pearson,
    1934) on its effective sample size.
    """
    estimate, df = estimates.estimate, estimates.sampling.df
    if estimates.sampling.clustered:
        df = np.minimum(df, estimates.sampling.clustered.df.diagonal())
    nearest = np.clip(estimate, low, high)
    points = np.array(
        [estimate, nearest, np.where(nearest > estimate, estimates.high, estimates.low)]
    )
    if estimates.kind == "amount":
        points = np.log(np.where(points > 0, points, np.nan))
    distance, half_width = np.abs(points[1:] - points[0])
    statistic = np.where(distance > 1e-12, critical(df) * ratio(distance, half_width, np.inf), 0)
    p = np.where(np.isnan(distance + half_width), np.nan, two_sided_p(statistic, df))
    if estimates.kind != "rate":
        return p
    size = estimates.sampling.effective_sizes[:, 0]
    hits = estimate * size
    tail = np.where(
        nearest > estimate,
        betainc(size - hits, hits + 1, 1 - nearest),
        betainc(hits, size - hits + 1, nearest),
    )
    exact = two_sided_p(ndtri(np.minimum(tail, 0.5)), df)
    return np.where(distance > 1e-12, np.maximum(p, exact), p)
