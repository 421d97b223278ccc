"""Small tools that many tests share."""

import numpy as np
import polars as pl
from scipy.special import expit


def row(result, table="metrics", /, **keys):
    """The one row that has these keys."""
    rows = result.tables[table].filter(**keys)
    assert len(rows) == 1, rows
    return rows.row(0, named=True)


def people(seed=0, n=600, groups="ABC", decimals=2):
    """A fair, calibrated score, with ties."""
    random = np.random.default_rng(seed)
    risk = expit(random.normal(-0.8, 1.4, n)).round(decimals)
    return pl.DataFrame(
        {
            "sick": (random.random(n) < risk).astype(int),
            "risk": risk,
            "site": random.choice(list(groups), n),
            "sex": random.choice(["female", "male"], n),
            "age": random.integers(20, 90, n),
        }
    )


AUDIT = {"outcome": "sick", "score": "risk", "threshold": 0.3, "group": ["site"]}


def at_most_about(hits, runs, rate=0.05):
    """Whether so many hits are likely at that rate or less (one-sided, at the 1% level)."""
    from scipy.stats import binom

    return binom.sf(hits - 1, runs, rate) > 0.01
