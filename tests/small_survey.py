"""One small survey, and a slow but plain variance for any statistic of it."""

import numpy as np
from scipy.special import expit

from healthparity.stats.design import Design

_random = np.random.default_rng(0)
N = 240
STRATUM = _random.integers(0, 3, N)
# The same eight labels serve in every stratum.
CLUSTER = _random.integers(0, 8, N)
WEIGHT = _random.uniform(1, 6, N)
GROUP = _random.integers(0, 2, N).astype(np.int16)
_shared = _random.normal(0, 0.7, (3, 8))[STRATUM, CLUSTER]
RISK = expit(_random.normal(-0.4, 1.3, N)).round(2).clip(0.01, 0.99)
CASE = _random.random(N) < expit(np.log(RISK / (1 - RISK)) + _shared)
FLAGGED = RISK >= 0.4
OTHER_RISK = (RISK + _random.normal(0, 0.2, N)).round(2)
AMOUNT = _random.lognormal(_shared + RISK, 0.6)
MEMBERS = [np.equal(GROUP, group) for group in (0, 1)]

_ROWS, _ZEROS, _ONES = np.arange(N), np.zeros(N, dtype=int), np.ones(N)
# Each design, with the weights, units and strata that it stands for.
_LAYOUTS = {
    "weights": (Design.of(WEIGHT), WEIGHT, _ROWS, _ZEROS),
    "strata": (Design.of(WEIGHT, None, STRATUM), WEIGHT, _ROWS, STRATUM),
    "clusters": (Design.of(None, CLUSTER), _ONES, CLUSTER, _ZEROS),
    "all": (Design.of(WEIGHT, CLUSTER, STRATUM), WEIGHT, CLUSTER, STRATUM),
}
DESIGNS = {name: layout[0] for name, layout in _LAYOUTS.items()}


def by_differences(statistic, design):
    """Each group's `statistic(weights)`, and their covariance from a nudge to each unit's weight.

    The statistic gets a weight for every row, which is zero outside the group.
    """
    _, weights, units, strata = _LAYOUTS[design]

    def by_group(weights):
        return np.array([statistic(weights * own) for own in MEMBERS])

    covariance = np.zeros((2, 2))
    for stratum in np.unique(strata):
        moves = []
        for unit in np.unique(units[strata == stratum]):
            nudge = 1e-4 * weights * (strata == stratum) * (units == unit)
            moves.append((by_group(weights + nudge) - by_group(weights - nudge)) / 2e-4)
        covariance += len(moves) * np.cov(moves, rowvar=False)
    return by_group(weights), covariance


def effective_units(design, rows=True):
    """Kish's effective number of units in each group, among these rows."""
    _, weights, units, strata = _LAYOUTS[design]
    totals = [np.bincount(strata * N + units, weights * own * rows) for own in MEMBERS]
    return np.array([total.sum() ** 2 / (total**2).sum() for total in totals])


def enlarged(covariance, design, rows=True):
    """With each group's variance multiplied by k / (k - 1)."""
    k = effective_units(design, rows)
    return covariance * np.sqrt(np.outer(k / (k - 1), k / (k - 1)))


def in_r(**columns):
    """R code that makes `design`, which is the design "all", with these further columns."""
    columns |= {"stratum": STRATUM, "cluster": CLUSTER, "weight": WEIGHT, "group": GROUP}
    vectors = ",\n".join(
        name + " = c(" + ",\n".join(map(repr, (values * 1.0).tolist())) + ")"
        for name, values in columns.items()
    )
    return f"""
        suppressMessages(library(survey))
        rows <- data.frame({vectors})
        design <- svydesign(
            ~cluster, strata = ~stratum, weights = ~weight, data = rows, nest = TRUE
        )
    """


def one_group(n):
    """The groups, their number and the design of a simple sample of one group."""
    return np.zeros(n, dtype=np.int16), 1, Design()


def many_runs(runs, n):
    """The same, with each run of a simulation as a group of `n` rows."""
    return np.repeat(np.arange(runs, dtype=np.int16), n), runs, Design()
