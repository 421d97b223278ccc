"""Times and outcomes that may not have been read as meant, and remedies that are made from them."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import row
from scenarios.survival import EVENTS, MODEL, cohort

import healthparity as hp

AUDIT = {**EVENTS, **MODEL}


def people(ratio=1):
    random = np.random.default_rng(0)
    table = cohort(random, ratio, sizes=[4000] * 2)
    return table.with_columns(site=random.choice(["north", "south", "east"], len(table)))


@pytest.mark.parametrize("options", [{"by": "site"}, {"group": ["group", "site"]}])
def test_one_site_with_times_in_months_is_a_doubt(options):
    table = people().with_columns(pl.col("years") * (1 + 11 * (pl.col("site") == "east")))
    result = hp.recalibrate(table, **{**AUDIT, **options})
    assert 'in the units of "years" for site east' in result.summary
    assert row(result, "recommendation")["remedy"] == "none"


def test_a_model_that_is_far_off_in_one_group_is_blamed_and_not_the_units():
    result = hp.audit_classifier(people(ratio=8), **AUDIT)
    assert not any(one.code == "horizon-units" for one in result.findings)
    assert "understates risk for group B" in result.summary


def test_true_risks_are_not_raised_for_a_competing_event_that_nobody_named():
    result = hp.recalibrate(people(), **{**AUDIT, "competing": ()})
    assert result.decision == "problem" and row(result, "recommendation")["remedy"] == "none"
    assert result.findings[0].code == "several-censored"


def test_a_horizon_just_past_the_end_of_follow_up_says_where_that_is():
    with pytest.raises(hp.InputError, match=r"which ends at 9\.99863"):
        hp.audit_classifier(people().with_columns(pl.col("years").clip(0, 3652 / 365.25)), **AUDIT)


@pytest.mark.parametrize(
    ("command", "forced", "saved"),
    [
        (hp.recalibrate, {"remedy": "shared"}, "recalibration"),
        (hp.choose_thresholds, {"rule": "per-group"}, "rule"),
    ],
)
def test_a_doubt_goes_wherever_a_forced_remedy_does(command, forced, saved, tmp_path):
    table = people()
    sound = command(table, **AUDIT, **forced).artifacts[saved]
    assert "warning" not in sound.predict(table).columns

    months = table.with_columns(pl.col("years") * 12)
    result = command(months, **AUDIT, **forced, out=tmp_path)
    assert f"Do not use {forced.popitem()[1]} yet: it is saved as was asked" in result.summary
    content = json.loads((path := tmp_path / f"{saved}.json").read_text("utf-8"))
    assert content["format"] == 2 and "in the units of" in content["doubts"][0]
    warned = hp.load_model(path).predict(table)
    assert warned["warning"].str.starts_with("not reliable").all(ignore_nulls=False)

    del content["doubts"]
    path.write_text(json.dumps(content | {"format": 1}), "utf-8")
    assert hp.load_model(path).predict(table).equals(warned.drop("warning"))
