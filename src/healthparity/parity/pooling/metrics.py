"""Each group's own figure, as a mean over the sites that show it."""

from typing import NamedTuple

import numpy as np

from healthparity.parity.contrasts import Spread
from healthparity.parity.groups import Grouping
from healthparity.parity.pooling.figures import Shown, SiteFigures, Subject, kind_of
from healthparity.stats.estimates import Estimates, SamplingVariance
from healthparity.stats.intervals import critical, wilson


class _Mean(NamedTuple):
    n: float = 0
    support: float = 0
    estimate: float = np.nan
    se: float = np.nan
    df: float = np.nan
    size: float = np.nan
    low: float = np.nan
    high: float = np.nan


def pooled_estimates(
    figures: SiteFigures, subject: Subject, name: str, grouping: Grouping
) -> tuple[Estimates, list[Spread]]:
    """Groups can be at different sites, so these must not be compared with each other."""
    each = [_mean(figures.shown(subject, name, group)) for group in grouping.names]
    n, support, estimate, se, df, size, low, high = np.array([one for one, _ in each]).T
    kind = kind_of(name)
    plain = se * estimate if kind == "amount" else se
    sampling = SamplingVariance(plain, np.diag(se**2), df, se[:, None] ** 2, size[:, None])
    counts = n.astype(int), support.astype(int)
    values = Estimates(kind, *counts, estimate, low, high, sampling, "no site shows it", name)
    return values, [spread for _, spread in each]


def _mean(shown: Shown | None) -> tuple[_Mean, Spread]:
    if shown is None:
        return _Mean(), Spread(0)
    counts, sites = (shown.n.sum(), shown.support.sum()), len(shown.sites)
    if (found := shown.pooled()) is None:
        return _Mean(*counts, 0), Spread(sites)
    pooled, (mean,) = found
    if not pooled.df:  # One site cannot show how much sites differ.
        return _Mean(*counts, mean), Spread(1)
    kind, errors = kind_of(shown.metric), np.array([pooled.se, pooled.se_new])
    sizes = np.full(2, counts[0])
    if kind in ("rate", "auc"):
        # Wilson's limits, on the sample size that gives this variance, stay inside 0 to 1.
        mean, eased = min(mean, 1), (mean * counts[1] + 2) / (counts[1] + 4)
        sizes = eased * (1 - eased) / errors**2
        ends = np.array(wilson(np.array(mean), sizes, critical(pooled.df))).T
    else:
        ends = np.array([pooled.limits(se) for se in errors])
        ends = np.exp(ends.clip(-700, 700)) if kind == "amount" else ends
    low, high = ends[1].tolist()
    figure = _Mean(*counts, mean, pooled.se, pooled.df, sizes[0], *ends[0])
    return figure, Spread(sites, pooled.tau, low, high)
