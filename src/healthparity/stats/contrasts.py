"""Every group against one of them: the gap, its interval, and its tests.

The plain tests raise too many false alarms in small groups, so rates use score intervals and an
exact test, a small group's variance is never taken to be less than the reference's implies, and
skewed estimates get a longer interval on the side of their tail.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from healthparity.runtime.arrays import Floats
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Clustered, Estimates, SamplingVariance
from healthparity.stats.intervals import critical, two_sided_p, wilson
from healthparity.stats.skewness import score_distance

# Under this denominator, Wilson's limits are too short to test a rate against a margin.
_EXACT_BELOW = 10


@dataclass(frozen=True)
class SecondTest:
    """Another test of each group's gap from the reference, which the gap must also pass."""

    p: Floats


@dataclass(frozen=True)
class Contrasts:
    """One entry a group. The reference's own entry means nothing.

    `low` and `high` are 95% limits, and p-values are two-sided. `p_beyond(margin)` is the level at
    which the interval's nearer end touches the margin, and is 1 for a gap inside the margin. It is
    never less than `p`, which tests for no gap.
    """

    estimate: Floats
    low: Floats
    high: Floats
    p: Floats
    # The p-value against a margin: a difference or, for amounts, a ratio above 1.
    p_beyond: Callable[[float], Floats]
    # What the group and the reference each add to the variance, on the scale of the test.
    own_variance: Floats
    reference_variance: Floats

    def also_tested(self, second: SecondTest) -> "Contrasts":
        """Real only where a second test agrees: an intersection-union test (Berger, 1982)."""

        def p_beyond(margin: float) -> Floats:
            return np.maximum(self.p_beyond(margin), second.p)

        return replace(self, p=np.maximum(self.p, second.p), p_beyond=p_beyond)


def contrast(estimates: Estimates, reference: int) -> Contrasts:
    """Each group less the reference or, for amounts, over it.

    Rates: the two groups' Wilson limits are combined by MOVER, which is method 10 of Newcombe
    (1998), Statistics in Medicine 17, 873-890. If either denominator is under 10, the limits are
    those of Clopper and Pearson (1934). `p` is twice the smaller tail of Fisher's exact test.
    Under a design, all of this is done on effective sample sizes, with t in place of z.

    Levels, AUCs and the logs of amounts: a limit lies at the distance d for which
    d^2 = t^2 (variance + gradient * d), and the statistic for a value at distance d is
    d / sqrt(variance + gradient * d). The variance is the two groups', less twice their
    covariance. The group's is at least what the reference's spread would give at the group's
    size, and t has the group's degrees of freedom. A reference under half the group's size gets
    that floor too, and sets the degrees of freedom. The gradient is the larger of the two groups'
    in the direction that moves the gap that way (see `skewness`). Only means and AUCs have one.
    Without it this is a t interval.

    The reference must not be chosen by its estimate. Units are taken as independent.
    """
    if estimates.kind == "rate":
        return _rate_gaps(estimates, reference)
    if estimates.kind == "level":
        return _t_gaps(estimates.estimate, estimates.sampling, reference)
    if estimates.kind == "auc":
        gaps = _t_gaps(estimates.estimate, estimates.sampling, reference)
        return replace(gaps, low=gaps.low.clip(min=-1), high=gaps.high.clip(max=1))
    logs = np.log(np.where(estimates.estimate > 0, estimates.estimate, np.nan))
    gaps = _t_gaps(logs, estimates.sampling, reference)
    return Contrasts(
        ratio(estimates.estimate, estimates.estimate[[reference]]),
        np.exp(np.minimum(gaps.low, 700)),
        np.exp(np.minimum(gaps.high, 700)),
        gaps.p,
        lambda margin: gaps.p_beyond(np.log(margin)),
        gaps.own_variance,
        gaps.reference_variance,
    )


def _t_gaps(values: Floats, sampling: SamplingVariance, reference: int) -> Contrasts:
    per_unit = sampling.parts * sampling.effective_sizes
    own = np.fmax(
        sampling.variance, ratio(per_unit[reference], sampling.effective_sizes).sum(axis=1)
    )
    theirs = np.full(len(values), sampling.variance[reference])
    # A chosen reference can be the small group, and then it needs the same floor.
    much_larger = (
        sampling.effective_sizes.min(axis=1) > 2 * sampling.effective_sizes[reference].min()
    )
    implied = ratio(per_unit, sampling.effective_sizes[reference]).sum(axis=1)
    theirs = np.where(much_larger, np.fmax(theirs, implied), theirs)
    df = np.where(much_larger, sampling.df[reference], sampling.df)
    variance = np.maximum(own + theirs - 2 * sampling.covariance[reference], 0)
    variance = np.where(np.isnan(sampling.se) | np.isnan(sampling.se[reference]), np.nan, variance)
    gap = values - values[reference]

    gradient = sampling.variance_gradient
    if gradient is None:
        gradient = np.zeros((len(values), 2))
    # The gap is lower if the group is lower or the reference higher. Take the less certain way.
    downward, upward = np.maximum(gradient, gradient[reference, ::-1]).T
    below, above = score_distance(variance, np.array([downward, upward]), critical(df))

    def p_beyond(limit: float) -> Floats:
        excess = np.maximum(np.abs(gap) - limit, 0)
        se = np.sqrt(variance + np.where(gap > 0, downward, upward) * excess)
        certain = np.where(excess > 1e-12, np.inf, 0)
        statistic = np.where(se <= 1e-14, certain, ratio(excess, se))
        return np.where(np.isnan(gap), np.nan, two_sided_p(statistic, df))

    gaps = Contrasts(gap, gap - below, gap + above, p_beyond(0), p_beyond, own, theirs)
    return _widened(gaps, sampling.clustered, reference) if sampling.clustered else gaps


