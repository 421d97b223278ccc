"""Those who leave follow-up unseen, and those who leave by risk, in any part of the cohort."""

import numpy as np
import polars as pl
import pytest
from helpers import row
from scenarios.survival import EVENTS, MODEL, cohort

import healthparity as hp

AUDIT = {**EVENTS, **MODEL}
B, FEMALE, NORTH = pl.col("group") == "B", pl.col("sex") == "female", pl.col("site") == "north"


def people():
    random = np.random.default_rng(0)
    return cohort(random, sizes=[9000] * 2).with_columns(
        sex=random.choice(["female", "male"], 18_000),
        site=random.choice(["north", "south", "east"], 18_000),
        ward=random.integers(0, 24, 18_000),
        draw=random.random(18_000),
    )


def leaving(who):
    return people().with_columns(
        years=pl.when(who).then(0.01).otherwise("years"),
        status=pl.when(who).then(0).otherwise("status"),
    )


def doubts(table, command=hp.audit_classifier, **options):
    result = command(table, **{**AUDIT, **options})
    return {one.code: one.lead for one in result.findings if one.blocks}


@pytest.mark.parametrize(
    ("who", "options", "named"),
    [
        (B & FEMALE & NORTH, {"by": "site"}, "Where site is north, for group B and sex female,"),
        (B & FEMALE & NORTH, {"group": ["group", "sex", "site"]}, "sex female and site north,"),
        (B & (pl.col("ward") < 6), {"group": ["group", "ward"]}, "For group B and ward"),
        (B & FEMALE & (pl.col("draw") > 0.008), {}, "For group B and sex female,"),
        (B & (pl.col("draw") > 0.005), {"group": "group"}, "For group B,"),
    ],
    ids=["in a level", "of three", "many small ones", "a few stay", "a whole group"],
)
def test_a_large_part_that_all_but_leaves_is_a_doubt(who, options, named):
    options = {"group": ["group", "sex"], **options}
    assert not doubts(people(), **options)
    assert named in doubts(leaving(who), **options)["unfollowed"]


def test_a_part_is_large_by_its_weight():
    table = leaving(B & FEMALE).filter(~(B & FEMALE) | (pl.col("draw") < 0.05))
    table = table.with_columns(weight=pl.when(B & FEMALE).then(20).otherwise(1))
    assert "unfollowed" not in doubts(table, group=["group", "sex"])
    assert "unfollowed" in doubts(table, group=["group", "sex"], weight="weight")


def test_leaving_by_risk_at_one_site_is_a_doubt_and_gets_no_cause_and_no_remedy():
    table = leaving(B & NORTH & (pl.col("score") > 0.2) & (pl.col("draw") < 0.6))
    result = hp.audit_classifier(table, **AUDIT, by="site", require="no-excess")
    assert "Where site is north, in group B, people at high risk leave" in result.summary
    assert result.passed is False and not result.gate_notes
    assert result.tables["diagnosis"].is_empty()
    assert "recalibrate" not in " ".join(result.next_steps).lower()
    assert row(hp.recalibrate(table, **AUDIT, by="site"), "recommendation")["remedy"] == "none"
