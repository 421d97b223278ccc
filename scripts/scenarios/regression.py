"""Predictions of a number."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import ndtr, ndtri

import healthparity as hp
from scenarios.scenario import Floats, Gap, Scenario, members

Errors = Callable[[Generator, int], Floats]


# Each of these has mean 0. All but the skewed have a mean absolute value of 1.
def normal(random: Generator, n: int) -> Floats:
    return random.normal(0, np.sqrt(np.pi / 2), n)


def student(random: Generator, n: int) -> Floats:
    return np.asarray(random.standard_t(3, n) * np.pi / (2 * np.sqrt(3)))


def lognormal(random: Generator, n: int) -> Floats:
    return np.asarray(random.choice([-1, 1], n) * random.lognormal(-(1.5**2) / 2, 1.5, n))


def pareto(random: Generator, n: int) -> Floats:
    return np.asarray(random.choice([-1, 1], n) * random.pareto(1.5, n) / 2)


def skewed(random: Generator, n: int) -> Floats:
    return random.lognormal(-0.5, 1, n) - 1


def error_gap(
    random: Generator,
    ratio: float,
    *,
    sizes: Sequence[int],
    errors: Errors = normal,
    errors_in_b: Errors | None = None,
    bias: float = 0,
    weights: bool = False,
    visits: int = 1,
) -> hp.Result:
    """Group B's errors are multiplied by the ratio, and then moved by the bias."""
    group = members(sizes)
    error, in_b = errors(random, len(group)), group == "B"
    error[in_b] = ratio * (errors_in_b or errors)(random, sizes[1]) + bias
    prediction = random.normal(20, 5, len(group))
    table = pl.DataFrame({"group": group, "prediction": prediction, "cost": prediction - error})
    if weights:
        table = table.with_columns(weight=random.lognormal(0, 0.8, len(group)))
    if visits > 1:
        # A patient's error is the same at each visit, though the prediction moves.
        table = table.with_row_index("patient_id")[np.repeat(np.arange(len(group)), visits)]
        table = table.with_columns(pl.col("prediction", "cost") + random.normal(size=len(table)))
    return hp.audit_regression(
        table,
        outcome="cost",
        prediction="prediction",
        group="group",
        reference="group=A",
        weight="weight" if weights else None,
        margin=0.25,
        jobs=1,
    )


def bias_gap(random: Generator, gap: float, **design: Any) -> hp.Result:
    return error_gap(random, 1, bias=gap, **design)


def hidden_gap(random: Generator, gap: float, *, sizes: Sequence[int], visits: int) -> hp.Result:
    """An oximeter whose error is half the patient's own, and half that of the reading.

    Events lie at 85 and the rest at 92, so a bias in B's events sets its sensitivity exactly.
    """
    patient = np.repeat(np.arange(sum(sizes)), visits)
    group, event = members(sizes)[patient], random.random(len(patient)) < 0.3
    error = (random.normal(size=sum(sizes))[patient] + random.normal(size=len(patient))) * 2**0.5
    bias = 3 - 2 * ndtri(ndtr(3 / 2) + gap)
    true = np.where(event, 85.0, 92.0)
    reading = true + error + bias * (event & (group == "B"))
    return hp.audit_regression(
        pl.DataFrame({"patient_id": patient, "group": group, "true": true, "reading": reading}),
        outcome="true",
        prediction="reading",
        group="group",
        reference="group=A",
        threshold=88,
        lower_is_positive=True,
        jobs=1,
    )


def scenarios() -> Iterator[Scenario]:
    def one(title: str, gap: Gap, n: int, **design: Any) -> Scenario:
        simulate = bias_gap if gap.metric == "bias" else error_gap
        unequal = ["rmse"] if "errors_in_b" in design else []
        audit = partial(simulate, sizes=[2000, n], **design)
        return Scenario("audit_regression", f"{n} people, {title}", audit, gap, 1000, unequal)

    mae, far = Gap("mae", 1, 1.25, 1.6), Gap("mae", 1, 1.25, 2.5)
    yield one("normal errors", mae, 500)
    yield one("normal errors", far, 20)
    yield one("normal errors, lognormal weights", mae, 500, weights=True)
    yield one("seen 3 times, `patient_id` not declared", mae, 300, visits=3)
    yield one("skewed errors in all groups", Gap("bias", 0, 0.25, 0.6), 200, errors=skewed)
    yield one("lognormal errors in all groups", Gap("rmse", 1, 1.25, 4), 200, errors=lognormal)
    yield one("t errors (3 df) in this group only", mae, 200, errors_in_b=student)
    yield one("lognormal errors in this group only", far, 20, errors_in_b=lognormal)
    yield one("Pareto errors (no variance) in this group only", far, 20, errors_in_b=pareto)
    yield one("Pareto errors (no variance) in this group only", far, 900, errors_in_b=pareto)
    yield one("Pareto errors (no variance) in all groups", far, 900, errors=pareto)
    for n, visits, planted in ((1000, 1, -0.15), (400, 5, -0.15), (40, 5, -0.3)):
        title = f"a device, {n:,} people" + (f" read {visits} times" if visits > 1 else "")
        audit = partial(hidden_gap, sizes=[1000, n], visits=visits)
        yield Scenario("audit_regression", title, audit, Gap("sensitivity", 0, -0.05, planted), 500)
