from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.special import gammaln

from healthparity.solvers.count_splines import fit_count_splines
from healthparity.solvers.dynamics_basis import spline_basis
from healthparity.solvers.dynamics_mode import flatten, new_fit
from healthparity.solvers.dynamics_reml import reml, tally_counts
from healthparity.solvers.dynamics_search import LOWER, UPPER

PARAMETERS = [(10, 10, 5, 25), (0.01, 300, 0.5, 2), (5e3, 0.1, 2e4, 1e5)]


def simulate(days, deaths_a_day, regions=1):
    """Two waves, with detection that doubles. Returns the counts, the trend and the detection."""
    rng = np.random.default_rng(0)
    time = np.linspace(0, 1, days)
    trend, detection = np.sin(3 * np.pi * time) + time, 2**time
    fatal = deaths_a_day * np.exp(trend + rng.normal(0, 0.1, (regions, days)))
    counts = [rng.negative_binomial(200, 200 / (200 + m)) for m in (fatal, 20 * fatal * detection)]
    return *counts, np.log(fatal / fatal[:, :1]), detection


def dense_fit(fatal, other, parameters):
    """The model as it is written down: every effect in one design matrix."""
    lambda_a, lambda_b, theta, lambda_e = parameters
    days, y = len(fatal), np.concatenate([fatal, other])
    knots = 1 + np.arange(-3, 11) * (days - 1) / 7
    b = BSpline.design_matrix(np.arange(1, days + 1), knots, 3, extrapolate=True).toarray()
    x = np.block([[b, 0 * b, np.eye(days)], [b, b, np.eye(days)]])
    d2 = np.diff(np.eye(10), 2, axis=0)
    s = block_diag(lambda_a * d2.T @ d2, lambda_b * d2.T @ d2, lambda_e * np.eye(days))
    beta = np.linalg.solve(x.T @ x + s, x.T @ np.log(y + 0.1))
    for _ in range(60):
        mu = np.exp(x @ beta)
        hessian = x.T * ((y + theta) * mu * theta / (mu + theta) ** 2) @ x + s
        step = np.linalg.solve(hessian, x.T @ (theta * (y - mu) / (mu + theta)) - s @ beta)
        if np.abs(step).max() < 1e-9:
            break
        beta += step / max(1, np.abs(x @ step).max())
    else:
        pytest.fail("The dense fit did not converge.")
    likelihood = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1)
    likelihood += y * np.log(mu / (mu + theta)) - theta * np.log1p(mu / theta)
    log_s = 8 * np.log(lambda_a * lambda_b) + days * np.log(lambda_e)
    value = -likelihood.sum() + (beta @ s @ beta + np.linalg.slogdet(hessian)[1] - log_s) / 2
    trend, detection = b @ beta[:10] + beta[20:], np.exp(b @ beta[10:20])
    return value, trend - trend[0], detection / detection[0]


def criterion(fatal, other, log_parameters):
    counts, gradient = np.array([fatal, other], dtype=float), np.zeros(4)
    fit = new_fit(counts)
    flatten(fit)
    value = reml(spline_basis(len(fatal)), fit, tally_counts(counts), log_parameters, gradient)
    return value, gradient


@pytest.fixture(scope="module")
def reference(data):
    table = pl.read_csv(data / "reference/dynamics.csv", infer_schema_length=None).sort("id", "t")
    columns = {name: table[name].to_numpy().reshape(16, -1) for name in table.columns}
    fatal = np.maximum(columns["deaths"], 0)
    return columns | {"fatal": fatal, "other": np.maximum(columns["cases"] - fatal, 0)}


def test_matches_mgcv_at_fixed_parameters(reference):
    fits = fit_count_splines(reference["fatal"], reference["other"], fixed=(10, 10, 5, 25))
    np.testing.assert_allclose(fits.trend, reference["v_fixed"], rtol=0, atol=1e-5)
    np.testing.assert_allclose(np.exp(fits.log_parameters), [[10, 10, 5, 25]] * 16)


def test_finds_minima_as_low_as_mgcv(reference):
    fatal, other = reference["fatal"], reference["other"]
    theirs = [reference[name][:, 0] for name in ("lambda_a", "lambda_b", "theta", "lambda_e")]
    theirs = np.clip(np.log(theirs).T, LOWER, UPPER)
    at_theirs = [criterion(*region)[0] for region in zip(fatal, other, theirs, strict=True)]
    fits = fit_count_splines(fatal, other)
    assert fits.converged.all()
    assert np.sum(fits.reml <= np.array(at_theirs) + 0.1) >= 15


