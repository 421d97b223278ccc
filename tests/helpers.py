"""Small tools that many tests share."""

import numpy as np
import polars as pl
from scipy.special import expit

from healthparity import InputError


def row(result, table="metrics", /, **keys):
    """The one row that has these keys."""
    rows = result.tables[table].filter(**keys)
    assert len(rows) == 1, rows
    return rows.row(0, named=True)


def finding(result, code):
    return next(one for one in result.findings if one.code == code)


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


def cohort(seed=0, n=3000, plant=None):
    """Patients whose risk follows their features alike in both sexes, unless something is planted.

    systematic: women's outcome is noisier. sampling: another feature predicts it in women.
    smoking: it drives the outcome, and men smoke far more.
    """
    random = np.random.default_rng(seed)
    female = random.random(n) < 0.45
    a, b, c = random.normal(size=(3, n))
    smoker = random.random(n) < (np.where(female, 0.04, 0.5) if plant == "smoking" else 0.3)
    signal = {
        "systematic": np.where(female, 0.5, 1.6) * a,
        "sampling": np.where(female, 1.6 * b, 1.6 * a),
        "smoking": 0.6 * a + 2.5 * smoker,
    }.get(plant, a + 0.5 * b + 0.8 * smoker)
    return pl.DataFrame(
        {
            "sick": (random.random(n) < expit(signal - 1.6)).astype(int),
            "a": a,
            "b": b,
            "c": c + 0.5 * female,
            "smoker": np.where(smoker, "yes", "no"),
            "sex": np.where(female, "female", "male"),
        }
    )


STUDY = {"outcome": "sick", "feature": ["a", "b", "c", "smoker"], "group": "sex"}


def decisions(seed=0, **groups):
    """Each group is its cases, non-cases, sensitivity and specificity."""
    random = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame(
            {
                "sick": [1] * cases + [0] * others,
                "flagged": np.r_[random.random(cases) < found, random.random(others) > cleared],
                "site": name,
            }
        )
        for name, (cases, others, found, cleared) in groups.items()
    )


def gate(command, *data, **options):
    """Whether a gate passes, or None if it cannot be judged."""
    try:
        return command(*data, **options).passed
    except InputError as error:
        assert "cannot be judged" in str(error)
        return None
