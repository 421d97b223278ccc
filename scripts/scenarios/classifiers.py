"""Scores for a yes-or-no outcome: audits, cut-offs and studies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit, ndtri

import healthparity as hp
from scenarios.scenario import GROUPS, Gap, Scenario, cases_and_others, members


def sensitivity_gap(
    random: Generator,
    gap: float,
    *,
    sizes: Sequence[tuple[int, int]],
    sensitivity: float = 0.8,
    weights: bool = False,
    clinics: int = 0,
    visits: int = 1,
) -> hp.Result:
    """Scores are normal with variance 1 in each group and class, whatever rows have in common."""
    group, case = cases_and_others(sizes)
    patient = np.repeat(np.arange(len(group)), visits)
    group, case = group[patient], case[patient]
    table: dict[str, Any] = {"group": group, "sick": case}
    options: dict[str, Any] = {}
    noise = random.normal(size=len(group))
    if weights:
        table["weight"], options["weight"] = random.lognormal(0, 0.8, len(group)), "weight"
    if clinics:
        # Each clinic serves one group, so that its own shift does not cancel in the gap.
        clinic = np.searchsorted(GROUPS, group) * clinics + random.integers(0, clinics, len(group))
        noise = np.sqrt(0.95) * noise + np.sqrt(0.05) * random.normal(size=clinic.max() + 1)[clinic]
        table["clinic"], options["cluster"] = clinic, "clinic"
    if visits > 1:
        noise = np.sqrt(0.2) * noise + np.sqrt(0.8) * random.normal(size=patient[-1] + 1)[patient]
        table["patient_id"] = patient
    table["score"] = noise + np.where(case, ndtri(sensitivity + gap * (group == "B")), -1)
    return classifier(table, threshold=0, **options)


def auc_gap(
    random: Generator,
    gap: float,
    *,
    sizes: Sequence[tuple[int, int]],
    auc: float,
    contaminated: bool = False,
) -> hp.Result:
    """Binormal scores. If contaminated, the gap comes from cases that score like non-cases."""
    group, case = cases_and_others(sizes)
    own = auc + gap * (group == "B")
    if contaminated:
        shift = np.sqrt(2) * ndtri(auc) * (random.random(len(group)) < (own - 0.5) / (auc - 0.5))
    else:
        shift = np.sqrt(2) * ndtri(own)
    return classifier({"group": group, "sick": case, "score": random.normal(shift * case)})


def risk_gap(random: Generator, ratio: float, *, sizes: Sequence[int]) -> hp.Result:
    """The score is the true risk, divided in group B by the ratio of observed over expected."""
    group = members(sizes)
    risk = expit(random.normal(-1.6, 1.2, len(group)))
    score = risk / np.where(group == "B", ratio, 1)
    table = {"group": group, "sick": random.random(len(group)) < risk, "score": score}
    return classifier(table, threshold=0.2)


def classifier(table: Mapping[str, Any], **options: Any) -> hp.Result:
    return hp.audit_classifier(
        pl.DataFrame(table),
        outcome="sick",
        score="score",
        group="group",
        reference="group=A",
        jobs=1,
        **options,
    )


def markers(random: Generator, gap: float, sizes: Sequence[tuple[int, int]]) -> pl.DataFrame:
    """Three markers, on which group B's sensitivity gap is the same at any sensible cut-off.

    A quarter of cases lie far above everyone else. In group B, a share -gap of all cases is moved
    from there to far below. So the gap does not depend on what is fitted or chosen.
    """
    group, case = cases_and_others(sizes)
    values, draw = random.normal(1.0 * case, size=(3, len(group))), random.random(len(group))
    values[:, case & (draw < 0.25)] = 6
    values[:, case & (draw < -gap) & (group == "B")] = -6
    site = random.choice(["north", "south"], len(group))
    return pl.DataFrame(
        {"group": group, "site": site, "sick": case, "a": values[0], "b": values[1], "c": values[2]}
    )


def threshold_gap(random: Generator, gap: float, *, sizes: Sequence[tuple[int, int]]) -> hp.Result:
    """The search closes gaps in the first attribute, so the gap is planted in the second."""
    return hp.choose_thresholds(
        markers(random, gap, sizes),
        outcome="sick",
        score="a",
        group=["site", "group"],
        reference="group=A",
        rule="shared",
        jobs=1,
    )


def study_gap(random: Generator, gap: float, *, sizes: Sequence[tuple[int, int]]) -> hp.Result:
    return hp.study(
        markers(random, gap, sizes),
        outcome="sick",
        feature=["a", "b", "c"],
        group="group",
        reference="group=A",
        step="train",
        jobs=1,
    )


def scenarios() -> Iterator[Scenario]:
    def one(title: str, simulate: Callable[..., hp.Result], gap: Gap, **design: Any) -> Scenario:
        return Scenario("audit_classifier", title, partial(simulate, **design), gap, 500)

    rate, far = Gap("sensitivity", 0, -0.05, -0.15), Gap("sensitivity", 0, -0.05, -0.35)
    large, reference = [(1000, 1500)] * 2, (1000, 1000)
    yield one("1,000 cases in each group", sensitivity_gap, rate, sizes=large)
    yield one(
        "groups with 30, 20, 12 and 6 cases",
        sensitivity_gap,
        far,
        sizes=[reference, (30, 70), (20, 40), (12, 30), (6, 20)],
    )
    yield one(
        "100 cases, sensitivity 0.94 in the reference",
        sensitivity_gap,
        Gap("sensitivity", 0, 0.05, -0.2),
        sizes=[reference, (100, 200)],
        sensitivity=0.94,
    )
    yield one("1,000 cases, lognormal weights", sensitivity_gap, rate, sizes=large, weights=True)
    yield one("1,000 cases in 30 clinics a group", sensitivity_gap, rate, sizes=large, clinics=30)
    yield one(
        "600 cases seen 3 times, `patient_id` not declared",
        sensitivity_gap,
        rate,
        sizes=[(600, 600)] * 2,
        visits=3,
    )
    area = Gap("auc", 0, -0.05, -0.12)
    yield one("AUC 0.80, 300 cases", auc_gap, area, sizes=[reference, (300, 600)], auc=0.8)
    for cases, gap in ((12, Gap("auc", 0, -0.05, -0.3)), (150, area)):
        yield one(
            f"AUC 0.99, {cases} cases, some like non-cases",
            auc_gap,
            gap,
            sizes=[reference, (cases, 300)],
            auc=0.99,
            contaminated=True,
        )
    for size, planted in ((2000, 1.6), (200, 2.0)):
        gap = Gap("observed_expected", 1, 1.25, planted)
        yield one(f"risks, {size:,} people", risk_gap, gap, sizes=[3000, size])
    for cases, planted in ((2000, -0.15), (150, -0.25)):
        yield Scenario(
            "choose_thresholds",
            f"{cases:,} cases, before the split",
            partial(threshold_gap, sizes=[(2000, 2000), (cases, cases)]),
            Gap("sensitivity", 0, -0.05, planted, {"rule": "shared"}),
            200,
        )
    for cases, planted in ((400, -0.15), (100, -0.25)):
        simulate = partial(study_gap, sizes=[(1000, 1000), (cases, cases)])
        gap = Gap("sensitivity", 0, -0.05, planted)
        yield Scenario("study", f"{cases:,} cases, cross-validated", simulate, gap, 100)
