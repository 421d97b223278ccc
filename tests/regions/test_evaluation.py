"""How a hub's models are scored, ranked and judged, and what a reader is told first."""

from datetime import timedelta
from statistics import geometric_mean

import numpy as np
import polars as pl
import pytest
from helpers import row
from scipy.stats import norm
from scoringrules import quantile_score, rps_score
from small_waves import REGIONS, N, hub

from healthparity import InputError, audit_forecasts
from healthparity.report.glance import glance
from healthparity.report.page import Page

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


def test_the_log_scale_against_scoringrules():
    revised = pl.when(location="R00").then(-5).otherwise("observation")
    result = audit(SOUND, truth=TRUTH.with_columns(observation=revised), scale="log")
    tasks = SOUND.sort("location", "target_end_date", "horizon", "output_type_id")
    values = np.log1p(tasks["value"].to_numpy().reshape(-1, 5))
    observed = np.log1p(tasks.select(revised).to_series().clip(0).to_numpy()[::5])
    wis = 2 * quantile_score(observed[:, None], values, LEVELS).mean(axis=1)
    assert result.tables["scores"]["wis"].to_numpy() == pytest.approx(wis)
    assert gap(result, "metrics", group="all", metric="wis")["estimate"] == pytest.approx(
        wis.mean()
    )
    repair = row(result, "adjusted", group="all")
    assert (repair["reason"], repair["count"]) == (
        "negative values taken as 0 on the log scale",
        48,
    )
    with pytest.raises(InputError, match="not per person"):
        audit(SOUND, scale="log", per_person=True)


def cdfs(name, spread):
    """Normal about each forecast's median, at ten thresholds."""
    edges = pl.DataFrame({"output_type_id": np.geomspace(100, 2500, 10).round()})
    tasks = (
        SOUND.filter(output_type_id=0.5, horizon=0).drop("output_type_id").join(edges, how="cross")
    )
    z = np.log(tasks["output_type_id"] / tasks["value"]) / spread
    return tasks.with_columns(model_id=pl.lit(name), output_type=pl.lit("cdf"), value=norm.cdf(z))


def test_a_cdf_is_scored_and_an_outcome_that_it_ruled_out_is_counted():
    result = audit(cdfs("sound", 0.2), sure := cdfs("sure", 1e-9), cdfs("vague", 1e3))
    tasks = sure.sort("location", "target_end_date", "output_type_id")
    chances = np.diff(tasks["value"].to_numpy().reshape(-1, 10), prepend=0, append=1)
    outcome = (
        (tasks["observation"] > tasks["output_type_id"]).to_numpy().reshape(-1, 10).sum(axis=1)
    )
    given, scores = chances[np.arange(len(outcome)), outcome], result.tables["scores"]
    scores = scores.filter(model="sure")
    assert scores["rps"].to_numpy() == pytest.approx(
        rps_score(np.eye(11)[outcome], chances, onehot=True)
    )
    assert scores["log_score"].to_numpy() == pytest.approx(-np.log(given.clip(np.exp(-10))))
    capped = result.tables["adjusted"].filter(
        pl.col("reason").str.contains("log score"), group="all"
    )
    assert capped.filter(model="sure")["count"].item() == np.count_nonzero(given == 0) > 0
    assert result.tables["ranking"]["model", "metric"].rows() == [
        (model, "rps") for model in ("sound", "sure", "vague")
    ]
    assert [one.parts["model"] for one in result.findings if one.code == "no-skill"] == ["vague"]


def test_intervals_that_fail_one_group():
    narrow, truth = hub(24, coverage=np.resize([0.95, 0.7], N))
    result = audit(narrow, truth=truth, require="no-excess")
    held = (
        result.tables["scores"]
        .join(REGIONS, on="region")
        .group_by("kind")
        .agg(pl.mean("coverage_95"))
    )
    held = dict(held.rows())
    between = gap(result, metric="coverage_95")
    assert between["verdict"] == "exceeds" and result.passed is False
    assert (
        f"hold the truth {held['village']:.0%} of the time in regions with kind village, and "
        f"{held['town']:.0%} in regions with kind town"
    ) in finding(result, "gap")
    short = gap(result, "calibration_gaps", group="village")
    assert short["verdict"] == "exceeds"
    assert short["estimate"] == pytest.approx(held["village"] - 0.95, abs=1e-6)
    assert gap(result, "calibration_gaps", group="town")["verdict"] == "within"


def test_intervals_that_fail_everyone_take_enough_rounds_for_a_verdict():
    narrow, truth = hub(24, coverage=0.6)
    assert gap(audit(narrow, truth=truth), "calibration_gaps", group="all")["verdict"] == "exceeds"
    early = narrow.filter(pl.col("reference_date") < pl.min("reference_date") + timedelta(21))
    result = audit(early, truth=truth)
    assert "calibration_gaps" not in result.tables
    assert "in 3 rounds of forecasts" in finding(result, "low-coverage")


def test_small_counts_are_no_gap_in_coverage():
    forecasts, truth = hub(24, sizes=(500, 0.5))
    result = audit(forecasts.filter(pl.col("output_type_id").is_between(0.2, 0.8)), truth=truth)
    between = gap(result, metric="coverage_50")
    assert between["low"] > between["margin_high"] and between["verdict"] == "inconclusive"
    assert gap(result, "calibration_gaps", group="village")["verdict"] == "within"


