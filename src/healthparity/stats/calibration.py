"""Whether predicted risks can be taken at their word."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design, ratio
from healthparity.stats.estimates import Estimates, linearised
from healthparity.stats.means import mean_amount, ratio_of_totals, with_t_interval

# A predicted risk of exactly 0 or 1 has no logit, so risks are held this far inside.
_NEAREST = 1e-6


def risk_measures(
    risk: Floats, case: Bools, groups: Ints, size: int, design: Design
) -> list[Estimates]:
    observed = case.astype(float)
    cases, n = np.bincount(groups[case], minlength=size), np.bincount(groups, minlength=size)
    brier = mean_amount("brier", (risk - observed) ** 2, groups, size, design)
    found = ratio_of_totals("observed_expected", observed, risk, groups, size, design)
    # The precision of observed over expected comes from the cases, so groups are sized by those.
    spread = replace(found.spread, sizes=design.units(groups * 2 + case, 2 * size)[1::2, None])
    if design.simple:
        spread = replace(spread, df=np.where(cases > 1, cases - 1.0, spread.df))
    return [
        brier,
        replace(found, support=cases, spread=spread, undefined="no case is expected"),
        replace(_slope(risk, observed, groups, size, design), support=np.minimum(cases, n - cases)),
    ]


def _slope(risk: Floats, observed: Floats, groups: Ints, size: int, design: Design) -> Estimates:
    """From a logistic regression on the logit of the risk, with a sandwich variance."""
    x = logit(np.clip(risk, _NEAREST, 1 - _NEAREST))
    slopes, influence = np.full(size, np.nan), np.zeros(len(x))
    order, n = np.argsort(groups, kind="stable"), np.bincount(groups, minlength=size)
    for group, rows in enumerate(np.split(order, np.cumsum(n)[:-1])):
        weights = None if design.weights is None else design.weights[rows]
        of_cases, of_others = x[rows][observed[rows] > 0], x[rows][observed[rows] == 0]
        # Unless the two overlap, no slope is finite.
        if of_cases.min(initial=np.inf) >= of_others.max(initial=-np.inf):
            continue
        if of_cases.max() > of_others.min() and (
            fit := logistic_line(x[rows], observed[rows], weights)
        ):
            _, slopes[group], influence[rows] = fit
    level = with_t_interval(
        "calibration_slope", slopes, linearised(design, groups, influence, size), n
    )
    return replace(level, undefined="the scores of cases and non-cases do not overlap")


def logistic_line(
    x: Floats, y: Floats, weights: Floats | None = None
) -> tuple[float, float, Floats] | None:
    """The intercept, the slope, and each row's influence on the slope.

    None if it does not settle.
    """
    w = np.ones(len(x)) if weights is None else weights
    centre = np.average(x, weights=weights)
    x = x - centre
    line = np.array([logit(np.average(y, weights=weights)), 0.0])
    for _ in range(100):
        fitted = expit(line[0] + line[1] * x)
        residual, curve = y - fitted, w * fitted * (1 - fitted)
        cross = curve @ x
        inverse = np.linalg.pinv(np.array([[curve.sum(), cross], [cross, (curve * x) @ x]]))
        step = inverse @ [w @ residual, (w * residual) @ x]
        # Newton's step can overshoot from far away, so it moves a typical logit by at most 2.
        reach = np.sqrt(step[0] ** 2 + step[1] ** 2 * (x @ x) / len(x))
        line += step * min(1, float(ratio(2.0, np.asarray(reach), 1)))
        if reach < 1e-9:
            return (
                line[0] - line[1] * centre,
                line[1],
                residual * (inverse[1, 0] + inverse[1, 1] * x),
            )
    return None
