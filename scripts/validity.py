"""Measure by simulation how often each audit's verdicts are wrong, and print Markdown tables.

    python scripts/validity.py [--runs N] [--jobs N] [--only TEXT]

Every true gap is known exactly, by construction. Each run is seeded by its scenario's name and its
number, so no figure depends on --jobs or --only.
"""

import argparse
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import expit, ndtr, ndtri
from scipy.stats import nbinom

import healthparity as hp

Floats = NDArray[np.float64]
Errors = Callable[[Generator, int], Floats]

# Group A is the reference, and every gap is planted in group B.
GROUPS = np.array(list("ABCDEFGH"))
# Power needs less precision than an error rate does.
MOST_POWER_RUNS = 200


def members(sizes: Sequence[int]) -> NDArray[np.str_]:
    return np.repeat(GROUPS[: len(sizes)], sizes)


def cases_and_others(sizes: Sequence[tuple[int, int]]) -> tuple[NDArray[np.str_], NDArray[Any]]:
    """Each row's group and outcome, from each group's numbers of cases and of non-cases."""
    case = np.repeat(np.tile([True, False], len(sizes)), np.ravel(sizes))
    return members([sum(pair) for pair in sizes]), case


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


def forecast_gap(
    random: Generator,
    ratio: float,
    *,
    sizes: Sequence[int],
    region_sd: float = 0.3,
    state_sd: float = 0,
    weeks: int = 8,
    wave_sds: tuple[float, float, float] | None = None,
) -> hp.Result:
    """Each quantile is the truth plus an error, so WIS is in proportion to the errors' scale.

    That scale is lognormal over regions and over states. With a state effect, each state has five
    regions of one group. Without one, groups are spread over the states. `wave_sds` are
    of waves in the scale that last for months: the nation's, each state's and each group's.
    """
    group, levels = members(sizes), np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    n, first = len(group), date(2021, 1, 3)
    state = (np.arange(n) if state_sd else random.permutation(n)) // 5
    codes, population = np.array([f"R{i:03}" for i in range(n)]), random.integers(10**5, 10**6, n)
    daily = random.poisson(population[:, None] * 0.002, (n, 7 * weeks))
    days = pl.date_range(first, first + timedelta(7 * weeks - 1), eager=True)
    scale = random.lognormal(0, region_sd, n) * random.lognormal(0, state_sd, n)[state]
    scale *= population * 1e-6 * np.where(group == "B", ratio, 1)

    region, week, horizon = (
        axis.ravel() for axis in np.meshgrid(np.arange(n), np.arange(4, weeks), [1, 2])
    )
    observed = daily.reshape(n, weeks, 7).sum(axis=2)[region, week]
    errors = scale[region, None] * (random.normal(size=(len(region), 1)) + ndtri(levels))
    for sd, sharing in zip(wave_sds or (), (0 * state, state, 1 * (group == "B")), strict=False):
        news = random.normal(size=(sharing.max() + 1, weeks + 50))
        wave = lfilter([sd / 4.3], [1, -1.62, 0.72], news)[:, 50:]
        errors *= np.exp(wave[sharing[region], week, None])
    tasks = pl.DataFrame(
        {"location": codes[region], "horizon": horizon, "target_end_date": days[7 * week + 6]}
    )
    forecasts = tasks[np.repeat(np.arange(len(tasks)), len(levels))].with_columns(
        model_id=pl.lit("model"),
        reference_date=pl.col("target_end_date") - pl.duration(weeks="horizon"),
        target=pl.lit("wk inc cases"),
        output_type=pl.lit("quantile"),
        output_type_id=np.tile(levels, len(tasks)),
        value=(observed[:, None] + errors).ravel(),
    )
    truth = {"region": codes.repeat(len(days)), "date": np.tile(days, n), "cases": daily.ravel()}
    states = [f"State {number}" for number in state]
    regions = {"region": codes, "population": population, "state": states, "group": group}
    return hp.audit_forecasts(
        forecasts,
        truth=pl.DataFrame(truth),
        counts_are="daily",
        regions=pl.DataFrame(regions),
        group="group",
        reference="group=A",
        jobs=1,
    )


