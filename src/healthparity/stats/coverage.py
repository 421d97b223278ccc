"""What is special about the share of truths that forecast intervals hold."""

from dataclasses import replace

import numpy as np

from healthparity.stats.contrasts import SecondTest
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import ALPHA, critical
from healthparity.stats.one_sample import p_outside
from healthparity.stats.skewness import score_distance


def with_bursts(shares: Estimates) -> Estimates:
    """Misses come in bursts, so a season with few understates how far coverage can fall.

    A burst multiplies the odds of a miss, so the standard error of a share m of misses goes as
    m (1 - m). As in a score interval, a limit is set by the variance that would hold there.
    """
    if (clustered := shares.sampling.clustered) is None:
        return shares
    misses, t = 1 - np.minimum(shares.estimate[:, None], shares.estimate), critical(clustered.df)
    growth = ratio(2 * (1 - 2 * misses).clip(min=0), misses * (1 - misses), 0)
    gradient = clustered.variance * growth
    distance = score_distance(clustered.variance, gradient, t)
    wider = replace(clustered, variance=(distance / t) ** 2)
    low = np.minimum(shares.low, shares.estimate - distance.diagonal()).clip(min=0)
    return replace(shares, low=low, sampling=replace(shares.sampling, clustered=wider))


def shortfall(shares: Estimates, reference: int, level: float) -> SecondTest:
    """Of each group and the reference, the lower must be shown to be under `level`.

    An interval of small counts holds the truth more often than it says, as its ends count. `p` is
    0 where it is shown, so that this takes nothing from the power of the first test.
    """
    short = p_outside(shares, level, np.inf)
    p = np.where(shares.estimate < shares.estimate[reference], short, short[reference])
    return SecondTest(np.where(p < ALPHA, 0, np.nan_to_num(p, nan=1)))
