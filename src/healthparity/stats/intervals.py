"""Interval formulas, and the t distribution behind them."""

import numpy as np
from scipy import special

from healthparity.runtime.arrays import Bools, Floats
from healthparity.stats.design import ratio

ALPHA = 0.05


def critical(df: Floats | float, alpha: float = ALPHA) -> Floats:
    """The two-sided critical value of t. It is NaN where there are too few units to say."""
    df = np.asarray(df, dtype=float)
    t = special.stdtrit(np.clip(df, 0.5, 1e12), 1 - alpha / 2)
    normal = special.ndtri(1 - alpha / 2)
    return np.where(np.isinf(df), normal, np.where(df >= 0.5, t, np.nan))


def two_sided_p(statistic: Floats, df: Floats) -> Floats:
    """2 P(T > |statistic|). Infinite `df` gives the normal's, and under 0.5 gives NaN."""
    t = special.stdtr(np.clip(df, 0.5, 1e12), -np.abs(statistic))
    tail = np.where(np.isinf(df), special.ndtr(-np.abs(statistic)), t)
    return np.where(df >= 0.5, 2 * tail, np.nan)


def wilson(rate: Floats, size: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Wilson's (1927) score interval: every p with (rate - p)^2 <= z^2 p (1 - p) / size.

    It assumes a binomial count, and has no continuity correction. `size` may be an effective sample
    size. The ends are NaN where it is zero.
    """
    pull = ratio(z**2, size)
    centre = (rate + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    # Rounding must not leave an interval that stops short of a rate of 0 or 1.
    return np.minimum(np.maximum(centre - half_width, 0), rate), np.maximum(
        np.minimum(centre + half_width, 1), rate
    )


def holm(p: Floats, n_tests: int | None = None) -> Floats:
    """Holm's (1979) step-down adjustment, over the values that are not NaN.

    The i-th smallest of m is multiplied by m - i + 1, and raised to the largest before it. This
    controls the family-wise error rate under any dependence. If the values were picked from
    `n_tests` in all, the others count as having a p-value of 1.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(
        p[order] * ((n_tests or len(order)) - np.arange(len(order)))
    )
    return adjusted.clip(max=1)


def differ_from_zero(estimates: Floats, errors: Floats, df: Floats) -> Bools:
    """By t tests that are one family, with Holm's adjustment."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return holm(two_sided_p(estimates / errors, df)) < ALPHA
