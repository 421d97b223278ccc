"""How the mean of an amount, such as a loss, changes with other things."""

import numpy as np

from healthparity.runtime.arrays import Floats


def log_linear(amounts: Floats, predictors: Floats) -> tuple[Floats, Floats] | None:
    """Slopes of a gamma regression with a log link, and their HC3 standard errors.

    This models the mean, as an error ratio does, and it allows an amount of zero. The result is
    None if the data cannot tell the predictors apart.
    """
    x = np.column_stack([np.ones(len(amounts)), predictors - predictors.mean(axis=0)])
    if len(x) < 2 * x.shape[1] or np.linalg.matrix_rank(x) < x.shape[1] or not amounts.any():
        return None
    y, slopes = amounts / amounts.mean(), np.zeros(x.shape[1])
    for _ in range(200):
        relative = y / np.exp(x @ slopes)
        step = np.linalg.lstsq((x.T * relative) @ x, x.T @ (relative - 1))[0]
        reach = np.abs(x @ step).max()
        slopes += step / max(reach, 1)
        if reach < 1e-10:
            pull = np.linalg.pinv(x)
            unexplained = np.maximum(1 - np.einsum("ij,ji->i", x, pull), 1e-8)
            return slopes[1:], np.sqrt(pull**2 @ ((relative - 1) / unexplained) ** 2)[1:]
    return None
