"""Random parts that follow from the rows' contents."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from small_survey import AMOUNT, CASE, DESIGNS, GROUP, RISK, N

from healthparity.stats.design import Design
from healthparity.stats.splits import canonical_order, held_out, shuffled

CELLS = GROUP * 2 + CASE
MIXED = np.random.default_rng(0).permutation(N)


def test_the_order_of_the_rows_does_not_matter():
    before = shuffled([RISK], 1, [AMOUNT])
    assert_array_equal(np.sort(before), np.arange(N))
    assert_array_equal(MIXED[shuffled([RISK[MIXED]], 1, [AMOUNT[MIXED]])], before)
    assert (shuffled([RISK], 2, [AMOUNT]) != before).any()


def test_the_sign_of_zero_or_of_nan_does_not_matter():
    values = np.array([0.0, np.nan, 1, -2, 3])
    signed = np.array([-0.0, -np.nan, 1, -2, 3])
    assert_array_equal(canonical_order([values]), canonical_order([signed]))


@pytest.mark.parametrize("share", [0, 0.3, 0.5, 1])
def test_each_cell_gives_its_share_to_within_a_row(share):
    chosen = held_out(share, CELLS, [AMOUNT], Design(), 0)
    assert (np.abs(np.bincount(CELLS, chosen) - share * np.bincount(CELLS)) < 1).all()
    assert_array_equal(held_out(share, CELLS[MIXED], [AMOUNT[MIXED]], Design(), 0), chosen[MIXED])


def test_every_row_is_as_likely_to_be_held_out():
    times = sum(held_out(0.3, CELLS, [AMOUNT], Design(), seed) * 1 for seed in range(300))
    low, high = stats.binom.interval(1 - 0.001 / N, 300, 0.3)
    assert low <= times.min() <= times.max() <= high


def test_clusters_are_held_out_whole():
    clusters = DESIGNS["all"].clusters
    chosen = held_out(0.25, CELLS, [AMOUNT], DESIGNS["all"], 0)
    assert len(set(clusters[chosen])) == 6
    assert set(clusters[chosen]).isdisjoint(clusters[~chosen])
