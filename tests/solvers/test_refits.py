import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from healthparity.solvers.refits import draw, rank_scores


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
