"""Variances that allow for states and for periods: neighbours err alike, and so do weeks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.design import ratio
from healthparity.stats.estimates import Clustered, Estimates
from healthparity.stats.intervals import critical

# A group whose states give it fewer degrees of freedom than this borrows from another.
_FEWEST_DF = 4


def clustered(
    estimates: Estimates, top: Floats, bottom: Floats, groups: Ints, states: Ints
) -> Estimates:
    """Widen each group's interval, and its gaps, to what two-way clustering gives.

    `top` and `bottom` have a row for each region and a column for each period, and a group's
    estimate is the ratio of their totals. With one column, only states are allowed for.

    The variance is V_state + V_period - V_both (Cameron, Gelbach and Miller, 2011). That need not
    be positive, so it is never taken to be less than either of the first two. Each V is the
    jackknife's, which leaves out one cluster at a time, since the usual sandwich is too small where
    a few clusters hold most of a total. t has Satterthwaite's degrees of freedom, from the number
    of equal states and of equal periods that the less spread of two groups is worth. A group that
    lies in one state, or in one period of several, has no interval.
    """
    if not len(groups):
        return estimates
    n_groups, on_logs = len(estimates.estimate), estimates.kind == "amount"
    shape = (n_groups, top.shape[1], int(states.max()) + 1)
    cell = (groups.astype(np.intp)[:, None] * shape[1] + np.arange(shape[1])) * shape[2]
    cell = (cell + states[:, None]).ravel()
    totals = (np.bincount(cell, x.ravel(), math.prod(shape)) for x in (top, bottom))
    cells = [np.asarray(one, dtype=float).reshape(shape) for one in totals]
    variance, df = _borrowing(*_jackknife([one.sum(axis=1) for one in cells], on_logs))
    if top.shape[1] > 1:
        by_state, state_df = variance, df
        by_period, period_df = _jackknife([one.sum(axis=2) for one in cells], on_logs)
        by_both, _ = _jackknife([one.reshape(n_groups, -1) for one in cells], on_logs)
        variance = np.maximum(by_state + by_period - by_both, np.maximum(by_state, by_period))
        wobble = ratio(by_state**2, state_df) + ratio(by_period**2, period_df)
        df = np.fmax(ratio(variance**2, wobble), np.minimum(state_df, period_df))

    half_width = critical(df.diagonal()) * np.sqrt(variance.diagonal())
    estimate, se = estimates.estimate, np.sqrt(variance.diagonal())
    low: Floats
    high: Floats
    low, high = estimate - half_width, estimate + half_width
    if on_logs:
        factor = np.exp(np.minimum(half_width, 700))
        low, high, se = estimate / factor, estimate * factor, se * estimate
    sampling = replace(
        estimates.sampling,
        se=np.maximum(estimates.sampling.se, se),
        clustered=Clustered(variance, df),
    )
    low, high = np.minimum(estimates.low, low), np.maximum(estimates.high, high)
    return replace(estimates, low=low, high=high, sampling=sampling)


def _borrowing(variance: Floats, df: Floats) -> tuple[Floats, Floats]:
    """A group in two or three states cannot show how much states differ, but another can.

    Its variance is raised to what the most widely spread group's would be in as few states.
    """
    own, sizes = variance.diagonal(), np.nan_to_num(df.diagonal()) + 1
    widest = np.where(np.isnan(own), 0, sizes).argmax()
    borrows = (sizes - 1 < _FEWEST_DF) & (sizes[widest] - 1 >= 2 * _FEWEST_DF)
    more = np.where(borrows, np.maximum(own[widest] * sizes[widest] / sizes - own, 0), 0)
    own_df = np.where(borrows, _FEWEST_DF, df.diagonal())
    return variance + more[:, None] + more - np.diag(more), np.minimum(own_df[:, None], own_df)


def _jackknife(totals: Sequence[Floats], on_logs: bool) -> tuple[Floats, Floats]:
    """The variances and degrees of freedom of `Clustered`, from totals by group and cluster."""
    top, bottom = totals
    all_top, all_bottom = (one.sum(axis=1, keepdims=True) for one in totals)
    estimate, without = ratio(all_top, all_bottom), ratio(all_top - top, all_bottom - bottom)
    if on_logs:
        moves = np.log(without, out=np.full_like(without, np.nan), where=without > 0)
        moves -= np.log(np.where(estimate > 0, estimate, np.nan))
    else:
        moves = without - estimate
    clusters = np.count_nonzero(bottom.any(axis=0))
    products = moves @ moves.T * (clusters - 1) / max(clusters, 1)
    own = products.diagonal()
    variance = np.maximum(own[:, None] + own - 2 * products, 0)
    np.fill_diagonal(variance, own)
    # An amount varies in proportion to its size, so a cluster weighs as much as it holds of it.
    weights = top if on_logs else bottom
    df = np.maximum(ratio(weights.sum(axis=1) ** 2, np.vecdot(weights, weights)) - 1, 1)
    return variance, np.minimum(df[:, None], df)
