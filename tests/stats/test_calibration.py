"""Calibration against R's survey, statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, logit
from sklearn.calibration import _sigmoid_calibration
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss
from small_survey import (
    CASE,
    CLUSTER,
    DESIGNS,
    GROUP,
    MEMBERS,
    RISK,
    STRATUM,
    WEIGHT,
    by_differences,
    in_r,
    one_group,
)

from healthparity.stats.calibration import (
    brier_score,
    observed_over_expected,
    recalibrated,
)
from healthparity.stats.calibration_curve import Risks
from healthparity.stats.calibration_line import (
    calibration_intercept,
    calibration_slope,
    logistic_line,
    platt_line,
)
from healthparity.stats.design import Design
from healthparity.stats.ranking import Ranking

# Certain risks, some of them wrong. They fill one whole cluster too.
CERTAIN = (np.arange(len(RISK)) % 10 == 0) | ((STRATUM == 0) & (CLUSTER == 0))
WITH_CERTAIN = np.where(CERTAIN, RISK.round(), RISK)


def slope_of(*rows):
    return calibration_slope(Risks(Ranking.of(*rows)))


def test_brier_score_is_scikit_learns():
    found = brier_score(RISK, CASE, GROUP, 2, DESIGNS["all"])
    theirs = [brier_score_loss(CASE, RISK, sample_weight=WEIGHT * own) for own in MEMBERS]
    assert_allclose(found.estimate, theirs)
    simple = brier_score(RISK, CASE, *one_group(len(RISK)))
    assert_allclose(simple.sampling.se, stats.sem((RISK - CASE) ** 2))
    assert brier_score(CASE * 1.0, CASE, *one_group(len(RISK))).estimate == [0]


def test_observed_over_expected_is_a_poisson_regression_on_an_offset():
    found = observed_over_expected(RISK, CASE, GROUP, 2, Design())
    for group, own in enumerate(MEMBERS):
        n, cases = own.sum(), CASE[own].sum()
        model = sm.GLM(CASE[own] * 1.0, np.ones(n), sm.families.Poisson(), exposure=RISK[own])
        fit = model.fit(cov_type="HC0", tol=1e-12)
        logs = stats.t.interval(0.95, n - 1, fit.params[0], fit.bse[0] * np.sqrt(n / (n - 1)))
        assert_allclose(found.estimate[group], np.exp(fit.params[0]))
        assert_allclose([found.low[group], found.high[group]], np.exp(logs))
        assert (found.support[group], found.sampling.df[group]) == (cases, cases - 1)


def test_observed_over_expected_under_a_design():
    found = observed_over_expected(RISK, CASE, GROUP, 2, DESIGNS["all"])
    estimate, covariance = by_differences(lambda w: (w @ CASE) / (w @ RISK), "all")
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, np.sqrt(covariance.diagonal()), rtol=1e-6)


def test_no_cases_no_risk_and_no_people():
    risk, case = np.array([0.2, 0.3, 0, 0]), np.array([False, False, True, False])
    found = observed_over_expected(risk, case, np.array([0, 0, 1, 1]), 3, Design())
    assert_array_equal(found.estimate, [0, np.nan, np.nan])
    assert np.isnan([found.low, found.high]).all()


@pytest.mark.parametrize("risk", [RISK, WITH_CERTAIN], ids=["inside", "with 0 and 1"])
def test_the_slope_is_a_logistic_regression_on_the_risks_inside_0_and_1(risk):
    ranking = Ranking.of(risk, CASE, GROUP, 2, Design())
    given = ranking.scores.copy()
    found = calibration_slope(Risks(ranking))
    assert_array_equal(ranking.scores, given)
    for group, own in enumerate(MEMBERS):
        rows = own & (risk > 0) & (risk < 1)
        n, x = rows.sum(), sm.add_constant(logit(risk[rows]))
        fit = sm.Logit(CASE[rows], x).fit(cov_type="HC0", disp=False)
        se = fit.bse[1] * np.sqrt(n / (n - 1))
        assert found.n[group] == n
        assert found.support[group] == min(CASE[rows].sum(), (~CASE[rows]).sum())
        assert_allclose(found.estimate[group], fit.params[1])
        assert_allclose(found.sampling.se[group], se, rtol=1e-6)
        interval = stats.t.interval(0.95, n - 1, fit.params[1], se)
        assert_allclose([found.low[group], found.high[group]], interval, rtol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "stated",
    [
        lambda x: expit(x),
        lambda x: expit(3 * x - 4),
        lambda x: expit(-x),
        lambda x: expit(2 * x).round(1),
        lambda x: expit(x / 500 + 0.01),
        lambda x: expit(x - 22),
        lambda x: expit(5 * x - 10),
    ],
    ids=["right", "extreme", "reversed", "tenths", "one bin", "below all bins", "partly below"],
)
def test_large_groups_that_start_from_bins_end_at_the_fit_to_their_rows(stated, weighted):
    random, n = np.random.default_rng(0), 50_000
    x = random.normal(-1, 1, n)
    risk, case = stated(x), random.random(n) < expit(x)
    weights = random.lognormal(0, 0.5, n) if weighted else np.ones(n)
    design = Design.of(weights if weighted else None)
    risks = Risks(Ranking.of(risk, case, np.zeros(n, dtype=np.int16), 1, design))
    inside = (risk > 0) & (risk < 1)
    logits, ones = logit(risk[inside]), np.ones(inside.sum())
    for found, terms, offset in (
        (calibration_slope(risks), np.column_stack([ones, logits]), None),
        (calibration_intercept(risks), ones, logits),
    ):
        family, w = sm.families.Binomial(), weights[inside]
        model = sm.GLM(case[inside] * 1.0, terms, family, offset, var_weights=w)
        fit = model.fit(cov_type="HC0", tol=1e-10)
        assert_allclose(found.estimate, fit.params[-1], atol=fit.bse[-1] / 1000)
        assert_allclose(found.sampling.se, fit.bse[-1], rtol=1e-3)


@pytest.mark.parametrize("usual", [0.25, 0.5])
def test_a_large_group_has_its_slope_when_all_but_a_few_share_one_risk(usual):
    risk = np.r_[np.full(100_000, usual), np.full(6, 0.8)]
    case = np.r_[np.arange(100_000) < 25_005, [True] * 2, [False] * 4]
    found = slope_of(risk, case, *one_group(len(risk)))
    fit = sm.Logit(case, sm.add_constant(logit(risk))).fit(cov_type="HC0", disp=False)
    assert_allclose(found.estimate, fit.params[1], rtol=1e-6)
    assert_allclose(found.sampling.se, fit.bse[1], rtol=1e-3)


def test_under_clusters_the_risks_inside_are_a_domain_as_in_svyglm(r):
    fits = r(
        in_r(inside=RISK, mixed=WITH_CERTAIN, case=CASE)
        + """
        lapply(list(rows$inside, rows$mixed), function(p) {
            domain <- subset(update(design, risk = p), risk > 0 & risk < 1)
            fit <- svyglm(
                case ~ 0 + factor(group) + factor(group):qlogis(risk), domain,
                family = quasibinomial(), control = glm.control(1e-14, 100)
            )
            list(coef(fit)[3:4], vcov(fit)[3:4, 3:4])
        })"""
    )
    for risk, (slopes, covariance) in zip((RISK, WITH_CERTAIN), fits, strict=True):
        found = slope_of(risk, CASE, GROUP, 2, DESIGNS["all"])
        k = found.sampling.effective_sizes[:, 0]
        assert_allclose(found.estimate, slopes, rtol=1e-6)
        assert_allclose(found.sampling.se, np.sqrt(np.diagonal(covariance)), rtol=1e-6)
        factor = np.sqrt(np.outer(k / (k - 1), k / (k - 1)))
        assert_allclose(found.sampling.covariance, covariance * factor, rtol=1e-6)


@pytest.mark.parametrize("design", [Design(), *DESIGNS.values()], ids=["simple", *DESIGNS])
def test_there_is_no_slope_where_every_risk_is_0_or_1(design):
    for groups, n_groups in ((GROUP, 2), (GROUP * 0, 1)):
        found = slope_of(RISK.round(), CASE, groups, n_groups, design)
        assert np.isnan([found.estimate, found.low, found.high, found.sampling.se]).all()
        assert not found.n.any()
    found = slope_of(np.where(GROUP, RISK.round(), RISK), CASE, GROUP, 2, design)
    whole = slope_of(RISK, CASE, GROUP, 2, design)
    assert_allclose(found.estimate, [whole.estimate[0], np.nan])
    assert_allclose(found.sampling.se, [whole.sampling.se[0], np.nan])


@pytest.mark.parametrize(
    ("risk", "case"),
    [
        ([0.1, 0.2, 0.7, 0.8], [0, 0, 1, 1]),
        ([0.1, 0.2, 0.7, 0.8], [1, 1, 0, 0]),
        ([0.1, 0.5, 0.5, 0.8], [0, 0, 1, 1]),
        ([0.3, 0.3, 0.3, 0.3], [0, 1, 0, 1]),
        ([0.1, 0.2, 0.7, 0.8], [0, 0, 0, 0]),
    ],
    ids=["perfect", "reversed", "touching", "constant", "no cases"],
)
def test_there_is_no_slope_without_overlap(risk, case):
    found = slope_of(np.array(risk), np.array(case, dtype=bool), *one_group(4))
    assert np.isnan([found.estimate, found.low, found.high]).all()


def test_a_line_is_recovered_from_exact_shares_far_from_zero():
    x = np.linspace(990, 1010, 41)
    fit = logistic_line(x, expit(-699 + 0.7 * x), np.linspace(1, 3, 41))
    assert_allclose([fit.intercept, fit.slope], [-699, 0.7])


def test_the_reason_for_no_slope_is_true_when_certain_risks_do_overlap():
    case, simple = np.array([False, True, False, True]), one_group(4)
    found = slope_of(np.array([0.0, 0, 1, 1]), case, *simple)
    assert found.undefined == "no risk lies strictly between 0 and 1"
    found = slope_of(np.array([0.1, 0.8, 0.2, 0.9]), case, *simple)
    assert found.undefined == "the scores of cases and non-cases do not overlap"


def test_recalibrated_risks_are_scikit_learns_isotonic_fit():
    random = np.random.default_rng(0)
    risk, weights = random.integers(1, 40, 5000) / 40, random.uniform(1, 3, 5000)
    case = random.random(5000) < risk**2
    expected = IsotonicRegression().fit_transform(risk, case, sample_weight=weights)
    assert recalibrated(risk, case, weights) == pytest.approx(expected)


@pytest.mark.parametrize("weights", [None, WEIGHT])
def test_platts_line_is_scikit_learns(weights):
    slope, intercept = _sigmoid_calibration(logit(RISK), CASE, weights)
    assert_allclose(platt_line(logit(RISK), CASE, weights), (-intercept, -slope), atol=1e-4)


def test_platts_line_never_flips_a_score():
    assert platt_line(-logit(RISK), CASE)[1] > 0
