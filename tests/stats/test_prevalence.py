"""Predictive values at another prevalence, against Bayes' rule and simulation."""

import numpy as np
import pytest
from helpers import at_most_about
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats.proportion import proportion_confint

from healthparity.stats.confusion import FN, FP, TN, TP, Confusion, Rate
from healthparity.stats.design import Design
from healthparity.stats.one_sample import p_outside
from healthparity.stats.prevalence import (
    Prevalence,
    net_benefit_at,
    npv_at,
    number_needed_to_screen,
    ppv_at,
)

BAYES = {
    ppv_at: lambda p, sens, spec: p * sens / (p * sens + (1 - p) * (1 - spec)),
    npv_at: lambda p, sens, spec: (1 - p) * spec / ((1 - p) * spec + p * (1 - sens)),
    number_needed_to_screen: lambda p, sens, spec: 1 / (p * sens),
}


def rates(found, cases, cleared, others):
    """Sensitivity and specificity, with a group for each count in `found` and `cleared`."""
    found, cleared = np.atleast_1d(found, cleared)
    counts = np.column_stack([cleared, others - cleared, cases - found, found])
    groups, cells = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 4)
    table = Confusion.of(cells >= 2, cells % 2 == 1, groups, len(counts), Design())
    return table.rate(Rate(TP, TP + FN, "")), table.rate(Rate(TN, TN + FP, ""))


def test_only_a_counted_prevalence_is_uncertain():
    assert Prevalence(0.1).interval == (0.1, 0.1)
    assert_allclose(Prevalence(0.1, 50).interval, proportion_confint(5, 50, method="wilson"))


@pytest.mark.parametrize("measure", BAYES)
def test_estimates_follow_bayes_rule(measure):
    found = measure(Prevalence(0.03), *rates(40, 50, 90, 100))
    assert_allclose(found.estimate, BAYES[measure](0.03, 0.8, 0.9))
    assert found.n == [150]


def test_in_a_large_sample_the_ppv_interval_is_the_delta_methods():
    found = ppv_at(Prevalence(0.1, 50_000), *rates(40_000, 50_000, 45_000, 50_000))
    variance = (1 / (0.1 * 0.9) + 0.2 / 0.8 + 0.9 / 0.1) / 50_000
    width = np.log(found.high / (1 - found.high)) - np.log(found.low / (1 - found.low))
    assert_allclose(width, 2 * 1.96 * np.sqrt(variance), rtol=1e-3)


def test_with_a_known_prevalence_the_number_to_screen_inverts_wilsons_interval():
    found = number_needed_to_screen(Prevalence(0.03), *rates(40, 50, 90, 100))
    low, high = proportion_confint(40, 50, method="wilson")
    assert_allclose([found.low[0], found.high[0]], [1 / (0.03 * high), 1 / (0.03 * low)])


@pytest.mark.long
def test_intervals_cover_when_all_three_figures_are_counted():
    random, runs = np.random.default_rng(0), 1000
    misses = dict.fromkeys(BAYES, 0)
    for sick, found, cleared in random.binomial([200, 40, 80], [0.1, 0.8, 0.9], (runs, 3)):
        given = Prevalence(sick / 200, 200), *rates(found, 40, cleared, 80)
        for measure, rule in BAYES.items():
            interval = measure(*given)
            misses[measure] += not interval.low[0] <= rule(0.1, 0.8, 0.9) <= interval.high[0]
    assert all(at_most_about(count, runs) for count in misses.values()), misses
    assert min(misses.values()) > 0.02 * runs


def test_a_perfect_test_still_has_a_lower_bound():
    perfect, worst = rates(20, 20, 20, 20), proportion_confint(20, 20, method="wilson")[0]
    for measure in (ppv_at, npv_at):
        found = measure(Prevalence(0.1), *perfect)
        assert_array_equal([found.estimate, found.high], 1)
        assert_allclose(found.low, BAYES[measure](0.1, worst, worst))


def test_a_test_that_flags_nobody_or_has_no_cases():
    nobody = rates(0, 20, 20, 20)
    assert np.isnan(ppv_at(Prevalence(0.1), *nobody).estimate).all()
    assert np.isnan(number_needed_to_screen(Prevalence(0.1), *nobody).estimate).all()
    assert_allclose(npv_at(Prevalence(0.1), *nobody).estimate, 0.9)
    for measure in BAYES:
        found = measure(Prevalence(0.1), *rates(0, 0, 15, 20))
        assert np.isnan([found.estimate, found.low, found.high]).all()


@pytest.mark.parametrize("measure", BAYES)
def test_a_stated_value_is_tested_by_the_interval_and_not_as_a_count_of_cases(measure):
    found = measure(Prevalence(0.03), *rates(40, 50, 900, 1000))
    assert_allclose(p_outside(found, found.high[0], np.inf), 0.05)
    assert_allclose(p_outside(found, 0, found.low[0]), 0.05)


def test_the_interval_of_net_benefit_covers():
    random, case = np.random.default_rng(0), np.arange(300) < 100
    truth = 0.1 * 0.8 - 0.9 * 0.1 * 0.25
    flagged = random.random((500, 300)) < np.where(case, 0.8, 0.1)
    covered = 0
    for own, count in zip(flagged, random.binomial(200, 0.1, 500), strict=True):
        confusion = Confusion.of(case, own, np.zeros(300, dtype=int), 1, Design())
        rates = (confusion.rate(Rate(top, top + other, "")) for top, other in ((TP, FN), (TN, FP)))
        benefit = net_benefit_at(Prevalence(count / 200, 200), *rates, 0.2)
        covered += benefit.low[0] <= truth <= benefit.high[0]
    assert 0.925 < covered / 500 < 0.98
