"""`--by`: groups are compared within each level of a column."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, decisions, gate, people, row
from polars.testing import assert_frame_equal
from statsmodels.stats.multitest import multipletests

import healthparity as hp
from healthparity.regions.simulate import simulate_forecasts

DECIDED = {"outcome": "sick", "prediction": "flagged", "group": "site", "by": "ward"}
FIGURES = ["attribute", "group", "metric", "estimate", "low", "high"]


def wards(**tables):
    return pl.concat(table.with_columns(ward=pl.lit(name)) for name, table in tables.items())


@pytest.mark.parametrize("command", [hp.audit_classifier, hp.audit_regression])
def test_a_levels_figures_are_those_of_its_rows_alone(command):
    table = people(n=4000)
    options = {"outcome": "sick", "score": "risk", "group": "site", "reference": "site=A"}
    options |= {"threshold": 0.3} if command is hp.audit_classifier else {"need": "age"}
    result, alone = (
        command(table, **options, by="sex"),
        command(table.filter(sex="male"), **options),
    )
    for name in ("metrics", "gaps"):
        assert_frame_equal(
            result.tables[name].filter(by="male").select(FIGURES),
            alone.tables[name].select(FIGURES),
        )
        assert_frame_equal(result.tables[f"overall_{name}"], command(table, **options).tables[name])
    judged = result.tables["gaps"].drop_nulls("verdict")
    assert set(judged["by"]) == {"female", "male"} and "by" in result.keys
    assert judged["p_adjusted"].to_numpy() == pytest.approx(
        multipletests(judged["p"], method="holm")[1]
    )


def test_gaps_that_cancel_over_levels_are_found():
    sound, poor = (2000, 3000, 0.9, 0.8), (2000, 3000, 0.7, 0.8)
    table = wards(north=decisions(0, A=sound, B=poor), south=decisions(1, A=poor, B=sound))
    assert hp.audit_classifier(table, **DECIDED | {"by": None}, require="within").passed
    result = hp.audit_classifier(table, **DECIDED, require="no-excess")
    assert result.passed is False and "Where ward is north, by site" in result.summary


def test_a_gap_that_comes_from_the_mix_of_levels_is_told_and_not_judged():
    table = wards(
        north=decisions(0, A=(9000, 9000, 0.9, 0.8), B=(2000, 3000, 0.9, 0.8)),
        south=decisions(1, A=(3000, 3000, 0.6, 0.8), B=(8000, 9000, 0.6, 0.8)),
    )
    result = hp.audit_classifier(table, **DECIDED, require="within")
    assert result.passed and "With all levels of ward together" in result.summary
    assert row(result, "overall_gaps", metric="sensitivity")["verdict"] == "exceeds"


def test_a_level_may_lack_the_reference_or_a_name_and_a_tiny_one_is_withheld():
    sound = (300, 300, 0.8, 0.8)
    table = wards(
        north=decisions(0, A=(900, 900, 0.8, 0.8), B=sound),
        south=decisions(1, B=(400, 400, 0.8, 0.8), C=sound),
        blank=decisions(2, A=sound, B=sound),
        tiny=decisions(3, A=(2, 2, 1, 1), B=(1, 2, 1, 1)),
    ).with_columns(pl.col("ward").replace("blank", None))
    result = hp.audit_classifier(table, **DECIDED, reference="site=A", require="no-excess")
    pairs = result.tables["gaps"].filter(metric="sensitivity").select("by", "group", "reference")
    assert set(pairs.rows()) == {
        ("north", "B", "A"),
        ("south", "C", "B"),
        ("(missing)", "B", "A"),
    }
    assert row(result, "excluded", group="all")["count"] == 7


def test_levels_that_each_hold_one_group_pass_no_gate():
    assert (
        gate(hp.audit_classifier, people(n=9000), **AUDIT, by="site", require="no-excess") is None
    )


def test_every_other_audit_takes_it_and_draws_its_report(tmp_path):
    epidemic = hp.simulate_epidemic(160, 220)
    regions = epidemic.regions.with_columns(half=np.resize(["east", "west"], 160))
    places = {"regions": regions, "counts_are": "daily", "group": "kind", "by": "half"}
    patients = cohort(n=6000).with_columns(half=np.resize(["east", "west"], 6000))
    extras = {"feature": "c", "search": "c", "similar": "c", "bootstrap": 9, "prevalence": 0.1}
    scored = {"outcome": "sick", "score": "a", "group": "sex", "by": "half"}
    results = [
        hp.audit_classifier(patients, **scored | {"score": ["a", "b"]}, threshold=0, **extras),
        hp.choose_thresholds(patients, **scored),
        hp.study(patients, **STUDY, by="half", refits=5, prevalence=0.1),
        hp.audit_forecasts(
            simulate_forecasts(epidemic), truth=epidemic.counts, period="month", **places
        ),
        hp.audit_corrections(counts=epidemic.counts, horizon=7, **places),
    ]
    for i, result in enumerate(results):
        for name in ("metrics", "gaps"):
            assert set(result.tables[name]["by"]) == {"east", "west"}, result.kind
        assert "All levels together" in result.save(tmp_path / str(i)).read_text("utf-8")
    losses = results[-1].tables["losses"].filter(series="reported").join(regions, on="region")
    assert row(results[-1], by="east", group="Rural", series="reported", metric="pinball")[
        "estimate"
    ] == pytest.approx(losses.filter(half="east", kind="Rural")["loss"].mean())


def test_a_group_that_is_alone_in_its_level_is_not_passed_over():
    sound = (3000, 3000, 0.8, 0.8)
    for alone, passed in (((2000, 2000, 0.3, 0.8), False), ((2000, 2000, 0.8, 0.8), None)):
        table = wards(
            north=decisions(0, A=(4000, 4000, 0.8, 0.8), B=sound), south=decisions(1, C=alone)
        )
        assert gate(hp.audit_classifier, table, **DECIDED, require="no-excess") is passed
        assert "C" in hp.audit_classifier(table, **DECIDED).summary


def test_levels_too_small_to_show_a_gap_do_not_hide_it():
    table = wards(
        **{f"w{i}": decisions(i, A=(30, 60, 0.8, 0.8), B=(20, 40, 0.6, 0.8)) for i in range(20)}
    )
    result = hp.audit_classifier(table, **DECIDED, require="no-excess")
    assert not result.verdicts()["exceeds"] and (result.passed, result.decision) == (
        False,
        "problem",
    )
    assert "Pooled over 20 levels of ward" in result.summary and result.findings[0].blocks


def test_losses_that_cancel_over_levels_pass_no_gate():
    table = wards(
        **{
            name: decisions(i, A=(3000, 3000, 0.8, 0.8), B=(3000, 3000, 0.8, 0.8))
            for i, name in enumerate("AB")
        }
    )
    lost = (pl.col("ward") == pl.col("site")) & (pl.int_range(pl.len()) % 3 == 0)
    table = table.with_columns(flagged=pl.when(~lost).then("flagged"))
    assert gate(hp.audit_classifier, table, **DECIDED, require="no-excess") is None
