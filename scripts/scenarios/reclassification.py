"""A new score in place of an old one. Moves have no margin, so it is findings that are counted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import ndtri

import healthparity as hp
from scenarios.scenario import Trial, cases_and_others

SENSITIVITY, CORRELATION = 0.8, 0.9
UNEVEN, LOST = "reclassified-unevenly", "cases-lost"


def replacement(
    random: Generator,
    *,
    sizes: Sequence[tuple[int, int]] = ((1000, 2000), (500, 1000), (200, 400), (100, 200)),
    loss: float = 0,
    outcome: bool = True,
    weights: bool = False,
    visits: int = 1,
) -> hp.Result:
    """The scores are equally good, except that the new one finds `loss` fewer of B's cases.

    Every group has the same prevalence, so with no loss its people move as any other's do.
    """
    group, case = cases_and_others(sizes)
    old, own = random.normal(size=(2, len(group)))
    new = CORRELATION * old + np.sqrt(1 - CORRELATION**2) * own
    table = pl.DataFrame(
        {
            "group": group,
            "old": old + np.where(case, ndtri(SENSITIVITY), -1),
            "new": new + np.where(case, ndtri(SENSITIVITY - loss * (group == "B")), -1),
        }
    )
    options: dict[str, Any] = {}
    if outcome:
        table, options["outcome"] = table.with_columns(sick=case), "sick"
    if weights:
        table = table.with_columns(weight=random.lognormal(0, 0.8, len(group)))
        options["weight"] = "weight"
    if visits > 1:
        table = table.with_row_index("patient_id")[np.repeat(np.arange(len(table)), visits)]
    return hp.audit_classifier(
        table,
        score=["old", "new"],
        threshold=0,
        group="group",
        reference="group=A",
        jobs=1,
        **options,
    )


def trials() -> Iterator[Trial]:
    def one(title: str, counted: str, code: str, of: str | None = None, **design: Any) -> Trial:
        def happens(random: Generator) -> bool:
            return any(
                finding.code == code and of in (None, finding.parts.get("group"))
                for finding in replacement(random, **design).findings
            )

        return Trial("reclassification", title, counted, happens)

    def alike(title: str, **design: Any) -> Trial:
        return one(title, "Any group said to move unevenly", UNEVEN, **design)

    yield alike("groups move alike")
    yield alike("groups move alike, no outcome", outcome=False)
    yield alike("groups move alike, lognormal weights", weights=True)
    yield alike("groups move alike, 3 rows a patient, not declared", visits=3)
    yield alike(
        "groups move alike, with 30, 20 and 12 cases",
        sizes=[(1000, 2000), (30, 60), (20, 40), (12, 24)],
    )
    yield one("B loses 5 points of its cases", "Any warning of over 5 lost", LOST, loss=0.05)
    yield one("B loses 10 points", "B said to move unevenly", UNEVEN, "B", loss=0.1)
    yield one(
        "B loses 10 points, no outcome",
        "B said to move unevenly",
        UNEVEN,
        "B",
        loss=0.1,
        outcome=False,
    )
    yield one("B loses 15 points", "A warning that names B", LOST, "B", loss=0.15)
