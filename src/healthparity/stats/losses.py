"""How far a forecast was from what happened."""

import numpy as np

from healthparity.runtime.arrays import Floats


def pinball(quantiles: Floats, observed: Floats, levels: Floats) -> Floats:
    """The loss max(t e, (t - 1) e) of each quantile, at level t and e = observed - quantile.

    The true quantile minimises its expectation (Koenker and Bassett, 1978). The last axis of
    `quantiles` runs over the levels.
    """
    error = observed[..., None] - quantiles
    return np.maximum(levels * error, (levels - 1) * error)


def interval_scores(quantiles: Floats, observed: Floats, levels: Floats) -> dict[str, Floats]:
    """The three parts of the weighted interval score (Bracher et al., 2021).

    A central interval from level t to 1 - t adds t times its width to dispersion. It adds the
    distance by which it lies above or below the observation to overprediction or underprediction.
    Each part is divided by half the number of levels, so their sum is twice the mean pinball loss.
    Levels must rise and be symmetric about 0.5. `quantiles` has a row for each forecast.
    """
    share = 2 / len(levels)
    dispersion, over, under = np.zeros((3, len(observed)))
    # One interval at a time, so that a forecast is rounded alike wherever it stands.
    for i in np.flatnonzero(levels <= 0.5):
        low, high = quantiles[:, i], quantiles[:, -1 - i]
        # The median counts half as a lower end and half as an upper end.
        weight = share / 2 if levels[i] == 0.5 else share
        dispersion += (high - low) * (share * levels[i])
        over += np.maximum(low - observed, 0) * weight
        under += np.maximum(observed - high, 0) * weight
    return {"dispersion": dispersion, "overprediction": over, "underprediction": under}


def quantiles_of_rows(ordered: Floats, levels: Floats) -> Floats:
    """NumPy's default quantiles, of rows that are already sorted."""
    place = (ordered.shape[1] - 1) * levels
    low, high = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    return np.asarray(low + (high - low) * (place % 1))


def persistence_quantiles(last: Floats, moves: Floats, levels: Floats) -> Floats:
    """Each row's last value, give or take its past moves.

    At level t, that is last + sign(t - 0.5) * the |2t - 1| quantile of the absolute moves, which
    takes a rise and a fall to be equally likely. A move that is not known is NaN, and a row with
    none gets its last value at every level.
    """
    sizes = np.asfortranarray(np.sort(np.abs(moves), axis=1))
    counts = np.count_nonzero(~np.isnan(sizes), axis=1)
    widths, place = np.unique(np.abs(2 * levels - 1).round(12), return_inverse=True)
    sampling = np.zeros((len(moves), len(widths)), order="F")
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        rows = slice(None) if (counts == count).all() else counts == count
        sampling[rows] = quantiles_of_rows(sizes[rows, :count], widths)
    return np.asarray(last[:, None] + sampling[:, place] * np.sign(levels - 0.5))
