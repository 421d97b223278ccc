"""Reported cases times the infections for each case that surveys imply. It needs no deaths.

The log of that factor is an overall level, and an effect for each surveyed site that is shrunk
towards zero. It does not change with time: a trend in it would follow the waning of antibodies.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from healthparity.regions.corrections.methods.method import Corrected, History, Method
from healthparity.regions.corrections.surveys.placing import Placed, placed, require_placed
from healthparity.regions.sources.surveys import Surveys
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume

NAME = "survey-anchored"
# A survey goes stale as cases mount. Its log factor gains this variance as they grow e-fold.
_DRIFT = 0.3
# The standard deviations tried, between sites and between one site's surveys.
_SPREADS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1])


@dataclass(frozen=True)
class _Fit:
    log_likelihood: float
    level: float
    # By site. One with no survey has 0.
    effects: Floats


def survey_anchored(surveys: Surveys | None) -> Method:
    """The method, fitted to these surveys."""
    first = surveys.rows["known"].sort()[0] if surveys else None
    correct = partial(_anchored, surveys)
    return Method(NAME, correct, needs_deaths=False, waits_for=first, from_surveys=_factors)


def _anchored(surveys: Surveys | None, history: History) -> Corrected:
    if surveys is None:
        raise InputError(f"{NAME} needs surveys.", "Add --survey with a file of them.")
    counts = history.counts
    if history.hindsight:
        seen = require_placed(surveys, history.places, counts)
    else:
        if surveys.lag is not None:
            assume(
                f"In real time, {NAME} sees a survey {surveys.lag} days after its date. To change "
                "that, set --survey-lag, or give the day of publication in a column as_of."
            )
        known = surveys.where(pl.col("known") <= counts.day(counts.periods - 1))
        seen = placed(known, history.places, counts)
    factors = _factors(seen, counts.cases)
    if history.hindsight and np.isnan(factors).all():
        raise InputError(
            f"No case had been reported where and when {surveys.source} has an estimate.",
            "Check its dates and regions against the counts.",
        )
    return Corrected(history.reported * factors[history.rows, None])


def _factors(seen: Placed, cases: Floats) -> Floats:
    """Each region's. It is at least 1, since a reported case is an infection."""
    # With no case reported, there is nothing for a factor to multiply.
    if not len(seen := seen.where(seen.shares(cases) > 0)):
        return np.full(len(cases), np.nan)
    reported = seen.shares(cases)
    latest = replace(seen, rows=seen.rows.with_columns(pl.max("period"))).shares(cases)
    variances = np.nan_to_num((seen["error"] / seen.above_zero) ** 2, nan=_typical_variance(seen))
    variances += _DRIFT * np.log(np.maximum(latest / reported, 1))
    fit = _shrunk(np.log(seen.above_zero / reported), variances, seen.site, seen.members.shape[0])
    return np.asarray(np.maximum(np.exp(fit.level + _of_regions(fit.effects, seen)), 1))


def _typical_variance(seen: Placed) -> float:
    """For the estimates that have no interval."""
    known = np.isfinite(relative := seen["error"] / seen.above_zero)
    return float(np.median(relative[known]) ** 2) if known.any() else 0.0


def _shrunk(logs: Floats, variances: Floats, site: Ints, sites: int) -> _Fit:
    """A random intercept for each site, with the spreads of greatest restricted likelihood."""
    fits = []
    for within, between in product(_SPREADS**2, repeat=2):
        weights = 1 / (variances + within)
        precision, total = (np.bincount(site, x, sites) for x in (weights, weights * logs))
        kept = 1 / (1 + between * precision)
        level = (kept @ total) / (kept @ precision)
        residual = total - level * precision
        squares = weights @ (logs - level) ** 2 - between * kept @ residual**2
        determinant = np.log(kept @ precision) - np.log(weights).sum() - np.log(kept).sum()
        fits.append(_Fit(-(squares + determinant) / 2, level, between * kept * residual))
    return max(fits, key=lambda fit: fit.log_likelihood)


def _of_regions(effects: Floats, seen: Placed) -> Floats:
    """Each region takes the effect of the smallest surveyed site that it is in."""
    members, surveyed = seen.members, np.unique(seen.site)
    own = np.zeros(members.shape[1])
    for site in surveyed[np.argsort(-np.diff(members.indptr)[surveyed], kind="stable")]:
        own[members.indices[members.indptr[site] : members.indptr[site + 1]]] = effects[site]
    return own
