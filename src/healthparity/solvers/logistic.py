"""Penalised logistic regression, for many subsets or weightings of one table.

A Hessian costs as much as dozens of gradients, and such fits have much the same one. So they share
it, to precondition conjugate gradients. A fit that is slow to settle goes on by Newton's method.
"""

from dataclasses import dataclass

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import batches
from healthparity.solvers.matrices import Matrix, gram, stacked, times, transposed, with_intercept

_MOST_NEWTON_STEPS = 500
# By the precision of the table: a step that gains this little for each row is the last.
_SETTLED = {"float64": 1e-15, "float32": 1e-12}
# A step that moves no logit by more than this is sure to lower the loss, and needs no check.
_SAFE_REACH = 1.5
# What is fitted at once should stay in the processor's cache.
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 30_000, 3_400_000
_TINY = 1e-300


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
    """Coefficients for each row of `subsets`, or else of `weights`. The intercept comes first.

    They minimise the weighted log loss of the 0s and 1s in `y`, plus half of b' `penalty` b.
    They are right to about 1e-7. With `x` in single precision that is 1e-5, in half the time.
    """
    # Products are quickest by column, and subsets are gathered by row.
    table = with_intercept(x, "F" if subsets is None else "C")
    if subsets is None:
        each = np.atleast_2d(weights)
        typical, size = each.mean(axis=0), _ROWS_AT_ONCE // len(y)
    else:
        each = weights[subsets]
        typical = weights * np.bincount(subsets.ravel(), minlength=len(y)) / len(subsets)
        cached = _BYTES_AT_ONCE * len(y) // (table.size * table.dtype.itemsize)
        size = min(_ROWS_AT_ONCE, cached) // subsets.shape[1]
    start = np.zeros(len(penalty)) if start is None else start
    risk = _risk(table @ start)
    inverse = _inverse_hessian(table, typical * risk * (1 - risk), penalty)
    fits = np.tile(start, (len(each), 1))
    for own in batches(len(fits), max(size, 1)):
        batch = _Batch(table, y, each[own], None if subsets is None else subsets[own])
        _descend(fits[own], batch, penalty, inverse)
    return fits


@dataclass
class _Batch:
    """The rows of several fits."""

    table: Matrix
    outcome: Floats
    weights: Floats
    subsets: Ints | None

    def __post_init__(self) -> None:
        self.x = self.table if self.subsets is None else stacked(self.table, self.subsets)
        self.y = self.outcome if self.subsets is None else self.outcome[self.subsets]
        self.transposed = transposed(self.x)

    def only(self, fits: Bools) -> "_Batch":
        subsets = None if self.subsets is None else self.subsets[fits]
        return _Batch(self.table, self.outcome, self.weights[fits], subsets)

    def inverse_hessians(self, curves: Floats, penalty: Floats) -> Floats:
        tables = (
            self.table if self.subsets is None else self.table[self.subsets[i]]
            for i in range(len(curves))
        )
        pairs = zip(tables, curves, strict=True)
        return np.array([_inverse_hessian(table, own, penalty) for table, own in pairs])


def _descend(fits: Floats, batch: _Batch, penalty: Floats, inverse: Floats) -> None:
    """Move each of `fits` to its optimum."""
    going, shared_steps = np.arange(len(fits)), 30 + len(penalty) // 2
    direction: Floats = np.zeros_like(fits)
    last_slope = np.zeros_like(fits)
    logits, pull = times(batch.x, fits), fits @ penalty
    gain: Floats = np.full(len(fits), np.inf)
    risk = _risk(logits)
    for step in range(shared_steps + _MOST_NEWTON_STEPS):
        curves = batch.weights * risk * (1 - risk)
        slope = times(batch.transposed, batch.weights * (batch.y - risk)) - pull
        if step < shared_steps:
            newton: Floats = slope @ inverse
            kept = np.vecdot(newton, slope - last_slope) / (gain + _TINY)  # Polak and Ribière.
            direction = newton + np.maximum(kept, 0)[:, None] * direction
        else:
            direction = newton = times(batch.inverse_hessians(curves, penalty), slope)
        last_slope, gain = slope, np.vecdot(newton, slope)

        # One Newton step along that direction, which is halved if it is long and overshoots.
        moves, tug = times(batch.x, direction), direction @ penalty
        curvature = np.vecdot(curves * moves, moves) + np.vecdot(tug, direction)
        share = (np.vecdot(slope, direction) / (curvature + _TINY))[:, None]
        reach = np.abs(moves).max(axis=1, keepdims=True)
        while True:
            risk = _risk(moved := logits + share * moves)
            if (too_far := np.abs(share) * reach > _SAFE_REACH).any():
                onward = np.vecdot(batch.weights * (batch.y - risk), moves)
                onward -= np.vecdot(pull + share * tug, direction)
                too_far &= onward[:, None] * share < 0
            if not too_far.any():
                break
            share[too_far] /= 2
        logits, pull = moved, pull + share * tug
        fits[going] += share * direction

        left = ~(gain <= _SETTLED[batch.table.dtype.name] * logits.shape[1])
        if not left.any():
            return
        # Dropping the settled fits means gathering the others' rows again, so it is not done often.
        if left.mean() <= 0.25 or (step + 1 >= shared_steps and not left.all()):
            state = going, direction, last_slope, gain, logits, pull, risk
            going, direction, last_slope, gain, logits, pull, risk = (one[left] for one in state)
            batch = batch.only(left)
    if not (gain < 1e-6).all():
        raise ArithmeticError("A logistic regression did not converge.")


def _risk(logits: Floats) -> Floats:
    """SciPy's `expit` is several times slower."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def _inverse_hessian(table: Matrix, curves: Floats, penalty: Floats) -> Floats:
    hessian = gram(table, curves) + penalty
    # Rounding must not make it singular.
    return np.linalg.inv(hessian + np.diag(1e-12 * (1 + hessian.diagonal())))
