"""Each group's counts by cell, and the measures of a yes-or-no decision from its four."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, SamplingVariance, small_sample_factor
from healthparity.stats.intervals import critical, wilson
from healthparity.stats.means import as_amount, with_t_interval

TN, FP, FN, TP = np.eye(4)
EVERYONE = TN + FP + FN + TP


class Rate(NamedTuple):
    """The cells on top, the cells below, and why the rate can be undefined."""

    top: Floats
    bottom: Floats
    undefined: str


def cell_of(case: Bools, flagged: Bools) -> Ints:
    """Each row's cell, 2 * case + flagged: 0 is TN, 1 is FP, 2 is FN and 3 is TP."""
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
        """The four cells of a yes-or-no decision."""
        cells = groups.astype(np.int16) * 4 + cell_of(case, flagged)
        return cls.of_cells(cells, n_groups, 4, design)

    @classmethod
    def of_cells(cls, cells: Ints, n_groups: int, size: int, design: Design) -> "Confusion":
        """Count the rows once, for every measure to share. Each group has `size` cells in a run.

        In a simple sample the counts are given Poisson variances. For a measure that does not
        change with scale, those come to the same as multinomial ones.
        """
        counts = counted(cells, size * n_groups)
        if design.simple:
            totals = counts.astype(float)
            covariance = products = np.diag(totals)
        else:
            totals = design.totals(cells, size * n_groups)
            covariance = design.covariance(cells, size * n_groups)
            products = design.products(cells, size * n_groups)
        square = (n_groups, size, n_groups, size)
        return cls(
            design,
            counts.reshape(n_groups, size),
            totals.reshape(n_groups, size),
            covariance.reshape(square),
            products.reshape(square),
        )

    def merged(self, into: Ints) -> "Confusion":
        """The four cells of a yes-or-no decision, given which of them each cell here is part of."""
        parts = np.eye(4, dtype=int)[into]
        covariance, products = (
            np.einsum("ac,gahd->gchd", parts, moments @ parts)
            for moments in (self.covariance, self.products)
        )
        return Confusion(
            self.design, self.counts @ parts, self.totals @ parts, covariance, products
        )

    def rate(self, definition: Rate) -> Estimates:
        """The weight of the top cells over that of the bottom cells, with Wilson's interval.

        In a simple sample, `se` is sqrt(p (1 - p) / n). Under a design it is the linearised one,
        and the interval uses t and the effective sample size p (1 - p) / variance, held to at most
        n. Korn and Graubard (1998) size an exact interval in that way. At a rate of 0 or 1, Kish's
        effective number of units stands in.
        """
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
        """F1 = 2 TP / (2 TP + FP + FN) (van Rijsbergen, 1979).

        That is 2J / (1 + J), where J = TP / (TP + FP + FN) is a plain rate. J's Wilson interval is
        carried over by the same formula, and its variance by the delta method.
        """
        j = self.rate(Rate(TP, TP + FP + FN, "no cases and no positive decisions"))
        slope = 2 / (1 + j.estimate) ** 2
        covariance = j.sampling.covariance.copy()
        np.fill_diagonal(covariance, wider_variance(j))
        covariance *= np.outer(slope, slope)
        parts = covariance.diagonal()[:, None]
        sampling = replace(j.sampling, se=j.sampling.se * slope, covariance=covariance, parts=parts)
        estimate, low, high = (2 * x / (1 + x) for x in (j.estimate, j.low, j.high))
        return replace(j, kind="level", estimate=estimate, low=low, high=high, sampling=sampling)

    def mcc(self) -> Estimates:
        """Matthews' (1975) correlation: (TP TN - FP FN) / sqrt(the product of the margins).

        `se` is the plain delta method's. The interval is the delta method's on Fisher's z scale,
        with half a person added to every cell so that a perfect table has one too. It is stretched
        to hold the estimate. With an empty margin, the estimate is NaN.
        """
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

    def likelihood_ratio(self, positive: bool) -> Estimates:
        """The share of cases who get this decision, over the share of non-cases who do.

        The interval is the delta method's on the log scale (Simel, Samsa and Matchar, 1991), and
        under a design it has the degrees of freedom of the rarer class. A ratio of 0 has none.
        """
        top, bottom = (TP, FP) if positive else (FN, TN)
        classes = np.array([TP + FN, TN + FP])
        hits, wholes = self.totals @ np.array([top, bottom]).T, self.totals @ classes.T
        shares = ratio(hits, wholes)
        estimate = ratio(shares[:, 0], shares[:, 1])
        signs = np.array([1, -1])
        of_log = ratio(signs, hits, 0) @ np.array([top, bottom]) - ratio(signs, wholes, 0) @ classes
        smaller = classes[(self.counts @ classes.T).sum(axis=0).argmin()]
        why = f"needs cases, and a non-case who is {'flagged' if positive else 'cleared'}"
        level = self.level(estimate, estimate[:, None] * of_log, smaller, why)
        support = (self.counts @ classes.T).min(axis=1).astype(int)
        return as_amount(replace(level, n=self.counts.sum(axis=1), support=support))

    def net_benefit(self, risk: float) -> Estimates:
        """(TP - FP * risk / (1 - risk)) / people, at the threshold `risk`.

        That is cases found per person, less false alarms at the threshold's odds (Vickers and
        Elkin, 2006). The interval is Wald's, so it has no width if nobody is flagged.
        """
        worth, everyone = TP - risk / (1 - risk) * FP, self.totals.sum(axis=1)
        benefit = ratio(self.totals @ worth, everyone)
        gradient = ratio(worth - benefit[:, None], everyone[:, None])
        return self.level(benefit, gradient, EVERYONE, "no people")

    def level(
        self, estimate: Floats, gradient: Floats, bottom: Floats, undefined: str
    ) -> Estimates:
        """Any other smooth function of the totals, with a Wald interval.

        `gradient` is by group and cell, and `bottom` marks the cells that count towards `n`.
        """
        sampling, n = self.sampling_variance(gradient, bottom), (self.counts @ bottom).astype(int)
        return replace(with_t_interval(estimate, sampling, n), undefined=undefined)

    def sampling_variance(self, gradient: Floats, bottom: Floats) -> SamplingVariance:
        """The delta method, g' V g, for a function of the totals with the gradient g.

        The function must not change with the scale of the totals. Under a design, `covariance` is
        enlarged by k / (k - 1), where k is the effective number of units in the `bottom` cells.
        """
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


def wider_variance(rate: Estimates) -> Floats:
    """Wald's variance vanishes at 0 and 1. The one that Wilson's interval implies does not."""
    implied = ((rate.high - rate.low) / (2 * critical(rate.sampling.df))) ** 2
    return np.asarray(np.fmax(rate.sampling.variance, implied))


def _mcc(totals: Floats) -> tuple[Floats, Floats]:
    """Matthews' correlation, and its gradient in each cell."""
    tn, fp, fn, tp = totals.T
    sides = np.array([TP + FN, TN + FP, TP + FP, TN + FN])
    margins = totals @ sides.T
    root = np.sqrt(margins.prod(axis=1))
    mcc = np.clip(ratio(tp * tn - fp * fn, root), -1, 1)
    direct = ratio(np.stack([tp, -fn, -fp, tn], axis=1), root[:, None])
    return mcc, direct - mcc[:, None] / 2 * (ratio(1.0, margins) @ sides)
