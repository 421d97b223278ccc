"""The inputs on which `audit alerts` is timed."""

from pathlib import Path

import numpy as np
import polars as pl

FLAGS = (
    "--encounter stay --time time --score risk --threshold 0.5 --onset onset --window 24 "
    "--group group"
)
SCORES_IN_A_STAY = 40


def command(rows, *, shuffled=False, stamps=False, suffix="parquet"):
    """Write hourly scores, with an onset at the end of 6% of stays, and give the command."""
    random, stays = np.random.default_rng(0), rows // SCORES_IN_A_STAY
    stay, hour = np.divmod(np.arange(rows), SCORES_IN_A_STAY)
    case = (random.random(stays) < 0.06)[stay]
    logit = random.normal(-2, 0.7, stays)[stay] + random.normal(0, 0.5, rows) + case * hour / 20
    start = random.integers(0, 365 * 86400, stays)[stay] if stamps else 0
    per_hour = 3600 if stamps else 1
    table = pl.DataFrame(
        {
            "stay": stay,
            "time": start + per_hour * hour,
            "onset": np.where(case, start + per_hour * SCORES_IN_A_STAY, np.nan),
            "risk": (1 / (1 + np.exp(-logit))).round(4),
            "group": pl.Series([f"group {i}" for i in range(5)]).gather(stay % 5),
        },
        nan_to_null=True,
    ).cast({"onset": pl.Int64})
    if stamps:
        table = table.with_columns(pl.from_epoch(pl.col("time", "onset") + 1_700_000_000))
    table = table.sample(fraction=1, shuffle=True, seed=0) if shuffled else table
    path = Path(f"alerts.{suffix}")
    if suffix == "csv":
        table.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    else:
        table.write_parquet(path)
    return f"audit alerts {path} {FLAGS}"
