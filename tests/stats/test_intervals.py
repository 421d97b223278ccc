"""Interval formulas against SciPy and statsmodels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from healthparity.stats.intervals import critical, holm, two_sided_p, wilson

DF = np.array([0.5, 1, 2.7, 30, 1e6, np.inf])


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_critical_values_and_p_values_are_students(alpha):
    t = stats.t.isf(alpha / 2, DF)
    assert_allclose(critical(DF, alpha), t, rtol=1e-8)
    assert_allclose(two_sided_p(-t, DF), alpha, rtol=1e-8)


def test_too_few_degrees_of_freedom_give_no_answer():
    df = np.array([-1, 0, 0.49, np.nan])
    assert np.isnan(critical(df)).all()
    assert np.isnan(two_sided_p(np.ones(4), df)).all()


@pytest.mark.parametrize("n", [1, 7, 200])
def test_wilson_at_every_count(n):
    hits = np.arange(n + 1)
    low, high = wilson(hits / n, np.full(n + 1, float(n)), critical(np.inf))
    assert_allclose([low, high], proportion_confint(hits, n, method="wilson"), atol=1e-12)
    assert (low[0], high[-1]) == (0, 1)


def test_wilson_has_no_interval_for_nobody():
    assert np.isnan(wilson(np.array([0.5]), np.array([0.0]), critical(np.inf))).all()


def test_holm_skips_unknown_values_and_counts_unseen_tests():
    p = np.array([0.04, np.nan, 0.001, 0.011, 0.011, 0.6, 0.012])
    known = ~np.isnan(p)
    assert_array_equal(np.isnan(holm(p)), ~known)
    assert_allclose(holm(p)[known], multipletests(p[known], method="holm")[1])
    padded = np.append(p[known], np.ones(4))
    assert_allclose(holm(p, 10)[known], multipletests(padded, method="holm")[1][:6])
    assert holm(np.array([])).size == 0
