"""Totals and their covariance, against R's survey and sums by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_survey import AMOUNT, CASE, DESIGNS, GROUP, by_differences, effective_units, in_r

from healthparity.stats.design import Design, ratio


def test_totals_domains_and_the_plain_reference_agree_with_survey(r):
    totals, covariance, domain_covariance, means_covariance = r(
        in_r(amount=AMOUNT, case=CASE)
        + """
        by <- function(f, d) svyby(~amount, ~group, d, f, covmat = TRUE)
        list(
            coef(by(svytotal, design)),
            vcov(by(svytotal, design)),
            vcov(by(svytotal, subset(design, case == 1 & amount > 3))),
            vcov(by(svymean, design))
        )"""
    )
    design, domain = DESIGNS["all"], CASE & (AMOUNT > 3)
    assert_allclose(design.totals(GROUP, 2, AMOUNT), totals, rtol=1e-10)
    assert_allclose(design.covariance(GROUP, 2, AMOUNT), covariance, rtol=1e-10)
    part = design.take(domain)
    assert len(np.unique(part.clusters)) < design.units_in_stratum.sum()
    assert_allclose(
        part.covariance(GROUP[domain], 2, AMOUNT[domain]), domain_covariance, rtol=1e-10
    )
    _, plain = by_differences(lambda w: np.average(AMOUNT, weights=w), "all")
    assert_allclose(plain, means_covariance, rtol=1e-6)


@pytest.mark.parametrize("name", DESIGNS)
def test_each_kind_of_design(name):
    totals, covariance = by_differences(lambda w: w @ AMOUNT, name)
    design = DESIGNS[name]
    assert not design.simple
    assert_allclose(design.totals(GROUP, 2, AMOUNT), totals, rtol=1e-12)
    assert_allclose(design.covariance(GROUP, 2, AMOUNT), covariance, rtol=1e-6)
    assert_allclose(design.effective_sizes(GROUP, 2), effective_units(name), rtol=1e-12)


def test_a_simple_sample_is_worth_its_rows():
    design, cells = Design.of(), np.array([0, 0, 0, 1])
    assert design.simple
    assert_array_equal(design.effective_sizes(cells, 3), [3, 1, 0])
    assert_array_equal(design.covariance(cells, 2, np.array([1.0, 2, -3, 0])), [[14, 0], [0, 0]])
    assert design.degrees_of_freedom(np.array([3.0])) == [2]


def test_equal_clusters_have_units_less_strata_degrees_of_freedom():
    design = Design.of(None, np.arange(24) // 2 % 4, np.arange(24) // 8)
    sizes = design.effective_sizes(np.zeros(24, dtype=int), 2)
    assert_array_equal(sizes, [12, 0])
    assert design.degrees_of_freedom(sizes)[0] == pytest.approx(12 - 3)


def test_a_lone_unit_is_centred_at_zero():
    design = Design.of(strata=np.array([0, 0, 1]))
    variance = design.covariance(np.zeros(3, dtype=int), 1, np.array([1.0, 4, 5]))
    assert_allclose(variance, [[(4 - 1) ** 2 + 5**2]])


def test_a_ratio_needs_something_positive_below():
    assert_array_equal(ratio(1.0, np.array([4, 0, -1, np.nan])), [0.25, np.nan, np.nan, np.nan])
    assert_array_equal(ratio(np.array([1, 1]), np.array([2, 0]), 7), [0.5, 7])
