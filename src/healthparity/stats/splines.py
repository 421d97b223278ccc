"""Logistic regression on restricted cubic splines, without the start-up cost of a kernel."""

import numpy as np
from scipy.special import expit

from healthparity.runtime.arrays import Bools, Floats

# A penalty on the mean squared log odds, which keeps a fit finite where the classes separate.
RIDGE = 1e-9
_MOST_STEPS = 200


def knots_of(x: Floats, count: int, weights: Floats | None = None) -> Floats:
    """Distinct quantiles, evenly spaced from 5% to 95%, or from 10% to 90% for three knots."""
    outer = 0.1 if count == 3 else 0.05
    shares = np.linspace(outer, 1 - outer, count)
    return np.unique(np.quantile(x, shares, weights=weights, method="inverted_cdf"))


def restricted_cubic(x: Floats, knots: Floats) -> Floats:
    """Columns for a curve that is cubic between the knots and straight beyond them.

    They are those of Harrell (2015), Regression Modeling Strategies, section 2.4.5, with no
    constant. Under three knots, the one column is a straight line.
    """
    if len(knots) < 3:
        return np.asarray(x - knots[0])[:, None]
    x, knots = ((values - knots[0]) / np.ptp(knots) for values in (x, knots))
    cubes = np.maximum(x[:, None] - knots, 0)
    cubes *= cubes * cubes
    share = (1 - knots[:-2]) / (1 - knots[-2])
    return np.column_stack(
        [x, cubes[:, :-2] - cubes[:, [-2]] * share + cubes[:, [-1]] * (share - 1)]
    )


def whitening(x: Floats, weights: Floats) -> Floats:
    """The matrix T for which x T has orthonormal columns, under weights that sum to 1.

    Columns that repeat others add nothing to it.
    """
    gram = (x.T * weights) @ x
    scale = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    kept = values > 1e-11 * values[-1]
    return np.asarray(scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]))


def logistic_coefficients(x: Floats, y: Floats | Bools, weights: Floats) -> Floats:
    """The weighted maximum likelihood fit of logit E[y] = x b, by Newton's method.

    `y` may hold shares. `x` is as `whitening` leaves it, and the weights sum to 1. The penalised
    loss is strictly convex, and a step is halved until it falls, so the fit always settles.
    """

    def loss(beta: Floats) -> float:
        logits = x @ beta
        return float(weights @ (np.logaddexp(0, logits) - y * logits) + RIDGE / 2 * beta @ beta)

    beta = np.zeros(x.shape[1])
    least = loss(beta)
    for _ in range(_MOST_STEPS):
        fitted = expit(x @ beta)
        score = (weights * (y - fitted)) @ x - RIDGE * beta
        information = (x.T * (weights * fitted * (1 - fitted))) @ x + RIDGE * np.eye(len(beta))
        step = np.linalg.solve(information, score)
        if step @ score < 1e-13:
            return np.asarray(beta + step)
        while (new := loss(beta + step)) > least + 1e-14:
            step /= 2
        beta, least = beta + step, new
    raise ArithmeticError("A logistic regression did not converge.")
