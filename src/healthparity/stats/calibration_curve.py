"""The smooth calibration curve, and its mean distance from the diagonal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Bools, Floats
from healthparity.stats.estimates import Estimates, undefined_estimates
from healthparity.stats.ranking import Ranking
from healthparity.stats.splines import knots_of, logistic_coefficients, restricted_cubic, whitening

_FEWEST_OF_A_CLASS = 10
# A risk this near 0 or 1 has no log odds to speak of, and takes no part in the fit.
_SURE = 1e-6
# Bins 0.02 wide in log odds. They are so fine that the fit is as good as one to the rows.
_FINE_CUTS = np.array([np.inf, *expit(np.linspace(-logit(_SURE), logit(_SURE), 1383)), -np.inf])


@dataclass(frozen=True)
class Bins:
    """One group's people in bins of risk: each bin's weight, mean risk and share of cases."""

    weight: Floats
    predicted: Floats
    observed: Floats
    # The rows of the smaller class, in all the bins.
    fewer: int

    @classmethod
    def of(cls, risks: Ranking, group: int, cuts: Floats) -> "Bins":
        """Between falling `cuts` of a ranking of risks. Empty bins are left out."""
        sums = np.zeros((3, len(cuts) - 1))
        for case in (False, True):
            span = risks.span(group, case=case)
            own, design = risks.scores[span], risks.design.take(span)
            ends = np.searchsorted(own, cuts[::-1])
            counts = np.diff(ends)
            starts, filled = ends[:-1][counts > 0], counts > 0
            weights = design.weights
            sums[int(case), filled] = (
                counts[filled] if weights is None else np.add.reduceat(weights, starts)
            )
            sums[2, filled] += np.add.reduceat(own if weights is None else weights * own, starts)
        others, cases, expected = sums[:, sums[:2].any(axis=0)]
        weight = others + cases
        return cls(weight, expected / weight, cases / weight, int(risks.counts[group].min()))

    @property
    def smoothed(self) -> Bools:
        """The bins that the curve is fitted to."""
        return (self.predicted > _SURE) & (self.predicted < 1 - _SURE)

    def inner(self) -> "Bins":
        """Without the bins at a risk of 0 or 1."""
        used = self.smoothed
        return Bins(self.weight[used], self.predicted[used], self.observed[used], self.fewer)

    def curve(self, risks: Floats) -> Floats | None:
        """The share of cases at these risks, or None with under 10 cases or non-cases.

        It is a logistic regression on a restricted cubic spline of the risk's log odds (Harrell,
        2015, Regression Modeling Strategies, section 10.11). There are 3 knots, or 4 from 100 of
        the smaller class, and 5 from 1,000. It assumes that the true curve is that smooth.
        """
        if self.fewer < _FEWEST_OF_A_CLASS or not len((bins := self.inner()).weight):
            return None
        logits, shares = logit(bins.predicted), bins.weight / bins.weight.sum()
        knots = knots_of(logits, 3 + (self.fewer >= 100) + (self.fewer >= 1000), shares)
        x, at = (
            np.column_stack([np.ones(len(own)), restricted_cubic(own, knots)])
            for own in (logits, logit(risks))
        )
        transform = whitening(x, shares)
        beta = transform @ logistic_coefficients(x @ transform, bins.observed, shares)
        return np.asarray(expit(at @ beta))


@dataclass(frozen=True)
class Risks:
    """A ranking of risks, and what the fits to their log odds share."""

    ranking: Ranking

    @cached_property
    def bins(self) -> dict[int, Bins]:
        """Fine ones, of each group that has both cases and non-cases."""
        groups = np.flatnonzero(self.ranking.counts.min(axis=1)).tolist()
        return {group: Bins.of(self.ranking, group, _FINE_CUTS) for group in groups}

    @cached_property
    def with_log_odds(self) -> Ranking:
        """A risk of exactly 0 or 1 has no logit, and any stand-in for one would set a fit."""
        risk = self.ranking.scores
        if risk.min(initial=1) > 0 and risk.max(initial=0) < 1:
            return self.ranking
        return self.ranking.only((risk > 0) & (risk < 1))

    @cached_property
    def sizes(self) -> Floats:
        """Each group's effective size among those rows."""
        *_, groups, n_groups, design = self.with_log_odds.as_rows()
        return design.effective_sizes(groups, n_groups)


def integrated_calibration_index(risks: Risks) -> Estimates:
    """The mean of |smooth curve - risk| over a group's people (Austin and Steyerberg, 2019).

    The curve is that of `Bins.curve`. At a risk of 0 or 1, the observed share stands in for it.
    There is no interval. Noise in the curve adds to the index, so risks that are exactly right have
    one above 0, which is larger in a smaller group. No interval about it could then hold the truth.
    """
    counts = risks.ranking.counts
    estimate = np.full(len(counts), np.nan)
    for group in np.flatnonzero(counts.min(axis=1) >= _FEWEST_OF_A_CLASS).tolist():
        bins = risks.bins[group]
        observed = bins.observed.copy()
        if (curve := bins.curve(bins.predicted[bins.smoothed])) is not None:
            observed[bins.smoothed] = curve
        estimate[group] = np.average(np.abs(observed - bins.predicted), weights=bins.weight)
    why = f"needs {_FEWEST_OF_A_CLASS} cases and {_FEWEST_OF_A_CLASS} non-cases"
    return replace(
        undefined_estimates("level", len(counts), why),
        n=counts.sum(axis=1),
        support=counts.min(axis=1),
        estimate=estimate,
        biased="chance alone raises it, and more so in a smaller group",
    )
