"""A calibrated model of waves in 40 regions."""

import numpy as np
import polars as pl
from scenarios.regions import waves

N = 40
REGIONS = pl.DataFrame(
    {
        "region": [f"R{i:02}" for i in range(N)],
        "population": 100_000,
        "kind": ["town", "village"] * (N // 2),
    }
)


def hub(rounds=12, sizes=(500,), seed=0, **design):
    """A calibrated model, with each forecast's `observation` beside it, and the truth."""
    made = waves(np.random.default_rng(seed), np.resize(sizes, N), rounds, **{"shared": 0} | design)
    code = REGIONS["region"]
    forecasts, truth = (
        t.with_columns(location=code.gather(t["series"])).drop("series") for t in made
    )
    return forecasts.join(truth, on=["location", "target", "target_end_date"]), truth
