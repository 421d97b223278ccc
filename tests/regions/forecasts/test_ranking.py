"""Which model is best, for whom it is worst, and who is left out."""

from statistics import geometric_mean

import polars as pl
import pytest
from helpers import finding, row
from small_waves import REGIONS, SOUND, VILLAGE, N, audit, gap, hub, worse

from healthparity import audit_forecasts
from healthparity.report.glance import glance
from healthparity.report.page import Page


def test_a_few_shared_tasks_do_not_pick_the_winner(tmp_path):
    corner = pl.col("location") == "R00"
    models = [
        SOUND,
        worse("lucky", 2).update(worse("lucky", 0.5).select(pl.when(corner).then("value"))),
        worse("team-baseline", 3).filter(pl.col("horizon") < 3),
        worse("dabbler", 0.1).filter(corner, horizon=0),
    ]
    result = audit(*models, out=tmp_path)
    losses = {
        model: {tuple(task): wis for *task, wis in own["region", "origin", "horizon", "wis"].rows()}
        for (model,), own in result.tables["scores"].group_by("model")
    }
    skills = {
        model: geometric_mean(
            sum(own[task] for task in both) / sum(other[task] for task in both)
            for other in losses.values()
            if (both := own.keys() & other.keys())
        )
        for model, own in losses.items()
    }
    ranking = result.tables["ranking"]
    assert dict(ranking["model", "relative_skill"].rows()) == pytest.approx(
        {model: skill / skills["team-baseline"] for model, skill in skills.items()}
    )
    assert ranking["model"].to_list() == ["dabbler", "model", "lucky", "team-baseline"]
    first = result.summary.splitlines()[0]
    assert "model's have the best" in first and "dabbler ranks higher, but on only 12" in first
    # The baseline is a yardstick: it is not set against itself, nor held to its intervals.
    of_baseline = result.tables["gaps"].filter(model="team-baseline")
    assert "relative_loss" not in of_baseline["metric"]
    assert set(of_baseline.drop_nulls("verdict")["metric"]) == {"wis", "completeness"}
    alone = row(result, "adjusted", model="model", group="all")
    assert (alone["reason"], alone["count"]) == ("no baseline to compare with", N * 12)


def test_the_built_in_baseline_gives_the_scale_and_a_point_forecast_no_rank():
    points = (
        worse("points", 1).filter(output_type_id=0.5).with_columns(output_type=pl.lit("median"))
    )
    result = audit(SOUND, worse("a-baseline", 20), points, baseline="persistence")
    scores = result.tables["scores"].filter(model="model")
    skill = scores["wis"].sum() / scores["persistence"].sum()
    assert result.tables["ranking"]["model", "metric", "rank"].rows() == [
        ("model", "wis", 1),
        ("a-baseline", "wis", 2),
        ("points", "mae", None),
    ]
    assert result.tables["ranking"]["relative_skill"][:2].to_list() == pytest.approx(
        [skill, 20 * skill]
    )


def test_relative_skill_in_the_metrocast_hub(data):
    result = audit_forecasts(data / "metrocast-hub", target="Flu ED visits pct")
    assert dict(result.tables["ranking"]["model", "relative_skill"].rows()) == pytest.approx(
        {
            "UMass-alloy": 0.4632,
            "epiENGAGE-GBQR": 0.5767,
            "NAU-INFLAenza": 0.6111,
            "FluSight-ensemble": 0.6119,
            "UMass-SAR": 0.8240,
            "epiENGAGE-baseline": 1,
        },
        abs=5e-5,
    )
    (short,) = (line for line in result.summary.splitlines() if "held the truth" in line)
    assert short.startswith("From 2025-12-20 to 2026-06-13, the 95% intervals")
    assert "by UMass-SAR held the truth only 83% of the time in large regions" in short


@pytest.mark.parametrize(("factor", "side"), [(0.6, "too low"), (1.5, "too high")])
def test_the_worst_group_has_the_highest_error_though_it_is_the_reference(factor, side, tmp_path):
    biased = SOUND.with_columns(value=pl.col("value") * pl.when(VILLAGE).then(factor).otherwise(1))
    result = audit(biased, worse("other", 5), reference="kind=village", out=tmp_path)
    best, errors = row(result, "ranking", model="model"), gap(result, model="model", metric="wis")
    assert (best["worst_group"], best["best_group"], best["worst_side"]) == (
        "village",
        "town",
        side,
    )
    assert best["worst_gap"] == pytest.approx(1 / errors["estimate"])
    assert f"highest in regions with kind village, where it is mostly {side}" in result.summary
    heading, (villages, _) = glance(Page(result)).blocks[0]
    assert heading == "By kind (model), errors per 100,000" and errors["unit"] == "per person"
    assert float(villages.marks[0].text) == pytest.approx(1e5 * errors["reference_value"], rel=0.01)


def test_who_is_left_out_is_in_the_summary():
    patchy = worse("patchy", 2).filter(~VILLAGE | (pl.col("horizon") == 0))
    assert audit(SOUND.filter(pl.col("location") != "R07"), patchy).summary.splitlines()[2] == (
        "It has no scored forecast for R07; patchy makes 25% of the forecasts that it could for "
        "regions with kind village, against 100% for regions with kind town."
    )
    few = worse("few", 2).filter(pl.col("location") < "R10")
    assert audit(SOUND, few).summary.splitlines()[2] == (
        "It leaves out no listed region; few has no scored forecast for 30 of the 40 regions."
    )


def test_regions_that_are_all_in_one_group(tmp_path):
    regions = REGIONS.with_columns(kind=pl.lit("town"))
    result = audit(SOUND, worse("other", 2), regions=regions, period="year", out=tmp_path)
    assert result.decision == "unsettled" and 'Nothing can be judged by "kind"' in result.summary
    assert result.tables["ranking"]["model"].to_list() == ["model", "other"]


def test_a_calibrated_model_of_skewed_counts_is_not_called_too_low():
    forecasts, truth = hub(40, dispersion=1.5)
    result = audit(forecasts, truth=truth)
    under, over = (
        gap(result, "metrics", group="all", metric=f"{side}prediction")["estimate"]
        for side in ("under", "over")
    )
    assert under > 2 * over
    assert finding(result, "worst-group").parts["side"] == "both"
    halved = audit(forecasts.with_columns(pl.col("value") / 2), truth=truth)
    assert finding(halved, "worst-group").parts["side"] == "too low"
