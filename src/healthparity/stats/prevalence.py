"""What a test's sensitivity and specificity come to at another prevalence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Floats
from healthparity.stats.estimates import Estimates
from healthparity.stats.intervals import critical, wilson


@dataclass(frozen=True)
class Prevalence:
    share: float
    # The people counted, if the share comes from a count and so is uncertain.
    among: int | None = None

    @property
    def interval(self) -> tuple[float, float]:
        if self.among is None:
            return self.share, self.share
        low, high = wilson(np.array(self.share), np.array(float(self.among)), critical(np.inf))
        return float(low), float(high)


def at_prevalence(
    sensitivity: Estimates, specificity: Estimates, prevalence: Prevalence
) -> list[Estimates]:
    """Each is a product, so its factors' intervals are combined on the log scale (MOVER)."""
    found, cleared = (
        np.array([rate.estimate, rate.low, rate.high]) for rate in (sensitivity, specificity)
    )
    share = np.array([prevalence.share, *prevalence.interval])[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = {
            "ppv_target": expit(_summed(logit(share), np.log(found), -np.log1p(-cleared))),
            "npv_target": expit(_summed(-logit(share), np.log(cleared), -np.log1p(-found))),
            "number_needed_to_screen": np.exp(_summed(-np.log(share), -np.log(found))),
        }
    sampling = replace(sensitivity.sampling, se=np.full(len(sensitivity.n), np.nan))
    base = replace(
        sensitivity,
        n=sensitivity.n + specificity.n,
        sampling=sampling,
        undefined="a rate is 0 or unknown",
    )
    finite = {name: np.where(np.isinf(rows), np.nan, rows) for name, rows in measures.items()}
    return [
        replace(base, metric=name, estimate=x[0], low=x[1], high=x[2]) for name, x in finite.items()
    ]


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
