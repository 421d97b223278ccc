"""Whether predicted risks can be taken at their word."""

from dataclasses import replace

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted, mapped
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.means import as_amount, mean_level, ratio_of_totals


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
    of_cases = groups.take(rows := np.flatnonzero(case))
    cases = counted(of_cases, n_groups)
    found = ratio_of_totals(case if observed is None else observed, risk, groups, n_groups, design)
    # The precision of observed over expected comes from the cases, so groups are sized by those.
    sizes = design.take(rows).effective_sizes(of_cases, n_groups)[:, None]
    sampling = replace(found.sampling, effective_sizes=sizes)
    if design.simple:
        sampling = replace(sampling, df=np.where(cases > 1, cases - 1.0, sampling.df))
    return replace(found, support=cases, sampling=sampling, undefined="no case is expected")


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
