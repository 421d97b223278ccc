"""The measures of a yes-or-no decision, from each group's four counts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, SamplingVariance, small_sample_factor
from healthparity.stats.intervals import critical, wilson

TN, FP, FN, TP = np.eye(4)
EVERYONE = TN + FP + FN + TP


class Rate(NamedTuple):
    """The cells on top, the cells below, and why the rate can be undefined."""

    top: Floats
    bottom: Floats
    undefined: str


def cell_of(case: Bools, flagged: Bools) -> Ints:
    return case.view(np.int8) * 2 + flagged.view(np.int8)


@dataclass(frozen=True)
class Confusion:
    """Rows and weighted totals by group and cell, with the totals' sampling moments."""

    design: Design
    counts: Ints
    totals: Floats
    covariance: Floats
    products: Floats

    @classmethod
    def of(
        cls, case: Bools, flagged: Bools, groups: Ints, n_groups: int, design: Design
    ) -> "Confusion":
        cells = groups.astype(np.int16) * 4 + cell_of(case, flagged)
        counts = counted(cells, 4 * n_groups)
        if design.simple:
            totals = counts.astype(float)
            covariance = products = np.diag(totals)
        else:
            totals = design.totals(cells, 4 * n_groups)
            covariance = design.covariance(cells, 4 * n_groups)
            products = design.products(cells, 4 * n_groups)
        square = (n_groups, 4, n_groups, 4)
        return cls(
            design,
            counts.reshape(n_groups, 4),
            totals.reshape(n_groups, 4),
            covariance.reshape(square),
            products.reshape(square),
        )

    def rate(self, definition: Rate) -> Estimates:
        """Wilson's interval, on the size of a simple sample that would be as precise."""
        top, bottom, undefined = definition
        n = (self.counts @ bottom).astype(int)
        rate = np.minimum(ratio(self.totals @ top, self.totals @ bottom), 1)
        gradient = ratio(top - rate[:, None] * bottom, (self.totals @ bottom)[:, None])
        sampling = self.sampling_variance(gradient, bottom)
        size = n.astype(float)
        if not self.design.simple:
            # With no variation to learn from, assume that a cluster's members all act alike.
            varies = (rate > 0) & (rate < 1)
            implied = ratio(rate * (1 - rate), sampling.variance, np.inf)
            size = np.minimum(np.where(varies, implied, sampling.effective_sizes[:, 0]), n)
        low, high = wilson(rate, size, critical(sampling.df))
        sampling = replace(sampling, effective_sizes=size[:, None])
        return Estimates("rate", n, n, rate, low, high, sampling, undefined)

    def f1(self) -> Estimates:
        """F1 is 2J / (1 + J), where J is a plain rate: hits among cases and positive decisions."""
        j = self.rate(Rate(TP, TP + FP + FN, "no cases and no positive decisions"))
        slope = 2 / (1 + j.estimate) ** 2
        # Wald's variance vanishes at 0 and 1. The one that Wilson's interval implies does not.
        implied = ((j.high - j.low) / (2 * critical(j.sampling.df))) ** 2
        covariance = j.sampling.covariance.copy()
        np.fill_diagonal(covariance, np.fmax(j.sampling.variance, implied))
        covariance *= np.outer(slope, slope)
        parts = covariance.diagonal()[:, None]
        sampling = replace(j.sampling, se=j.sampling.se * slope, covariance=covariance, parts=parts)
        estimate, low, high = (2 * x / (1 + x) for x in (j.estimate, j.low, j.high))
        return replace(j, kind="level", estimate=estimate, low=low, high=high, sampling=sampling)

    def mcc(self) -> Estimates:
        """The delta method on Fisher's z scale, with half a person added to every cell."""
        estimate, gradient = _mcc(self.totals)
        sampling = self.sampling_variance(gradient, EVERYONE)
        n = self.counts.sum(axis=1)
        person = ratio(self.totals.sum(axis=1), n, 1)[:, None]
        centre, eased = _mcc(self.totals + person / 2)
        # The added half people have a variance of their own, which an empty cell would lack.
        eased -= (eased * ratio(self.totals, person * n[:, None])).sum(axis=1, keepdims=True)
        covariance = self.sampling_variance(eased, EVERYONE).covariance
        covariance += np.diag(((eased * person) ** 2).sum(axis=1) / 2)
        sampling = replace(sampling, covariance=covariance, parts=covariance.diagonal()[:, None])
        half_width = critical(sampling.df) * np.sqrt(sampling.variance) / (1 - centre**2)
        low = np.minimum(np.tanh(np.arctanh(centre) - half_width), estimate)
        high = np.maximum(np.tanh(np.arctanh(centre) + half_width), estimate)
        margins = self.counts @ np.array([TP + FN, TN + FP, TP + FP, TN + FN]).T
        why = "one kind of outcome or of decision never occurs"
        return Estimates("level", n, margins.min(axis=1), estimate, low, high, sampling, why)

    def net_benefit(self, risk: float) -> Estimates:
        """Cases found per person, less the false alarms at the odds of the threshold `risk`."""
        worth, everyone = TP - risk / (1 - risk) * FP, self.totals.sum(axis=1)
        benefit = ratio(self.totals @ worth, everyone)
        gradient = ratio(worth - benefit[:, None], everyone[:, None])
        return self.level(benefit, gradient, EVERYONE, "no people")

    def level(
        self, estimate: Floats, gradient: Floats, bottom: Floats, undefined: str
    ) -> Estimates:
        """Any other smooth function of the totals, with a Wald interval."""
        sampling, n = self.sampling_variance(gradient, bottom), (self.counts @ bottom).astype(int)
        half_width = critical(sampling.df) * np.sqrt(sampling.variance)
        low, high = estimate - half_width, estimate + half_width
        return Estimates("level", n, n, estimate, low, high, sampling, undefined)

    def sampling_variance(self, gradient: Floats, bottom: Floats) -> SamplingVariance:
        """Of a function of the totals that has this gradient, and does not change with scale."""
        gradient = np.nan_to_num(gradient)
        plain = np.einsum("ga,gahb,hb->gh", gradient, self.covariance, gradient)
        squares = np.einsum("a,gagb,b->g", bottom, self.products, bottom)
        effective_size = ratio((self.totals @ bottom) ** 2, squares, 0)
        se = np.sqrt(np.maximum(plain.diagonal(), 0))
        if self.design.simple:
            covariance, df = plain, np.full(len(effective_size), np.inf)
        else:
            covariance = plain * np.outer(*[np.sqrt(small_sample_factor(effective_size))] * 2)
            df = self.design.degrees_of_freedom(effective_size)
            se = np.where(effective_size > 1 + 1e-9, se, np.nan)
        return SamplingVariance(
            se, covariance, df, covariance.diagonal()[:, None], effective_size[:, None]
        )


def _mcc(totals: Floats) -> tuple[Floats, Floats]:
    """Matthews' correlation, and its gradient in each cell."""
    tn, fp, fn, tp = totals.T
    sides = np.array([TP + FN, TN + FP, TP + FP, TN + FN])
    margins = totals @ sides.T
    root = np.sqrt(margins.prod(axis=1))
    mcc = np.clip(ratio(tp * tn - fp * fn, root), -1, 1)
    direct = ratio(np.stack([tp, -fn, -fp, tn], axis=1), root[:, None])
    return mcc, direct - mcc[:, None] / 2 * (ratio(1.0, margins) @ sides)
