"""The effects that best fit one region at given parameters, by Newton's method.

The effects are the spline coefficients of the fatal curve (`a`) and the other curve (`a + b`),
alternating, and then one effect a day (`e`). The daily effects' block of the Hessian is diagonal,
so they are eliminated, and what remains is a small band matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from healthparity.runtime.arrays import Floats
from healthparity.solvers import banded
from healthparity.solvers.dynamics_basis import (
    BAND,
    COEFFICIENTS,
    SPLINES,
    Basis,
    add_crossproduct,
    add_transposed,
    evaluate,
)
from healthparity.solvers.kernel import kernel

LAMBDA_A, LAMBDA_B, THETA, LAMBDA_E = range(4)

# BENDS[0] takes the coefficients to the second differences of a, and BENDS[1] to those of b.
PENALTY_RANK = SPLINES - 2
BENDS = np.kron(np.diff(np.eye(SPLINES), 2, axis=0), [[[1, 0]], [[-1, 1]]])
PENALTIES = BENDS.transpose(0, 2, 1) @ BENDS

_SETTLED = 1e-12  # The squared length, in standard errors, of a step too small to take.
_MAX_STEPS = 100


class Fit(NamedTuple):
    """One region's fit in progress. Daily pairs hold the fatal outcome, then the other one."""

    counts: Floats  # [2, days]
    parameters: Floats  # (lambda_a, lambda_b, theta, lambda_e)
    effects: Floats
    log_mean: Floats  # [2, days]
    mean: Floats  # [2, days]
    slope: Floats  # [2, days]: the derivative of each count's loss by its log mean.
    weight: Floats  # [2, days]: the second derivative.
    shrinkage: Floats  # The derivative of the penalty by each effect.
    factors: Floats  # Of the coefficients' Hessian, with the daily effects eliminated.
    step: Floats  # A change in the effects.
    shift: Floats  # [2, days]: the change in the log means that it makes.
    blocks: Floats  # [3, days]: room for a symmetric 2 by 2 matrix a day.


def new_fit(counts: Floats) -> Fit:
    """The working arrays for one region's two rows of counts, with every effect at zero."""
    days = counts.shape[1]
    return Fit(
        counts=counts,
        parameters=np.zeros(4),
        effects=np.zeros(COEFFICIENTS + days),
        log_mean=np.zeros((2, days)),
        mean=np.ones((2, days)),
        slope=np.zeros((2, days)),
        weight=np.zeros((2, days)),
        shrinkage=np.zeros(COEFFICIENTS + days),
        factors=np.zeros((COEFFICIENTS, COEFFICIENTS)),
        step=np.zeros(COEFFICIENTS + days),
        shift=np.zeros((2, days)),
        blocks=np.zeros((3, days)),
    )


@kernel
def flatten(fit: Fit) -> None:
    """Start again from flat curves at the mean counts."""
    counts, effects = fit.counts, fit.effects
    days = counts.shape[1]
    for outcome in range(2):
        level = 0.0
        for t in range(days):
            level += counts[outcome, t] / days
        for j in range(SPLINES):
            effects[2 * j + outcome] = math.log(level)
        for t in range(days):
            effects[COEFFICIENTS + t] = 0.0
            fit.log_mean[outcome, t], fit.mean[outcome, t] = math.log(level), level


@kernel
def find_mode(basis: Basis, fit: Fit) -> bool:
    """Minimise the penalised loss from the current effects, and leave the derivatives there."""
    for _ in range(_MAX_STEPS):
        _differentiate(fit)
        add_crossproduct(basis, fit.blocks, fit.factors)
        if not banded.factorise(fit.factors, BAND):
            return False
        for j in range(len(fit.step)):
            fit.step[j] = fit.shrinkage[j]
        solve_hessian(basis, fit, fit.slope)

        decrement, reach = _measure_step(fit)
        if not _SETTLED < decrement < math.inf:
            return abs(decrement) <= _SETTLED
        # A weight changes by at most a factor of e when its log mean moves by 1. So a step with
        # that reach is sure to go down, and only longer ones need the loss and its logarithms.
        before = _penalised_loss(fit) if reach > 1 else math.inf
        share = 1.0
        _move(fit, -share)
        while share * reach > 1 and not _penalised_loss(fit) < before:
            share /= 2
            _move(fit, share)
    return False


@kernel
def solve_hessian(basis: Basis, fit: Fit, by_log_mean: Floats) -> None:
    """Multiply a gradient by the inverse Hessian, into `fit.step` and `fit.shift`.

    The gradient comes in two parts: `by_log_mean[2, days]`, and `fit.step` by the effects.
    """
    weight, step, shift, lambda_e = fit.weight, fit.step, fit.shift, fit.parameters[LAMBDA_E]
    daily = step[COEFFICIENTS:]
    for t in range(len(daily)):
        daily[t] += by_log_mean[0, t] + by_log_mean[1, t]
        daily[t] /= weight[0, t] + weight[1, t] + lambda_e
    for outcome in range(2):
        for t in range(len(daily)):
            shift[outcome, t] = by_log_mean[outcome, t] - weight[outcome, t] * daily[t]
    add_transposed(basis, shift, step)
    banded.solve(fit.factors, BAND, step)
    evaluate(basis, step, shift)
    for t in range(len(daily)):
        absorbed = weight[0, t] * shift[0, t] + weight[1, t] * shift[1, t]
        daily[t] -= absorbed / (weight[0, t] + weight[1, t] + lambda_e)
    for outcome in range(2):
        for t in range(len(daily)):
            shift[outcome, t] += daily[t]


