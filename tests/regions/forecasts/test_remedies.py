"""Remedies for forecasts: they know only the past, and the advice on them is right."""

from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
import small_waves
from helpers import row
from small_waves import REGIONS, N, hub

from healthparity import InputError
from healthparity.regions.forecasts.remedies.ensemble import weighted_median
from healthparity.stats.conformal import conformal_margins, with_margins

SOUND, TRUTH = hub(20)
audit = partial(small_waves.audit, truth=TRUTH)
MADE = pl.col("model").is_in(["model+conformal", "other+conformal", "remedy-ensemble"])


def noisy(name, sd, seed):
    """Each forecast is moved by a factor of its own."""
    factors = np.random.default_rng(seed).lognormal(0, sd, len(SOUND) // 5).repeat(5)
    ordered = SOUND.sort("location", "reference_date", "horizon", "output_type_id")
    return ordered.with_columns(model_id=pl.lit(name), value=pl.col("value") * factors)


def test_conformal_mends_intervals_that_are_too_narrow_for_one_group(tmp_path):
    narrow, truth = hub(20, coverage=np.resize([0.95, 0.65], N))
    result = audit(narrow, truth=truth, remedy="conformal", out=tmp_path)
    scores = result.tables["scores"].join(REGIONS, on="region")
    held = scores.group_by("model", "kind").agg(pl.mean("coverage_95"))
    held = {(model, kind): share for model, kind, share in held.rows()}
    assert held["model", "village"] < 0.7
    assert held["model+conformal", "village"] == pytest.approx(0.95, abs=0.03)
    assert held["model+conformal", "town"] == pytest.approx(0.95, abs=0.03)
    effect = row(result, "remedy_effects", group="village")
    assert effect["coverage_after"] == pytest.approx(held["model+conformal", "village"], abs=1e-6)
    assert row(result, "recommendation")["remedy"] == "conformal"
    assert "\nUse the conformal remedy for the forecasts of" in result.summary
    assert "What we recommend" in (tmp_path / "report.html").read_text("utf-8")

    # Trying it changes nothing that is said of the model itself.
    without = audit(narrow, truth=truth)
    assert result.tables["gaps"].filter(~MADE).equals(without.tables["gaps"])
    assert (result.decision, result.tally) == (without.decision, without.tally)


def test_a_shortfall_that_is_left_is_told_with_the_group_to_put_first():
    # Each half learns one margin, and can miss a fifth of its villages' truths yet only 5% of all.
    village = np.arange(N) % 4 == 0
    narrow, truth = hub(20, coverage=np.where(village, 0.55, 0.95))
    regions = REGIONS.with_columns(
        kind=np.where(village, "village", "town"), half=pl.int_range(N) < N // 2
    )
    result = audit(narrow, truth=truth, regions=regions, group=["half", "kind"], remedy="conformal")
    assert row(result, "remedy_effects", group="village")["coverage_after"] < 0.9
    assert "; try it with kind as the first --group" in result.summary


def test_a_shortfall_in_a_few_regions_is_not_denied():
    few = np.arange(N) < 6
    narrow, truth = hub(20, coverage=np.where(few, 0.7, 0.95))
    regions = REGIONS.with_columns(kind=np.where(few, "island", "town"))
    advice = row(audit(narrow, truth=truth, regions=regions, remedy="conformal"), "recommendation")
    assert advice["remedy"] == "none"
    assert advice["evidence"].endswith("kind island, which are too few to go by")


def test_a_sound_model_is_left_alone():
    result = audit(SOUND, noisy("other", 0.6, 1), remedy="both")
    advice = result.tables["recommendation"].filter(model="model")
    assert advice["tried", "remedy"].rows() == [("conformal", "none"), ("ensemble", "none")]
    assert "Do not use the ensemble" in result.summary and "single model, model" in result.summary
    # The weights find the sound model, which an equal share would spoil far more.
    ensemble = result.tables["scores"].filter(model="remedy-ensemble")
    sound = result.tables["scores"].filter(model="model")
    late, first = pl.col("origin") > pl.col("origin").median(), pl.col("origin") == pl.min("origin")
    ratios = [ensemble.filter(w)["wis"].sum() / sound.filter(w)["wis"].sum() for w in (late, first)]
    assert ratios[0] < 1.1 and ratios[1] > 1.3


def test_an_ensemble_of_models_that_err_apart_is_advised():
    result = audit(*(noisy(f"m{i}", 0.4, i) for i in range(3)), remedy="ensemble")
    assert row(result, "recommendation")["remedy"] == "ensemble"
    assert row(result, "remedy_effects", group="all")["high"] < 0.95
    # Noise has moved the intervals without widening them, which a median only partly undoes.
    assert row(result, "remedy_effects", group="all")["coverage_after"] < 0.9
    assert row(result, "recommendation")["evidence"].endswith("which is still too low")


@pytest.mark.parametrize("vintages", [False, True])
def test_later_data_never_change_an_earlier_forecast(vintages):
    models = pl.concat([SOUND, noisy("other", 0.3, 1)]).filter(pl.col("horizon") < 2)
    day, date = SOUND["reference_date"].min() + timedelta(7 * 8), pl.col("target_end_date")
    truth, unseen = TRUTH, date >= day
    if vintages:  # Each week comes out nine days late, and is revised three weeks after that.
        first = TRUTH.with_columns(pl.col("observation") * 0.8, as_of=date + timedelta(9))
        truth = pl.concat([first, TRUTH.with_columns(as_of=date + timedelta(30))])
        unseen = pl.col("as_of") > day

    def made(forecasts, truth):
        """A forecast's width and median do not depend on the truth that it is scored against."""
        scores = audit(forecasts, truth=truth, remedy="both").tables["scores"]
        scores = scores.filter(MADE, pl.col("origin") <= day)
        assert scores.filter(origin=day)["model"].n_unique() == 3
        return scores.select("dispersion", pl.col("error") + pl.col("observed")).to_numpy()

    def tripled(where):
        return truth.with_columns(pl.col("observation") * pl.when(where).then(3).otherwise(1))

    expected = made(models, truth)
    assert made(models.filter(pl.col("reference_date") <= day), tripled(unseen)) == pytest.approx(
        expected
    )
    latest = pl.col("as_of") == day - timedelta(5) if vintages else date == day - timedelta(7)
    assert made(models, tripled(latest)) != pytest.approx(expected)


def test_a_remedy_with_nothing_to_work_on():
    early = SOUND.filter(pl.col("reference_date") < pl.min("reference_date") + timedelta(14))
    assert "too few earlier forecasts" in audit(early, remedy="conformal").summary
    with pytest.raises(InputError, match="needs two models"):
        audit(early, remedy="ensemble")


def test_conformal_intervals_hold_their_share_of_new_outcomes():
    random, levels = np.random.default_rng(0), np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    sizes = random.lognormal(3, 1, (40_000, 1))
    quantiles, observed = (
        sizes * [0.9, 0.97, 1, 1.03, 1.1],
        sizes[:, 0] * random.gamma(9, 1 / 9, 40_000),
    )
    quantiles[::3, [1, 3]] = np.nan
    new = with_margins(quantiles, conformal_margins(quantiles[:20_000], observed[:20_000], levels))
    new, observed = new[20_001::3], observed[20_001::3]
    assert np.isnan(new[:, [1, 3]]).all()
    assert np.mean((new[:, 0] <= observed) & (observed <= new[:, 4])) == pytest.approx(
        0.9, abs=0.015
    )


def test_the_weighted_median():
    values = np.random.default_rng(0).normal(size=(50, 4, 3))
    values[::2, 1] = np.nan
    assert weighted_median(values, np.ones(4)) == pytest.approx(np.nanmedian(values, axis=1))
    pair, weights = values[:, 2:], np.array([1.0, 3.0])
    assert weighted_median(pair, weights) == pytest.approx(np.average(pair, 1, weights))
