"""Forecast losses against scoringrules and the published formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scoringrules import quantile_score

from healthparity.stats.losses import (
    interval_scores,
    persistence_quantiles,
    pinball,
    quantiles_of_rows,
)

LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def forecasts(levels):
    random = np.random.default_rng(0)
    return np.sort(random.normal(size=(50, len(levels)))), random.normal(0, 2, 50)


def test_pinball_is_the_quantile_score():
    quantiles, observed = forecasts(LEVELS)
    theirs = [quantile_score(observed, quantiles[:, i], level) for i, level in enumerate(LEVELS)]
    assert_allclose(pinball(quantiles, observed, LEVELS).T, theirs)


def test_the_parts_follow_brachers_formula():
    quantiles, y = forecasts(LEVELS)
    median = quantiles[:, 2]
    dispersion, over, under = 0, (median - y).clip(0) / 2, (y - median).clip(0) / 2
    for i, alpha in enumerate((0.05, 0.5)):
        low, high = quantiles[:, i], quantiles[:, -1 - i]
        dispersion += alpha / 2 * (high - low)
        over += (low - y) * (y < low)
        under += (y - high) * (y > high)
    parts = interval_scores(quantiles, y, LEVELS)
    assert_allclose(parts["dispersion"], dispersion / 2.5)
    assert_allclose(parts["overprediction"], over / 2.5)
    assert_allclose(parts["underprediction"], under / 2.5)


@pytest.mark.parametrize("levels", [LEVELS, np.array([0.1, 0.9]), np.array([0.5])])
def test_the_parts_add_to_twice_the_mean_pinball_loss(levels):
    quantiles, observed = forecasts(levels)
    total = sum(interval_scores(quantiles, observed, levels).values())
    assert_allclose(total, 2 * pinball(quantiles, observed, levels).mean(axis=1))


def test_a_perfect_forecast_loses_nothing():
    quantiles, observed = np.full((1, 5), 3.0), np.array([3.0])
    assert not pinball(quantiles, observed, LEVELS).any()
    assert not np.any(list(interval_scores(quantiles, observed, LEVELS).values()))


@pytest.mark.parametrize("width", [1, 2, 9])
def test_quantiles_of_rows_are_numpys(width):
    rows, levels = np.sort(np.random.default_rng(0).random((4, width))), np.array([0, 0.3, 0.5, 1])
    assert_allclose(quantiles_of_rows(rows, levels), np.quantile(rows, levels, axis=1).T)


def test_persistence_uses_the_moves_that_are_known():
    moves, last = np.random.default_rng(0).normal(size=(4, 12)), np.arange(4.0)
    moves[1, ::3] = moves[2, 1:] = moves[3] = np.nan
    found = persistence_quantiles(last, moves, LEVELS)
    for row in range(3):
        wide, narrow = np.nanquantile(np.abs(moves[row]), [0.95, 0.5])
        assert_allclose(found[row], last[row] + np.array([-wide, -narrow, 0, narrow, wide]))
    assert_array_equal(found[3], 3)
