"""Choices among four grades, of which 3 is the most severe."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import ndtri

import healthparity as hp
from scenarios.scenario import Gap, Scenario, members

GRADES = np.arange(4)
MILD, ILL, RARE = (0.4, 0.3, 0.2, 0.1), (0.1, 0.2, 0.3, 0.4), (0.5, 0.3, 0.17, 0.03)


def graded(
    random: Generator,
    gap: float,
    *,
    named: Gap,
    n: int,
    mix: Sequence[float] = ILL,
    errs: float = 0.12,
    weights: bool = False,
    visits: int = 1,
) -> hp.Result:
    """Group B has its own mix of grades. The model errs one grade down, and one up, at `errs`."""
    group = members([3000, n])
    truth = np.r_[random.choice(GRADES, 3000, p=MILD), random.choice(GRADES, n, p=mix)]
    in_b, draw = group == "B", random.random(len(group))
    down, up = np.full((2, len(group)), errs)
    if named.metric == "sensitivity":
        down[in_b & (truth == 3)] -= gap
    elif named.metric == "balanced_accuracy":
        down[in_b] -= gap * 4 / 3  # The lowest grade cannot go down.
    elif named.metric == "under_triage":  # The errors only change direction, so sensitivity stays.
        down[in_b & (truth == 2)] += gap
        up[in_b & (truth == 2)] -= gap
    elif named.metric == "balanced_under_triage":
        down[in_b] += gap
    said = (truth - (draw < down) + (draw > 1 - up)).clip(0, 3)
    table = pl.DataFrame({"group": group, "grade": truth, "said": said})
    if named.metric == "auc":
        # Each grade's score is normal, and higher by the same amount in that grade's own cases.
        lift = np.sqrt(2) * ndtri(0.9 + gap * in_b)
        table = table.with_columns(
            **{f"p{i}": random.normal(lift * (truth == i)) for i in GRADES.tolist()}
        )
    if weights:
        table = table.with_columns(weight=random.lognormal(0, 0.8, len(group)))
    if visits > 1:
        table = table.with_row_index("patient_id")[np.repeat(np.arange(len(group)), visits)]
    return hp.audit_multiclass(
        table,
        outcome="grade",
        prediction="said",
        score=[f"{i}=p{i}" for i in GRADES] if named.metric == "auc" else (),
        order=GRADES.tolist(),
        group="group",
        reference="group=A",
        weight="weight" if weights else None,
        jobs=1,
    )


def scenarios() -> Iterator[Scenario]:
    def one(title: str, gap: Gap, n: int, **design: Any) -> Scenario:
        simulate = partial(graded, named=gap, n=n, **design)
        return Scenario("audit_multiclass", f"{n:,} people, {title}", simulate, gap, 500)

    accuracy = Gap("balanced_accuracy", 0, -0.05, -0.15)
    under = Gap("balanced_under_triage", 0, 0.05, 0.15)
    yield one("a sicker mix of grades", under, 1000)
    yield one(
        "sicker, a gap in the top grade", Gap("sensitivity", 0, -0.05, -0.15, {"class": "3"}), 1000
    )
    yield one(
        "sicker, errors turned downwards", Gap("under_triage", 0, 0.05, 0.12, {"class": "2"}), 2000
    )
    yield one("sicker, with scores", Gap("auc", 0, -0.05, -0.12), 300)
    yield one("sicker, with scores", Gap("auc", 0, -0.05, -0.12), 1000)
    yield one("sicker, lognormal weights", accuracy, 1000, weights=True)
    yield one("sicker, seen 3 times", under, 600, visits=3)
    yield one("15 in the top grade, few errors", accuracy, 500, mix=RARE, errs=0.02)
