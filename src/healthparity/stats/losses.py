"""How far a forecast was from what happened."""

import numpy as np

from healthparity.runtime.arrays import Floats, Ints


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


def ranked_probability_scores(probabilities: Floats, outcome: Ints) -> dict[str, Floats]:
    """The two parts of the ranked probability score (Epstein, 1969), which add up to it.

    The score is the sum over ordered bins of (F - [outcome <= bin])^2, where F is the cumulative
    probability. The bins below the outcome make underprediction, and the others overprediction.
    `probabilities` has a row for each forecast, and `outcome` is the bin that happened.
    """
    cumulative = probabilities.cumsum(axis=1)
    reached = outcome[:, None] <= np.arange(probabilities.shape[1])
    squares = (cumulative - reached) ** 2
    return {
        "overprediction": (squares * reached).sum(axis=1),
        "underprediction": (squares * ~reached).sum(axis=1),
    }


def log_score(probabilities: Floats, outcome: Ints) -> Floats:
    """Minus the log of the probability of the bin that happened (Good, 1952), up to infinity."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.abs(np.log(probabilities[np.arange(len(outcome)), outcome])))


def with_counting_noise(loss: Floats, own: Floats, other: Floats, factor: float) -> Floats:
    """A loss as it would be with the relative noise of another count, if that is the smaller.

    A Poisson count of mean m has a relative variance of 1 / m, which no forecast can remove. The
    loss is taken to be relative to the count, and to be `factor` times a standard deviation.
    """
    more = np.maximum(1 / (1 + other) - 1 / (1 + own), 0)
    return np.asarray(np.sqrt(loss**2 + factor**2 * more))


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
    sizes = np.sort(np.abs(moves), axis=1)
    counts = np.count_nonzero(~np.isnan(sizes), axis=1)
    widths, place = np.unique(np.abs(2 * levels - 1).round(12), return_inverse=True)
    sampling = np.zeros((len(moves), len(widths)), order="F")
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        rows = slice(None) if (counts == count).all() else counts == count
        sampling[rows] = quantiles_of_rows(sizes[rows, :count], widths)
    return np.asarray(last[:, None] + sampling[:, place] * np.sign(levels - 0.5))
