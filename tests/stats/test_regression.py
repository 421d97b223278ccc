"""Adjusted comparisons against statsmodels and numerical linearisation."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from small_survey import AMOUNT, DESIGNS, GROUP, MEMBERS, OTHER_RISK, RISK, WEIGHT

from healthparity.stats.design import Design
from healthparity.stats.regression import adjusted_means, log_linear

PREDICTORS = np.column_stack([RISK, OTHER_RISK])


def test_log_linear_is_a_gamma_glm_with_hc3_errors():
    slopes, se = log_linear(AMOUNT, PREDICTORS)
    x = sm.add_constant(PREDICTORS)
    fit = sm.GLM(AMOUNT, x, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-14)
    assert_allclose(slopes, fit.params[1:], rtol=1e-6)
    # The working weights are all 1, so the GLM's HC3 is that of its last least squares step.
    working = sm.OLS(x @ fit.params + AMOUNT / fit.mu - 1, x).fit()
    assert_allclose(se, working.HC3_se[1:], rtol=1e-6)


def test_the_slope_of_an_indicator_is_the_log_ratio_of_means_even_with_zeros():
    amounts = np.where(AMOUNT < 1, 0, AMOUNT)
    slopes, _ = log_linear(amounts, GROUP[:, None] * 1.0)
    assert_allclose(np.exp(slopes), amounts[MEMBERS[1]].mean() / amounts[MEMBERS[0]].mean())


@pytest.mark.parametrize(
    ("amounts", "predictors"),
    [
        (AMOUNT, np.column_stack([RISK, 1 - RISK])),
        (AMOUNT[:5], PREDICTORS[:5]),
        (AMOUNT * 0, PREDICTORS),
    ],
    ids=["collinear", "too few rows", "all zero"],
)
def test_log_linear_declines_what_the_data_cannot_tell(amounts, predictors):
    assert log_linear(amounts, predictors) is None


def broken_line():
    pieces = np.bincount(GROUP).min() // 20
    knots = np.quantile(RISK, np.arange(1, pieces) / pieces)
    return np.column_stack([GROUP, np.ones(len(RISK)), RISK, np.abs(RISK[:, None] - knots)])


def test_the_adjusted_gap_is_a_coefficient_with_a_sandwich_variance():
    found = adjusted_means(AMOUNT, RISK, GROUP, Design())
    fit = sm.OLS(AMOUNT, broken_line()).fit()
    assert_allclose(found.estimate, AMOUNT[MEMBERS[0]].mean() + np.array([0, fit.params[0]]))
    n = found.n
    assert_allclose((found.sampling.variance * (n - 1) / n).sum(), fit.HC0_se[0] ** 2)


def test_the_adjusted_gap_has_the_cluster_robust_variance():
    clusters = DESIGNS["all"].clusters
    found = adjusted_means(AMOUNT, RISK, GROUP, Design.of(WEIGHT, clusters))
    fit = sm.WLS(AMOUNT, broken_line(), WEIGHT).fit(
        cov_type="cluster", cov_kwds={"groups": clusters, "use_correction": False}
    )
    assert_allclose(np.diff(found.estimate), fit.params[0])
    k, units = found.sampling.effective_sizes[:, 0], len(np.unique(clusters))
    gap = np.array([-1, 1]) * np.sqrt((k - 1) / k)
    assert_allclose(gap @ found.sampling.covariance @ gap, fit.bse[0] ** 2 * units / (units - 1))


def test_a_gap_that_the_covariate_explains_is_removed():
    covariate = RISK + 0.3 * GROUP
    found = adjusted_means(5 * covariate + 2 * GROUP, covariate, GROUP, Design())
    assert_allclose(np.diff(found.estimate), 2)


def test_a_constant_covariate_leaves_the_plain_means():
    found = adjusted_means(AMOUNT, np.full(len(AMOUNT), 0.1), GROUP, Design())
    assert_allclose(found.estimate, [AMOUNT[own].mean() for own in MEMBERS])


def test_a_side_of_one_row_gives_no_estimate():
    found = adjusted_means(AMOUNT[:4], RISK[:4], np.array([0, 0, 0, 1]), Design())
    assert np.isnan(found.estimate).all()
