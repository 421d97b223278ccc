import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from healthparity.solvers.logistic import fit_logistic, ridge
from healthparity.solvers.refits import draw


@pytest.mark.parametrize("c", [0.01, 1, 100])
def test_batched_fits_match_scikit_learn(c):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(400, 10)), random.random((400, 20)) < 0.3])
    y = (random.random(400) < expit(x @ random.normal(0, 0.5, 30))) * 1.0
    weights, subsets = np.where(y, 2.5, 1), draw(np.arange(400), random.random((20, 104)))
    for rows, ours in zip(subsets, fit_logistic(x, y, weights, ridge(30, c), subsets), strict=True):
        theirs = LogisticRegression(C=c, tol=1e-10, solver="newton-cholesky").fit(
            x[rows], y[rows], weights[rows]
        )
        assert ours == pytest.approx([*theirs.intercept_, *theirs.coef_[0]], abs=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([1e-3, 1, 100]), st.sampled_from([0.01, 1, 1e6]))
def test_the_slope_vanishes_with_separated_constant_and_copied_columns(seed, scale, c):
    random = np.random.default_rng(seed)
    y = np.arange(40) % 2 * 1.0
    noise = random.normal(size=40)
    x = scale * np.column_stack(
        [noise, noise, np.ones(40), np.zeros(40), y + random.normal(0, seed % 3 / 4, 40)]
    )
    fit = fit_logistic(x, y, np.ones(40), penalty := ridge(5, c))[0]
    x = np.column_stack([np.ones(40), x])
    assert x.T @ (y - expit(x @ fit)) - penalty @ fit == pytest.approx(0, abs=1e-6 * max(scale, 1))


def wide(levels):
    """With 60 levels the table is held as a sparse matrix. The last level is all non-cases."""
    random = np.random.default_rng(levels)
    level = random.integers(0, levels, 600)
    x = np.column_stack([random.normal(size=(600, 2)), np.eye(levels)[level]])
    y = (random.random(600) < expit(x @ random.normal(0, 0.7, levels + 2))) & (level < levels - 1)
    return x, y * 1.0, random


def scikit_learns(x, y, weights, c):
    fit = LogisticRegression(C=c, tol=1e-12, solver="newton-cholesky").fit(x, y, weights)
    return [*fit.intercept_, *fit.coef_[0]]


@pytest.mark.parametrize("levels", [5, 60])
@pytest.mark.parametrize("c", [0.01, 1, 100])
def test_each_row_of_weights_is_a_fit_of_its_own_from_any_start(levels, c):
    x, y, random = wide(levels)
    weights = random.integers(0, 4, (5, 600)) * 1.0
    for start in (None, random.normal(0, 2, levels + 3)):
        fits = fit_logistic(x, y, weights, ridge(levels + 2, c), start=start)
        for own, ours in zip(weights, fits, strict=True):
            assert ours == pytest.approx(scikit_learns(x, y, own, c), abs=1e-5)


@pytest.mark.parametrize("levels", [5, 60])
@pytest.mark.parametrize(("precision", "error"), [(np.float64, 1e-6), (np.float32, 3e-5)])
def test_subsets_that_lack_some_levels_in_either_precision(levels, precision, error):
    x, y, random = wide(levels)
    subsets = draw(np.arange(600), random.random((30, 80)))
    fits = fit_logistic(x.astype(precision), y, np.ones(600), ridge(levels + 2, 1), subsets)
    for rows, ours in zip(subsets, fits, strict=True):
        assert ours == pytest.approx(scikit_learns(x[rows], y[rows], None, 1), abs=error)
