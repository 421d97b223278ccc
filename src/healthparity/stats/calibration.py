"""Whether predicted risks can be taken at their word."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted, mapped, spans_or_members, summed
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.means import as_amount, mean_level, ratio_of_totals, with_t_interval
from healthparity.stats.recalibration import log_odds

_FEW_ROWS = 10_000
_NO_LOG_ODDS = "no risk lies strictly between 0 and 1"


def brier_score(
    risk: Floats, case: Bools, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """The mean of (risk - outcome)^2 (Brier, 1950), with the interval of `mean_amount`."""
    errors = mapped(lambda p, y: (p - y) ** 2, risk, case)
    return as_amount(mean_level(errors, groups, n_groups, design, out=errors))


def observed_over_expected(
    risk: Floats,
    case: Bools,
    groups: Ints,
    n_groups: int,
    design: Design,
    observed: Floats | None = None,
) -> Estimates:
    """Total cases over total risk (Van Calster et al., 2019). Above 1, risk is understated.

    The variance and the interval are those of `ratio_of_totals`, so they do not assume that the
    risks are right. For comparing groups, the effective sample size counts only the cases. A group
    with no cases has a ratio of 0 and no interval. Under censoring, `observed` holds pseudo-values.
    """
    cells = groups * 2 + case
    cases = counted(cells, 2 * n_groups)[1::2]
    found = ratio_of_totals(case if observed is None else observed, risk, groups, n_groups, design)
    # The precision of observed over expected comes from the cases, so groups are sized by those.
    sizes = design.effective_sizes(cells, 2 * n_groups)[1::2, None]
    sampling = replace(found.sampling, effective_sizes=sizes)
    if design.simple:
        sampling = replace(sampling, df=np.where(cases > 1, cases - 1.0, sampling.df))
    return replace(found, support=cases, sampling=sampling, undefined="no case is expected")


def calibration_slope(
    risk: Floats, case: Bools, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """The b in logit P(case) = a + b logit(risk), fitted in each group (Cox, 1958).

    The variance is the design's sandwich (Binder, 1983), so it holds if the true curve is not a
    line. Risks of exactly 0 or 1 are left out, and `n` does not count them; the rest are a domain
    of the design. The slope is NaN unless the risks of cases and non-cases overlap.
    """
    risk, case, groups, design = _with_log_odds(risk, case, groups, design)
    x = log_odds(risk, 0)
    counts = counted(groups * 2 + case, 2 * n_groups).reshape(n_groups, 2)
    slopes, n = np.full(n_groups, np.nan), counts.sum(axis=1)
    for group, rows in enumerate(spans_or_members(groups, n_groups)):
        own = x[rows]
        y = case[rows]
        weights = None if design.weights is None else design.weights[rows]
        every = len(own) // _FEW_ROWS + 1
        overlap = _overlap(own[::every], y[::every]) or _overlap(own, y)
        fit = logistic_line(own, y, weights) if overlap else None
        slopes[group] = fit.slope if fit else np.nan
        # The logits are not needed again, so the rows' influence takes their place.
        x[rows] = mapped(fit.influence, own, y, out=own) if fit else 0
    level = with_t_interval(slopes, linearised(design, groups, x, n_groups), n)
    why = "the scores of cases and non-cases do not overlap" if len(risk) else _NO_LOG_ODDS
    return replace(level, support=counts.min(axis=1), undefined=why)


def _overlap(x: Floats, case: Bools) -> bool:
    """Unless the scores of cases and non-cases do, no slope is finite."""
    pairs = ((x[case], x[~case]), (x[~case], x[case]))
    return all(one.min(initial=np.inf) < other.max(initial=-np.inf) for one, other in pairs)


def _expit(x: Floats) -> Floats:
    """Several times as fast as SciPy's. It overwrites `x`."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(x, out=x), out=x)
    x += 1
    return np.divide(1, x, out=x)


def _dot(one: Floats, other: Floats) -> float:
    """NumPy's own would wake BLAS's threads, which is slow on a busy computer."""
    return float(np.einsum("i,i", one, other))


