"""Measures of skill against scikit-learn, brute force and simulation."""

import numpy as np
import pytest
from helpers import at_most_about
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import r2_score
from small_survey import (
    AMOUNT,
    DESIGNS,
    GROUP,
    MEMBERS,
    RISK,
    N,
    by_differences,
    enlarged,
    many_runs,
    one_group,
)

from healthparity.stats.design import Design
from healthparity.stats.skill import error_over_chance, r_squared

PREDICTED = (AMOUNT / 2 + 3 * RISK).round(1)
SKEWED = {
    "lognormal": lambda random, shape: random.lognormal(0, 1, shape),
    "heavy": lambda random, shape: random.lognormal(0, 2, shape),
    "counts": lambda random, shape: random.negative_binomial(0.5, 0.1, shape) * 1.0,
}


def test_r_squared_is_scikit_learns_about_each_groups_own_mean():
    found = r_squared(PREDICTED - AMOUNT, AMOUNT, GROUP, 3, Design())
    assert_allclose(found.estimate[:2], [r2_score(AMOUNT[own], PREDICTED[own]) for own in MEMBERS])
    assert np.isnan([found.estimate[2], found.low[2], found.high[2]]).all()


@pytest.mark.parametrize("design", DESIGNS)
def test_the_variance_of_r_squared_allows_for_the_estimated_mean(design):
    def statistic(w):
        return 1 - w @ (PREDICTED - AMOUNT) ** 2 / (w @ (AMOUNT - w @ AMOUNT / w.sum()) ** 2)

    found = r_squared(PREDICTED - AMOUNT, AMOUNT, GROUP, 2, DESIGNS[design])
    estimate, covariance = by_differences(statistic, design)
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, np.sqrt(covariance.diagonal()), rtol=1e-6)
    covariance = enlarged(covariance, design)
    assert_allclose(found.sampling.covariance, covariance, rtol=1e-6, atol=1e-12)
    assert_allclose(found.sampling.parts[:, 0], covariance.diagonal(), rtol=1e-6)
    logs = stats.t.interval(
        0.95, found.sampling.df, np.log1p(-estimate), covariance.diagonal() ** 0.5 / (1 - estimate)
    )
    assert_allclose([found.high, found.low], 1 - np.exp(logs), atol=1e-6)


def test_r_squared_of_a_perfect_prediction_is_1():
    found = r_squared(np.zeros(N), AMOUNT, *one_group(N))
    assert_array_equal([found.estimate, found.low, found.high], 1)


@pytest.mark.long
@pytest.mark.parametrize("n", [12, 40, 200])
@pytest.mark.parametrize("law", SKEWED)
def test_a_useless_prediction_is_seldom_shown_to_explain_anything(law, n):
    random, runs = np.random.default_rng(0), 500
    observed, noise = SKEWED[law](random, (2, runs, n))
    for predicted in (observed.mean(), random.permuted(observed, axis=1), noise):
        found = r_squared((predicted - observed).ravel(), observed.ravel(), *many_runs(runs, n))
        assert at_most_about((found.low > 0).sum(), runs, 0.025)


@pytest.mark.long
def test_the_interval_of_r_squared_covers_with_normal_errors():
    runs, n = 1000, 200
    signal, noise = np.random.default_rng(0).normal(size=(2, runs * n))
    found = r_squared(-noise, signal + noise, *many_runs(runs, n))
    assert at_most_about(((found.low > 0.5) | (found.high < 0.5)).sum(), runs)
    assert (found.low > 0).all()


@pytest.mark.parametrize(
    "units",
    [np.arange(N), DESIGNS["all"].clusters, 3 * DESIGNS["all"].clusters + 1],
    ids=["rows", "unequal units", "unused numbers"],
)
def test_error_over_chance_against_every_pair(units):
    observed = AMOUNT.round(1)
    distances = np.abs(PREDICTED[:, None] - observed)

    def statistic(w):
        return (w @ distances.diagonal()) * w.sum() / (w @ distances @ w)

    nudges = [1e-4 * (units == unit) for unit in np.unique(units)]
    moves = [(statistic(1 + nudge) - statistic(1 - nudge)) / 2e-4 for nudge in nudges]
    estimate, se = statistic(np.ones(N)), np.sqrt(len(moves) * np.var(moves, ddof=1))
    found = error_over_chance(PREDICTED, observed, units)
    assert found.n == [len(moves)]
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, se, rtol=1e-6)
    logs = stats.t.interval(0.95, len(moves) - 1, np.log(estimate), se / estimate)
    assert_allclose([found.low[0], found.high[0]], np.exp(logs), rtol=1e-6)