def test_an_absurd_forecast_is_named_and_set_aside(tmp_path):
    first = pl.all_horizontal(
        pl.col("location") == "R01",
        pl.col("horizon") == 0,
        pl.col("reference_date") == pl.min("reference_date"),
    )
    slipped = SOUND.with_columns(value=pl.when(first).then(1e11).otherwise("value"))
    result, without = audit(slipped, out=tmp_path), audit(SOUND.filter(~first))
    assert result.tables["metrics"].equals(without.tables["metrics"])
    assert "is absurd: 100,000,000,000 for R01" in result.summary.splitlines()[0]
    usual = without.tables["scores"]["wis"]
    assert row(result, "absurd")["effect"] == pytest.approx(
        1e11 / (len(usual) + 1) / usual.mean(), rel=1e-4
    )
    assert row(result, "excluded", group="all")["count"] == 1
    with pytest.raises(InputError, match="absurd"):
        audit(slipped, require="no-excess")


def test_neither_a_surge_nor_a_neglected_group_is_absurd():
    surge = pl.when(pl.col("target_end_date") == SOUND["target_end_date"].max(), location="R01")
    truth = TRUTH.with_columns(observation=surge.then(1e9).otherwise("observation"))
    assert "absurd" not in audit(SOUND, truth=truth).tables
    result = audit(worse("model", 1e5, VILLAGE))
    assert "absurd" not in result.tables and gap(result, metric="wis")["verdict"] == "exceeds"


def test_regions_that_are_all_in_one_group(tmp_path):
    regions = REGIONS.with_columns(kind=pl.lit("town"))
    result = audit(SOUND, worse("other", 2), regions=regions, period="year", out=tmp_path)
    assert result.decision == "unsettled" and 'Nothing can be judged by "kind"' in result.summary
    assert result.tables["ranking"]["model"].to_list() == ["model", "other"]


def test_a_target_with_no_truth_is_no_fault_and_no_pass():
    both = SOUND, SOUND.with_columns(target=pl.lit("wk inc hosp"))
    assert audit(*both).decision == "unsettled"
    with pytest.raises(InputError, match='No forecast of "wk inc hosp" can be scored'):
        audit(*both, require="no-excess")


def test_a_population_in_thousands_makes_no_gap():
    regions = REGIONS.with_columns(
        population=pl.when(region="R01").then(100).otherwise("population")
    )
    result = audit(SOUND, regions=regions)
    assert row(result, "excluded", group="all")["reason"] == "an implausible population"
    assert 0.8 < gap(result, metric="wis")["estimate"] < 1.25


AGES = ["0-4", "5-17", "18-64", "65+"]


def by_age(table, regions):
    """The first series become the age groups of a few regions."""
    number = pl.col("location").str.slice(1).cast(int)
    return table.filter(number < 4 * regions).with_columns(
        age_group=(number % 4).replace_strict(dict(enumerate(AGES))),
        location=pl.format("R0{}", number // 4),
    )


def audit_ages(forecasts, truth, regions, **options):
    people = pl.DataFrame({"age_group": AGES, "population": [1e5, 2e5, 9e5, 3e5]})
    places = REGIONS.head(regions).drop("population").join(people, how="cross")
    usual = {"truth": by_age(truth, regions), "regions": places, "group": "age_group"}
    return audit(by_age(forecasts, regions), **usual | options)


@pytest.mark.parametrize(("regions", "rounds"), [(1, 56), (10, 16)])
def test_an_age_group_that_is_neglected_is_told_from_one_that_is_more_ill(
    regions, rounds, tmp_path
):
    forecasts, truth = hub(rounds, sizes=(20_000, 500, 3000, 3000), dispersion=100)
    oldest = pl.col("location").str.slice(1).cast(int) % 4 == 3
    models = pl.concat([forecasts, worse("neglects", 3, oldest, forecasts)])
    result = audit_ages(models, truth, regions, out=tmp_path)
    gaps = result.tables["gaps"]
    real = gaps.filter(pl.col("verdict").is_in(["exceeds", "differs"]))
    assert real["model", "group", "reference", "metric"].rows() == [
        ("neglects", "65+", "18-64", "typical_relative_loss")
    ]
    assert real["low"].item() < 3 < real["high"].item()
    assert gap(result, model="model", group="0-4", metric="wis")["estimate"] > 30
    infants = result.tables["scores"].filter(model="model", stratum="0-4")
    shown = gap(result, "metrics", model="model", group="0-4", metric="wis")
    assert shown["estimate"] == pytest.approx(infants["wis"].mean() / 1e5)
    assert shown["n"] == (rounds if regions == 1 else regions)


def test_the_noise_of_small_counts_is_no_fault_of_a_model():
    forecasts, truth = hub(56, sizes=(200, 20_000, 20_000, 20_000), dispersion=1e7)
    result = audit_ages(forecasts, truth, 1)
    infants = gap(result, group="0-4", metric="typical_relative_loss")
    assert infants["low"] > 3 and infants["verdict"] == "inconclusive"
    assert "the noise of small counts" in result.summary


def test_age_groups_with_no_baseline_pass_no_gate():
    forecasts, truth = hub(1)
    late = truth.filter(pl.col("target_end_date") >= forecasts["reference_date"].min())
    with pytest.raises(InputError, match="no baseline to compare them with"):
        audit_ages(forecasts, late, 10, require="no-excess")


def test_respinow_by_age_group(data):
    result = audit_forecasts(data / "respinow-hub", group="age_group", per_person=True)
    errors = result.tables["gaps"].filter(model="HZI-ODEmodel", metric="typical_relative_loss")
    assert errors["group"].to_list() == ["00-04", "05-14", "15-34", "60-79", "80+"]
    assert set(errors["reference"]) == {"35-59"} and errors["verdict"].null_count() == 0
    assert [one for one in result.findings if one.verdict == "warning" and one.blocks] == []
