"""Loss against the demographic shares themselves, which needs no labels."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from healthparity.parity.groups import Keys
from healthparity.parity.measurement import tidy
from healthparity.regions.labels import reference_share
from healthparity.regions.panel import FEWEST_STATES
from healthparity.regions.places import Places
from healthparity.runtime.arrays import Floats
from healthparity.stats.intervals import critical, two_sided_p
from healthparity.stats.regression import log_linear
from healthparity.tables.numbers import numbers

_COLUMNS = {
    "term": pl.String,
    "n": pl.Int64,
    **dict.fromkeys(("estimate", "low", "high", "p"), pl.Float64),
}


def share_regression(
    losses: Iterable[tuple[Keys, Places, Floats]],
    adjust: Sequence[str],
    *,
    as_in_paper: bool = False,
) -> pl.DataFrame:
    """The factor by which the mean loss changes with each term, with the others held fixed.

    Intervals allow for states, unless they are few or `as_in_paper`.
    """
    rows = []
    for keys, places, loss in losses:
        terms = _terms(places, adjust)
        predictors = np.column_stack(list(terms.values()))
        known = ~np.isnan(predictors).any(axis=1)
        states = None if as_in_paper or places.states is None else places.states[known]
        n_states = 0 if states is None else len(np.unique(states))
        states = states if n_states >= FEWEST_STATES else None
        if (
            (places.shares or adjust)
            and known.any()
            and (fit := log_linear(loss[known], predictors[known], states))
        ):
            df = np.asarray(known.sum() - len(terms) - 1.0)
            df = df if states is None else np.minimum(df, n_states - 1)
            for term, slope, se in zip(terms, *fit, strict=True):
                low, high = np.exp(np.minimum(slope + np.array([-1, 1]) * critical(df) * se, 700))
                p = float(two_sided_p(slope / max(se, 1e-300), df))
                figures = {
                    "n": int(known.sum()),
                    "estimate": np.exp(slope),
                    "low": low,
                    "high": high,
                    "p": p,
                }
                rows.append({**keys, "term": term, **figures})
    return tidy(rows, _COLUMNS)


def _terms(places: Places, adjust: Sequence[str]) -> dict[str, Floats]:
    assert places.attributes is not None
    # The shares add up to about one, so the reference group's is what the others displace.
    shares = {
        name: share
        for name, share in places.shares.items()
        if len(places.shares) == 1 or name != reference_share(places)
    }
    return {
        **{f"{name} share, 10 points more": 10 * share for name, share in shares.items()},
        "population, twice as large": np.log2(places.population),
        **{
            f"{name}, 1 more": numbers(places.attributes, name)
            for name in adjust
            if name != "population"
        },
    }
