"""How well a series agrees with survey estimates: in level, and in the order of the sites.

Intervals come from a jackknife over sites, since one site's surveys are not independent.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.regions.corrections.surveys.placing import Placed
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import ratio
from healthparity.stats.intervals import critical

# Fewer sites than this have no order worth the name, and no spread to take an interval from.
FEWEST_SITES = 5
_MOST_BLOCKS = 60


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error. Either can be NaN."""

    value: float
    error: float = np.nan
    df: float = np.inf

    @property
    def ends(self) -> Floats:
        """The value, and the ends of its 95% interval."""
        margin = float(critical(self.df)) * self.error
        return np.array([self.value, self.value - margin, self.value + margin])

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from an independent estimate."""
        error = float(np.hypot(self.error, other.error))
        return Estimate(self.value - other.value, error, min(self.df, other.df))


def log_level(survey: Placed, series: Floats) -> Estimate:
    """The log of a series' cases over the infections that the estimates imply, both summed.

    Its error is never less than the surveys' own intervals give.
    """
    cases, infections = series * survey.people, survey["prevalence"] * survey.people

    def level(kept: Bools) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.log(max(cases[kept].sum(), 0) / infections[kept].sum()))

    spread = _jackknife(level, survey.site)
    sampling = float(ratio(np.hypot.reduce(survey["error"] * survey.people), infections.sum()))
    return Estimate(spread.value, float(np.fmax(spread.error, sampling)), spread.df)


def log_error(survey: Placed, series: Floats) -> float:
    """The mean absolute log of series over estimate. No cases count as half a case."""
    return float(np.abs(np.log(np.maximum(series, 0.5 / survey.people) / survey.above_zero)).mean())


def rank_correlation(survey: Placed, series: Floats) -> Floats:
    """Spearman's and its interval, within rounds: across them any rising total does well."""
    correlation = _within_rounds(survey, series)
    fisher = _jackknife(lambda kept: np.arctanh(correlation(kept) * (1 - 1e-9)), survey.site)
    return np.asarray(np.tanh(fisher.ends))


def rank_change(survey: Placed, series: Floats, reported: Floats) -> Floats:
    """The series' rank correlation less that of the reported cases, with its paired interval."""
    after, before = _within_rounds(survey, series), _within_rounds(survey, reported)
    return _jackknife(lambda kept: after(kept) - before(kept), survey.site).ends


def rank_ceiling(survey: Placed) -> float:
    """About what the true infections would reach, given the surveys' sampling error.

    It is the correlation of the estimates with copies of them that are as noisy again.
    """
    if np.isnan(survey["error"]).any():
        return np.nan
    copies = survey["prevalence"] + survey["error"] * np.random.default_rng(0).normal(
        size=(20, len(survey))
    )
    everywhere = np.ones(len(survey), dtype=bool)
    return float(np.mean([_within_rounds(survey, copy)(everywhere) for copy in copies]))


def _within_rounds(survey: Placed, series: Floats) -> Callable[[Bools], float]:
    """The mean over rounds, by their sites. A series that is level within a round scores 0."""
    pairs = survey.rows.select("round", "prevalence", series=series)

    def correlation(kept: Bools) -> float:
        rounds = pairs.filter(kept).group_by("round", maintain_order=True)
        each = rounds.agg(
            pl.len(),
            differ=pl.n_unique("prevalence") > 1,
            rho=pl.corr("prevalence", "series", method="spearman").fill_nan(0).fill_null(0),
        ).filter("differ", pl.col("len") >= FEWEST_SITES)
        return float(np.average(each["rho"], weights=each["len"])) if len(each) else np.nan

    return correlation


def _jackknife(statistic: Callable[[Bools], float], site: Ints) -> Estimate:
    """Leaves out a site at a time or, of very many, a block of them."""
    value = statistic(np.ones(len(site), dtype=bool))
    block = np.unique(site, return_inverse=True)[1] % _MOST_BLOCKS
    if (blocks := int(block.max()) + 1) < FEWEST_SITES:
        return Estimate(value)
    without = np.array([statistic(block != one) for one in range(blocks)])
    if not np.isfinite(without).all():
        return Estimate(value)
    return Estimate(value, float(np.sqrt((blocks - 1) * without.var())), blocks - 1)
