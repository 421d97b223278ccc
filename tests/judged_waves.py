"""A sound model of waves, worse copies of it, and what an audit finds in them."""

import numpy as np
import polars as pl
from small_waves import REGIONS, hub

from healthparity import audit_forecasts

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


def finding(result, code):
    return next(one for one in result.findings if one.code == code)
