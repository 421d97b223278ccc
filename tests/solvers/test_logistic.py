import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from healthparity.solvers.logistic import fit_logistic, ridge
from healthparity.solvers.refits import draw, rank_scores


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


def test_draws_are_uniform_and_without_replacement():
    drawn = draw(np.arange(10, 20), np.random.default_rng(0).random((20_000, 4)))
    assert (np.diff(np.sort(drawn), axis=1) > 0).all()
    assert np.bincount(drawn.ravel())[10:] / 20_000 == pytest.approx(0.4, abs=0.015)


def test_ranked_refits_match_scikit_learn_with_ties():
    random = np.random.default_rng(0)
    cells, scores, placed = np.arange(90) % 6, random.integers(0, 8, (5, 90)) * 1.0, np.zeros(90)
    areas = rank_scores(scores, np.argsort(scores), cells, np.bincount(cells), placed)
    members = [*(cells // 2 == group for group in range(3)), cells >= 0]
    assert areas == pytest.approx(
        np.array([[roc_auc_score(cells[m] % 2, row[m]) for m in members] for row in scores])
    )
    wins = (np.sign(scores[:, cells == 1, None] - scores[:, None, cells == 0]) + 1) / 2
    assert placed[cells == 1] == pytest.approx(wins.mean(axis=2).sum(axis=0))
    assert placed[cells == 0] == pytest.approx(wins.mean(axis=1).sum(axis=0))
