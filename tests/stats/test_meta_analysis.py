"""Random effects against R's metafor, and sparse sites against a known truth."""

import numpy as np
import pytest
from helpers import at_most_about

from healthparity.stats.meta_analysis import pool_sites, random_effects


def test_it_is_metafors_reml_with_knapp_and_hartungs_interval(r):
    random = np.random.default_rng(0)
    studies = []
    for sites, tau in ((2, 1), (3, 0), (5, 0.3), (12, 0), (12, 2), (200, 0.2)):
        variances = random.lognormal(-2, 1, sites)
        studies.append((random.normal(1, np.sqrt(variances + tau**2)).round(1), variances))
    fits = ", ".join(f"fit(c{tuple(y.tolist())}, c{tuple(v.tolist())})" for y, v in studies)
    theirs = r(
        f"""fit <- function(y, v) {{
          m <- metafor::rma(y, v, test = "adhoc", control = list(threshold = 1e-10, stepadj = 0.5))
          p <- predict(m)
          c(m$b, m$se, sqrt(m$tau2), m$ci.lb, m$ci.ub, p$pi.lb, p$pi.ub)
        }}
        list({fits})"""
    )
    for study, expected in zip(studies, theirs, strict=True):
        one = random_effects(*study)
        ours = [one.estimate, one.se, one.tau, *one.limits(one.se), *one.limits(one.se_new)]
        assert ours == pytest.approx(expected, abs=1e-4)


def test_sites_that_agree_by_chance_give_no_narrower_an_interval():
    assert random_effects(np.ones(4), np.full(4, 0.04)).se == pytest.approx(0.1)


@pytest.mark.parametrize("gap", [0, -0.05])
def test_a_group_with_2_to_9_cases_a_site_gets_an_interval_that_covers(gap):
    random, sites, runs = np.random.default_rng(1), 100, 400
    missed = missed_by_log_odds = 0
    for _ in range(runs):
        n = np.column_stack([random.integers(2, 10, sites), random.integers(18, 36, sites)])
        found = random.binomial(n, random.uniform(0.75, 0.95, (sites, 1)) + np.array([gap, 0]))
        rates = found / n
        pooled, means = pool_sites("rate", rates, rates * (1 - rates) / n, np.zeros(sites), n)
        assert means[0] - means[1] == pytest.approx(pooled.estimate)
        low, high = pooled.limits(pooled.se)
        missed += not low <= gap <= high
        hits, misses = found + 0.5, n - found + 0.5
        odds = random_effects(np.log(hits / misses) @ [1, -1], (1 / hits + 1 / misses).sum(axis=1))
        missed_by_log_odds += odds.limits(odds.se)[1] < 0
    assert at_most_about(missed, runs)
    # This is why the textbook's weights are not used: they find a gap where there is none.
    assert gap or missed_by_log_odds > runs / 2


def test_a_ratio_has_room_for_sites_with_no_case():
    random, sites, runs, missed = np.random.default_rng(2), 60, 200, 0
    for _ in range(runs):
        expected = np.column_stack([random.uniform(0.5, 3, sites), random.uniform(5, 20, sites)])
        cases = random.poisson(expected * [1.25, 1] * random.uniform(0.7, 1.4, (sites, 1)))
        figures = (cases / expected, cases / expected**2, np.zeros(sites), expected)
        pooled, _ = pool_sites("amount", *figures)
        low, high = np.exp(pooled.limits(pooled.se))
        missed += not low <= 1.25 <= high
    assert at_most_about(missed, runs)
