"""Forecasts and case corrections, by group of regions."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri
from scipy.stats import nbinom

import healthparity as hp
from scenarios.scenario import GROUPS, Floats, Gap, Scenario, members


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


def scenarios() -> Iterator[Scenario]:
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
