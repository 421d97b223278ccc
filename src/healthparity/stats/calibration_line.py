"""The calibration slope and intercept, which are logistic fits to the log odds of the risks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from healthparity.runtime.arrays import Bools, Floats
from healthparity.stats.blocks import mapped, spans, summed
from healthparity.stats.calibration_curve import Bins, Risks
from healthparity.stats.estimates import Estimates, sampling_variance
from healthparity.stats.means import with_t_interval
from healthparity.stats.recalibration import log_odds

_FEW_ROWS = 10_000


def calibration_slope(risks: Risks) -> Estimates:
    """The b in logit P(case) = a + b logit(risk), fitted in each group (Cox, 1958).

    The variance is the design's sandwich (Binder, 1983), so it holds if the true curve is not a
    line. Risks of exactly 0 or 1 are left out, and `n` does not count them; the rest are a domain
    of the design. The slope is NaN unless the risks of cases and non-cases overlap.
    """
    return _fitted(risks, _slope, "the scores of cases and non-cases do not overlap")


def calibration_intercept(risks: Risks) -> Estimates:
    """The a in logit P(case) = a + logit(risk), fitted in each group (Van Calster et al., 2019).

    The slope is held at 1, so this is calibration in the large: above 0, risk is understated. A
    row's influence is (y - p) / sum(w p (1 - p)) at the fitted p, which gives the design's sandwich
    variance. Risks of exactly 0 or 1 are left out, as for the slope.
    """
    return _fitted(risks, _intercept, "needs both cases and non-cases")


def _fitted(risks: Risks, fit: Callable[..., float], undefined: str) -> Estimates:
    """`fit` gives one group's estimate, and fills in its rows' influence."""
    risk, case, groups, n_groups, design = risks.with_log_odds.as_rows()
    n, support = risks.with_log_odds.counts.sum(axis=1), risks.with_log_odds.counts.min(axis=1)
    estimate, influence = np.full(n_groups, np.nan), np.zeros(len(risk))
    for group, rows in enumerate(spans(n)):
        if support[group]:
            # A fit to the bins leaves about one step to take over all the rows.
            bins = risks.bins[group].inner() if n[group] > 3 * _FEW_ROWS else None
            weights = design.take(rows).weights
            estimate[group] = fit(risk[rows], case[rows], weights, influence[rows], bins)
    covariance = design.covariance(groups, n_groups, influence)
    sampling = sampling_variance(design, covariance, risks.sizes, sources=1)
    why = undefined if len(risk) else "no risk lies strictly between 0 and 1"
    return replace(with_t_interval(estimate, sampling, n), support=support, undefined=why)


def _slope(
    risk: Floats, case: Bools, weights: Floats | None, influence: Floats, bins: Bins | None
) -> float:
    # The logits borrow the influence's place, as this is the peak of an audit's memory.
    x = mapped(lambda own: log_odds(own, 0), risk, out=influence)
    every, rough = len(x) // _FEW_ROWS + 1, None
    overlap = _overlap(x[::every], case[::every]) or _overlap(x, case)
    if bins and _overlap(bins.predicted, bins.observed):
        rough = logistic_line(logit(bins.predicted), bins.observed, bins.weight)
    if not (overlap and (fit := logistic_line(x, case, weights, rough))):
        influence[:] = 0
        return np.nan
    mapped(fit.influence, x, case, out=influence)
    return fit.slope


def _intercept(
    risk: Floats, case: Floats | Bools, weights: Floats | None, influence: Floats, bins: Bins | None
) -> float:
    """The shift in log odds that predicts the cases there are."""

    def shifted(own: Floats) -> Floats:
        below = 1 - own
        below *= np.exp(-shift)
        below += own
        return np.divide(own, below, out=below)

    def moments(own: Floats, worth: Floats | None) -> Floats:
        fitted = shifted(own)
        expected = fitted if worth is None else worth * fitted
        return np.array([expected.sum(), _dot(expected, 1 - fitted)])

    cases = np.count_nonzero(case) if weights is None else _dot(weights, case)
    # Newton's method, which halves the bracket instead whenever it would step outside it.
    shift, low, high = 0.0, -700.0, 700.0
    if bins and bins.observed.any() and bins.observed.min() < 1:
        shift = _intercept(
            bins.predicted, bins.observed, bins.weight, np.empty_like(bins.weight), None
        )
    for _ in range(100):
        expected, information = summed(moments, risk, weights).tolist()
        step = float(cases - expected) / max(information, 1e-290)
        if abs(step) < 1e-5:
            shift += step
            mapped(lambda own, y: y - shifted(own), risk, case, out=influence)
            influence /= information
            return shift
        low, high = (shift, high) if step > 0 else (low, shift)
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return np.nan


def _overlap(x: Floats, y: Floats | Bools) -> bool:
    """Unless the scores of cases and non-cases do, no slope is finite. `y` may hold shares."""
    cases, others = x[y > 0], x[y < 1]
    pairs = ((cases, others), (others, cases))
    return all(one.min(initial=np.inf) < other.max(initial=-np.inf) for one, other in pairs)


def _expit(x: Floats) -> Floats:
    """Several times as fast as SciPy's. It overwrites `x`."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(x, out=x), out=x)
    x += 1
    return np.divide(1, x, out=x)


