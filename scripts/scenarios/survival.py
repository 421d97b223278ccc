"""Events at a horizon, and several findings at once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit, ndtri

import healthparity as hp
from scenarios.scenario import Gap, Scenario, cases_and_others, members

HORIZON = 10


def cohort(
    random: Generator,
    ratio: float = 1,
    *,
    sizes: Sequence[int],
    lost: Sequence[float] = (0.3, 0.3),
    competing: float = 0.2,
) -> pl.DataFrame:
    """The score is the true risk by the horizon, divided in group B by the ratio.

    `lost` is each group's chance of being censored by the horizon, at a constant rate.
    """
    group = members(sizes)
    n, risk = len(group), expit(random.normal(-1.6, 1.2, len(group)))
    event = random.random(n) < risk
    rival = ~event & (random.random(n) < competing)
    ends = np.where(
        event | rival, random.uniform(0, HORIZON, n), HORIZON + random.exponential(5, n)
    )
    leaves = random.exponential(np.repeat(HORIZON / -np.log1p(-np.array(lost)), sizes))
    status = np.select([leaves < ends, rival], [0, 2], 1)
    score = risk / np.where(group == "B", ratio, 1)
    return pl.DataFrame(
        {"group": group, "years": np.minimum(ends, leaves), "status": status, "score": score}
    )


EVENTS = {"outcome": "status", "positive": 1, "competing": 2, "time": "years", "horizon": HORIZON}
MODEL = {"score": "score", "threshold": 0.2, "group": "group", "reference": "group=A"}


def censored_gap(random: Generator, ratio: float, **design: Any) -> hp.Result:
    return hp.audit_classifier(cohort(random, ratio, **design), **EVENTS, **MODEL, jobs=1)


def crossed_gap(random: Generator, ratio: float, *, size: int) -> hp.Result:
    """Follow-up ends sooner for one sex, whose risks are as right as the other's."""
    halves = [
        cohort(random, ratio, sizes=[1500, size // 2], lost=[lost] * 2).with_columns(
            sex=pl.lit(sex)
        )
        for sex, lost in (("female", 0.6), ("male", 0.1))
    ]
    options: dict[str, Any] = {**EVENTS, **MODEL, "group": ["group", "sex"]}
    return hp.audit_classifier(pl.concat(halves), **options, jobs=1)


def findings_gap(random: Generator, gap: float, *, findings: int, cases: int) -> hp.Result:
    """Only the first finding has a gap."""
    table: dict[str, Any] = {}
    for i in range(findings):
        table["group"], case = cases_and_others([(cases, 3 * cases)] * 2)
        case = np.concatenate([random.permutation(half) for half in np.split(case, 2)])
        found = 0.8 + gap * (table["group"] == "B") * (i == 0)
        table[f"finding {i}"] = case
        table[f"score {i}"] = random.normal(np.where(case, ndtri(found), -1))
    return hp.audit_classifier(
        table,
        outcome=[f"finding {i}" for i in range(findings)],
        score=[f"score {i}" for i in range(findings)],
        threshold=0,
        group="group",
        reference="group=A",
        jobs=1,
    )


def scenarios() -> Iterator[Scenario]:
    for title, size, planted, lost in (
        ("2,000 people, 30% censored in each group", 2000, 1.6, (0.3, 0.3)),
        ("2,000 people, 60% censored against 10%", 2000, 1.6, (0.1, 0.6)),
        ("300 people, 60% censored against 10%", 300, 2.2, (0.1, 0.6)),
    ):
        simulate = partial(censored_gap, sizes=[3000, size], lost=lost)
        gap = Gap("observed_expected", 1, 1.25, planted)
        yield Scenario("audit_classifier", f"time to event, {title}", simulate, gap, 500)
    for size, planted in ((2000, 1.6), (300, 2.2)):
        title = f"time to event, {size:,} people, censored by sex, a second attribute"
        gap = Gap("observed_expected", 1, 1.25, planted, {"attribute": "group"})
        yield Scenario("audit_classifier", title, partial(crossed_gap, size=size), gap, 500)
    gap = Gap("sensitivity", 0, -0.05, -0.15, {"outcome": "finding 0"})
    simulate = partial(findings_gap, findings=6, cases=1000)
    yield Scenario("audit_classifier", "six findings, 1,000 cases of each", simulate, gap, 500)
