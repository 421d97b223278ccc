"""The bootstrap's replicates against variances that are known in closed form."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from small_survey import CASE, DESIGNS, FLAGGED, GROUP, MEMBERS, RISK, WEIGHT, N, by_differences

from healthparity.stats.bootstrap import replicates
from healthparity.stats.confusion import EVERYONE, FN, TP, Rate
from healthparity.stats.design import Design

RATES = {"prevalence": Rate(TP + FN, EVERYONE, ""), "sensitivity": Rate(TP, TP + FN, "")}
COUNT = 4000
# Four Monte Carlo standard errors of a variance.
NOISE = 4 * np.sqrt(2 / COUNT)


def test_a_share_has_its_unbiased_variance_in_a_simple_sample():
    drawn = replicates(RATES, RISK, CASE, FLAGGED, GROUP, 2, Design(), COUNT, 0)["prevalence"]
    variance = np.array([CASE[own].var(ddof=1) / own.sum() for own in MEMBERS])
    assert drawn.shape == (COUNT, 2)
    assert_allclose(drawn.var(axis=0), variance, rtol=NOISE)
    bias = drawn.mean(axis=0) - [CASE[own].mean() for own in MEMBERS]
    assert (np.abs(bias) < 4 * np.sqrt(variance / COUNT)).all()


def test_clusters_within_strata_give_the_linearised_variance():
    drawn = replicates(RATES, RISK, CASE, FLAGGED, GROUP, 2, DESIGNS["all"], COUNT, 0)
    _, covariance = by_differences(lambda w: np.average(CASE, weights=w), "all")
    scale = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert_allclose(np.cov(drawn["prevalence"].T) / scale, covariance / scale, atol=NOISE)


def test_of_two_clusters_each_replicate_is_exactly_one():
    clusters = np.arange(N) % 2
    drawn = replicates(RATES, RISK, CASE, FLAGGED, GROUP, 2, Design.of(WEIGHT, clusters), 60, 0)

    def measures(w):
        return roc_auc_score(CASE, RISK, sample_weight=w), np.average(FLAGGED, weights=w * CASE)

    each = np.array([[measures(WEIGHT * own * (clusters == c)) for own in MEMBERS] for c in (0, 1)])
    found = np.stack([drawn["auc"], drawn["sensitivity"]], axis=2)
    which = np.abs(found[:, 0, :1] - each[:, 0, 0]).argmin(axis=1)
    assert set(which) == {0, 1}
    assert_allclose(found, each[which])


def test_replicates_follow_the_seed_and_not_the_order_of_rows():
    def draw(rows, seed):
        columns = (column[rows] for column in (RISK, CASE, FLAGGED, GROUP))
        return replicates(RATES, *columns, 2, Design.of(WEIGHT[rows]), 60, seed)["auc"]

    rows = np.arange(N)
    assert_array_equal(draw(rows, 1), draw(rows[::-1], 1))
    assert (draw(rows, 1) != draw(rows, 2)).all()


def test_an_empty_group_and_one_with_no_cases_are_unknown():
    case = CASE & MEMBERS[0]
    drawn = replicates(RATES, case * 1.0, case, case, GROUP + 1, 4, Design(), 20, 0)
    assert_allclose(drawn["auc"], [[np.nan, 1, np.nan, np.nan]] * 20)
    assert_allclose(drawn["sensitivity"], [[np.nan, 1, np.nan, np.nan]] * 20)
    assert_array_equal(drawn["prevalence"][:, 2], 0)
