"""The shared sort, against plain selection and counting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_survey import CASE, DESIGNS, GROUP, MEMBERS, RISK, WEIGHT

from healthparity.stats.design import Design
from healthparity.stats.ranking import Ranking


@pytest.mark.parametrize("n_groups", [1, 3, 63, 64, 300])
@pytest.mark.parametrize("keep_rows", [False, True])
def test_scores_are_sorted_by_group_and_class(n_groups, keep_rows):
    groups = np.random.default_rng(0).integers(0, n_groups, len(RISK))
    ranking = Ranking.of(RISK, CASE, groups, n_groups, Design(), keep_rows=keep_rows)
    order = np.lexsort([RISK, CASE, groups])
    assert ranking.n_groups == n_groups
    assert_array_equal(ranking.scores, RISK[order])
    assert_array_equal(ranking.cells, (2 * groups + CASE)[order])
    last = np.sort(RISK[CASE & (groups == n_groups - 1)])
    assert_array_equal(ranking.scores[ranking.span(n_groups - 1, case=True)], last)
    if keep_rows:
        assert_array_equal(ranking.in_row_order(ranking.scores), RISK)


def test_counts_and_weights_at_or_above_each_cut():
    ranking = Ranking.of(RISK, CASE, GROUP, 3, DESIGNS["all"])
    cuts = np.array([-np.inf, *np.unique(RISK), np.inf])
    for group, own in enumerate(MEMBERS):
        above = np.array([(cuts[:, None] <= RISK) & own & side for side in (~CASE, CASE)])
        assert_array_equal(ranking.reaching(group, cuts), above.sum(axis=2))
        assert_allclose(ranking.reaching(group, cuts, ranking.design.weights), above @ WEIGHT)
    assert not ranking.reaching(2, cuts, ranking.design.weights).any()
