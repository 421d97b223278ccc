import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import linprog
from sklearn.linear_model import QuantileRegressor

from healthparity.solvers import quantile
from healthparity.solvers.quantile import fit_quantiles

LEVELS = (0.05, 0.5, 0.95)


def pinball(features, target, coefficients, level):
    residual = target - coefficients[0] - features @ coefficients[1:]
    return np.maximum(level * residual, (level - 1) * residual).sum()


def optimum(features, target, level):
    """The dual linear programme, by HiGHS, on axes and a scale that suit its fixed tolerances."""
    design = np.column_stack([np.ones(len(target)), features])
    norms = np.linalg.norm(design, axis=0)
    axes, sizes, _ = np.linalg.svd(design / np.where(norms, norms, 1), full_matrices=False)
    axes = axes[:, sizes > 1e-12]
    residual = target - axes @ (axes.T @ target)
    scale = np.abs(residual).max() or 1.0
    solved = linprog(
        -residual / scale,
        A_eq=axes.T,
        b_eq=np.zeros(axes.shape[1]),
        bounds=(level - 1, level),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert solved.success
    return -solved.fun * scale


def assert_optimal(features, targets, levels=LEVELS):
    fitted = fit_quantiles(features, targets, levels)
    for x, y, by_level in zip(features, targets, fitted, strict=True):
        for level, coefficients in zip(levels, by_level, strict=True):
            assert pinball(x, y, coefficients, level) == pytest.approx(
                optimum(x, y, level), rel=1e-8, abs=1e-12 * np.abs(y).sum()
            )


def lagged(series, rows, horizon=7):
    features = sliding_window_view(series, 3, axis=1)[:, :rows, ::-1]
    return features, series[:, 3 + horizon : 3 + horizon + rows]


def weekly_mean(daily):
    return sliding_window_view(daily, 7, axis=1).mean(axis=2)


SERIES = {
    "noise": lambda rng, shape: rng.standard_cauchy(shape),
    "small counts": lambda rng, shape: rng.poisson(0.7, shape),
    "weekly means": lambda rng, shape: weekly_mean(rng.poisson(0.3, shape)),
    "mostly zeros": lambda rng, shape: weekly_mean(rng.poisson(0.02, shape)),
    "cumulative": lambda rng, shape: 5000 + rng.poisson(0.5, shape).cumsum(axis=1),
    "smooth": lambda rng, shape: np.sin(
        rng.uniform(0.01, 0.05, (shape[0], 1)) * np.arange(shape[1]) ** 1.1
    ),
}


@pytest.mark.parametrize("rows", [1, 4, 5, 15, 170, 600])
@pytest.mark.parametrize("kind", SERIES)
def test_reaches_the_optimum(kind, rows):
    series = SERIES[kind](np.random.default_rng(0), (6, rows + 20))
    scales = np.logspace(-3, 7, 6)[:, None]
    assert_optimal(*lagged(series * scales, rows))


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=4, max_size=4), min_size=1, max_size=30),
    st.sampled_from([0.01, 0.25, 1 / 3, 0.5, 0.9]),
)
def test_reaches_the_optimum_among_ties(table, level):
    table = np.array([table])
    assert_optimal(table[:, :, 1:], table[:, :, 0], [level])


def test_reaches_the_optimum_on_county_counts(data):
    cumulative = (
        pl.read_csv(data / "counties/us-counties-2020.csv.gz")
        .drop_nulls("fips")
        .pivot("date", index="fips", values="cases", sort_columns=True)
        .drop("fips")
        .fill_null(0)
        .to_numpy()
    )
    for features, targets in [
        lagged(cumulative[:, 77:], 15),
        lagged(weekly_mean(np.diff(cumulative))[:, 50:], 170),
    ]:
        assert np.isfinite(fit_quantiles(features, targets, LEVELS)).all()
        assert_optimal(features[::50], targets[::50])


def test_matches_scikit_learn_and_quantreg(r):
    rng = np.random.default_rng(0)
    features, target = rng.normal(size=(101, 3)), rng.normal(size=101)
    fitted = fit_quantiles(features[None], target[None], LEVELS)[0]
    for level, coefficients in zip(LEVELS, fitted, strict=True):
        model = QuantileRegressor(quantile=level, alpha=0).fit(features, target)
        assert coefficients == pytest.approx([model.intercept_, *model.coef_], abs=1e-9)
    numbers = ",\n".join(map(str, np.column_stack([target, features]).ravel()))
    expected = r(f"""
        table <- matrix(c({numbers}), ncol = 4, byrow = TRUE)
        t(unname(coef(quantreg::rq(table[, 1] ~ table[, -1], tau = c{LEVELS}))))
    """)
    np.testing.assert_allclose(fitted, expected, atol=1e-9)


@pytest.mark.parametrize("value", [0.0, 1 / 7, 1e7])
def test_a_constant_series_is_its_own_intercept(value):
    fitted = fit_quantiles(*lagged(np.full((1, 40), value), 15), LEVELS)
    assert fitted.tolist() == [[[value, 0, 0, 0]] * 3]


def test_later_dependent_columns_get_zero():
    first, second, target = np.random.default_rng(0).normal(size=(3, 1, 31))
    fitted = fit_quantiles(np.dstack([first, 3 - 2 * first, second]), target, LEVELS)
    assert not fitted[..., 2].any()
    without = fit_quantiles(np.dstack([first, second]), target, LEVELS)
    np.testing.assert_allclose(fitted[..., [0, 1, 3]], without)


def test_no_features_gives_sample_quantiles():
    fitted = fit_quantiles(np.empty((1, 11, 0)), np.arange(11)[None], LEVELS)
    assert fitted.ravel().tolist() == [0, 5, 10]


def test_a_fit_does_not_depend_on_its_batch_or_the_other_levels():
    features, targets = lagged(np.random.default_rng(0).poisson(0.5, (20, 40)), 20)
    together = fit_quantiles(features, targets, LEVELS)
    for i in range(20):
        alone = fit_quantiles(features[i : i + 1], targets[i : i + 1], [0.5])
        assert alone[0, 0].tolist() == together[i, 1].tolist()


def test_an_unproved_fit_raises(monkeypatch):
    monkeypatch.setattr(quantile, "_fit_all", quantile._fit_all.py_func)
    monkeypatch.setattr(quantile, "_descend", lambda *_: False)
    with pytest.raises(ArithmeticError, match="3 quantile fits"):
        fit_quantiles(np.ones((1, 5, 1)), np.ones((1, 5)), LEVELS)


@pytest.mark.parametrize(
    ("targets", "level"),
    [(np.ones((1, 4)), 0.5), (np.full((1, 5), np.nan), 0.5), (np.ones((1, 5)), 1)],
)
def test_refuses_what_it_cannot_fit(targets, level):
    with pytest.raises(ValueError):
        fit_quantiles(np.ones((1, 5, 1)), targets, [level])