@pytest.mark.parametrize(
    "predicted", [np.full(N, 0.1), np.full(N, 2.3), AMOUNT + 1000], ids=["low", "central", "apart"]
)
def test_a_constant_or_a_prediction_clear_of_every_outcome_is_exactly_chance(predicted):
    found = error_over_chance(predicted, AMOUNT, DESIGNS["all"].clusters)
    assert_allclose([found.estimate, found.low, found.high], 1, rtol=1e-12)


def test_one_unit_gives_no_interval():
    found = error_over_chance(PREDICTED, AMOUNT, np.zeros(N, dtype=int))
    assert 0 < found.estimate[0] < 1
    assert np.isnan([found.low, found.high]).all()


@pytest.mark.long
@pytest.mark.parametrize("n", [12, 40, 200])
@pytest.mark.parametrize("law", SKEWED)
def test_a_constant_never_beats_chance_and_a_shuffle_seldom_does(law, n):
    random, runs, units = np.random.default_rng(0), 400, np.arange(n)
    samples = SKEWED[law](random, (runs, n))
    shuffled = [error_over_chance(random.permutation(y), y, units).high[0] for y in samples]
    assert at_most_about(np.less(shuffled, 1 - 1e-9).sum(), runs, 0.025)
    for y in samples[:20]:
        assert error_over_chance(np.full(n, y.mean()), y, units).high[0] >= 1 - 1e-9


@pytest.mark.long
@pytest.mark.parametrize("n", [12, 60])
def test_rows_that_move_together_add_no_false_skill_and_real_skill_is_found(n):
    random, runs, alarms, finds = np.random.default_rng(0), 400, 0, 0
    for _ in range(runs):
        units = np.repeat(np.arange(n), random.integers(1, 9, n))
        own, other = random.lognormal(size=(2, n))[:, units]
        observed, noise = own * random.lognormal(0, 0.3, len(units)), random.lognormal(0, 0.3)
        alarms += error_over_chance(other * noise, observed, units).high[0] < 1 - 1e-9
        finds += error_over_chance(own, observed, units).high[0] < 1 - 1e-9
    assert at_most_about(alarms, runs, 0.025)
    assert finds > 0.8 * runs


@pytest.mark.parametrize("value", [0, 0.1, 1e6 / 3])
@pytest.mark.parametrize("design", [Design(), DESIGNS["all"]], ids=["simple", "clustered"])
def test_an_outcome_that_does_not_vary_has_no_r_squared(value, design):
    observed = np.where(GROUP, value, AMOUNT)
    found = r_squared(PREDICTED - observed, observed, GROUP, 2, design)
    assert_array_equal(np.isnan([found.estimate, found.low, found.high]), [[False, True]] * 3)


@pytest.mark.parametrize("n", [12, 200])
def test_predicting_the_samples_own_mean_is_never_shown_to_be_better_or_worse_than_it(n):
    observed = np.random.default_rng(0).exponential(size=(500, n))
    errors = observed.mean(axis=1, keepdims=True) - observed
    found = r_squared(errors.ravel(), observed.ravel(), *many_runs(500, n))
    assert_array_equal([found.estimate, found.low, found.high], 0)


def test_a_perfect_prediction_in_one_cluster_has_no_interval():
    found = r_squared(np.zeros(N), AMOUNT, GROUP, 2, Design.of(None, GROUP))
    assert_array_equal([found.estimate, found.low, found.high], [[1, 1], *[[np.nan] * 2] * 2])


def test_a_perfect_prediction_is_shown_to_beat_chance():
    found = error_over_chance(AMOUNT, AMOUNT, np.arange(N))
    assert_array_equal([found.estimate, found.low, found.high], 0)
    assert np.isnan(error_over_chance(AMOUNT, AMOUNT, np.zeros(N, dtype=int)).high).all()


@pytest.mark.parametrize("n", [0, 1, 20])
def test_with_no_rows_or_one_value_throughout_there_is_no_chance_to_beat(n):
    found = error_over_chance(np.full(n, 0.1), np.full(n, 0.1), np.arange(n))
    assert np.isnan([found.estimate, found.low, found.high]).all()


def test_a_constant_is_still_chance_when_the_values_are_far_from_zero():
    found = error_over_chance(np.full(N, 1e9 + 2.3), 1e9 + AMOUNT, np.arange(N))
    assert_allclose([found.estimate, found.low, found.high], 1, rtol=1e-12)