@pytest.mark.parametrize("parameters", PARAMETERS)
@pytest.mark.parametrize(("days", "deaths_a_day"), [(6, 20), (30, 1), (99, 0.2), (64, 500)])
def test_matches_a_dense_fit(days, deaths_a_day, parameters):
    fatal, other = (counts / 7 for counts in simulate(days, deaths_a_day)[:2])
    fits = fit_count_splines(fatal, other, fixed=parameters)
    value, trend, detection = dense_fit(fatal[0], other[0], parameters)
    assert fits.reml[0] == pytest.approx(value, abs=1e-5)
    np.testing.assert_allclose(fits.trend[0], trend, rtol=0, atol=1e-5)
    np.testing.assert_allclose(fits.detection[0], detection, rtol=1e-5)


@pytest.mark.parametrize("parameters", PARAMETERS)
@pytest.mark.parametrize("deaths_a_day", [0.2, 500])
def test_the_gradient_matches_finite_differences(deaths_a_day, parameters):
    fatal, other = (counts[0] / 7 for counts in simulate(80, deaths_a_day)[:2])
    point, step = np.log(parameters), 0.02

    def at(offset):
        return criterion(fatal, other, point + offset)[0]

    differences = [
        (8 * (at(h) - at(-h)) - (at(2 * h) - at(-2 * h))) / (12 * step) for h in step * np.eye(4)
    ]
    assert criterion(fatal, other, point)[1] == pytest.approx(differences, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize("days", [30, 258, 850])
@pytest.mark.parametrize("deaths_a_day", [0.3, 100])
def test_the_search_ends_at_a_minimum_within_the_bounds(days, deaths_a_day):
    fatal, other, *_ = simulate(days, deaths_a_day, regions=5)
    fits = fit_count_splines(fatal, other)
    for i, point in enumerate(fits.log_parameters):
        value, gradient = criterion(fatal[i], other[i], point)
        assert value == fits.reml[i]
        assert np.clip(point - gradient, LOWER, UPPER) == pytest.approx(point, abs=2e-3)


def test_recovers_a_simulated_trend():
    fatal, other, trend, detection = simulate(258, 100, regions=10)
    fits = fit_count_splines(fatal, other)
    # Under the daily effects' own spread of 0.1, so the smooth part alone would not pass.
    assert (fits.trend - trend).std(axis=1).max() < 0.07
    assert np.log(fits.detection / detection).std(axis=1).max() < 0.03
    assert np.exp(np.median(fits.log_parameters[:, 2:], axis=0)) == pytest.approx([200, 100], 0.3)
    assert (fits.trend[:, 0] == 0).all()
    assert (fits.detection[:, 0] == 1).all()


@pytest.mark.parametrize("fixed", [None, (10, 10, 5, 25)])
def test_regions_without_a_fit_are_nan_and_leave_the_others_alone(fixed):
    fatal, other = (counts / 7 for counts in simulate(60, 5, regions=8)[:2])
    fatal[0] = other[1] = fatal[2, :-1] = other[3, 1:] = 0
    fatal[4, 9], other[5, 9] = np.nan, -1
    fits = fit_count_splines(fatal, other, fixed=fixed)
    assert fits.converged.tolist() == [False] * 6 + [True] * 2
    alone = fit_count_splines(fatal[7:], other[7:], fixed=fixed)
    for together, single in zip(astuple(fits)[:4], astuple(alone)[:4], strict=True):
        assert np.isnan(together[:6]).all()
        np.testing.assert_array_equal(together[7:], single)


def test_one_death_is_enough_on_any_day_but_the_last():
    days = np.arange(120)
    fatal = np.array([(day <= days) & (days < day + 7) for day in range(-5, 119)]) / 7
    other = np.broadcast_to(simulate(120, 0.1)[1], fatal.shape)
    assert fit_count_splines(fatal, other).converged.all()


def test_refuses_what_it_cannot_fit():
    with pytest.raises(ValueError, match="pair up"):
        fit_count_splines(np.ones((1, 30)), np.ones((1, 31)))
    with pytest.raises(ValueError, match="positive"):
        fit_count_splines(np.ones((1, 30)), np.ones((1, 30)), fixed=(1, 1, 0, 1))
