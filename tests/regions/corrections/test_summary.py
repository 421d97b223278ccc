"""What the first screen of a correction audit tells its reader to do."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from helpers import row
from surveyed_world import RIGHT, SURVEY, TRUTH, WORLD, audit, codes

from healthparity import InputError, correct

# From 2 April.
LATE = {"right": WORLD.infections[:, 91:], "low": 0.6 * WORLD.infections[:, 91:]}


def test_a_correction_that_cannot_be_believed_is_a_problem_and_passes_no_gate():
    options = {"method": WORLD.method("huge", WORLD.cases * 40), "ratio_margin": 9}
    result = audit(survey=SURVEY, **options)
    assert result.decision == "problem"
    assert result.summary.count("huge is implausible") == 1
    assert "The surveys contradict huge" in result.summary
    with pytest.raises(InputError, match="implausible"):
        audit(require="no-excess", **options)


def test_a_right_correction_is_not_blamed_for_its_larger_counts():
    summary = audit(method=RIGHT, survey=SURVEY).summary
    assert "in the reported cases, which is no verdict on the correction" in summary
    assert "parity" in summary and "away" not in summary and "not how accurate" in summary
    assert "error per case" in summary and "helps" not in summary and "hurts" not in summary


def test_the_truth_leads_and_harm_is_a_problem():
    wrong = WORLD.method("mine", WORLD.infections * np.where(WORLD.remote, 4, 1)[:, None])
    result = audit(method=wrong, truth=TRUTH, ratio_margin=900)
    assert result.decision == "problem" and "errors-changed" in codes(result)
    assert result.summary.startswith("Problem. From 2001-03-12 to ")
    assert "it hurts regions with kind Remote" in result.summary
    assert "it helps regions with kind Urban" in result.summary
    assert "forecast error per person" not in result.summary
    assert any(step.startswith("Do not adopt mine") for step in result.next_steps)


def test_a_group_is_helped_only_by_its_own_interval():
    regions = WORLD.regions.with_columns(
        kind=pl.when(region="R01").then(pl.lit("Lone")).otherwise("kind")
    )
    result = audit(method=RIGHT, truth=TRUTH, regions=regions)
    lone = row(result, "error_changes", against="the truth", group="Lone")
    assert lone["estimate"] < 1 and lone["high"] is None
    assert "every group" not in result.summary
    assert "either way for regions with kind Lone, at 0." in result.summary


def test_a_truth_for_the_reference_alone_is_a_lost_group(tmp_path):
    urban = WORLD.regions.filter(kind="Urban")
    result = audit(method=RIGHT, truth=TRUTH.join(urban, on="region", how="semi"), out=tmp_path)
    assert result.decision == "problem" and "no true counts" in result.summary


def test_a_series_of_zeros_is_forecast_to_stay_so_and_its_group_is_named():
    result = audit(method=WORLD.method("mine", WORLD.infections * ~WORLD.remote[:, None]))
    remote = WORLD.regions.filter(kind="Remote")
    made = result.tables["forecasts"].filter(series="corrected").join(remote, on="region")
    assert len(made) == 64 and made["q50"].max() == 0 and made["q95"].max() <= 3
    assert "implausible in regions with kind Remote, and only there" in result.summary


def test_surveys_do_not_contradict_a_right_correction_whose_counts_begin_late():
    late = pl.col("date") > date(2001, 4, 1)
    counts, survey = WORLD.table(WORLD.cases).filter(late), SURVEY.filter(late)
    right, low = (WORLD.method(*one) for one in LATE.items())
    options = WORLD.options(counts=counts, method=[right, low, "survey-anchored"], survey=survey)
    result = correct(**options)
    check = {one["method"]: one for one in result.tables["survey_check"].to_dicts()}
    assert check["right"]["level_low"] < 1 < check["right"]["level_high"]
    assert (check["right"]["verdict"], check["low"]["verdict"]) == ("supported", "contradicted")
    totals = result.tables["corrected"].filter(date=pl.max("date"), method="survey-anchored")
    assert 0.8 < totals["corrected"].sum() / LATE["right"].sum() < 1.25

    once = correct(**options | {"method": right, "survey": survey.filter(date=pl.max("date"))})
    assert not codes(once) and "cannot check the level of right" in once.summary
