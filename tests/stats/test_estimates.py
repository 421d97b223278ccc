"""The variance that every estimator shares."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from small_survey import AMOUNT, CASE, DESIGNS, GROUP, MEMBERS

from healthparity.stats.design import Design
from healthparity.stats.estimates import linearised, small_sample_factor
from healthparity.stats.means import mean_level


def test_two_sources_give_welchs_variance_of_a_difference():
    influence, parts = np.zeros(len(AMOUNT)), []
    for own in MEMBERS:
        for sign, rows in ((-1, own & ~CASE), (1, own & CASE)):
            influence[rows] = sign * (AMOUNT[rows] - AMOUNT[rows].mean()) / rows.sum()
            parts.append(stats.sem(AMOUNT[rows]) ** 2)
    sampling = linearised(Design(), GROUP * 2 + CASE, influence, 2, sources=2)
    assert_allclose(sampling.parts.ravel(), parts)
    for group, own in enumerate(MEMBERS):
        cases, others = AMOUNT[own & CASE], AMOUNT[own & ~CASE]
        t = stats.ttest_ind(cases, others, equal_var=False).statistic
        assert_allclose(sampling.se[group], (cases.mean() - others.mean()) / t)
        assert sampling.df[group] == min(len(cases), len(others)) - 1


def test_taking_groups_is_the_same_as_numbering_them_that_way():
    taken = mean_level(AMOUNT, GROUP, 3, DESIGNS["all"]).take(np.array([1, 0]))
    swapped = mean_level(AMOUNT, 1 - GROUP, 2, DESIGNS["all"])
    for name in ("n", "support", "estimate", "low", "high"):
        assert_allclose(getattr(taken, name), getattr(swapped, name))
    for name, values in vars(swapped.sampling).items():
        own = getattr(taken.sampling, name)
        assert own is None if values is None else np.allclose(own, values, rtol=1e-7, atol=0)


def test_bessels_correction_needs_more_than_one_unit():
    assert_array_equal(small_sample_factor(np.array([0, 1, 1 + 1e-12, 2, 5])), [1, 1, 1, 2, 1.25])
