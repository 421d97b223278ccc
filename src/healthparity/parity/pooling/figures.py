"""Each site's figures, filed by what they measure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from healthparity.parity.groups import BY, FEWEST, Keys
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.result import GroupEstimates
from healthparity.runtime.arrays import Floats
from healthparity.stats.estimates import Kind
from healthparity.stats.meta_analysis import Pooled, pool_sites

# Like rates, these are right on average in a sample of any size. Others, such as a slope, are not.
_UNBIASED = (
    *("auc", "observed_expected", "brier", "net_benefit", "mae", "rmse", "bias"),
    *("mean_lead_time", "alerts_per_100", "scores_per_case", "scores_per_non_case"),
)
# The keys that have a value, and the attribute.
Subject: TypeAlias = tuple[frozenset[tuple[str, object]], str]


def subject_of(keys: Keys, attribute: str) -> Subject:
    """What is measured, whatever the site."""
    return frozenset((k, v) for k, v in keys.items() if k != BY and v is not None), attribute


def kind_of(name: str) -> Kind:
    """How a metric is pooled."""
    about = metric(name)
    if about.scale == "difference":
        return "auc" if name == "auc" else "level"
    return "rate" if about.percent else "amount"


class _Block(NamedTuple):
    site: str
    covariance: Floats
    # By group: its place in the covariance, estimate, degrees of freedom, denominator and cases.
    groups: dict[str, tuple[int, float, float, int, float]]


@dataclass(frozen=True)
class Shown:
    """One metric in one or two groups, at the sites that show it. Arrays are by site and group.

    An amount's variances and covariances are those of its logarithm. `cases` is NaN where the
    outcome has none.
    """

    metric: str
    sites: Sequence[str]
    values: Floats
    df: Floats
    n: Floats
    cases: Floats
    variances: Floats
    covariances: Floats

    @property
    def support(self) -> Floats:
        """The smallest count on which each figure rests."""
        if self.metric == "observed_expected":
            return np.fmin(self.n, self.cases)
        if self.metric == "auc":
            return np.fmin(self.n, np.minimum(self.cases, self.n - self.cases))
        return self.n

    def pooled(self) -> tuple[Pooled, Floats] | None:
        """As `pool_sites` gives it, or None if an amount is 0 everywhere."""
        kind, sizes = kind_of(self.metric), self.n
        if not np.isnan(self.cases).any():
            if kind == "auc":
                sizes = (self.cases * (1 - self.cases / self.n)).clip(min=0.5)
            elif self.metric == "observed_expected":  # A site's own cases move with its ratio.
                sizes = self.n * (self.cases.sum(axis=0) + 0.5) / self.n.sum(axis=0)
        if kind != "amount":
            return pool_sites(kind, self.values, self.variances, self.covariances, sizes)
        if not self.values.any(axis=0).all():
            return None
        # A root is too low on average in a small group, and its square is not.
        power = 2 if self.metric == "rmse" else 1
        values = self.values**power
        slopes = power * values
        moments = self.variances * slopes**2, self.covariances * slopes.prod(axis=1)
        found, means = pool_sites(kind, values, *moments, sizes)
        logs = (found.estimate / power, found.se / power, found.tau / power)
        return Pooled(*logs, found.weights, found.variances / power**2), means ** (1 / power)


class SiteFigures:
    """All that the sites show."""

    def __init__(self) -> None:
        self._blocks: dict[Subject, dict[str, list[_Block]]] = {}

    @classmethod
    def of_levels(cls, measurements: Iterable[Measurement]) -> "SiteFigures":
        """Each level of `--by` is a site. What is withheld there is left out, as if saved."""
        figures = cls()
        for one in measurements:
            n = {
                (values.metric, name): count
                for values in one.estimates
                for name, count in zip(one.grouping.names, values.n.tolist(), strict=True)
            }
            subject = subject_of(one.keys, one.grouping.attribute)
            figures.add(str(one.keys[BY]), subject, list(GroupEstimates.of(one)), n, {})
        return figures

    def add(
        self,
        site: str,
        subject: Subject,
        estimates: Sequence[GroupEstimates],
        n: Mapping[tuple[str, str], int],
        spellings: Mapping[str, str],
    ) -> None:
        """`n` is by metric and group. `spellings` renames any of the site's groups."""
        cases = {
            name: n.get(("sensitivity", name), round(share * n[one.metric, name]))
            for one in estimates
            if one.metric == "prevalence"
            for name, share in zip(one.groups, one.estimate.tolist(), strict=True)
        }
        blocks = self._blocks.setdefault(subject, {})
        for one in estimates:
            any_size, groups = one.metric in _UNBIASED or metric(one.metric).percent, {}
            each = zip(one.groups, one.estimate.tolist(), one.df.tolist(), strict=True)
            for place, (name, value, df) in enumerate(each):
                count, own = n[one.metric, name], cases.get(name, np.nan)
                if any_size or not (own < FEWEST or 0 < count - own < FEWEST):
                    groups[spellings.get(name, name)] = (place, value, df, count, own)
            blocks.setdefault(one.metric, []).append(_Block(site, one.covariance, groups))

    def metrics(self, subject: Subject) -> list[str]:
        """Those that any site has."""
        return list(self._blocks.get(subject, ()))

    def without(self, subject: Subject, name: str, group: str) -> dict[str, list[str]]:
        """The sites that do not show this metric for a group, with theirs from the largest down."""
        return {
            site: sorted(own, key=lambda other: -own[other][3])
            for site, _, own in self._blocks.get(subject, {}).get(name, ())
            if group not in own
        }

    def shown(self, subject: Subject, name: str, *groups: str, at: str = "") -> Shown | None:
        """The sites that show this metric for each of the groups, if any does, or the one `at`."""
        sites, rows, covariances, wanted = [], [], [], set(groups)
        for site, covariance, own in self._blocks.get(subject, {}).get(name, ()):
            if wanted <= own.keys() and at in ("", site):
                each = [own[group] for group in groups]
                sites.append(site)
                rows.append([(*one[1:], covariance[one[0], one[0]]) for one in each])
                covariances.append(covariance[each[0][0], each[1][0]] if each[1:] else 0.0)
        if not sites:
            return None
        values, df, n, cases, variances = np.array(rows).transpose(2, 0, 1)
        return Shown(name, sites, values, df, n, cases, variances, np.array(covariances))