def _dot(one: Floats, other: Floats | Bools) -> float:
    """NumPy's own would wake BLAS's threads, which is slow on a busy computer."""
    return float(np.einsum("i,i", one, other))


@dataclass(frozen=True)
class Line:
    """A fitted logistic regression on one predictor."""

    intercept: float
    slope: float
    # The slope's row of the inverse information.
    pull: Floats

    def influence(self, x: Floats, y: Floats) -> Floats:
        """How far the slope moves for each unit of a row's weight."""
        return np.asarray(
            (y - _expit(self.intercept + self.slope * x)) * (self.pull[0] + self.pull[1] * x)
        )


def platt_line(scores: Floats, case: Bools, weights: Floats | None = None) -> tuple[float, float]:
    """The intercept and slope that turn scores into log odds (Platt 1999).

    The targets are (cases + 1) / (cases + 2) and 1 / (others + 2), which keep the slope finite if
    the classes do not overlap. The slope is always positive, as a score is never flipped.
    """
    worth = np.ones(len(scores)) if weights is None else weights
    cases, others = worth @ case, worth @ ~case
    targets = np.where(case, (cases + 1) / (cases + 2), 1 / (others + 2))
    line = logistic_line(scores, targets, weights) if np.ptp(scores[worth > 0]) else None
    if line and line.slope > 0:
        return line.intercept, line.slope
    # The scores tell nothing, so a slight slope only keeps their order.
    mean = np.average(scores, weights=worth)
    slope = 0.01 / (np.sqrt(np.average((scores - mean) ** 2, weights=worth)) or 1)
    return float(np.log(cases / others) - slope * mean), float(slope)


def logistic_line(
    x: Floats, y: Floats | Bools, weights: Floats | None = None, rough: Line | None = None
) -> Line | None:
    """The weighted maximum likelihood fit of logit E[y] = intercept + slope * x.

    `y` may hold shares from 0 to 1, and `x` must vary. The result is None if Newton's method does
    not settle. It starts from any `rough` line.
    """
    # A fit to some of the rows leaves few steps to take over all of them.
    every = len(x) // _FEW_ROWS
    if not rough and every > 2 and _overlap(x[::every], y[::every] > 0.5):
        rough = logistic_line(x[::every], y[::every], None if weights is None else weights[::every])
    # The centre and the scale only keep the sums well conditioned.
    some = x[::every] if rough and np.ptp(x[::every]) else x
    centre, scale = float(some.mean()), float(some.std())
    if rough:  # A step then leaves an error of about its square, far under the noise.
        line = np.array([rough.intercept + rough.slope * centre, rough.slope * scale])
        settled = 1e-3
    else:
        line, settled = np.array([logit(np.average(y, weights=weights)), 0.0]), 1e-7

    def moments(own: Floats, outcome: Floats, worth: Floats | None) -> Floats:
        z = own - centre
        fitted = _expit(line[1] / scale * z + line[0])
        residual, curve = outcome - fitted, 1 - fitted
        curve *= fitted
        if worth is not None:
            residual *= worth
            curve *= worth
        sums = [residual.sum(), _dot(residual, z), curve.sum()]
        curve *= z
        return np.array([*sums, curve.sum(), _dot(curve, z)])

    for _ in range(100):
        sums = summed(moments, x, y, weights) / [1, scale, 1, scale, scale**2]
        inverse = np.linalg.pinv(sums[[2, 3, 3, 4]].reshape(2, 2))
        step = inverse @ sums[:2]
        # Newton's step can overshoot from far away, so it moves a typical logit by at most 2.
        line += step / max((length := float(np.hypot(*step))) / 2, 1)
        if length < settled:
            pull = (
                np.array([inverse[1, 0] - inverse[1, 1] * centre / scale, inverse[1, 1] / scale])
                / scale
            )
            return Line(float(line[0] - line[1] * centre / scale), float(line[1] / scale), pull)
    return None
