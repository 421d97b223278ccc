"""Simulated admissions for the demo. Nothing in them is real."""

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from healthparity.runtime.arrays import Floats

_LANGUAGES = ("English", "Spanish", "Somali")
_FIRST, _DRIFT, _LAST = date(2023, 1, 1), date(2024, 7, 1), date(2024, 12, 31)


def simulate_admissions(rows: int = 30_000) -> pl.DataFrame:
    """Two years at one hospital. From July 2024 the risks of Spanish speakers are too low."""
    random = np.random.default_rng(0)
    days = pl.date_range(_FIRST, _LAST, eager=True)
    admitted = days.gather(np.sort(random.integers(0, len(days), rows)))
    language = random.choice(_LANGUAGES, rows, p=[0.65, 0.25, 0.1])
    drifted = (language == "Spanish") & (admitted >= _DRIFT).to_numpy()
    return _scored(random, language, drifted * 1.0).insert_column(0, admitted.alias("admitted"))


def simulate_hospitals(hospitals: int = 12, rows: int = 900) -> pl.DataFrame:
    """The risks of Somali speakers are too low at every hospital, and each has few of them."""
    random = np.random.default_rng(0)
    names = np.repeat([f"Hospital {i + 1}" for i in range(hospitals)], rows)
    language = random.choice(_LANGUAGES, len(names), p=[0.7, 0.24, 0.06])
    scored = _scored(random, language, (language == "Somali") * 1.0)
    return scored.insert_column(0, pl.Series("hospital", names))


def _scored(
    random: np.random.Generator, language: NDArray[np.str_], too_low: Floats
) -> pl.DataFrame:
    """`too_low` is in log odds."""
    truth = random.normal(-1.8, 1.3, len(language))
    died = (random.random(len(truth)) < expit(truth)).astype(int)
    return pl.DataFrame(
        {"language": language, "risk": expit(truth - too_low).round(4), "died": died}
    )
