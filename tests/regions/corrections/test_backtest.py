"""Forecasts of a series before and after its correction, made from the past alone."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import row
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor, Ridge
from sklearn.metrics import mean_pinball_loss
from small_epidemic import LEVELS, SMALL, audit, one_region, quantile_forecasts, weekly_mean

from healthparity import InputError


def test_the_papers_protocol_against_a_loop_over_scikit_learn():
    _, deaths, population, fatality = one_region()
    result = audit(protocol="paper", start="2001-03-02", end="2001-05-30", train_days=30)
    series = (deaths.cumsum() / fatality)[60 + 22 : 150 + 22]
    test = range(33, 90 - 7)
    made = quantile_forecasts(series, 7, range(3, 33), test)
    losses = [
        mean_pinball_loss(series[40:], forecast, alpha=q)
        for q, forecast in zip(LEVELS, made, strict=True)
    ]
    assert row(result, "losses", region="S003", series="corrected")["loss"] == pytest.approx(
        np.mean(losses) / population, rel=1e-4
    )


def test_real_time_against_a_loop_over_scikit_learn():
    cases, _, population, _ = one_region()
    result, series, losses = audit(forecaster="quantile-regression"), weekly_mean(cases), []
    # Ten weeks train. Corrected values end 23 days early, which leaves 18 weekly origins.
    for origin in range(70, 220 - 23 - 7, 7):
        made = quantile_forecasts(series, 7, range(3, origin - 7), [origin])
        losses += [
            mean_pinball_loss([series[origin + 7]], f, alpha=q)
            for q, f in zip(LEVELS, made, strict=True)
        ]
    assert len(losses) == 3 * 18
    assert row(result, "losses", region="S003", series="reported")["loss"] == pytest.approx(
        np.mean(losses) / population
    )


def test_a_delay_lengthens_the_lead():
    _, deaths, _, fatality = one_region()
    corrected = audit().tables["corrected"].filter(region="S003")["corrected"].to_numpy()
    assert corrected[7:-23] == pytest.approx(weekly_mean(deaths)[30:] / fatality, rel=1e-5)
    known = 154 - 23
    made = quantile_forecasts(corrected, 30, range(3, known - 30), [known])
    result = audit(forecaster="quantile-regression", train_days=154)
    first = result.tables["forecasts"].filter(region="S003", series="corrected").row(0, named=True)
    assert [first["q05"], first["q50"], first["q95"]] == pytest.approx(np.ravel(made), rel=1e-6)


def smoothed(region):
    """It looks at the whole of what it is given, so it would leak if it were given the future."""
    return region["cases"] * region["deaths"].sum() / region["cases"].sum() * 70


@pytest.mark.parametrize("method", ["cfr-benchmark", "delay-cfr", "infection-dynamics", smoothed])
def test_later_data_never_change_a_real_time_forecast(method):
    before = audit(method=method, origins=3).tables["forecasts"]
    origin = before["origin"].unique().sort()[1]
    later = pl.col("date") >= origin
    altered = SMALL.counts.with_columns(
        pl.when(later).then(pl.col(c) * 3 + 1).otherwise(c).alias(c) for c in ("cases", "deaths")
    )
    after = audit(method=method, origins=3, counts=altered).tables["forecasts"]
    made_by_then = pl.col("origin") <= origin
    assert after.filter(made_by_then).equals(before.filter(made_by_then))
    assert not after.filter(~made_by_then, series="corrected").equals(
        before.filter(~made_by_then, series="corrected")
    )


def test_a_file_of_corrected_counts_needs_as_of_and_respects_it():
    tripled = SMALL.counts.select("region", "date", corrected=pl.col("cases") * 3)
    with pytest.raises(InputError, match="as_of"):
        audit(corrected=tripled)
    assert audit(corrected=tripled, protocol="paper").tables["changes"][
        "change"
    ].to_numpy() == pytest.approx(1)
    timely = tripled.with_columns(as_of="date")
    revised = tripled.with_columns(
        pl.col("corrected") * 2, as_of=pl.col("date").max() + timedelta(1)
    )
    expected = audit(method=lambda region: region["cases"] * 3).tables["forecasts"].drop("method")
    for table in (timely, pl.concat([timely, revised])):
        assert audit(corrected=table).tables["forecasts"].drop("method").equals(expected)


def test_forecasters():
    options = {"origins": 1, "train_days": 154, "jobs": 1, "counts": SMALL.counts.head(220 * 6)}
    ours, theirs = (
        audit(**options, **more).tables["losses"].filter(series="reported")
        for more in (
            {"forecaster": "quantile-regression"},
            {"forecaster": QuantileRegressor(alpha=0)},
        )
    )
    assert theirs["loss"].to_numpy() == pytest.approx(ours["loss"].to_numpy(), rel=1e-6)
    persistence = audit(**options, forecaster="persistence")
    assert (
        persistence.tables["losses"]
        .filter(series="reported")["loss"]
        .equals(ours["loss_persistence"])
    )
    assert row(persistence, "forecasts", region="S003", series="reported")["q50"] == pytest.approx(
        weekly_mean(one_region()[0])[153]
    )
    boosted = audit(
        **options, forecaster=GradientBoostingRegressor(loss="quantile", n_estimators=20)
    ).tables["forecasts"]
    assert (boosted["q05"] < boosted["q95"]).all()
    with pytest.raises(InputError, match="quantile"):
        audit(forecaster=Ridge())


def test_workers_and_row_order_change_nothing():
    expected = audit(method=["delay-cfr", "infection-dynamics"], origins=2, jobs=1).tables
    shuffled = {
        name: getattr(SMALL, name).sample(fraction=1, shuffle=True, seed=0)
        for name in ("counts", "regions")
    }
    found = audit(method=["delay-cfr", "infection-dynamics"], origins=2, jobs=2, **shuffled).tables
    assert [name for name in expected if not expected[name].equals(found[name])] == []


def test_a_value_cannot_be_known_before_its_day():
    early = SMALL.counts.select("region", "date", corrected="cases", as_of=pl.col("date").min())
    with pytest.raises(InputError, match="before the day counted"):
        audit(corrected=early)
