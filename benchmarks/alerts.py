"""The inputs on which `audit alerts` is timed."""

from pathlib import Path

import numpy as np
import polars as pl

FLAGS = (
    "--encounter stay --time time --score risk --threshold 0.5 --onset onset --window 24 "
    "--group group"
)
SCORES_IN_A_STAY = 40


def command(rows):
    """Write hourly scores, with an onset at the end of 6% of stays, and give the command."""
    random, stays = np.random.default_rng(0), rows // SCORES_IN_A_STAY
    stay, hour = np.divmod(np.arange(rows), SCORES_IN_A_STAY)
    case = (random.random(stays) < 0.06)[stay]
    logit = random.normal(-2, 0.7, stays)[stay] + random.normal(0, 0.5, rows) + case * hour / 20
    table = pl.DataFrame(
        {
            "stay": stay,
            "time": hour,
            "onset": np.where(case, SCORES_IN_A_STAY, np.nan),
            "risk": (1 / (1 + np.exp(-logit))).round(4),
            "group": pl.Series([f"group {i}" for i in range(5)]).gather(stay % 5),
        },
        nan_to_null=True,
    ).cast({"onset": pl.Int64})
    table.write_parquet(path := Path("alerts.parquet"))
    return f"audit alerts {path} {FLAGS}"