def waves(
    random: Generator,
    sizes: Floats,
    rounds: int,
    *,
    shared: Floats | float = 0.5,
    dispersion: float = 25,
    coverage: Floats | float = 0.95,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Weekly counts in waves, and forecasts up to four weeks ahead that know their distribution.

    Each `series` is negative binomial about its size times the wave. Surprises last for weeks, and
    the series have a `shared` part of them. The outer interval says 95%, and holds `coverage`.
    """
    n, history, levels = len(sizes), 16, np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    weeks, common = history + rounds + 4, np.broadcast_to(shared, n)[:, None]
    news = np.sqrt(common) * random.normal(size=weeks)
    news = news + np.sqrt(1 - common) * random.normal(size=(n, weeks))
    surprise = lfilter([np.sqrt(1 - 0.5**2)], [1, -0.5], news)
    mean = sizes[:, None] * np.exp(1.5 * np.sin(np.arange(weeks) / 4 + random.uniform(0, 7)))
    chance = dispersion / (dispersion + mean)
    true = np.tile(levels, (n, 1))
    true[:, 0], true[:, -1] = (1 - coverage) / 2, (1 + coverage) / 2
    quantiles = nbinom.ppf(true[:, None], dispersion, chance[..., None])
    counts = nbinom.ppf(ndtr(surprise), dispersion, chance)

    days = pl.Series([date(2021, 1, 2) + timedelta(7 * week) for week in range(weeks)])
    series, origin, horizon, level = (
        axis.ravel() for axis in np.mgrid[:n, history : history + rounds, :4, : len(levels)]
    )
    forecasts = {
        "series": series,
        "reference_date": days[origin],
        "horizon": horizon,
        "target_end_date": days[origin + horizon],
        "output_type_id": levels[level],
        "value": quantiles[series, origin + horizon, level],
    }
    series, week = (axis.ravel() for axis in np.mgrid[:n, :weeks])
    truth = {"series": series, "target_end_date": days[week], "observation": counts.ravel()}
    target = pl.lit("wk inc cases")
    return (
        pl.DataFrame(forecasts).with_columns(
            model_id=pl.lit("model"), output_type=pl.lit("quantile"), target=target
        ),
        pl.DataFrame(truth).with_columns(target=target),
    )


def coverage_gap(
    random: Generator, gap: float, *, rounds: int, shared: tuple[float, float] = (0.5, 0.5)
) -> hp.Result:
    """Two groups of 30 regions, in which a wave is often missed everywhere at once."""
    group = members([30, 30])
    made = waves(
        random,
        np.full(len(group), 500.0),
        rounds,
        shared=np.repeat(shared, 30),
        coverage=0.95 + gap * (group == "B"),
    )
    code = pl.format("R{}", "series")
    forecasts, truth = (table.with_columns(location=code).drop("series") for table in made)
    regions = pl.DataFrame({"series": range(len(group)), "population": 10**5, "group": group})
    return hp.audit_forecasts(
        forecasts,
        truth=truth,
        regions=regions.with_columns(region=code),
        group="group",
        reference="group=A",
        per_person=True,
        jobs=1,
    )


def strata_gap(
    random: Generator, ratio: float, *, sizes: Sequence[float], dispersion: float = 25
) -> hp.Result:
    """One region's age groups for 56 weeks. Moving quantiles away from the truth scales WIS."""
    forecasts, truth = waves(random, np.array(sizes), 56, dispersion=dispersion)
    observed = pl.col("observation")
    worse = observed + ratio * (pl.col("value") - observed)
    forecasts = forecasts.join(truth, on=["series", "target", "target_end_date"]).with_columns(
        value=pl.when(series=1).then(worse).otherwise("value")
    )
    named = {
        "location": pl.lit("R"),
        "age_group": pl.col("series").replace_strict(dict(enumerate(GROUPS.tolist()))),
    }
    return hp.audit_forecasts(
        forecasts.with_columns(**named).drop("series", "observation"),
        truth=truth.with_columns(**named).drop("series"),
        regions=pl.DataFrame({"region": ["R"], "population": [10**7]}),
        group="age_group",
        reference="age_group=A",
        jobs=1,
    )


def correction_gap(
    random: Generator, ratio: float, *, sizes: Sequence[int], region_sd: float = 0
) -> hp.Result:
    """Dividing a region's population multiplies its error per person, and changes no forecast."""
    group = random.permutation(members(sizes))
    epidemic = hp.simulate_epidemic(len(group), 200, seed=int(random.integers(2**32)))
    factor = random.lognormal(0, region_sd, len(group)) * np.where(group == "B", ratio, 1)
    people = pl.col("population", "^age_.*$")
    return hp.audit_corrections(
        counts=epidemic.counts,
        counts_are="daily",
        regions=epidemic.regions.with_columns((people / factor).round().cast(int), group=group),
        group="group",
        reference="group=A",
        forecaster="quantile-regression",
        horizon=7,
        origins=3,
        jobs=1,
    )


def waves_gap(
    random: Generator, ratio: float, *, weeks: int, group_sd: float = 0, method: str = "none"
) -> hp.Result:
    """Group B is 12 of 40 states. Each state has its own level and waves, beside the nation's.

    With `group_sd`, each group has waves of its own too. Dividing the populations of whole states
    multiplies their error per person, and changes no forecast.
    """

    def waves(n: int, sd: float) -> Floats:
        # Each rises and falls in about 20 weeks, and is forgotten within the next.
        series = lfilter([1], [1, -1.62, 0.72], random.normal(size=(n, weeks + 50)))[:, 50:]
        return np.asarray(sd * series / 4.3)

    state = np.repeat(np.arange(40), 3)
    in_b = (state < 12).astype(int)
    people = random.lognormal(np.log(100_000), 0.5, len(state))
    logs = waves(1, 0.6) + waves(2, group_sd)[in_b] + waves(len(state), 0.15)
    logs += (waves(40, 0.4) + random.normal(0, 0.3, (40, 1)))[state]
    cases = random.poisson(1e-3 * people[:, None] * np.exp(logs))
    deaths = np.pad(random.binomial(cases, 0.04), ((0, 0), (3, 0)))[:, :weeks]
    codes = np.array([f"R{i}" for i in range(len(state))])
    counts = {
        "region": np.repeat(codes, weeks),
        "date": np.tile(np.datetime64("2021-01-02") + 7 * np.arange(weeks), len(state)),
        "cases": cases.ravel(),
        "deaths": deaths.ravel(),
    }
    halves = np.round(people / np.where(in_b, ratio, 1) / 2).astype(int)
    regions = {"region": codes, "state": [f"State {one}" for one in state], "group": GROUPS[in_b]}
    regions |= {"population": 2 * halves, "age_0_39": halves, "age_40_plus": halves}
    return hp.audit_corrections(
        counts=pl.DataFrame(counts),
        counts_are="weekly",
        regions=pl.DataFrame(regions),
        group="group",
        reference="group=A",
        method=method,
        horizon=2,
        jobs=1,
    )


@dataclass(frozen=True)
class Gap:
    """Group B's gap in one metric, and its true size in each of the three experiments."""

    metric: str
    fair: float
    at_margin: float
    planted: float
    # What else picks its row from the table of gaps.
    keys: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    audit: str
    title: str
    simulate: Callable[[Generator, float], hp.Result]
    gap: Gap
    runs: int
    # Metrics that truly differ between the groups of the fair model, and so raise no false alarm.
    unequal: Sequence[str] = ()

    @property
    def name(self) -> str:
        return f"{self.audit}: {self.title}"


def _classifier_scenarios() -> Iterator[Scenario]:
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


def _regression_scenarios() -> Iterator[Scenario]:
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


def _other_scenarios() -> Iterator[Scenario]:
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

    def forecasts(title: str, planted: float, **design: Any) -> Scenario:
        gap = Gap("wis", 1, 1.25, planted, {"horizon": None})
        return Scenario("audit_forecasts", title, partial(forecast_gap, **design), gap, 200)

    def corrections(title: str, planted: float, **design: Any) -> Scenario:
        gap = Gap("pinball", 1, 1.25, planted, {"series": "corrected"})
        return Scenario("audit_corrections", title, partial(correction_gap, **design), gap, 200)

    yield forecasts("60 regions", 2, sizes=[90, 60])
    yield forecasts("15 regions, heavy-tailed errors", 5, sizes=[90, 15], region_sd=1)
    yield forecasts("60 regions in 12 states that err alike", 2, sizes=[90, 60], state_sd=0.3)
    for title, weeks, group_sd in (
        ("12 states, waves, 26 weeks", 30, 0),
        ("12 states, waves, 2 years", 108, 0),
        ("12 states, each group's own waves, 2 years", 108, 0.25),
    ):
        in_waves = {"weeks": weeks, "wave_sds": (0.6, 0.4, group_sd)}
        yield forecasts(title, 2, sizes=[90, 60], state_sd=0.3, **in_waves)
    for title, design in (
        ("30 regions, 24 rounds, waves missed everywhere", {"rounds": 24}),
        ("30 regions, 3 rounds, waves missed everywhere", {"rounds": 3}),
        ("30 regions, 24 rounds, waves missed in one group", {"rounds": 24, "shared": (0, 0.5)}),
    ):
        gap = Gap("coverage_95", 0, -0.05, -0.2, {"horizon": None})
        yield Scenario("audit_forecasts", title, partial(coverage_gap, **design), gap, 200)
    unlike = [5000, 500, 20_000, 2000, 100]
    for title, design in (
        ("5 age groups of one size, 56 rounds", {"sizes": [2000] * 5}),
        ("5 age groups, sizes 200-fold apart", {"sizes": unlike}),
        ("5 age groups, sizes 200-fold apart, Poisson", {"sizes": unlike, "dispersion": 1e7}),
    ):
        gap = Gap("typical_relative_loss", 1, 1.25, 2.5, {"horizon": None})
        yield Scenario("audit_forecasts", title, partial(strata_gap, **design), gap, 200)
    yield corrections("50 regions", 2, sizes=[70, 50])
    yield corrections("15 regions, heavy-tailed errors", 5, sizes=[65, 15], region_sd=1)
    for title, design in (
        ("12 of 40 states, waves, 2 years", {"weeks": 104, "method": "cfr-benchmark"}),
        ("12 of 40 states, waves, 40 weeks", {"weeks": 40}),
        ("12 of 40 states, each group's own waves, 2 years", {"weeks": 104, "group_sd": 0.25}),
    ):
        gap = Gap("pinball", 1, 1.25, 2, {"series": "reported"})
        yield Scenario("audit_corrections", title, partial(waves_gap, **design), gap, 200)


SCENARIOS = {
    scenario.name: scenario
    for scenario in (*_classifier_scenarios(), *_regression_scenarios(), *_other_scenarios())
}


@dataclass(frozen=True)
class Counts:
    """How many runs had each result. A gap that the audit does not judge has None."""

    runs: int
    false_alarms: int
    false_within: int | None
    power_runs: int
    exceeds: int | None
    found: int | None


def results(scenario: Scenario, experiment: str, runs: int) -> Iterator[hp.Result]:
    seed = zlib.crc32(f"{scenario.name}, {experiment}".encode())
    for run in range(runs):
        random = np.random.default_rng([seed, run])
        yield scenario.simulate(random, getattr(scenario.gap, experiment))


def raises_alarm(result: hp.Result, unequal: Sequence[str]) -> bool:
    if unequal:
        verdicts = set(result.tables["gaps"].filter(~pl.col("metric").is_in(unequal))["verdict"])
    else:
        verdicts = set(result.verdicts())
    return bool(verdicts & {"exceeds", "differs"})


def named_row(result: hp.Result, gap: Gap) -> dict[str, Any]:
    keys = {"group": "B", "metric": gap.metric, **gap.keys}
    rows = result.tables["gaps"].filter(pl.col(key).eq_missing(keys[key]) for key in keys)
    (row,) = rows.to_dicts()
    return row


def measure(name: str, runs: int | None = None) -> Counts:
    scenario = SCENARIOS[name]
    runs = runs or scenario.runs
    power_runs = min(runs, MOST_POWER_RUNS)

    def verdicts(experiment: str, n: int) -> list[str | None]:
        return [named_row(one, scenario.gap)["verdict"] for one in results(scenario, experiment, n)]

    def count(seen: list[str | None], *wanted: str) -> int | None:
        return sum(verdict in wanted for verdict in seen) if any(seen) else None

    alarms = sum(raises_alarm(one, scenario.unequal) for one in results(scenario, "fair", runs))
    at_margin, planted = verdicts("at_margin", runs), verdicts("planted", power_runs)
    return Counts(
        runs,
        alarms,
        count(at_margin, "within"),
        power_runs,
        count(planted, "exceeds"),
        count(planted, "exceeds", "differs"),
    )


KEY = f"""\
- **False alarms:** runs of a fair model with any `exceeds` or `differs`. The aim is 5% or less.
- **False `within`:** runs in which the named gap, whose true size is the margin, is `within`. The \
aim is 2.5% or less.
- **Power:** runs in which the planted gap is `exceeds`, and is `exceeds` or `differs`, out of at \
most {MOST_POWER_RUNS}.
- Sizes are those of the group with the gap. The reference is as large or larger.
- A dagger marks groups with the same mean absolute error and different tails. Their RMSEs truly \
differ, so alarms about RMSE are not counted.
- A true rate of 5% is measured to within 1.4 points in 1,000 runs, 1.9 in 500 and 3.0 in 200."""
HEADER = """\
| Scenario | Runs | False alarms | Named gap | False `within` | Planted gap | `exceeds` | \
`exceeds` or `differs` |
|---|--:|--:|---|--:|--:|--:|--:|"""


def table_row(scenario: Scenario, counts: Counts) -> str:
    def share(count: int | None, runs: int, decimals: int) -> str:
        return "not judged" if count is None else f"{count / runs:.{decimals}%}"

    gap = scenario.gap
    size = "ratio {:g}" if gap.fair == 1 else "{:+g}"
    cells = [
        scenario.title,
        f"{counts.runs:,}",
        share(counts.false_alarms, counts.runs, 1) + (" †" if scenario.unequal else ""),
        f"`{gap.metric}`, {size.format(gap.at_margin)}",
        share(counts.false_within, counts.runs, 1),
        size.format(gap.planted),
        share(counts.exceeds, counts.power_runs, 0),
        share(counts.found, counts.power_runs, 0),
    ]
    return f"| {' | '.join(cells)} |"


def measure_all(names: Sequence[str], runs: int | None, jobs: int) -> Iterator[Counts]:
    if jobs == 1:
        yield from (measure(name, runs) for name in names)
        return
    # The workers inherit these, and would otherwise each start a thread for every core.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    with ProcessPoolExecutor(jobs, mp_context=get_context("spawn")) as pool:
        yield from pool.map(partial(measure, runs=runs), names)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, help="runs of every scenario, in place of its own")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="cores to use")
    parser.add_argument("--only", default="", help="text in the audit's or the scenario's name")
    options = parser.parse_args(arguments)
    if options.jobs < 1 or (options.runs is not None and options.runs < 1):
        parser.error("--runs and --jobs must be at least 1.")
    names = [name for name in SCENARIOS if options.only.lower() in name.lower()]
    if not names:
        parser.error(f'No scenario has "{options.only}" in its name.')

    print(KEY)
    audit = None
    for name, counts in zip(names, measure_all(names, options.runs, options.jobs), strict=True):
        scenario = SCENARIOS[name]
        if scenario.audit != audit:
            audit = scenario.audit
            print(f"\n### `{audit}`\n\n{HEADER}")
        print(table_row(scenario, counts), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