@kernel
def penalty_product(left: Floats, right: Floats, parameter: int) -> float:
    """`left' S right` for two sets of effects, where S is the penalty that a lambda multiplies."""
    total = 0.0
    if parameter == LAMBDA_E:
        for j in range(COEFFICIENTS, len(left)):
            total += left[j] * right[j]
    else:
        for row in range(PENALTY_RANK):
            total += _bend(left, parameter, row) * _bend(right, parameter, row)
    return total


@kernel
def count_loss(fit: Fit) -> tuple[float, float]:
    """The terms of the negative log likelihood that involve the means.

    Also returns their part that multiplies theta, since its derivative needs the same logarithms.
    """
    counts, log_mean, mean, theta = fit.counts, fit.log_mean, fit.mean, fit.parameters[THETA]
    loss = by_theta = 0.0
    for outcome in range(2):
        for t in range(counts.shape[1]):
            inflation = math.log(1 + mean[outcome, t] / theta)
            loss += counts[outcome, t] * (inflation - log_mean[outcome, t])
            by_theta += theta * inflation
    return loss + by_theta, by_theta


@kernel
def _penalised_loss(fit: Fit) -> float:
    loss = count_loss(fit)[0]
    for parameter in (LAMBDA_A, LAMBDA_B, LAMBDA_E):
        loss += fit.parameters[parameter] * penalty_product(fit.effects, fit.effects, parameter) / 2
    return loss


@kernel
def _bend(effects: Floats, curve: int, row: int) -> float:
    """One second difference. Going through these keeps a huge lambda from magnifying rounding."""
    total = 0.0
    for j in range(2 * row, 2 * row + 6):
        total += BENDS[curve, row, j] * effects[j]
    return total


@kernel
def _differentiate(fit: Fit) -> None:
    """Set the derivatives. The Hessian is left in two parts: `factors` and the daily `blocks`."""
    counts, mean, slope, weight, blocks = fit.counts, fit.mean, fit.slope, fit.weight, fit.blocks
    parameters = fit.parameters
    effects = fit.effects
    shrinkage = fit.shrinkage
    factors = fit.factors
    lambda_a, lambda_b = parameters[LAMBDA_A], parameters[LAMBDA_B]
    theta, lambda_e = parameters[THETA], parameters[LAMBDA_E]
    days = counts.shape[1]
    for outcome in range(2):
        for t in range(days):
            count, expected = counts[outcome, t], mean[outcome, t]
            scale = 1 / (expected + theta)
            slope[outcome, t] = theta * scale * (expected - count)
            weight[outcome, t] = (count + theta) * (expected * scale) * (theta * scale)
    for t in range(days):
        fatal, other = weight[0, t], weight[1, t]
        scale = 1 / (fatal + other + lambda_e)
        blocks[0, t] = fatal * (other + lambda_e) * scale
        blocks[1, t] = -fatal * other * scale
        blocks[2, t] = other * (fatal + lambda_e) * scale
        shrinkage[COEFFICIENTS + t] = lambda_e * effects[COEFFICIENTS + t]

    for j in range(COEFFICIENTS):
        shrinkage[j] = 0.0
        for k in range(COEFFICIENTS):
            factors[j, k] = lambda_a * PENALTIES[0, j, k] + lambda_b * PENALTIES[1, j, k]
    for curve in range(2):
        for row in range(PENALTY_RANK):
            tension = parameters[curve] * _bend(effects, curve, row)
            for j in range(2 * row, 2 * row + 6):
                shrinkage[j] += tension * BENDS[curve, row, j]


@kernel
def _measure_step(fit: Fit) -> tuple[float, float]:
    """The step's product with the gradient, and the most that it moves a log mean."""
    step, shrinkage, shift, slope = fit.step, fit.shrinkage, fit.shift, fit.slope
    decrement = reach = 0.0
    for j in range(len(step)):
        decrement += step[j] * shrinkage[j]
    for outcome in range(2):
        for t in range(shift.shape[1]):
            decrement += shift[outcome, t] * slope[outcome, t]
            if abs(shift[outcome, t]) > reach:
                reach = abs(shift[outcome, t])
    return decrement, reach


@kernel
def _move(fit: Fit, share: float) -> None:
    effects, step, log_mean, shift, mean = fit.effects, fit.step, fit.log_mean, fit.shift, fit.mean
    for j in range(len(effects)):
        effects[j] += share * step[j]
    for outcome in range(2):
        for t in range(shift.shape[1]):
            log_mean[outcome, t] += share * shift[outcome, t]
            mean[outcome, t] = math.exp(log_mean[outcome, t])
