"""The CUSUM, its limit, and intervals that hold at every look."""

import numpy as np
import polars as pl
import pytest
from helpers import at_most_about
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from scipy.stats import binom

from healthparity.stats.cusum import Baseline, Cusum, limit_for
from healthparity.stats.design import Design
from healthparity.stats.intervals import critical
from healthparity.stats.sequential import widening


def test_steiners_signals_come_out_at_their_operations(data):
    found = {}
    for (surgeon,), own in pl.read_csv(data / "patients/cardiac_surgery.csv").group_by("surgeon"):
        died, x = own["died_30d"].to_numpy() > 0, logit(own["risk"].to_numpy())
        chart = Cusum.of(died, x, np.arange(len(x)), Design(), Baseline.as_given(), 2)
        if rises := [look + 1 for side, look in chart.alarms(4.5) if side == 0]:
            found[surgeon] = rises[0]
    assert found == {1: 369, 2: 203}


def test_with_a_known_line_it_is_pages_recursion():
    random = np.random.default_rng(0)
    x, looks = random.normal(-1, 1, 2000), np.repeat(np.arange(100), 20)
    yes = random.random(2000) < expit(x + 0.7 * (looks >= 70))
    chart = Cusum.of(yes, x, looks, Design(), Baseline.as_given(), 2)
    for evidence, shift in zip(chart.evidence, (np.log(2), -np.log(2)), strict=True):
        steps = binom.logpmf(yes, 1, expit(x + shift)) - binom.logpmf(yes, 1, expit(x))
        total, expected = 0, []
        for step in np.bincount(looks, steps):
            expected.append(total := max(total + step, 0))
        assert_allclose(evidence, expected, atol=1e-9)


def test_a_baseline_is_allowed_for_as_a_two_sample_likelihood_ratio_does():
    before, after = np.arange(400) < 120, np.arange(800) < 330
    baseline = Baseline.fitted(before, np.zeros(400), Design())
    chart = Cusum.of(after, np.zeros(800), np.zeros(800, dtype=int), Design(), baseline, 2)
    level = np.linspace(-3, 1, 4001)
    changed, steady = (
        (binom.pmf(120, 400, expit(level)) * binom.pmf(330, 800, expit(level + shift))).sum()
        for shift in (np.log(2), 0)
    )
    assert chart.evidence[0, 0] == pytest.approx(np.log(changed / steady), rel=0.15)


@pytest.mark.parametrize("information", [0.1, 1, 4, 16])
def test_the_limit_holds_whatever_the_number_of_people(information):
    steps = np.random.default_rng(0).normal(0, np.sqrt(information), (36, 1, 4000, 12))
    evidence, highest = 0, 0
    for step in steps * np.array([1, -1])[:, None, None] - information / 2:
        highest = np.maximum(highest, evidence := np.maximum(evidence + step, 0))
    assert at_most_about((highest.max(axis=(0, 2)) >= limit_for(12, 36)).sum(), 4000)


def test_a_confidence_sequence_holds_over_a_thousand_looks():
    looks = np.arange(1, 1001)
    z = np.random.default_rng(0).normal(size=(2000, 1000)).cumsum(axis=1) / np.sqrt(looks)
    bounds = critical(np.inf) * np.array([widening(look) for look in looks])
    assert at_most_about((np.abs(z) > bounds).any(axis=1).sum(), 2000)
    assert (np.abs(z) > critical(np.inf)).any(axis=1).mean() > 0.4
