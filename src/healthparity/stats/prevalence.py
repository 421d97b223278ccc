"""What a test's sensitivity and specificity come to at another prevalence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Floats
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import critical, wilson


@dataclass(frozen=True)
class Prevalence:
    """The share of cases in a target population."""

    share: float
    # The people counted, if the share comes from a count and so is uncertain.
    among: int | None = None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, or the share twice if it is taken as known."""
        if self.among is None:
            return self.share, self.share
        low, high = wilson(np.array(self.share), np.array(float(self.among)), critical(np.inf))
        return float(low), float(high)


def ppv_at(prevalence: Prevalence, sensitivity: Estimates, specificity: Estimates) -> Estimates:
    """Bayes' rule: logit PPV = logit(prevalence) + log(sensitivity) - log(1 - specificity).

    It assumes that both rates carry over to the target population (Altman and Bland, 1994), and
    that the three estimates are independent. Their intervals are combined on this scale by the
    method of variance estimates recovery (MOVER; Zou and Donner, 2008). There is no `se`.
    """
    share, found, cleared = _with_bounds(prevalence, sensitivity, specificity)
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = expit(_summed(logit(share), np.log(found), -np.log1p(-cleared)))
    return _estimates(figures, sensitivity, specificity)


def npv_at(prevalence: Prevalence, sensitivity: Estimates, specificity: Estimates) -> Estimates:
    """Bayes' rule: logit NPV = log(specificity) - log(1 - sensitivity) - logit(prevalence).

    The assumptions and the interval are those of `ppv_at`.
    """
    share, found, cleared = _with_bounds(prevalence, sensitivity, specificity)
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = expit(_summed(-logit(share), np.log(cleared), -np.log1p(-found)))
    return _estimates(figures, sensitivity, specificity)


def number_needed_to_screen(
    prevalence: Prevalence, sensitivity: Estimates, specificity: Estimates
) -> Estimates:
    """People screened for each case found: 1 / (prevalence * sensitivity).

    This is not Rembold's (1998) number of the same name, which is for each death prevented. The
    interval is MOVER's on the log scale, as in `ppv_at`. Specificity adds only to `n`.
    """
    share, found, _ = _with_bounds(prevalence, sensitivity, specificity)
    with np.errstate(divide="ignore", invalid="ignore"):
        figures = np.exp(_summed(-np.log(share), -np.log(found)))
    return _estimates(figures, sensitivity, specificity)


def net_benefit_at(
    prevalence: Prevalence, sensitivity: Estimates, specificity: Estimates, risk: float
) -> Estimates:
    """p * sensitivity - (1 - p) * (1 - specificity) * risk / (1 - risk), for the prevalence p.

    This is the net benefit of Vickers and Elkin (2006) at the threshold `risk`, as it is worked
    out from a case-control sample. It is linear in each of the three estimates, whose intervals
    are combined by MOVER. The assumptions are those of `ppv_at`.
    """
    share, found, cleared = _with_bounds(prevalence, sensitivity, specificity)

    def benefit(p: Floats, hits: Floats, passes: Floats) -> Floats:
        return np.asarray(p * hits - (1 - p) * (1 - passes) * risk / (1 - risk))

    centre = benefit(share[0], found[0], cleared[0])
    figures = _summed(
        benefit(share, found[0], cleared[0]),
        benefit(share[0], found, cleared[0]) - centre,
        benefit(share[0], found[0], cleared) - centre,
    )
    return _estimates(figures, sensitivity, specificity)


def _with_bounds(prevalence: Prevalence, *rates: Estimates) -> list[Floats]:
    share = np.array([prevalence.share, *prevalence.interval])[:, None]
    return [share, *(np.array([rate.estimate, rate.low, rate.high]) for rate in rates)]


def _estimates(figures: Floats, sensitivity: Estimates, specificity: Estimates) -> Estimates:
    estimate, low, high = np.where(np.isinf(figures), np.nan, figures)
    return replace(
        sensitivity,
        kind="level",
        n=sensitivity.n + specificity.n,
        estimate=estimate,
        low=low,
        high=high,
        sampling=replace(sensitivity.sampling, se=np.full(len(estimate), np.nan)),
        undefined="a rate is 0 or unknown",
    )


def _summed(*terms: Floats) -> Floats:
    """Each term has rows for its estimate and its two bounds. So has their sum."""
    stacked = np.array(np.broadcast_arrays(*terms))
    centre, bounds = stacked[:, 0], np.sort(stacked[:, 1:], axis=1)
    total, summed = centre.sum(axis=0), []
    for side, sign in enumerate((-1, 1)):
        half_width = np.sqrt(((bounds[:, side] - centre) ** 2).sum(axis=0))
        # At a rate of 0 or 1 the sum is infinite, and the bounds are simply added.
        summed.append(
            np.where(np.isfinite(total), total + sign * half_width, bounds[:, side].sum(axis=0))
        )
    return np.array([total, *summed])
