"""Conformalised quantile regression (Romano, Patterson and Candès, 2019), for any quantiles.

Quantiles have a row for each forecast and a column for each level, with NaN for a level that a
forecast lacks. Levels rise, and are in pairs about a median that every forecast has.
"""

import numpy as np

from healthparity.runtime.arrays import Floats
from healthparity.stats.design import ratio


def conformal_margins(quantiles: Floats, observed: Floats, levels: Floats) -> Floats:
    """For each interval, the widest first, how far out its ends had to move to hold its share.

    A forecast's score is max(low - y, y - high), over its scale. Of n scores, the margin is the
    ceil((n + 1) share)-th smallest, or else the largest. It is 0 if there are none.
    """
    half, truth = len(levels) // 2, observed[:, None]
    beyond = np.maximum(quantiles[:, :half] - truth, truth - quantiles[:, :half:-1])
    scores = np.sort(ratio(beyond, _scale(quantiles)), axis=0)
    counts = np.count_nonzero(~np.isnan(scores), axis=0)
    ranks = np.ceil((counts + 1) * (1 - 2 * levels[:half]) - 1e-9).astype(int)
    return np.asarray(np.nan_to_num(scores[np.minimum(ranks, counts) - 1, np.arange(half)]))


def with_margins(quantiles: Floats, margins: Floats) -> Floats:
    """The median stays, intervals still nest, and an end that was not below 0 does not go there."""
    half = len(margins)
    moved = quantiles + _scale(quantiles) * np.concatenate([-margins, [0], margins[::-1]])
    moved[:, half:] = np.fmax.accumulate(moved[:, half:], axis=1)
    moved[:, half::-1] = np.fmin.accumulate(moved[:, half::-1], axis=1)
    moved = np.where(quantiles >= 0, np.maximum(moved, 0), moved)
    return np.where(np.isnan(quantiles), np.nan, moved)


def _scale(quantiles: Floats) -> Floats:
    """The widest interval, with a little of the median for a forecast that has no width."""
    width = np.nanmax(quantiles, axis=1) - np.nanmin(quantiles, axis=1)
    return np.asarray(width + 0.05 * np.abs(quantiles[:, quantiles.shape[1] // 2]))[:, None]
