"""How far a forecast was from what happened."""

from functools import partial

import numpy as np

from healthparity.runtime.arrays import Floats


def pinball(quantiles: Floats, observed: Floats, levels: Floats) -> Floats:
    """The loss of each quantile. The last axis of `quantiles` runs over the levels."""
    error = observed[..., None] - quantiles
    return np.maximum(levels * error, (levels - 1) * error)


def interval_scores(quantiles: Floats, observed: Floats, levels: Floats) -> dict[str, Floats]:
    """The three parts of the weighted interval score, for rising levels symmetric about 0.5.

    Their sum is twice the mean pinball loss. `quantiles` has a row for each forecast.
    """
    share, lower = 2 / len(levels), levels < 0.5
    # The median counts half as a lower end and half as an upper end.
    as_lower = np.where(lower, 1, np.where(levels == 0.5, 0.5, 0))
    ends = int(np.count_nonzero(as_lower))
    # A matrix product rounds a row by its place in the matrix. This sum does not.
    weighted = partial(np.einsum, "ij,j->i")
    over, under = quantiles[:, :ends] - observed[:, None], observed[:, None] - quantiles[:, -ends:]
    return {
        "dispersion": weighted(
            quantiles[:, : -ends - 1 : -1] - quantiles[:, :ends], share * levels[:ends]
        ),
        "overprediction": weighted(np.maximum(over, 0, out=over), share * as_lower[:ends]),
        "underprediction": weighted(np.maximum(under, 0, out=under), share * as_lower[:ends][::-1]),
    }


def quantiles_of_rows(ordered: Floats, levels: Floats) -> Floats:
    """NumPy's default quantiles, of rows that are already sorted."""
    place = (ordered.shape[1] - 1) * levels
    low, high = ordered[:, np.floor(place).astype(int)], ordered[:, np.ceil(place).astype(int)]
    return np.asarray(low + (high - low) * (place % 1))


def persistence_quantiles(last: Floats, moves: Floats, levels: Floats) -> Floats:
    """Each row's last value, give or take its past moves. A move that is not known is NaN."""
    sizes, spread = np.sort(np.abs(moves), axis=1), np.zeros((len(moves), len(levels)))
    counts = np.count_nonzero(~np.isnan(sizes), axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = slice(None) if (counts == count).all() else counts == count
        spread[rows] = quantiles_of_rows(sizes[rows, :count], np.abs(2 * levels - 1))
    return np.asarray(last[:, None] + spread * np.sign(levels - 0.5))
