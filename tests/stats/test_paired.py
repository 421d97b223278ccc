"""Differences between two models, against pROC, SciPy and numerical linearisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from small_survey import (
    CASE,
    DESIGNS,
    FLAGGED,
    GROUP,
    MEMBERS,
    OTHER_RISK,
    RISK,
    by_differences,
    in_r,
)

from healthparity.stats.confusion import FN, FP, TP, Rate
from healthparity.stats.design import Design
from healthparity.stats.paired import auc_difference, rate_difference

SENSITIVITY, PPV = Rate(TP, TP + FN, "no cases"), Rate(TP, TP + FP, "no positive decisions")
SECOND = OTHER_RISK >= 0.5


def test_a_change_of_sensitivity_is_a_paired_t_interval_with_two_more_disagreements():
    found = rate_difference(SENSITIVITY, CASE, (FLAGGED, SECOND), GROUP, 2, Design())
    for group, own in enumerate(MEMBERS):
        change = (SECOND * 1.0 - FLAGGED)[own & CASE]
        n, se = len(change), stats.sem(change)
        assert found.n[group] == n
        assert_allclose(found.sampling.se[group], se)
        interval = stats.t.interval(0.95, n - 1, change.mean(), np.sqrt(se**2 + 2 / n**2))
        assert_allclose([found.low[group], found.high[group]], interval)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_change_of_ppv_has_two_denominators(design):
    def change(w):
        return np.average(CASE, weights=w * SECOND) - np.average(CASE, weights=w * FLAGGED)

    found = rate_difference(PPV, CASE, (FLAGGED, SECOND), GROUP, 2, DESIGNS[design])
    estimate, covariance = by_differences(change, design)
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, np.sqrt(covariance.diagonal()), rtol=1e-6)
    assert_array_equal(found.n, np.bincount(GROUP[FLAGGED | SECOND]))


def test_equal_decisions_leave_doubt_and_no_denominator_leaves_no_estimate():
    same = rate_difference(SENSITIVITY, CASE, (FLAGGED, FLAGGED), GROUP, 3, Design())
    assert_array_equal(same.estimate, [0, 0, np.nan])
    n = same.n[:2]
    assert_allclose(same.high[:2], stats.t.isf(0.025, n - 1) * np.sqrt(2) / n)
    never = rate_difference(PPV, CASE, (FLAGGED, np.zeros_like(CASE)), GROUP, 2, Design())
    assert np.isnan([never.estimate, never.low, never.high]).all()


def test_a_change_of_auc_is_delongs_paired_test(r):
    theirs = r(
        in_r(case=CASE, first=RISK, second=OTHER_RISK)
        + """
        unname(lapply(split(rows, rows$group), function(own) {
            curve <- function(score) pROC::roc(own$case, score, direction = "<", quiet = TRUE)
            test <- pROC::roc.test(curve(own$second), curve(own$first), method = "delong")
            c(-diff(test$estimate), test$statistic, test$conf.int)
        }))"""
    )
    found = auc_difference((RISK, OTHER_RISK), CASE, GROUP, 2, Design())
    ours = [found.estimate, found.estimate / found.sampling.se, found.low, found.high]
    assert_allclose(np.transpose(ours), theirs)


def test_a_change_of_auc_under_a_design_counts_every_pair():
    def wins(score):
        return np.sign(score[CASE, None] - score[~CASE]) / 2

    gained = wins(OTHER_RISK) - wins(RISK)
    estimate, covariance = by_differences(
        lambda w: w[CASE] @ gained @ w[~CASE] / (w[CASE].sum() * w[~CASE].sum()), "all"
    )
    found = auc_difference((RISK, OTHER_RISK), CASE, GROUP, 2, DESIGNS["all"])
    assert_allclose(found.estimate, estimate)
    assert_allclose(found.sampling.se, np.sqrt(covariance.diagonal()), rtol=1e-6)


def test_the_same_ranking_gains_nothing_and_a_perfect_one_gains_half_on_a_constant():
    same = auc_difference((RISK, RISK**2), CASE, GROUP, 3, Design())
    assert_array_equal(same.estimate, [0, 0, np.nan])
    best = auc_difference((np.ones(len(CASE)), CASE * 1.0), CASE, GROUP, 2, Design())
    assert_allclose(best.estimate, 0.5)
