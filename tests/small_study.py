"""What the tests of `study` share."""

import polars as pl
from helpers import STUDY, cohort

TRAIN = STUDY | {"step": "train"}
FEMALE = pl.col("sex") == "female"


def marked(table):
    """With a test set that the tests can see."""
    return table.with_columns(
        part=pl.when(pl.int_range(pl.len()) % 4 == 0)
        .then(pl.lit("test"))
        .otherwise(pl.lit("train"))
    )


def failed(result):
    return set(result.tables["checks"].filter(status="failed").select("code", "feature").rows())


def reads_high(seed, n=3000):
    return cohort(seed, n).with_columns(pl.col("a") + 0.7 * FEMALE)
