"""Tests of one group against a value or a range, against SciPy and exact enumeration."""

import numpy as np
import pytest
from helpers import at_most_about
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from small_survey import AMOUNT, CASE, DESIGNS, FLAGGED, GROUP, MEMBERS, RISK, one_group

from healthparity.stats.confusion import FN, TP, Confusion, Rate
from healthparity.stats.design import Design
from healthparity.stats.means import mean_amount, mean_level
from healthparity.stats.one_sample import p_outside
from healthparity.stats.skill import r_squared

SENSITIVITY = Rate(TP, TP + FN, "no cases")


def every_rate(n):
    """A group for each count of hits from 0 to n."""
    hits, place = np.divmod(np.arange((n + 1) * n), n)
    table = Confusion.of(np.ones(len(hits), dtype=bool), place < hits, hits, n + 1, Design())
    return table.rate(SENSITIVITY)


@pytest.mark.parametrize(
    ("low", "high", "nearest"), [(2, 2, 2), (0, 1.5, 1.5), (4, np.inf, 4), (-np.inf, -1, -1)]
)
def test_a_mean_gets_students_test_at_the_nearer_end(low, high, nearest):
    p = p_outside(mean_level(AMOUNT, GROUP, 2, Design()), low, high)
    assert_allclose(p, [stats.ttest_1samp(AMOUNT[own], nearest).pvalue for own in MEMBERS])


@pytest.mark.parametrize(("low", "high", "nearest"), [(0, 1.5, 1.5), (3.5, np.inf, 3.5)])
def test_an_amount_is_tested_on_the_log_scale(low, high, nearest):
    p = p_outside(mean_amount(AMOUNT, *one_group(len(AMOUNT))), low, high)
    t = np.log(AMOUNT.mean() / nearest) / (stats.sem(AMOUNT) / AMOUNT.mean())
    assert_allclose(p, 2 * stats.t.sf(abs(t), len(AMOUNT) - 1))


@pytest.mark.parametrize("design", [Design(), DESIGNS["all"]], ids=["simple", "clustered"])
def test_p_is_005_at_either_end_of_a_lopsided_interval_and_1_inside_the_range(design):
    table = Confusion.of(CASE, FLAGGED, GROUP, 2, design)
    amounts = mean_amount(AMOUNT, GROUP, 2, design)
    for found in (table.f1(), table.mcc(), amounts, r_squared(RISK, AMOUNT, GROUP, 2, design)):
        assert_allclose(p_outside(found, found.high[0], np.inf)[0], 0.05)
        assert_allclose(p_outside(found, -np.inf, found.low[0])[0], 0.05)
        assert_array_equal(p_outside(found, found.estimate.min(), found.estimate.max()), 1)


@pytest.mark.parametrize("n", [1, 10, 37, 150])
@pytest.mark.parametrize("truth", [0.02, 0.3, 0.5, 0.9])
def test_a_rate_is_never_bolder_than_the_exact_test_or_its_own_interval(n, truth):
    found, hits, law = every_rate(n), np.arange(n + 1), stats.binom(n, truth)
    p = p_outside(found, truth, truth)
    exact = np.minimum(2 * np.minimum(law.cdf(hits), law.sf(hits - 1)), 1)
    assert (p >= exact * (1 - 1e-9) - 1e-250).all()
    outside = (found.low > truth) | (found.high < truth)
    assert_array_equal(p < 0.05, outside & (exact < 0.05))
    for alpha in (0.05, 0.001):
        for side in (hits < n * truth, hits > n * truth):
            assert law.pmf(hits)[side & (p < alpha)].sum() <= alpha / 2


def test_rates_of_0_and_1():
    found = every_rate(10)
    assert_allclose(p_outside(found, 0.4, 0.6)[[0, 10]], 2 * 0.6**10)
    assert_array_equal(p_outside(found, 0, 1), 1)
    assert p_outside(found, 0, 0)[0] == p_outside(found, 1, 1)[10] == 1


@pytest.mark.long
def test_a_clustered_rate_keeps_its_size():
    random, runs, clusters, rows = np.random.default_rng(0), 600, 15, 12
    design = Design.of(None, np.repeat(np.arange(clusters), rows))
    groups, case = np.zeros(clusters * rows, dtype=np.int16), np.ones(clusters * rows, dtype=bool)
    alarms = 0
    for shares in random.beta(4, 1, (runs, clusters)):
        flagged = random.random(len(case)) < shares[design.clusters]
        found = Confusion.of(case, flagged, groups, 1, design).rate(SENSITIVITY)
        alarms += p_outside(found, 0.8, 0.8)[0] < 0.05
    assert at_most_about(alarms, runs)


def test_with_no_interval_there_is_no_p_value():
    groups = np.array([0, 0, 0, 1])
    for estimator in (mean_level, mean_amount):
        found = estimator(AMOUNT[:4], groups, 3, Design())
        for limits in ((0, np.inf), (50, 60)):
            assert_array_equal(np.isnan(p_outside(found, *limits)), [False, True, True])
    assert np.isnan(p_outside(mean_amount(np.zeros(4), *one_group(4)), 1, 1)).all()
    rate = Confusion.of(CASE, FLAGGED, GROUP, 3, Design()).rate(SENSITIVITY)
    assert_array_equal(np.isnan(p_outside(rate, 0.9, 1)), [False, False, True])


def test_a_constant_is_certain_and_rounding_is_no_evidence():
    found = mean_level(np.full(20, 0.1), *one_group(20))
    assert p_outside(found, 0.1, 0.1) == [1]
    assert p_outside(found, 0.2, 0.3) < 1e-100
