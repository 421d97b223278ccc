"""Means and ratios against SciPy, scikit-learn and numerical linearisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error
from small_survey import (
    AMOUNT,
    DESIGNS,
    GROUP,
    MEMBERS,
    RISK,
    by_differences,
    enlarged,
    one_group,
)

from healthparity.stats.design import Design
from healthparity.stats.means import (
    mean_absolute,
    mean_agreement,
    mean_amount,
    mean_level,
    mean_share,
    ratio_of_totals,
    root_mean_square,
)

ERROR = AMOUNT - 2
ESTIMATORS = {
    "level": (mean_level, [ERROR], lambda w: np.average(ERROR, weights=w)),
    "share": (mean_share, [RISK], lambda w: np.average(RISK, weights=w)),
    "amount": (mean_amount, [AMOUNT], lambda w: np.average(AMOUNT, weights=w)),
    "absolute": (mean_absolute, [ERROR], lambda w: np.average(abs(ERROR), weights=w)),
    "root": (root_mean_square, [ERROR], lambda w: np.average(ERROR**2, weights=w) ** 0.5),
    "ratio": (ratio_of_totals, [AMOUNT, RISK], lambda w: (w @ AMOUNT) / (w @ RISK)),
}


def test_a_simple_sample_gets_students_interval():
    found = mean_level(ERROR, GROUP, 2, Design())
    for group, own in enumerate(MEMBERS):
        interval = stats.ttest_1samp(ERROR[own], 0).confidence_interval()
        assert_allclose([found.low[group], found.high[group]], interval)
        assert_allclose(found.sampling.se[group], stats.sem(ERROR[own]))
        assert found.n[group] == own.sum()
    assert found.sampling.covariance[0, 1] == 0


def test_errors_are_scikit_learns():
    simple = one_group(len(AMOUNT))
    assert_allclose(
        mean_absolute(RISK - AMOUNT, *simple).estimate, mean_absolute_error(AMOUNT, RISK)
    )
    assert_allclose(
        root_mean_square(RISK - AMOUNT, *simple).estimate, root_mean_squared_error(AMOUNT, RISK)
    )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimates_covariances_and_intervals_under_a_design(name, design):
    estimator, columns, statistic = ESTIMATORS[name]
    found = estimator(*columns, GROUP, 2, DESIGNS[design])
    estimate, covariance = by_differences(statistic, design)
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, np.sqrt(covariance.diagonal()), rtol=1e-6)
    ends = np.array([found.low, found.high])
    if name not in ("level", "share"):
        covariance /= np.outer(estimate, estimate)
        estimate, ends = np.log(estimate), np.log(ends)
    covariance = enlarged(covariance, design)
    assert_allclose(found.sampling.covariance, covariance, rtol=1e-6, atol=1e-12)
    assert_allclose(found.sampling.parts[:, 0], covariance.diagonal(), rtol=1e-6)
    interval = stats.t.interval(0.95, found.sampling.df, estimate, np.sqrt(covariance.diagonal()))
    assert_allclose(ends, interval, atol=1e-7)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_group_of_one_has_no_interval_and_an_empty_one_no_estimate(name):
    estimator, columns, _ = ESTIMATORS[name]
    found = estimator(*(column[:4] for column in columns), np.array([0, 0, 0, 1]), 3, Design())
    assert_array_equal(found.n, [3, 1, 0])
    assert_array_equal(np.isnan(found.estimate), [False, False, True])
    for values in (found.low, found.high, found.sampling.se):
        assert_array_equal(np.isnan(values), [False, True, True])


def test_a_group_in_one_cluster_has_no_interval():
    found = mean_level(AMOUNT[:6], np.arange(6) // 4, 2, Design.of(None, np.arange(6) // 2))
    assert_array_equal(np.isnan(found.low), [False, True])


def test_zero_has_no_interval_on_the_log_scale():
    for estimator in (mean_amount, mean_absolute, root_mean_square):
        found = estimator(np.zeros(5), *one_group(5))
        assert_array_equal([found.estimate, found.low, found.high], [[0], [np.nan], [np.nan]])
    assert np.isnan(ratio_of_totals(np.ones(5), np.zeros(5), *one_group(5)).estimate).all()


def test_the_interval_of_a_share_stays_inside_0_and_1():
    for estimator in (mean_share, mean_agreement):
        found = estimator(np.array([0.0, 1, 1]), *one_group(3))
        assert (found.low[0], found.high[0]) == (0, 1)


def test_agreement_has_twice_the_variance_of_a_mean():
    found, se = mean_agreement(RISK, *one_group(len(RISK))), stats.sem(RISK) * np.sqrt(2)
    assert_allclose(found.sampling.se, se)
    assert_allclose(
        [found.low[0], found.high[0]], stats.t.interval(0.95, len(RISK) - 1, RISK.mean(), se)
    )
