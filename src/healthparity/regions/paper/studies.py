"""The paper's three studies, and its Table 1. `published.csv` holds its Tables A1 to A3.

The figures are from Smolyak et al., "Assessing the Impact of Case Correction Methods on the
Fairness of COVID-19 Predictive Models". A published p-value of 0 was rounded to that.
"""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Study:
    """The settings behind one of the paper's appendix tables, and its published group sizes."""

    table: str
    method: str
    # The windows have the lengths that the paper states, which its end dates do not give.
    start: date
    end: date
    train_days: int
    horizons: tuple[int, ...]
    # Counties in each group, in the order of _GROUPS.
    published_sizes: tuple[int, ...]


STUDIES = (
    Study(
        "A1",
        "infection-dynamics",
        date(2020, 3, 18),
        date(2020, 11, 30),
        180,
        (7, 14, 21, 28),
        (85, 71, 125, 1650, 5, 109, 88, 1729),
    ),
    Study(
        "A2",
        "cfr-benchmark",
        date(2020, 4, 7),
        date(2020, 5, 21),
        15,
        (1, 7, 14),
        (11, 8, 43, 164, 2, 20, 14, 190),
    ),
    Study(
        "A3",
        "cfr-benchmark",
        date(2020, 4, 24),
        date(2020, 6, 6),
        15,
        (1, 7, 14),
        (26, 13, 63, 410, 3, 39, 21, 449),
    ),
)
_GROUPS = [("majority", group) for group in ("Black", "Hispanic", "Non-White", "White")]
_GROUPS += [("plurality", group) for group in ("Asian", "Black", "Hispanic", "White")]
# King County, Washington, which the paper's Figure 2 shows.
EXAMPLE_COUNTY = "53033"


def published_tests() -> pl.DataFrame:
    """The Mann-Whitney p-values and outcomes that the paper prints in Tables A1 to A3."""
    return pl.read_csv(Path(__file__).with_name("published.csv").read_bytes())


def published_sizes() -> pl.DataFrame:
    """The paper's Table 1: how many counties each study had in each group."""
    rows = [
        (study.table, *group, size)
        for study in STUDIES
        for group, size in zip(_GROUPS, study.published_sizes, strict=True)
    ]
    return pl.DataFrame(rows, ["table", "attribute", "group", "published_n"], orient="row")
