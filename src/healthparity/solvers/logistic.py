"""Penalised logistic regression by Newton's method, for many subsets of one table."""

import math

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.solvers.banded import factorise, solve
from healthparity.solvers.kernel import kernel

_MOST_STEPS = 500
# A step that gains this little leaves an error of about 1e-8.
_SETTLED = 1e-13
_STALE = 0.1
# A step that moves no logit by more than this is sure to lower the loss, and needs no check.
_SAFE_REACH = 1.5


def ridge(columns: int, c: float) -> Floats:
    """scikit-learn's L2 penalty at that C. It spares the intercept, which comes first."""
    return np.diag([0.0] + [1 / c] * columns)


def fit_logistic(
    x: Floats,
    y: Floats,
    weights: Floats,
    penalty: Floats,
    subsets: Ints | None = None,
    start: Floats | None = None,
) -> Floats:
    """Coefficients for each row of `subsets`, or for the whole table. The intercept comes first.

    They minimise the weighted log loss of the 0s and 1s in `y`, plus half of b' `penalty` b.
    """
    rows = np.arange(len(y))[None] if subsets is None else subsets
    fits = np.tile(np.zeros(len(penalty)) if start is None else start, (len(rows), 1))
    table, outcome, worth, cost = (
        np.array(a, dtype=float, order="C") for a in (x, y, weights, penalty)
    )
    if not _fit_each(table, outcome, worth, cost, np.array(rows, dtype=np.int64, order="C"), fits):
        raise ArithmeticError("A logistic regression did not converge.")
    return fits


@kernel
def _fit_each(
    x: Floats, y: Floats, weights: Floats, penalty: Floats, subsets: Ints, fits: Floats
) -> bool:
    n, k = subsets.shape[1], fits.shape[1]
    columns, scaled = np.ones((k, n)), np.empty((k, n))
    logits, moves, residuals, curves = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    hessian, slope, step = np.empty((k, k)), np.empty(k), np.empty(k)
    for fit in range(len(subsets)):
        rows, beta = subsets[fit], fits[fit]
        for i in range(n):
            for j in range(1, k):
                columns[j, i] = x[rows[i], j - 1]
        _combine(columns, beta, logits)
        gain = drift = math.inf
        for _ in range(_MOST_STEPS):
            for i in range(n):
                risk = 1 / (1 + math.exp(-logits[i]))
                residuals[i] = weights[rows[i]] * (y[rows[i]] - risk)
                curves[i] = weights[rows[i]] * risk * (1 - risk)
            for j in range(k):
                total = 0.0
                for i in range(n):
                    total += columns[j, i] * residuals[i]
                for other in range(k):
                    total -= penalty[j, other] * beta[other]
                slope[j] = step[j] = total
            # Once the logits hardly move, neither does the Hessian, and its factors serve again.
            if drift > _STALE:
                for j in range(k):
                    for i in range(n):
                        scaled[j, i] = columns[j, i] * curves[i]
                np.dot(scaled, columns.T, hessian)
                if not _factorise(hessian, penalty):
                    return False
                drift = 0.0
            solve(hessian, k, step)
            gain = 0.0
            for j in range(k):
                gain += step[j] * slope[j]
            _combine(columns, step, moves)
            reach = 0.0
            for i in range(n):
                reach = max(reach, abs(moves[i]))
            share = 1.0
            while share * reach > _SAFE_REACH:
                rise = _penalty_rise(penalty, beta, step, share)
                for i in range(n):
                    sign, moved = 1 - 2 * y[rows[i]], logits[i] + share * moves[i]
                    rise += weights[rows[i]] * (
                        _softplus(sign * moved) - _softplus(sign * logits[i])
                    )
                if rise < -0.1 * share * gain:
                    break
                share /= 2
            for j in range(k):
                beta[j] += share * step[j]
            for i in range(n):
                logits[i] += share * moves[i]
            drift += share * reach
            if not gain > _SETTLED:
                break
        if not gain < 1e-6:
            return False
    return True


@kernel
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@kernel
def _penalty_rise(penalty: Floats, beta: Floats, step: Floats, share: float) -> float:
    rise = 0.0
    for j in range(len(beta)):
        for i in range(len(beta)):
            rise += share * step[j] * penalty[j, i] * (beta[i] + share * step[i] / 2)
    return rise


@kernel
def _combine(columns: Floats, beta: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = beta[0]
    for j in range(1, len(beta)):
        weight = beta[j]
        for i in range(len(out)):
            out[i] += weight * columns[j, i]


@kernel
def _factorise(hessian: Floats, penalty: Floats) -> bool:
    for j in range(len(hessian)):
        for i in range(j + 1):
            hessian[j, i] += penalty[j, i]
        hessian[j, j] += 1e-12 * (1 + hessian[j, j])  # Rounding must not make it singular.
    return factorise(hessian, len(hessian))
