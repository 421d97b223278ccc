"""The trend of infections behind both deaths and cases (Schneble et al., 2021)."""

import numpy as np

from healthparity.regions.corrections.methods.method import Corrected, History
from healthparity.regions.corrections.reasons import FIT_FAILED
from healthparity.runtime.errors import InputError
from healthparity.runtime.parallel import batches, parallel_map

_FEWEST_DAYS = 28
NOT_MONTHLY = "it fits a curve to the rise and fall of each wave, which months are too long to show"


def infection_dynamics(history: History) -> Corrected:
    """Each region's log trend of infections and its relative detection, from 7-day means."""
    from healthparity.solvers.count_splines import fit_count_splines

    counts, rows = history.counts, history.rows
    cases, deaths = (
        counts.weekly_mean(total[rows])[:, history.window]
        for total in (counts.cases, counts.deaths)
    )
    if cases.shape[1] < _FEWEST_DAYS:
        raise InputError(
            f"infection-dynamics has only {cases.shape[1]} days to fit, and needs {_FEWEST_DAYS}.",
            "Give a longer window, or more --train-days.",
        )
    fatal = np.maximum(deaths, 0)
    other = np.maximum(np.maximum(cases, 0) - fatal, 0)
    fits = parallel_map(
        lambda batch: fit_count_splines(fatal[batch], other[batch]),
        batches(len(rows), 32),
        "Fitting infection dynamics",
    )
    return Corrected(
        np.concatenate([fit.trend for fit in fits]),
        {
            "no deaths in the window": fatal.sum(axis=1) == 0,
            FIT_FAILED: ~np.concatenate([fit.converged for fit in fits]),
        },
        np.concatenate([fit.detection for fit in fits]),
    )
