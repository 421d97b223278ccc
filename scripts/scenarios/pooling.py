"""Sites of unlike quality, at which group B is a larger or smaller share of the patients."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtri

import healthparity as hp
from scenarios.scenario import Floats, Gap, Scenario


def _people(random: Generator, sites: int, size: tuple[int, int]) -> tuple[Any, Any, Floats]:
    """Each row's site and whether it is in B, and each site's quality, from 0 to 1.

    B has from the first to the second `size` at a site, with more at the poorer ones.
    """
    quality = random.random(sites)
    own = np.round(size[1] - quality * (size[1] - size[0])).astype(int)
    counts = np.column_stack([random.integers(2 * size[1], 4 * size[1], sites), own]).ravel()
    cell = np.repeat(np.arange(2 * sites), counts)
    return cell // 2, cell % 2 == 1, quality


def _pooled(audit: Any, site: Any, in_b: Any, y: Any, score: Floats, **options: Any) -> hp.Result:
    table = {"site": site, "group": np.where(in_b, "B", "A"), "y": y, "score": score}
    options |= {"outcome": "y", "score": "score", "group": "group", "reference": "group=A"}
    return hp.pool(audit(table, by="site", **options))


def sensitivity_gap(
    random: Generator, gap: float, *, sites: int, cases: tuple[int, int], tau: float = 0
) -> hp.Result:
    """Sensitivity is from 75% to 95%, and each case has four non-cases."""
    site, in_b, quality = _people(random, sites, cases)
    gaps = gap + tau * random.uniform(-(3**0.5), 3**0.5, sites)
    found = (0.75 + 0.2 * quality)[site] + gaps[site] * in_b
    case = np.tile(np.arange(5) == 0, len(site))
    site, in_b, found = (np.repeat(one, 5) for one in (site, in_b, found))
    score = random.normal(np.where(case, ndtri(found), -1))
    return _pooled(hp.audit_classifier, site, in_b, case, score, threshold=0)


def risk_gap(random: Generator, ratio: float, *, sites: int, size: tuple[int, int]) -> hp.Result:
    """B's risks are lower than A's, and are understated by the ratio."""
    site, in_b, quality = _people(random, sites, size)
    risk = expit(random.normal(-1.2 - quality[site] - 0.5 * in_b))
    case, score = random.random(len(site)) < risk, risk / np.where(in_b, ratio, 1)
    return _pooled(hp.audit_classifier, site, in_b, case, score)


def error_gap(random: Generator, ratio: float, *, sites: int, size: tuple[int, int]) -> hp.Result:
    """Errors follow Laplace's distribution, and are up to three times as large at a poor site."""
    site, in_b, quality = _people(random, sites, size)
    truth = random.normal(0, 20, len(site))
    errors = random.laplace(0, (3 - 2 * quality[site]) * np.where(in_b, ratio, 1))
    return _pooled(hp.audit_regression, site, in_b, truth, truth + errors)


def scenarios() -> Iterator[Scenario]:
    missed = Gap("sensitivity", 0, -0.05, -0.15)
    risks, errors = Gap("observed_expected", 1, 1.25, 1.8), Gap("mae", 1, 1.25, 1.6)
    for title, simulate, gap in (
        ("40 sites, 2 to 9 cases each", partial(sensitivity_gap, sites=40, cases=(2, 9)), missed),
        ("3 sites, 300 to 900 cases", partial(sensitivity_gap, sites=3, cases=(300, 900)), missed),
        (
            "10 sites, 100 to 300 cases, gaps vary by 2 points",
            partial(sensitivity_gap, sites=10, cases=(100, 300), tau=0.02),
            missed,
        ),
        ("30 sites, risks, 15 to 60 people", partial(risk_gap, sites=30, size=(15, 60)), risks),
        ("30 sites, errors, 10 to 30 people", partial(error_gap, sites=30, size=(10, 30)), errors),
    ):
        yield Scenario("pool", title, simulate, gap, 200)
