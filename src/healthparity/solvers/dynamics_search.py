"""The search for the log parameters that minimise REML: BFGS within bounds, from several starts."""

import math

import numpy as np

from healthparity.runtime.arrays import Floats
from healthparity.solvers import banded
from healthparity.solvers.dynamics_basis import BAND, Basis
from healthparity.solvers.dynamics_mode import Fit, flatten
from healthparity.solvers.dynamics_reml import Tally, reml
from healthparity.solvers.kernel import kernel

# Logs of (lambda_a, lambda_b, theta, lambda_e). The criterion often has rival minima. The last
# start finds those with a straight trend and a bending detection, which the others tend to miss.
STARTS = np.array([[0.0, 0, 2, 1], [0, 0, 3, 10], [0, 10, 10, 3], [-3, -3, 10, 4], [10, -3, 3, 5]])
LOWER = np.array([-8.0, -8, -4, -3])
UPPER = np.array([16.0, 16, 11, 14])

_SIZE = 4
_LEVEL = 1e-3  # The search ends when no slope within the bounds is steeper than this.
_LONGEST_MOVE = 3.0
_NOISE = 1e-3  # Rounding moves the criterion by up to 3e-4, with huge lambdas and a single death.
_MAX_MOVES = 200
_MAX_HALVINGS = 20


def search(basis: Basis, fit: Fit, tally: Tally) -> Floats | None:
    """The lowest of the minima that the starts reach, if they reach any."""
    # Not a kernel: each level of nested kernels adds over a second of compiling.
    best, lowest = None, math.inf
    for point in STARTS.copy():
        flatten(fit)
        value = _descend(basis, fit, tally, point)
        if value < lowest:
            best, lowest = point, value
    return best


@kernel
def _descend(basis: Basis, fit: Fit, tally: Tally, point: Floats) -> float:
    """Move `point` to a minimum and return the criterion there, or infinity if none is reached."""
    gradient, direction = np.zeros(_SIZE), np.zeros(_SIZE)
    trial, trial_gradient = np.zeros(_SIZE), np.zeros(_SIZE)
    curvature = np.zeros((_SIZE, _SIZE))
    value = reml(basis, fit, tally, point, gradient)
    if value == math.inf:
        return value
    _guess_curvature(gradient, curvature)

    for _ in range(_MAX_MOVES):
        if _is_level(point, gradient):
            return value
        _choose_direction(point, gradient, curvature, direction)
        share = 1.0
        for _ in range(_MAX_HALVINGS):
            for k in range(_SIZE):
                trial[k] = min(max(point[k] + share * direction[k], LOWER[k]), UPPER[k])
            trial_value = reml(basis, fit, tally, trial, trial_gradient)
            if trial_value < value + _NOISE:
                break
            share /= 2
        else:
            return math.inf
        _learn_curvature(point, gradient, trial, trial_gradient, curvature)
        value = trial_value
        for k in range(_SIZE):
            point[k], gradient[k] = trial[k], trial_gradient[k]
    return math.inf


@kernel
def _is_blocked(point: Floats, k: int, heading: float) -> bool:
    return bool(point[k] >= UPPER[k] if heading > 0 else point[k] <= LOWER[k])


@kernel
def _is_level(point: Floats, gradient: Floats) -> bool:
    level = True
    for k in range(_SIZE):
        level &= abs(gradient[k]) < _LEVEL or _is_blocked(point, k, -gradient[k])
    return level


@kernel
def _guess_curvature(gradient: Floats, curvature: Floats) -> None:
    """Far from a minimum the criterion is like an exponential, whose curvature is its slope."""
    for j in range(_SIZE):
        for k in range(_SIZE):
            curvature[j, k] = abs(gradient[j]) + _LEVEL if j == k else 0.0


@kernel
def _choose_direction(
    point: Floats, gradient: Floats, curvature: Floats, direction: Floats
) -> None:
    """The quasi-Newton step in the parameters that are not pressed against a bound."""
    system = np.zeros((_SIZE, _SIZE))
    for j in range(_SIZE):
        direction[j] = 0.0 if _is_blocked(point, j, -gradient[j]) else -gradient[j]
        for k in range(j + 1):
            if j == k or direction[j] * direction[k] != 0:
                system[j, k] = curvature[j, k]
    # The splines' band covers this whole matrix, and reuses the compiled routines.
    banded.factorise(system, BAND)
    banded.solve(system, BAND, direction)
    longest = _LONGEST_MOVE
    for k in range(_SIZE):
        longest = max(longest, abs(direction[k]))
    for k in range(_SIZE):
        direction[k] *= _LONGEST_MOVE / longest


@kernel
def _learn_curvature(
    point: Floats, gradient: Floats, trial: Floats, trial_gradient: Floats, curvature: Floats
) -> None:
    """The BFGS update, with Powell's damping to keep the curvature positive definite."""
    expected, seen = np.zeros(_SIZE), np.zeros(_SIZE)
    expected_along = seen_along = 0.0
    for j in range(_SIZE):
        for k in range(_SIZE):
            expected[j] += curvature[j, k] * (trial[k] - point[k])
        seen[j] = trial_gradient[j] - gradient[j]
        expected_along += expected[j] * (trial[j] - point[j])
        seen_along += seen[j] * (trial[j] - point[j])
    if seen_along < 0.2 * expected_along:
        trust = 0.8 * expected_along / (expected_along - seen_along)
        for j in range(_SIZE):
            seen[j] = trust * seen[j] + (1 - trust) * expected[j]
        seen_along = 0.2 * expected_along
    for j in range(_SIZE):
        for k in range(_SIZE):
            curvature[j, k] += seen[j] * seen[k] / seen_along
            curvature[j, k] -= expected[j] * expected[k] / expected_along
