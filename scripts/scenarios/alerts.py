"""Alarms that score each stay many times."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

import healthparity as hp
from scenarios.scenario import Gap, Scenario, cases_and_others

WINDOW, FOUND, CLEARED = 12, 0.8, 0.7


def alarm(
    random: Generator, gap: float, *, metric: str, cases: int, stays: int = 1, **options: Any
) -> hp.Result:
    """Each patient's first alert is drawn, and the hours after it alert at random.

    A lead is 1 + Binomial(11, p) hours, whose mean is 1 + 11 p. A patient's stays are all alike.
    """
    group, case = cases_and_others([(600, 1500), (cases, 3 * cases)])
    moved = dict.fromkeys(("sensitivity", "specificity"), 0.0) | {"mean_lead_time": 1.0}
    sensitivity, specificity, ratio = (
        np.where(group == "B", gap, same) if name == metric else same
        for name, same in moved.items()
    )
    flagged = random.random(len(case)) < np.where(
        case, FOUND + sensitivity, 1 - CLEARED - specificity
    )
    lead = 1 + random.binomial(WINDOW - 1, (6 * ratio - 1) / (WINDOW - 1), len(case))
    length = WINDOW + random.integers(1, 20, len(case))
    patient = np.repeat(np.arange(len(case)), length)
    left = np.cumsum(length)[patient] - np.arange(len(patient))
    again = (left < lead[patient]) & (random.random(len(patient)) < 0.5)
    high = flagged[patient] & ((left == lead[patient]) | again)
    # Below the threshold, a case's scores are like a non-case's, and the same in each group.
    table = pl.DataFrame(
        {
            "patient_id": patient,
            "group": group[patient],
            "hour": length[patient] - left,
            "onset": np.where(case, length, np.nan)[patient],
            "score": high + random.random(len(case))[patient],
            "weight": random.lognormal(0, 0.8, len(case))[patient],
        }
    )
    return hp.audit_alerts(
        pl.concat(table.with_columns(stay=stays * pl.col("patient_id") + i) for i in range(stays)),
        encounter="stay",
        time="hour",
        score="score",
        threshold=1,
        onset="onset",
        window=WINDOW,
        group="group",
        reference="group=A",
        **options,
    )


def scenarios() -> Iterator[Scenario]:
    def one(title: str, gap: Gap, cases: int, **design: Any) -> Scenario:
        simulate = partial(alarm, metric=gap.metric, cases=cases, **design)
        return Scenario("audit_alerts", f"{cases} cases, {title}", simulate, gap, 500)

    found, lead = Gap("sensitivity", 0, -0.05, -0.2), Gap("mean_lead_time", 1, 0.8, 0.6)
    yield one("hourly scores", found, 500)
    yield one("hourly scores, tied lead times", lead, 30)
    yield one("lognormal weights", lead, 200, weight="weight")
    yield one(
        "2 stays each, `patient_id` not declared", Gap("specificity", 0, -0.05, -0.15), 300, stays=2
    )