def _widened(gaps: Contrasts, clustered: Clustered, reference: int) -> Contrasts:
    """Each limit is the farther of two, and each p-value the larger."""
    se, df = np.sqrt(clustered.variance[reference]), clustered.df[reference]

    def p_beyond(limit: float) -> Floats:
        excess = np.maximum(np.abs(gaps.estimate) - limit, 0)
        p = two_sided_p(excess / np.maximum(se, 1e-14), df)
        return np.maximum(gaps.p_beyond(limit), p)

    low = np.minimum(gaps.low, gaps.estimate - critical(df) * se)
    high = np.maximum(gaps.high, gaps.estimate + critical(df) * se)
    return replace(gaps, low=low, high=high, p=p_beyond(0), p_beyond=p_beyond)


def _rate_gaps(rates: Estimates, reference: int) -> Contrasts:
    own, theirs = rates.estimate, np.full(len(rates.estimate), rates.estimate[reference])
    own_size, their_size, df = _effective_sizes(rates, reference)
    gap = own - theirs
    few = np.minimum(rates.support, rates.support[reference]) < _EXACT_BELOW

    def limits(rate: Floats, size: Floats, z: Floats) -> Floats:
        ends = np.array(wilson(rate, size, z))
        if few.any():
            ends[..., few] = _clopper_pearson(rate[few], size[few], z[..., few])
        return ends

    def mover(z: Floats) -> tuple[Floats, Floats]:
        low, high = limits(own, own_size, z)
        their_low, their_high = limits(theirs, their_size, z)
        return (
            gap - np.hypot(own - low, their_high - theirs),
            gap + np.hypot(high - own, theirs - their_low),
        )

    p = np.array([_fisher(*row) for row in zip(own, own_size, theirs, their_size, strict=True)])
    p = np.where(np.isinf(df), p, two_sided_p(ndtri(p / 2), df))

    def p_beyond(margin: float) -> Floats:
        # Find the critical value at which the interval's nearer end touches the margin.
        # Each round tries 31 values at once, and so narrows the search 32 times.
        inner, step = np.zeros(len(gap)), 2.0
        for _ in range(9 if (np.abs(gap) > margin).any() else 0):
            low, high = mover(inner + step * np.arange(1, 32)[:, None])
            inner += step * np.count_nonzero((low > margin) | (high < -margin), axis=0)
            step /= 32
        return np.asarray(np.maximum(two_sided_p(inner, df), p))

    variances = [_eased_variance(own, own_size), _eased_variance(theirs, their_size)]
    return Contrasts(gap, *mover(critical(df)), p, p_beyond, *variances)


def _clopper_pearson(rate: Floats, size: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The exact limits that leave the normal tail beyond z on each side."""
    tail = ndtr(-z)

    def lower(share: Floats) -> Floats:
        hits = share * size
        # With no hits the quantile is undefined, and the limit is 0.
        limit = np.nan_to_num(betaincinv(hits, size - hits + 1, tail))
        return np.asarray(np.minimum(limit, share))

    unknown = np.isnan(size + z)
    return np.where(unknown, np.nan, lower(rate)), np.where(unknown, np.nan, 1 - lower(1 - rate))


def _eased_variance(rate: Floats, size: Floats) -> Floats:
    eased = (rate * size + 1) / (size + 2)
    return ratio(eased * (1 - eased), size)


def _effective_sizes(rates: Estimates, reference: int) -> tuple[Floats, Floats, Floats]:
    """Sizes of two independent simple samples that would measure the gap as precisely."""
    sampling = rates.sampling
    sizes = sampling.effective_sizes[:, 0]
    if np.isinf(sampling.df).all():
        return sizes, np.full(len(sizes), sizes[reference]), sampling.df
    # Groups that share clusters rise and fall together, which steadies their gap.
    apart = sampling.variance + sampling.variance[reference]
    gain = ratio(apart, apart - 2 * sampling.covariance[reference], 1)
    own = np.minimum(sizes * gain, rates.n)
    theirs = np.minimum(sizes[reference] * gain, rates.n[reference])
    # Satterthwaite's degrees of freedom, held to those of the better-spread group.
    shares = _eased_variance(rates.estimate, sizes)
    wobble = ratio(shares**2, np.where(sampling.df >= 0.5, sampling.df, 0))
    df = ratio((shares + shares[reference]) ** 2, wobble + wobble[reference])
    return own, theirs, np.minimum(df, np.maximum(sampling.df, sampling.df[reference]))


def _fisher(own: float, own_size: float, theirs: float, their_size: float) -> float:
    """Twice the smaller tail of Fisher's exact test. scipy.stats takes a second to import."""
    if np.isnan(own + theirs + own_size + their_size):
        return np.nan
    m, n = round(own_size), round(their_size)
    seen = round(own * m)
    hits = seen + round(theirs * n)
    centre = hits * m / max(m + n, 1)
    sd = np.sqrt(centre * n * (m + n - hits)) / max(m + n, 1) + 3
    if abs(seen - centre) > 60 * sd:
        return 0.0
    # Terms farther out than this add nothing to either sum.
    first, last = int(min(centre, seen) - 12 * sd), int(max(centre, seen) + 12 * sd)
    k = np.arange(max(0, hits - n, first), min(m, hits, last) + 1, dtype=float)
    steps = (m - k[:-1]) * (hits - k[:-1]) / (k[1:] * (n - hits + k[1:]))
    logs = np.append(0, np.log(steps).cumsum())
    mass = np.exp(logs - logs.max())
    return float(min(1, 2 * min(mass[k <= seen].sum(), mass[k >= seen].sum()) / mass.sum()))
