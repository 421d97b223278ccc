"""A simulated epidemic whose true infections are known. Nothing in it is real."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from scipy.special import ndtri

from healthparity.regions.corrections.methods.cfr_benchmark import Benchmark

KINDS = ("Urban", "Rural", "Remote")
_DAYS_BETWEEN_WAVES = 75


@dataclass(frozen=True)
class Epidemic:
    """Plain tables, as `audit corrections` takes them. The counts are daily."""

    counts: pl.DataFrame
    regions: pl.DataFrame
    truth: pl.DataFrame


def simulate_epidemic(
    regions: int = 150, days: int = 300, *, remote_deaths_reported: float = 1.0, seed: int = 0
) -> Epidemic:
    """Waves in each region. The kinds of region differ only in how many deaths are reported."""
    random, benchmark = np.random.default_rng(seed), Benchmark()
    population = np.round(random.lognormal(np.log(300_000), 0.5, regions))
    kind = np.array(KINDS)[random.permutation(np.arange(regions) % 4 % 3)]
    mix = random.dirichlet(200 * np.array(benchmark.people) / sum(benchmark.people), regions)
    ages = dict(zip(benchmark.first_ages, np.round(mix * population[:, None]).T, strict=True))

    time, shape = np.arange(days), (regions, days // _DAYS_BETWEEN_WAVES + 2, 1)
    peaks = _DAYS_BETWEEN_WAVES * np.arange(shape[1])[:, None] + random.normal(0, 8, shape)
    heights, widths = random.lognormal(np.log(6e-4), 0.2, shape), random.uniform(16, 22, shape)
    waves = heights * np.exp(-0.5 * ((time - peaks) / widths) ** 2)
    infections = random.poisson((waves.sum(axis=1) + 5e-5) * population[:, None])
    cases = random.binomial(infections, 0.2 + 0.2 * time / days)
    fatal = random.binomial(infections, benchmark.fatality * benchmark.vulnerability(ages)[:, None])
    deaths = np.pad(fatal, ((0, 0), (benchmark.delay, 0)))[:, :days]
    deaths = random.binomial(deaths, np.where(kind == "Remote", remote_deaths_reported, 1)[:, None])

    codes = np.array([f"S{i + 1:03}" for i in range(regions)])
    rows = {
        "region": np.repeat(codes, days),
        "date": np.tile(np.datetime64(date(2001, 1, 1)) + time, regions),
    }
    lasts = [*(f"{age - 1}" for age in benchmark.first_ages[1:]), "plus"]
    described = {
        "region": codes,
        "name": [f"Simulated district {i + 1}" for i in range(regions)],
        "state": [f"Province {i % 15 + 1}" for i in range(regions)],
        "kind": kind,
        "population": population.astype(int),
        **{
            f"age_{first}_{last}": ages[first].astype(int)
            for first, last in zip(ages, lasts, strict=True)
        },
    }
    return Epidemic(
        pl.DataFrame({**rows, "cases": cases.ravel(), "deaths": deaths.ravel()}),
        pl.DataFrame(described),
        pl.DataFrame({**rows, "cases": infections.ravel()}),
    )


def simulate_forecasts(epidemic: Epidemic, *, seed: int = 0) -> pl.DataFrame:
    """Weekly forecasts of reported cases by two made-up models, in the hubverse's layout.

    Both see the future through noise. "careful" is alike everywhere. "city-tuned" is sharper,
    except in remote regions, where it is twice as far off.
    """
    weekly = epidemic.counts.select(
        "region", target_end_date="date", cases=pl.col("cases").rolling_sum(7).over("region")
    )
    saturdays = (
        weekly.filter(pl.col("target_end_date").dt.weekday() == 6)
        .group_by("region", maintain_order=True)
        .tail(6)
    )
    tasks = saturdays.join(
        epidemic.regions.select("region", "kind"), on="region", maintain_order="left"
    )
    tasks = tasks.join(
        pl.DataFrame({"model_id": ["careful"] * 2 + ["city-tuned"] * 2, "horizon": [1, 2] * 2}),
        how="cross",
        maintain_order="left_right",
    )
    spread = (
        tasks.select(
            0.15
            * pl.col("horizon").sqrt()
            * pl.when(model_id="careful").then(1.3).when(kind="Remote").then(2).otherwise(1)
        )
        .to_series()
        .to_numpy()
    )
    levels = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
    noise = np.random.default_rng(seed).normal(size=len(tasks))[:, None] + ndtri(levels)
    values = tasks["cases"].to_numpy()[:, None] * np.exp(spread[:, None] * noise)
    return tasks[np.repeat(np.arange(len(tasks)), len(levels))].select(
        "model_id",
        "horizon",
        "target_end_date",
        reference_date=pl.col("target_end_date") - pl.duration(weeks="horizon"),
        location="region",
        target=pl.lit("wk inc cases"),
        output_type=pl.lit("quantile"),
        output_type_id=np.tile(levels, len(tasks)),
        value=values.ravel().round(1),
    )
