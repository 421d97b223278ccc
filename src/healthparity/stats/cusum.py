"""A risk-adjusted CUSUM (Steiner et al., 2000) that allows for the error of its baseline."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.calibration_line import platt_line
from healthparity.stats.design import Design, ratio
from healthparity.stats.intervals import ALPHA

# A steady chart crosses h about m v^2 exp(-h) times a look, where m is the mean step and v is
# Siegmund's (1985) allowance for overshoot. Whatever the number of people, m v^2 is under this.
_MOST_CROSSINGS = 0.22


def limit_for(charts: int, looks: int) -> float:
    """The limit that one of so many two-sided charts crosses by chance in at most 5% of runs."""
    return math.log(2 * max(charts, 1) * max(_MOST_CROSSINGS * looks, 1) / ALPHA)


@dataclass(frozen=True)
class Baseline:
    """What one group's steady state is: logit P(yes) = intercept + slope * x.

    Attributes:
        line: The intercept and the slope.
        covariance: Theirs, were the rows independent with weights as counts.
        dispersion: What weights and clusters multiply every variance by.
    """

    line: Floats
    covariance: Floats
    dispersion: float = 1

    @classmethod
    def as_given(cls) -> "Baseline":
        """Where x is a log odds that is taken as right."""
        return cls(np.array([0.0, 1.0]), np.zeros((2, 2)))

    @classmethod
    def fitted(cls, yes: Bools, x: Floats, design: Design) -> "Baseline":
        """If x does not vary this is a rate, to which half a person is added each way."""
        weights = np.ones(len(yes)) if design.weights is None else design.weights
        people = weights / weights.mean()
        if np.ptp(x):
            line = np.array(platt_line(x, yes, people))
        else:
            line = np.array([logit((people @ yes + 0.5) / (len(yes) + 1)), 0])
        terms = np.array([np.ones(len(x)), x])
        fitted, everyone = expit(line @ terms), np.zeros(len(yes), dtype=np.int16)
        information = (terms * weights * fitted * (1 - fitted)) @ terms.T
        residuals = yes - fitted
        spread = max(
            one.products(everyone, 1, residuals)[0, 0] for one in (design, Design(design.weights))
        )
        return cls(line, np.linalg.pinv(information), float(spread / (weights @ residuals**2)))

    def expected(self, x: Floats) -> Floats:
        """Each row's probability in the steady state."""
        return np.asarray(expit(self.line[0] + self.line[1] * x))


@dataclass(frozen=True)
class Cusum:
    """At each look, for a rise and for a fall: the evidence, and the look where it begins."""

    evidence: Floats
    began: Ints

    @classmethod
    def of(
        cls,
        yes: Bools,
        x: Floats,
        looks: Ints,
        design: Design,
        baseline: Baseline,
        odds_ratio: float,
    ) -> "Cusum":
        """The largest log likelihood ratio of any run of looks up to each, or 0.

        That sets the odds times `odds_ratio`, or over it, against the steady state. A run's is
        divided by 1 + g'Cg / I, where I is its information, g is the slope of its expected total
        in the line, and C is the line's covariance. For normal data, that is exactly what
        integrating over the unknown line does. With a known line it is Page's (1954) recursion.
        """
        n_looks, expected = int(looks.max(initial=-1)) + 1, baseline.expected(x)

        def over_runs(values: Floats | Bools) -> Floats:
            """The total from each look, across, to each look, down. The last column is 0."""
            running = np.cumulative_sum(design.totals(looks, n_looks, values), include_initial=True)
            return np.tril(running[1:, None] - running)

        spread = expected * (1 - expected)
        slopes = np.array([over_runs(spread), over_runs(spread * x)])
        doubt = np.einsum("aij,ab,bij->ij", slopes, baseline.covariance, slopes)
        scale = baseline.dispersion * (1 + ratio(doubt, slopes[0], 0))
        seen = over_runs(yes)
        runs = np.array(
            [
                (seen * math.log(factor) - over_runs(np.log1p((factor - 1) * expected))) / scale
                for factor in (odds_ratio, 1 / odds_ratio)
            ]
        )
        return cls(runs.max(axis=2), runs.argmax(axis=2))

    def alarms(self, limit: float) -> list[tuple[int, int]]:
        """The side and the look of each crossing. A side signals again only once back at 0."""
        found = []
        for side, evidence in enumerate(self.evidence.tolist()):
            armed = True
            for look, value in enumerate(evidence):
                if armed and value >= limit:
                    found.append((side, look))
                armed = value == 0 or (armed and value < limit)
        return found

    def peak_if_over(self, side: int, look: int) -> int | None:
        """Where the evidence of this look went on to be strongest, if it has since fallen to 0."""
        later = self.evidence[side, look:]
        return None if later.all() else look + int(later[: later.argmin()].argmax())
