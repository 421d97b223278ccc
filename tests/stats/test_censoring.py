"""Weights for censoring, and the variance that allows for their being estimated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from healthparity.stats import censoring
from healthparity.stats.censoring import Censoring
from healthparity.stats.design import Design
from healthparity.stats.means import mean_level, ratio_influence


def cohort(n, seed=0):
    random = np.random.default_rng(seed)
    time, status = random.integers(1, 15, n) * 1.0, random.integers(0, 3, n)
    return time, (status == 0) & (time < 10), (status == 1) & (time <= 10), random


def brute_force(time, censored, case, strata, weights):
    """Aalen and Johansen's estimate in each stratum, straight from its definition."""
    found = []
    for stratum in np.unique(strata):
        own, alive, risk = weights * (strata == stratum), 1.0, 0.0
        for t in np.unique(time[time <= 10]):
            at_risk = own[time >= t].sum()
            risk += alive * own[(time == t) & case].sum() / at_risk
            alive *= 1 - own[(time == t) & ~censored].sum() / at_risk
        found.append(risk)
    return np.array(found)


@pytest.mark.parametrize("sampled", ["simply", "with weights", "in clusters and strata"])
def test_the_covariance_is_that_of_the_numerical_influence(sampled):
    time, censored, case, random = cohort(n := 120)
    groups, weights = random.integers(0, 2, n), random.uniform(0.5, 3, n)
    if sampled == "simply":
        design, weights = Design(), np.ones(n)
    elif sampled == "with weights":
        design = Design.of(weights)
    else:
        design = Design.of(weights, random.integers(0, 6, n), random.integers(0, 3, n))
    known = np.flatnonzero(~censored)
    weighted = Censoring.of(time, censored, groups, 2, design).design(known)
    risk, influence = ratio_influence(case[known], np.ones(len(known)), groups[known], 2, weighted)
    assert_allclose(risk, brute_force(time, censored, case, groups, weights))

    moved = [brute_force(time, censored, case, groups, weights + 1e-6 * one) for one in np.eye(n)]
    numerical = ((np.array(moved) - risk) / 1e-6)[np.arange(n), groups]
    expected = design.covariance(groups, 2, numerical)
    assert_allclose(weighted.covariance(groups[known], 2, influence), expected, 1e-4, 1e-10)
    # Pseudo-values give the same under the cohort's own design.
    pseudo = mean_level(weighted.spread(case[known] * 1.0), groups, 2, design)
    assert_allclose(pseudo.estimate, risk)
    if sampled != "simply":
        assert_allclose(pseudo.sampling.se**2, expected.diagonal(), 1e-4)


def test_merging_times_barely_moves_the_variance(monkeypatch):
    time, censored, case, random = cohort(5000)
    time -= random.random(len(time)) * censored
    groups, known = np.zeros(len(time), dtype=int), np.flatnonzero(~censored)

    def risk():
        design = Censoring.of(time, censored, groups, 1, Design()).design(known)
        return mean_level(case[known] * 1.0, groups[known], 1, design)

    exact = risk()
    monkeypatch.setattr(censoring, "_TABLE_SIZE", 1)
    assert risk().estimate == exact.estimate
    assert 0 < abs(risk().sampling.se / exact.sampling.se - 1) < 0.005
