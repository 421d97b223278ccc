"""Rounds of forecasts are not independent: a wave that one misses, the next often misses too."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.contrasts import SecondTest
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import ALPHA, critical, two_sided_p
from healthparity.stats.means import mean_share
from healthparity.stats.one_sample import p_outside


def periods_of(rounds: Ints, length: int) -> Ints:
    """Cut rounds, numbered from 0 in order, into runs of at least `length` that are near equal.

    Runs that are longer than the dependence can be taken as independent clusters, which is the
    method of batch means (Carlstein, 1986).
    """
    n_rounds = int(rounds.max(initial=0)) + 1
    return rounds * max(n_rounds // length, 1) // n_rounds


def share_over_periods(hits: Floats, trials: Floats, groups: Ints, n_groups: int) -> Estimates:
    """Each group's mean of its regions' shares, with periods as the independent units.

    `hits` and `trials` have a row for each region and a column for each period.
    """
    region, period = np.nonzero(trials)
    made = trials[region, period]
    design = Design.of(made / trials.sum(axis=1)[region], period)
    return mean_share(hits[region, period] / made, groups[region], n_groups, design)


def less_certain(shares: Estimates, again: Estimates) -> Estimates:
    """Of the same shares by two designs, take the larger variance and the fewer df."""
    variance = np.maximum(shares.sampling.variance, again.sampling.variance)
    df = np.minimum(shares.sampling.df, again.sampling.df)
    half_width = critical(df) * np.sqrt(variance)
    return replace(
        shares,
        low=(shares.estimate - half_width).clip(min=0),
        high=(shares.estimate + half_width).clip(max=1),
        sampling=replace(shares.sampling, covariance=np.diag(variance), df=df),
    )


def lasting_shortfall(
    shares: Estimates, in_time: Estimates | None, reference: int, level: float
) -> SecondTest:
    """Of each group and the reference, the lower must be under `level`, and lower over periods.

    The second is a t test, paired by period. `p` is 0 where both are shown, so that they take
    nothing from the power of the first test.
    """
    short = p_outside(shares, level, np.inf)
    p = np.where(shares.estimate < shares.estimate[reference], short, short[reference])
    half_width = None
    if in_time is not None:
        sampling = in_time.sampling
        apart = sampling.variance + sampling.variance[reference]
        se = np.sqrt(np.maximum(apart - 2 * sampling.covariance[reference], 1e-24))
        df = np.minimum(sampling.df, sampling.df[reference])
        p = np.maximum(p, two_sided_p((shares.estimate - shares.estimate[reference]) / se, df))
        half_width = np.nan_to_num(critical(df) * se)
    return SecondTest(np.where(p < ALPHA, 0, np.nan_to_num(p, nan=1)), half_width)
