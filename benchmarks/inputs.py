"""Made-up inputs of any size."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99]).round(3)
FIRST_SATURDAY = date(2001, 1, 6)


def scored_people(rows, groups=10, seed=0):
    random = np.random.default_rng(seed)
    group = random.integers(0, groups, rows)
    log_odds = random.normal(-1, 1.3, rows)
    return pl.DataFrame(
        {
            "sick": (random.random(rows) < expit(log_odds)).astype(np.int8),
            "score": log_odds - 0.3 * group / groups,
            "group": pl.Series([f"group {i}" for i in range(groups)]).gather(group),
        }
    )


def regions(count):
    random = np.random.default_rng(0)
    codes = [f"R{i:05}" for i in range(count)]
    return pl.DataFrame(
        {
            "region": codes,
            "population": random.integers(10**4, 10**6, count),
            "kind": random.choice(list("abcd"), count),
        }
    )


def weekly_truth(places, weeks):
    """From 20 weeks before the first origin to four after the last."""
    days = pl.DataFrame(
        {"target_end_date": [FIRST_SATURDAY + timedelta(7 * i) for i in range(-20, weeks + 4)]}
    )
    rows = places.select("population", location="region").join(
        days, how="cross", maintain_order="left_right"
    )
    counts = np.random.default_rng(1).poisson(rows["population"].to_numpy() / 1000)
    return rows.drop("population").with_columns(
        target=pl.lit("wk inc cases"), observation=counts * 1.0
    )


def submission(places, week, seed):
    """One model's forecasts from one origin: 4 horizons and 23 quantiles for each region."""
    rows = places.join(
        pl.DataFrame({"horizon": [1, 2, 3, 4]}), how="cross", maintain_order="left_right"
    )
    noise = np.random.default_rng([seed, week]).normal(size=(len(rows), 1)) + ndtri(LEVELS)
    origin = FIRST_SATURDAY + timedelta(7 * week)
    return rows[np.repeat(np.arange(len(rows)), len(LEVELS))].select(
        "horizon",
        reference_date=origin,
        target=pl.lit("wk inc cases"),
        target_end_date=pl.lit(origin) + pl.duration(weeks="horizon"),
        location="region",
        output_type=pl.lit("quantile"),
        output_type_id=np.tile(LEVELS, len(rows)),
        value=(rows["population"].to_numpy()[:, None] / 1000 * np.exp(0.2 * noise)).ravel(),
    )


def write_hub(folder: Path, models, weeks, places):
    """It has 92 rows for each model, week and region."""
    (folder / "target-data").mkdir(parents=True)
    places.write_csv(folder / "regions.csv")
    weekly_truth(places, weeks).write_parquet(folder / "target-data/time-series.parquet")
    for model in range(models):
        (own := folder / f"model-output/team-{model}").mkdir(parents=True)
        for week in range(weeks):
            name = f"{FIRST_SATURDAY + timedelta(7 * week)}-{own.name}.parquet"
            submission(places, week, model).write_parquet(own / name)