def calibration_intercept(
    risk: Floats, case: Bools, groups: Ints, n_groups: int, design: Design
) -> Estimates:
    """The a in logit P(case) = a + logit(risk), fitted in each group (Van Calster et al., 2019).

    The slope is held at 1, so this is calibration in the large: above 0, risk is understated. A
    row's influence is (y - p) / sum(w p (1 - p)) at the fitted p, which gives the design's sandwich
    variance. Risks of exactly 0 or 1 are left out, as for the slope.
    """
    risk, case, groups, design = _with_log_odds(risk, case, groups, design)
    counts = counted(groups * 2 + case, 2 * n_groups).reshape(n_groups, 2)
    intercepts, influence = np.full(n_groups, np.nan), np.zeros(len(risk))
    members = spans_or_members(groups, n_groups)
    for group in np.flatnonzero(counts.min(axis=1)).tolist():
        rows = members[group]
        weights = None if design.weights is None else design.weights[rows]
        own = influence[rows]
        intercepts[group] = _intercept(risk[rows], case[rows], weights, own)
        influence[rows] = own  # It was a copy, unless the rows are a slice.
    sampling = linearised(design, groups, influence, n_groups)
    level = with_t_interval(intercepts, sampling, counts.sum(axis=1))
    why = "needs both cases and non-cases" if len(risk) else _NO_LOG_ODDS
    return replace(level, support=counts.min(axis=1), undefined=why)


def _intercept(risk: Floats, case: Bools, weights: Floats | None, influence: Floats) -> float:
    """The shift in log odds that predicts the cases there are. It fills in each row's influence."""

    def shifted(own: Floats) -> Floats:
        below = 1 - own
        below *= np.exp(-shift)
        below += own
        return np.divide(own, below, out=below)

    def moments(own: Floats, worth: Floats | None) -> Floats:
        fitted = shifted(own)
        expected = fitted if worth is None else worth * fitted
        return np.array([expected.sum(), _dot(expected, 1 - fitted)])

    cases = np.count_nonzero(case) if weights is None else weights.compress(case).sum()
    # Newton's method, which halves the bracket instead whenever it would step outside it.
    shift, low, high = 0.0, -700.0, 700.0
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


def _with_log_odds(
    risk: Floats, case: Bools, groups: Ints, design: Design
) -> tuple[Floats, Bools, Ints, Design]:
    """A risk of exactly 0 or 1 has no logit, and any stand-in for one would set the fit."""
    if risk.min(initial=1) > 0 and risk.max(initial=0) < 1:
        return risk, case, groups, design
    inside = (risk > 0) & (risk < 1)
    return risk[inside], case[inside], groups[inside], design.take(inside)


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


def logistic_line(x: Floats, y: Floats | Bools, weights: Floats | None = None) -> Line | None:
    """The weighted maximum likelihood fit of logit E[y] = intercept + slope * x.

    `y` may hold shares from 0 to 1, and `x` must vary. The result is None if Newton's method does
    not settle.
    """
    # A fit to some of the rows leaves few steps to take over all of them.
    every, rough = len(x) // _FEW_ROWS, None
    if every > 2 and _overlap(x[::every], y[::every] > 0.5):
        rough = logistic_line(x[::every], y[::every], None if weights is None else weights[::every])
    # The centre and the scale only keep the sums well conditioned.
    some = x[::every] if rough else x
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


def recalibrated(risk: Floats, case: Bools, weights: Floats | None = None) -> Floats:
    """Each person's risk as the outcomes show it, by isotonic regression.

    It is the rising step function of the score that is nearest to the outcomes in weighted least
    squares (Barlow et al., 1972), so it assumes only that a higher score means no lower risk. It
    is fitted and given on the same rows, which flatters it in a small sample.
    """
    from scipy.optimize import isotonic_regression

    place = np.unique(risk, return_inverse=True)[1]
    people = np.bincount(place, weights)
    cases = np.bincount(place, case if weights is None else weights * case)
    return np.asarray(isotonic_regression(cases / people, weights=people).x[place])
