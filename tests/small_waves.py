"""A calibrated model of waves in 40 regions, worse copies of it, and their audit."""

import numpy as np
import polars as pl
from scenarios.regions import waves

from healthparity import audit_forecasts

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


VILLAGE = pl.col("location").is_in(REGIONS.filter(kind="village")["region"].implode())
POOLED = pl.col("horizon").is_null()
LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
SOUND, TRUTH = hub()


def audit(*models, truth=TRUTH, **options):
    usual = {"truth": truth, "regions": REGIONS, "group": "kind", "jobs": 1}
    if options.get("scale") != "log":
        usual["per_person"] = True
    return audit_forecasts(pl.concat(models).drop("observation"), **usual | options)


def worse(name, factor, where=True, forecasts=SOUND):
    """With that many times the error, and the same coverage."""
    moved = pl.col("observation") + factor * (pl.col("value") - pl.col("observation"))
    return forecasts.with_columns(
        model_id=pl.lit(name), value=pl.when(where).then(moved).otherwise("value")
    )


def gap(result, table="gaps", **keys):
    (found,) = result.tables[table].filter(POOLED, **keys).to_dicts()
    return found
