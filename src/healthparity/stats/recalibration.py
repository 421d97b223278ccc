"""Logistic recalibration, with a line for each group that is shrunk towards the common one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import mapped

# Prior standard deviations, in log odds: of an intercept, and of a slope for one SD of the score.
_COMMON_PRIOR, _GROUP_PRIOR = (10.0, 10.0), (0.5, 0.25)


@dataclass(frozen=True)
class Recalibration:
    """Log odds = intercept + slope * x, where each group adds to both.

    Attributes:
        common: The intercept and the slope.
        shifts: For each attribute, a row for each group with what it adds to them.
    """

    common: Floats
    shifts: Sequence[Floats]

    def log_odds(self, x: Floats, groups: Sequence[Ints]) -> Floats:
        """`groups` has each row's group under each attribute."""
        added = (shift[codes] for shift, codes in zip(self.shifts, groups, strict=True))
        line = sum(added, self.common)
        return np.asarray(line[..., 0] + line[..., 1] * x)


def fit_recalibration(
    x: Floats,
    case: Bools | Floats,
    groups: Sequence[Ints],
    n_groups: Sequence[int],
    people: Floats | None = None,
) -> Recalibration:
    """The posterior mode of a logistic regression on x, with normal priors on what groups add.

    This is logistic recalibration (Cox, 1958) with a ridge penalty, so a small group keeps nearly
    the common line and a large one gets its own. With no `groups` it is the common line alone.
    `people` is how many independent people each row is worth, and `case` may hold shares, so rows
    can be binned first.
    """
    people = np.ones(len(x)) if people is None else people
    centre = float(np.average(x, weights=people))
    scale = float(np.sqrt(np.average((x - centre) ** 2, weights=people))) or 1.0
    z = (x - centre) / scale
    starts = np.cumsum([0, 1, *n_groups])
    size = int(starts[-1])
    terms = [np.zeros(len(x), dtype=np.intp)]
    terms += [start + codes for start, codes in zip(starts[1:-1], groups, strict=True)]
    precision = 1 / np.array([_COMMON_PRIOR, *[_GROUP_PRIOR] * (size - 1)]).T ** 2

    lines = np.zeros((2, size))
    lines[0, 0] = logit((people @ case + 0.5) / (people.sum() + 1))
    for _ in range(100):
        fitted = expit(sum(lines[0][term] + lines[1][term] * z for term in terms))
        residual, curvature = people * (case - fitted), people * fitted * (1 - fitted)
        gradient = [
            sum(np.bincount(term, own, size) for term in terms) for own in (residual, residual * z)
        ]
        first, mixed, second = (
            _crossed(terms, own, size) for own in (curvature, curvature * z, curvature * z * z)
        )
        information = np.block([[first, mixed], [mixed, second]]) + np.diag(precision.ravel())
        step = np.linalg.solve(information, (np.array(gradient) - precision * lines).ravel())
        # Newton's step can overshoot from far away.
        lines += step.reshape(2, size) / max((length := float(np.abs(step).max())) / 2, 1)
        if length < 1e-7:
            break
    unscaled = np.column_stack([lines[0] - lines[1] * centre / scale, lines[1] / scale])
    return Recalibration(unscaled[0], np.split(unscaled, starts[1:])[1:-1])


def log_odds(risk: Floats, edge: float) -> Floats:
    """A risk of 0 or 1 has none, so risks are held `edge` away from those."""

    def of_block(own: Floats) -> Floats:
        held = own.clip(edge, 1 - edge)
        return np.asarray(np.log(held / (1 - held)))  # Several times as fast as SciPy's logit.

    return mapped(of_block, np.ravel(risk)).reshape(np.shape(risk))


def wants_logs(score: Floats) -> bool:
    """Whether a score is positive and skewed, as a biomarker is, and far less so in logs.

    Skewness is Kelly's, from the outer deciles and the median.
    """
    if score.min() <= 0:
        return False
    deciles = np.quantile(score, [0.1, 0.5, 0.9])
    plain, logs = ((x[0] + x[2] - 2 * x[1]) / (np.ptp(x) or 1) for x in (deciles, np.log(deciles)))
    return bool(plain > 0.2 and abs(logs) < plain / 2)


def _crossed(terms: Sequence[Ints], values: Floats, size: int) -> Floats:
    """The sum of the values over the rows that have each pair of terms."""
    pairs = (one * size + other for one in terms for other in terms)
    return np.reshape(sum(np.bincount(pair, values, size * size) for pair in pairs), (size, size))
