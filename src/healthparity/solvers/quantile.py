"""Exact linear quantile regression, for many small problems.

Some optimum passes through as many rows as it has coefficients. Those rows are the basis. Each
step releases one of them, slides the fit downhill along that edge as far as pays, and takes in the
row that it meets there: the simplex method of Barrodale and Roberts.

Counts put many more rows on the fit than the basis holds, and plain descent then cycles or stops
early. So each target has an infinitesimal random nudge, carried as a second residual, which
decides the side of a row whose real residual is zero. It never changes the answer's objective.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.solvers.kernel import kernel

_DEPENDENT = 1e-9  # A column is dropped when earlier ones explain all but this share of its norm.
_TIED = 1e-13  # A residual under this share of the largest target is rounding error.
_FLAT = 1e-10  # So is a slope under this, along an edge of unit length.
_PARALLEL = 1e-13  # A row that rises slower than this along such an edge is never met.
_DRIFT = 1e-9  # How far, relatively, the answer's residuals may lie from those proved optimal.
_STEPS_PER_ROW = 50  # Far more than a fit needs: a guard against an endless loop.
_NO_ROW = -1


class _Work(NamedTuple):
    """The state of one fit. Its arrays are reused, so that the kernels allocate nothing."""

    axes: Floats  # Orthonormal, and spanning the kept columns.
    kept: Ints  # The column behind each axis.
    basis: Ints  # The rows that the fit is held to.
    system: Floats
    force: Floats  # The total pull along each axis.
    residual: Floats
    nudge: Floats  # The infinitesimal part of each residual.
    pull: Floats  # How fast each row's loss falls as its fitted value rises.
    rise: Floats  # How fast each fitted value rises along the chosen edge.
    rows: Ints  # The rows ahead on that edge, with their distances and weights.
    distance: Floats
    weight: Floats


def _allocate(rows: int, width: int) -> _Work:
    return _Work(
        axes=np.empty((width, rows)),
        kept=np.empty(width, dtype=np.int64),
        basis=np.empty(width, dtype=np.int64),
        system=np.empty((width, 2 * width)),
        force=np.empty(width),
        residual=np.empty(rows),
        nudge=np.empty(rows),
        pull=np.empty(rows),
        rise=np.empty(rows),
        rows=np.empty(rows, dtype=np.int64),
        distance=np.empty(rows),
        weight=np.empty(rows),
    )


def fit_quantiles(features: Floats, targets: Floats, levels: Sequence[float]) -> Floats:
    """Minimise the pinball loss of `targets[fits, n]` on `features[fits, n, k]`, with no penalty.

    Returns `[fits, len(levels), k + 1]`, intercept first. A column that the intercept and earlier
    columns already explain gets 0. Raises `ArithmeticError` rather than return an unproved fit.
    """
    fits, rows, width = features.shape
    if targets.shape != (fits, rows) or rows == 0:
        raise ValueError(f"Features {features.shape} and targets {targets.shape} do not make fits.")
    if not all(0 < level < 1 for level in levels):
        raise ValueError(f"Quantile levels must lie strictly between 0 and 1, not {levels}.")
    if not (np.isfinite(features).all() and np.isfinite(targets).all()):
        raise ValueError("Quantile regression needs finite features and targets.")

    columns = np.ones((fits, width + 1, rows))
    columns[:, 1:] = features.transpose(0, 2, 1)
    coefficients = np.zeros((fits, len(levels), width + 1))
    unsolved = _fit_all(
        columns,
        np.array(targets, dtype=np.float64, order="C"),
        np.array(levels, dtype=np.float64),
        np.random.default_rng(0).standard_normal((rows,)),
        _allocate(rows, width + 1),
        coefficients,
    )
    if unsolved:
        raise ArithmeticError(f"{unsolved} quantile fits could not be proved optimal.")
    return coefficients


@kernel
def _fit_all(
    columns: Floats,
    targets: Floats,
    levels: Floats,
    nudges: Floats,
    work: _Work,
    coefficients: Floats,
) -> int:
    """Fill in `coefficients`, and count the fits that failed."""
    unsolved = 0
    for fit in range(len(targets)):
        rank = _orthonormalise(columns[fit], work.axes, work.kept)
        for q in range(len(levels)):
            tied = _start(targets[fit], nudges, rank, work)
            unsolved += not (
                _descend(levels[q], rank, tied, work)
                and _interpolate(columns[fit], targets[fit], rank, work, coefficients[fit, q])
            )
    return unsolved


@kernel
def _orthonormalise(columns: Floats, axes: Floats, kept: Ints) -> int:
    """Find orthonormal axes for the columns, so that nearly collinear lags cost no accuracy."""
    rank = 0
    for j in range(len(columns)):
        axis = axes[rank]
        for i in range(len(axis)):
            axis[i] = columns[j, i]
        before = _dot(axis, axis)
        for _ in range(2):  # The second pass removes the rounding error of the first.
            for earlier in range(rank):
                _add(axis, -_dot(axis, axes[earlier]), axes[earlier])
        after = _dot(axis, axis)
        if after > _DEPENDENT * _DEPENDENT * before:
            scale = 1 / math.sqrt(after)
            for i in range(len(axis)):
                axis[i] *= scale
            kept[rank] = j
            rank += 1
    return rank


@kernel
def _start(target: Floats, nudges: Floats, rank: int, work: _Work) -> float:
    """Start at least squares with an empty basis. Returns the size of a residual that is zero."""
    residual, nudge = work.residual, work.nudge
    largest = 0.0
    for i in range(len(target)):
        residual[i] = target[i]
        nudge[i] = nudges[i]
        if abs(target[i]) > largest:
            largest = abs(target[i])
    for j in range(rank):
        _add(residual, -_dot(residual, work.axes[j]), work.axes[j])
        work.basis[j] = _NO_ROW
    return _TIED * largest


@kernel
def _descend(level: float, rank: int, tied: float, work: _Work) -> bool:
    """Walk from vertex to vertex until no edge leads down, which proves the optimum."""
    residual, nudge, pull, rise = work.residual, work.nudge, work.pull, work.rise
    for _ in range(_STEPS_PER_ROW * len(residual)):
        for i in range(len(residual)):
            real, nudged = residual[i], nudge[i]
            residual[i] = real if abs(real) > tied else 0.0
            side = real if abs(real) > tied else nudged
            pull[i] = level if side > 0 else level - 1
        for j in range(rank):
            if work.basis[j] != _NO_ROW:
                pull[work.basis[j]] = 0.0

        slot, descent = _steepest_edge(level, rank, work)
        if slot == _NO_ROW:
            return True
        row = _row_at_bottom(descent, work)
        if row == _NO_ROW:
            return False
        _add(residual, -residual[row] / rise[row], rise)
        _add(nudge, -nudge[row] / rise[row], rise)
        work.basis[slot] = row
    return False


@kernel
def _steepest_edge(level: float, rank: int, work: _Work) -> tuple[int, float]:
    """Choose the slot of the basis to release, and set how fast each fitted value then rises.

    Returns the slot, if any, and the rate at which the loss falls. Empty slots go first.
    """
    axes, basis, system, force, rise = work.axes, work.basis, work.system, work.force, work.rise
    for slot in range(rank):
        force[slot] = _dot(work.pull, axes[slot])
        for j in range(rank):
            unit = 1.0 if j == slot else 0.0
            system[slot, j] = unit if basis[slot] == _NO_ROW else axes[j, basis[slot]]
            system[slot, rank + j] = unit
    _solve(system, rank, 2 * rank)  # Each column of the inverse is an edge.

    chosen, steepest, stride = _NO_ROW, _FLAT, 0.0
    for slot in range(rank):
        gain = squares = 0.0
        for j in range(rank):
            gain += force[j] * system[j, rank + slot]
            squares += system[j, rank + slot] * system[j, rank + slot]
        length = math.sqrt(squares)
        empty = basis[slot] == _NO_ROW
        cost = 0.0 if empty else 1 - level if gain > 0 else level  # The released row's own loss.
        descent = (abs(gain) - cost) / length
        if empty or descent > steepest:
            chosen, steepest, stride = slot, descent, (1 if gain > 0 else -1) / length
        if empty:
            break

    if chosen != _NO_ROW:
        for i in range(len(rise)):
            rise[i] = 0.0
        for j in range(rank):
            _add(rise, stride * system[j, rank + chosen], axes[j])
    return chosen, steepest


@kernel
def _row_at_bottom(descent: float, work: _Work) -> int:
    """Find the row at which the loss stops falling along the edge: a weighted median.

    Each row that the fit crosses takes its own rise off the rate of descent.
    """
    residual, nudge, pull, rise = work.residual, work.nudge, work.pull, work.rise
    rows, distance, weight = work.rows, work.distance, work.weight
    for i in range(len(rise)):
        # Rows already on the fit come first, as negative numbers in the order of nudge / rise.
        real, nudged, speed = residual[i], nudge[i], rise[i]
        distance[i] = (real if real != 0 else -speed) / (speed if real != 0 else nudged)
    # Loops here store first and count after: a branch on random data costs more than the store.
    count = 0
    for i in range(len(rise)):
        rows[count], distance[count], weight[count] = i, distance[i], abs(rise[i])
        count += (pull[i] * rise[i] > 0) & (abs(rise[i]) > _PARALLEL)

    # Stopping just short keeps rounding error from carrying the fit across a flat bottom.
    descent -= _FLAT / 2
    row = _NO_ROW
    while count:
        middle = count // 2
        guess, guessed_row, guessed_weight = distance[middle], rows[middle], weight[middle]
        count -= 1
        rows[middle], distance[middle], weight[middle] = rows[count], distance[count], weight[count]
        nearer = 0.0
        for i in range(count):
            nearer += weight[i] * (distance[i] < guess)
        overshot = nearer + guessed_weight >= descent
        if overshot:
            row = guessed_row
            if nearer < descent:
                break
        else:
            descent -= nearer + guessed_weight
        left = 0
        for i in range(count):
            rows[left], distance[left], weight[left] = rows[i], distance[i], weight[i]
            left += (distance[i] < guess) == overshot
        count = left
    return row


@kernel
def _interpolate(
    columns: Floats, target: Floats, rank: int, work: _Work, coefficients: Floats
) -> bool:
    """Pass the fit through the basis, and check that this is the fit that was proved optimal.

    Solving on the original columns makes the fit to a run of zeros exactly zero.
    """
    system, kept, basis, residual = work.system, work.kept, work.basis, work.residual
    for slot in range(rank):
        for j in range(rank):
            system[slot, j] = columns[kept[j], basis[slot]]
        system[slot, rank] = target[basis[slot]]
    _solve(system, rank, rank + 1)

    size = _dot(target, target)
    for j in range(rank):
        column, coefficient = columns[kept[j]], system[j, rank]
        coefficients[kept[j]] = coefficient
        size += coefficient * coefficient * _dot(column, column)
        _add(residual, coefficient, column)
    _add(residual, -1.0, target)
    return _dot(residual, residual) <= _DRIFT * _DRIFT * size < math.inf


@kernel
def _solve(system: Floats, size: int, width: int) -> None:
    """Gaussian elimination in place. Columns `size` to `width` go from right sides to solutions."""
    for j in range(size):
        pivot = j
        for i in range(j + 1, size):
            if abs(system[i, j]) > abs(system[pivot, j]):
                pivot = i
        for k in range(j, width):
            system[j, k], system[pivot, k] = system[pivot, k], system[j, k]
        for i in range(j + 1, size):
            factor = system[i, j] / system[j, j]
            for k in range(j + 1, width):
                system[i, k] -= factor * system[j, k]
    for j in range(size - 1, -1, -1):
        for k in range(size, width):
            system[j, k] /= system[j, j]
            for i in range(j):
                system[i, k] -= system[i, j] * system[j, k]


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _add(total: Floats, factor: float, term: Floats) -> None:
    for i in range(len(total)):
        total[i] += factor * term[i]
