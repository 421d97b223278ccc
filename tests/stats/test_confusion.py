"""Measures of a decision against scikit-learn, statsmodels and exact enumeration."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from small_survey import (
    CASE,
    DESIGNS,
    FLAGGED,
    GROUP,
    MEMBERS,
    by_differences,
    effective_units,
    enlarged,
)
from statsmodels.stats.proportion import proportion_confint

from healthparity.stats.confusion import FN, FP, TN, TP, Confusion, Rate, cell_of
from healthparity.stats.design import Design

SENSITIVITY = Rate(TP, TP + FN, "no cases")
HIT, FALSE_ALARM = CASE & FLAGGED, ~CASE & FLAGGED


def correlation(w):
    (a, both), (_, b) = np.cov(CASE, FLAGGED, aweights=w)
    return both / np.sqrt(a * b)


MEASURES = {
    "rate": (lambda table: table.rate(SENSITIVITY), lambda w: (w @ HIT) / (w @ CASE)),
    "f1": (Confusion.f1, lambda w: 2 * (w @ HIT) / (w @ CASE + w @ FLAGGED)),
    "mcc": (Confusion.mcc, correlation),
    "benefit": (
        lambda table: table.net_benefit(0.2),
        lambda w: (w @ HIT - w @ FALSE_ALARM / 4) / w.sum(),
    ),
}


def of_counts(*tables):
    """A group for each table of TN, FP, FN and TP."""
    groups, cells = np.divmod(np.repeat(np.arange(4 * len(tables)), np.ravel(tables)), 4)
    return Confusion.of(cells >= 2, cells % 2 == 1, groups, len(tables), Design())


def test_counts_and_estimates_are_scikit_learns():
    table = Confusion.of(CASE, FLAGGED, GROUP, 2, Design())
    for group, own in enumerate(MEMBERS):
        pair = CASE[own], FLAGGED[own]
        assert_array_equal(table.counts[group], metrics.confusion_matrix(*pair).ravel())
        assert_array_equal(np.bincount(cell_of(*pair)), table.counts[group])
        assert_allclose(table.rate(SENSITIVITY).estimate[group], metrics.recall_score(*pair))
        assert_allclose(table.f1().estimate[group], metrics.f1_score(*pair))
        assert_allclose(table.mcc().estimate[group], metrics.matthews_corrcoef(*pair))


@pytest.mark.parametrize("name", MEASURES)
def test_a_simple_sample_has_the_multinomial_standard_error(name):
    measure, statistic = MEASURES[name]
    found = measure(Confusion.of(CASE, FLAGGED, GROUP, 2, Design()))
    for group, own in enumerate(MEMBERS):
        nudges = 1e-4 * np.eye(len(own))[own]
        moves = [(statistic(own + nudge) - statistic(own - nudge)) / 2e-4 for nudge in nudges]
        assert_allclose(found.sampling.se[group], np.linalg.norm(moves), rtol=1e-6)


@pytest.mark.parametrize("design", ["strata", "all"])
@pytest.mark.parametrize("name", MEASURES)
def test_estimates_and_variances_under_a_design(name, design):
    measure, statistic = MEASURES[name]
    found = measure(Confusion.of(CASE, FLAGGED, GROUP, 2, DESIGNS[design]))
    estimate, covariance = by_differences(statistic, design)
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, np.sqrt(covariance.diagonal()), rtol=1e-6)
    if name in ("rate", "benefit"):
        expected = enlarged(covariance, design, CASE if name == "rate" else True)
        assert_allclose(found.sampling.covariance, expected, rtol=1e-6)


def test_a_rate_has_wilsons_interval_from_0_to_1():
    hits = np.arange(13)
    found = of_counts(*([3, 2, 12 - hit, hit] for hit in hits)).rate(SENSITIVITY)
    assert_array_equal(found.n, 12)
    assert_allclose(
        [found.low, found.high], proportion_confint(hits, 12, method="wilson"), atol=1e-12
    )


@pytest.mark.parametrize("everyone_is_found", [False, True])
def test_a_clustered_rate_has_wilsons_interval_at_its_effective_size(everyone_is_found):
    flagged = CASE if everyone_is_found else FLAGGED
    found = Confusion.of(CASE, flagged, GROUP, 2, DESIGNS["all"]).rate(SENSITIVITY)
    if everyone_is_found:
        rate, size = 1, effective_units("all", CASE)
    else:
        rate, covariance = by_differences(MEASURES["rate"][1], "all")
        size = np.minimum(rate * (1 - rate) / enlarged(covariance, "all", CASE).diagonal(), found.n)
    alpha = 2 * stats.norm.sf(stats.t.isf(0.025, found.sampling.df))
    expected = proportion_confint(rate * size, size, alpha, method="wilson")
    assert_allclose([found.low, found.high], expected, rtol=1e-6)


def test_f1_carries_over_the_interval_of_hits_among_hits_and_errors():
    found = of_counts([9, 3, 2, 7], [9, 0, 0, 7], [9, 3, 2, 0]).f1()
    ends = np.array(proportion_confint([7, 7, 0], [12, 7, 5], method="wilson"))
    assert_allclose([found.low, found.high], 2 * ends / (1 + ends), atol=1e-12)
    assert (found.sampling.variance > 0).all()


@pytest.mark.parametrize("shares", [[0.25] * 4, [0.5, 0.15, 0.1, 0.25], [0.55, 0.05, 0.05, 0.35]])
def test_the_mcc_interval_covers_over_every_table_of_20_people(shares):
    tables = np.array([[*t, 20 - sum(t)] for t in product(range(21), repeat=3) if sum(t) <= 20])
    chance = stats.multinomial.pmf(tables, 20, shares)
    tn, fp, fn, tp = shares
    truth = (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    parts = [of_counts(*part).mcc() for part in np.array_split(tables, 30)]
    low, high = np.concatenate([[part.low, part.high] for part in parts], axis=1)
    coverage = chance[(low <= truth) & (truth <= high)].sum() / chance[~np.isnan(low)].sum()
    assert 0.93 < coverage < 0.99


def test_a_perfect_table_still_leaves_doubt_about_mcc():
    found = of_counts([10, 0, 0, 10], [0, 10, 10, 0]).mcc()
    assert_array_equal([found.estimate, [found.high[0], found.low[1]]], [[1, -1], [1, -1]])
    # The two added half people are one error in 22, with a variance of 1. Each error costs 2 / 22.
    centre = 1 - 2 / 22
    half_width = stats.norm.isf(0.025) * (2 / 22) / (1 - centre**2)
    assert_allclose(found.low[0], np.tanh(np.arctanh(centre) - half_width))
    assert_allclose(found.high[1], -found.low[0])


def test_net_benefit_of_flagging_everyone_and_no_one():
    found = of_counts([0, 70, 0, 30], [70, 0, 30, 0]).net_benefit(0.2)
    assert_allclose(found.estimate, [0.3 - 0.7 / 4, 0])
    half_width = stats.norm.isf(0.025) * 1.25 * np.sqrt(0.3 * 0.7 / 100)
    assert_allclose(
        [found.high - found.estimate, found.estimate - found.low], [[half_width, 0]] * 2
    )


def test_measures_with_no_denominator_are_unknown():
    table = of_counts([0, 0, 0, 0], [5, 0, 0, 0], [0, 4, 0, 3])
    unknown = {
        "rate": [True, True, False],
        "f1": [True, True, False],
        "mcc": [True, True, True],
        "benefit": [True, False, False],
    }
    for name, (measure, _) in MEASURES.items():
        found = measure(table)
        assert_array_equal(np.isnan([found.estimate, found.low, found.high]), [unknown[name]] * 3)
    assert_array_equal(table.rate(Rate(TN, TN + FP, "no non-cases")).n, [0, 5, 4])
