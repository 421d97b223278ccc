"""The scores of forecasts of categories, against scoringrules and scikit-learn."""

import numpy as np
import pytest
from scoringrules import rps_score
from sklearn.metrics import log_loss

from healthparity.stats.losses import log_score, ranked_probability_scores


def test_rps_against_scoringrules_and_the_log_score_against_scikit_learn():
    random = np.random.default_rng(0)
    chances, outcome = random.dirichlet(np.ones(5), 200), random.integers(0, 5, 200)
    parts = ranked_probability_scores(chances, outcome)
    assert sum(parts.values()) == pytest.approx(rps_score(np.eye(5)[outcome], chances, onehot=True))
    assert log_score(chances, outcome).mean() == pytest.approx(log_loss(outcome, chances))


def test_a_forecast_of_too_high_a_category_is_overprediction():
    parts = ranked_probability_scores(np.array([[0, 0, 1.0], [1, 0, 0]]), np.array([0, 1]))
    assert parts["overprediction"].tolist() == [2, 0]
    assert parts["underprediction"].tolist() == [0, 1]
