"""The infection-dynamics model of Schneble et al., fitted to many regions.

    log E[fatal_t] = (B a)_t + e_t
    log E[other_t] = (B a)_t + (B b)_t + e_t
    penalty        = (lambda_a |D2 a|^2 + lambda_b |D2 b|^2 + lambda_e |e|^2) / 2

Both outcomes are negative binomial with one theta. B holds 10 cubic B-splines on even knots, and
D2 takes second differences. The lambdas and theta minimise the Laplace REML criterion.
"""

import math
from dataclasses import dataclass

import numpy as np

from healthparity.runtime.arrays import Bools, Floats
from healthparity.solvers.dynamics_basis import spline_basis
from healthparity.solvers.dynamics_mode import flatten, new_fit
from healthparity.solvers.dynamics_reml import reml, tally_counts
from healthparity.solvers.dynamics_search import search


@dataclass(frozen=True)
class SplineFits:
    """One row a region. Where a fit has not `converged`, every number is NaN."""

    trend: Floats  # [regions, days]: (B a)_t + e_t, less its value on day 1.
    detection: Floats  # [regions, days]: exp((B b)_t), over its value on day 1.
    log_parameters: Floats  # [regions, 4]: the logs of lambda_a, lambda_b, theta and lambda_e.
    reml: Floats
    converged: Bools


def fit_count_splines(
    fatal: Floats, other: Floats, *, fixed: tuple[float, float, float, float] | None = None
) -> SplineFits:
    """Fit each row of `fatal[regions, days]` and `other[regions, days]`, on one thread.

    Counts need not be whole. `fixed` gives (lambda_a, lambda_b, theta, lambda_e), not their logs,
    in place of the search. A region has no fit if a count is negative or not finite, or if either
    outcome is zero throughout, or on all but the first day, or on all but the last.
    """
    if fatal.ndim != 2 or fatal.shape != other.shape:
        raise ValueError(f"Counts of shapes {fatal.shape} and {other.shape} do not pair up.")
    if fixed is not None and not (len(fixed) == 4 and all(0 < x < math.inf for x in fixed)):
        raise ValueError(f"Fixed parameters must be four positive numbers, not {fixed}.")

    regions, days = fatal.shape
    counts = np.ascontiguousarray(np.stack([fatal, other], axis=1), dtype=np.float64)
    basis = spline_basis(days)
    log_means = np.full((regions, 2, days), np.nan)
    log_parameters = np.full((regions, 4), np.nan)
    criteria = np.full(regions, np.nan)
    for region in np.flatnonzero(_has_mode(counts)):
        fit, tally = new_fit(counts[region]), tally_counts(counts[region])
        chosen = search(basis, fit, tally) if fixed is None else np.log(np.array(fixed, float))
        if chosen is None:
            continue
        flatten(fit)  # So that the result depends on the parameters, and not on the way to them.
        value = reml(basis, fit, tally, chosen, np.zeros(4))
        if math.isfinite(value):
            log_means[region], log_parameters[region] = fit.log_mean, chosen
            criteria[region] = value

    log_means = log_means - log_means[:, :, :1]
    with np.errstate(over="ignore"):  # A few days of deaths can imply an absurdly steep curve.
        detection = np.exp(log_means[:, 1] - log_means[:, 0])
    return SplineFits(log_means[:, 0], detection, log_parameters, criteria, np.isfinite(criteria))


def _has_mode(counts: Floats) -> Bools:
    """Straight lines have no penalty, so counts at one end alone would tilt a curve without end."""
    valid = (np.isfinite(counts) & (counts >= 0)).all(axis=2)
    anchored = counts[:, :, 1:].any(axis=2) & counts[:, :, :-1].any(axis=2)
    return np.asarray(np.all(valid & anchored, axis=1))
