"""How far a forecast was from what happened."""

import numpy as np

from healthparity.runtime.arrays import Floats


def pinball(quantiles: Floats, observed: Floats, levels: Floats) -> Floats:
    """The loss of each quantile. The last axis of `quantiles` runs over the levels."""
    error = observed[..., None] - quantiles
    return np.maximum(levels * error, (levels - 1) * error)
