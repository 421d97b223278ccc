"""Shrunken recalibration against scikit-learn's ridge logistic regression."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from healthparity.stats.recalibration import fit_recalibration

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(-1, 1.5, 600)
SITE, SEX = RANDOM.choice(3, 600, p=[0.7, 0.28, 0.02]), RANDOM.integers(2, size=600)
CASE = RANDOM.random(600) < expit(0.8 * X + SITE - 0.5 * SEX)
PEOPLE = RANDOM.uniform(0.5, 1.5, 600)


def test_it_is_a_ridge_regression_on_the_groups_and_their_products_with_the_score():
    mean = np.average(X, weights=PEOPLE)
    z = (X - mean) / np.sqrt(np.average((X - mean) ** 2, weights=PEOPLE))
    members = np.hstack([np.eye(3)[SITE], np.eye(2)[SEX]])
    columns = np.column_stack([np.full(600, 10), 10 * z, members / 2, members * z[:, None] / 4])
    ridge = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    expected = ridge.fit(columns, CASE, PEOPLE).decision_function(columns)
    fit = fit_recalibration(X, CASE, [SITE, SEX], [3, 2], PEOPLE)
    assert_allclose(fit.log_odds(X, [SITE, SEX]), expected, atol=1e-6)


def test_with_no_groups_it_is_nearly_the_plain_line():
    plain = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(X[:, None], CASE)
    fit = fit_recalibration(X, CASE, [], [])
    assert_allclose(fit.common, [plain.intercept_[0], plain.coef_[0, 0]], atol=1e-3)


def test_a_group_with_no_rows_keeps_the_common_line_and_separation_stays_finite():
    fit = fit_recalibration(X, X > 0, [SEX], [3])
    assert_allclose(fit.shifts[0][2], 0, atol=1e-9)
    assert np.isfinite(fit.common).all()
    assert fit.common[1] > 0
