"""Scores on the log scale, and of a cdf."""

import numpy as np
import polars as pl
import pytest
from helpers import row
from scipy.stats import norm
from scoringrules import quantile_score, rps_score
from small_waves import LEVELS, SOUND, TRUTH, audit, gap

from healthparity import InputError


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
