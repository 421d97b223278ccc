"""The Laplace REML criterion of one region, and its exact gradient by the log parameters.

    criterion = -log likelihood + penalty + (log|H| - log|S|) / 2

at the mode, where H is the Hessian and |S| the product of the penalty's positive eigenvalues.
Terms of log|S| and of log(2 pi) that depend on neither data nor parameters are left out.
"""

import math
from typing import NamedTuple

import numpy as np

from healthparity.runtime.arrays import Floats
from healthparity.solvers import banded
from healthparity.solvers.dynamics_basis import BAND, COEFFICIENTS, Basis, daily_covariance
from healthparity.solvers.dynamics_mode import (
    LAMBDA_A,
    LAMBDA_B,
    LAMBDA_E,
    PENALTIES,
    PENALTY_RANK,
    THETA,
    Fit,
    count_loss,
    find_mode,
    flatten,
    penalty_product,
    solve_hessian,
)
from healthparity.solvers.kernel import kernel


class Tally(NamedTuple):
    """The distinct positive counts. Many days share one, and gamma functions are slow."""

    values: Floats
    repeats: Floats
    log_factorials: float


def tally_counts(counts: Floats) -> Tally:
    """The distinct positive counts and their repeats, so that each needs one gamma function."""
    values, repeats = np.unique(counts[counts > 0], return_counts=True)
    log_factorials = np.sum(repeats * [math.lgamma(value + 1) for value in values.tolist()])
    return Tally(values, repeats.astype(np.float64), float(log_factorials))


@kernel
def reml(basis: Basis, fit: Fit, tally: Tally, log_parameters: Floats, gradient: Floats) -> float:
    """Move `fit` to its mode, set `gradient`, and return the criterion: infinity with no mode."""
    for k in range(4):
        fit.parameters[k] = math.exp(log_parameters[k])
    if not find_mode(basis, fit):
        flatten(fit)
        return math.inf

    value, by_theta = count_loss(fit)
    gamma_value, gamma_by_theta = _gamma_terms(tally, fit.parameters[THETA])
    value += gamma_value + _half_log_determinant(basis, fit, gradient)
    gradient[THETA] += by_theta + gamma_by_theta

    # The mode moves with the parameters, and the weights in H with it. One solve prices that
    # for all four: each needs only its own effect on the gradient of the penalised loss.
    for j in range(len(fit.step)):
        fit.step[j] = 0.0
    solve_hessian(basis, fit, fit.blocks)
    gradient[THETA] -= _theta_through_slopes(fit)
    for k in (LAMBDA_A, LAMBDA_B, LAMBDA_E):
        rank = fit.counts.shape[1] if k == LAMBDA_E else PENALTY_RANK
        penalty = fit.parameters[k] * penalty_product(fit.effects, fit.effects, k) / 2
        through_mode = fit.parameters[k] * penalty_product(fit.step, fit.effects, k)
        value += penalty - rank * log_parameters[k] / 2
        gradient[k] += penalty - rank / 2 - through_mode
    return value


@kernel
def _half_log_determinant(basis: Basis, fit: Fit, gradient: Floats) -> float:
    """Half of log|H|, with its derivatives at fixed effects.

    Those by the log parameters go in `gradient`, and those by the log means in `fit.blocks[:2]`.
    """
    mean, weight, blocks, parameters = fit.mean, fit.weight, fit.blocks, fit.parameters
    theta, lambda_e = parameters[THETA], parameters[LAMBDA_E]
    covariance = np.zeros((COEFFICIENTS, COEFFICIENTS))
    banded.invert_within_band(fit.factors, BAND, covariance)
    daily_covariance(basis, covariance, blocks)

    log_determinant = trace_a = trace_b = trace_e = by_theta = 0.0
    for j in range(COEFFICIENTS):
        log_determinant += math.log(fit.factors[j, j])
        for k in range(COEFFICIENTS):
            trace_a += covariance[j, k] * PENALTIES[0, j, k]
            trace_b += covariance[j, k] * PENALTIES[1, j, k]
    for t in range(mean.shape[1]):
        precision = weight[0, t] + weight[1, t] + lambda_e
        log_determinant += math.log(precision)
        # The daily effect's covariances with the two curves, and its own variance.
        fatal, other = weight[0, t] / precision, weight[1, t] / precision
        with_fatal = -fatal * blocks[0, t] - other * blocks[1, t]
        with_other = -fatal * blocks[1, t] - other * blocks[2, t]
        variance = 1 / precision - fatal * with_fatal - other * with_other
        trace_e += variance
        blocks[0, t] += 2 * with_fatal + variance
        blocks[1, t] = blocks[2, t] + 2 * with_other + variance
    for outcome in range(2):
        for t in range(mean.shape[1]):
            variance = blocks[outcome, t]  # Now that of the log mean.
            share = mean[outcome, t] / (mean[outcome, t] + theta)
            weight_slope = weight[outcome, t] * (1 - 2 * share)
            by_theta += variance * (theta * share * (1 - share) - weight_slope)
            blocks[outcome, t] = variance * weight_slope / 2

    gradient[LAMBDA_A] = parameters[LAMBDA_A] * trace_a / 2
    gradient[LAMBDA_B] = parameters[LAMBDA_B] * trace_b / 2
    gradient[THETA] = by_theta / 2
    gradient[LAMBDA_E] = lambda_e * trace_e / 2
    return log_determinant / 2


@kernel
def _theta_through_slopes(fit: Fit) -> float:
    """What log theta takes off the criterion through the slopes, and so by moving the mode."""
    mean, slope, weight, shift = fit.mean, fit.slope, fit.weight, fit.shift
    theta = fit.parameters[THETA]
    total = 0.0
    for outcome in range(2):
        for t in range(mean.shape[1]):
            share = mean[outcome, t] / (mean[outcome, t] + theta)
            total += slope[outcome, t] + shift[outcome, t] * (theta * share - weight[outcome, t])
    return total


@kernel
def _gamma_terms(tally: Tally, theta: float) -> tuple[float, float]:
    """The terms of the negative log likelihood without the means, and their digamma derivatives.

    The derivative of `count * log(theta)` is left out: it is part of the slopes.
    """
    log_theta, log_gamma, digamma = math.log(theta), math.lgamma(theta), _digamma(theta)
    value, by_theta = tally.log_factorials, 0.0
    for i in range(len(tally.values)):
        count, repeats = tally.values[i], tally.repeats[i]
        value += repeats * (log_gamma - math.lgamma(count + theta) + count * log_theta)
        by_theta += repeats * theta * (digamma - _digamma(count + theta))
    return value, by_theta


@kernel
def _digamma(x: float) -> float:
    total = 0.0
    while x < 10:  # From there the asymptotic series is good to 12 digits.
        total -= 1 / x
        x += 1
    y = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y / 240)))
