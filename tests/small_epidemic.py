"""A small simulated epidemic, whose truth is known, and its audit."""

import polars as pl
from sklearn.linear_model import QuantileRegressor

from healthparity import audit_corrections, simulate_epidemic

SMALL = simulate_epidemic(24, 220)
LEVELS = (0.05, 0.5, 0.95)


def audit(epidemic=SMALL, **options):
    usual = {
        "counts": epidemic.counts,
        "regions": epidemic.regions,
        "counts_are": "daily",
        "group": "kind",
        "horizon": 7,
    }
    return audit_corrections(**usual | options)


def one_region(code="S003"):
    counts, about = SMALL.counts.filter(region=code), SMALL.regions.filter(region=code)
    ages = about.select(pl.selectors.starts_with("age_")).to_numpy()[0]
    fatality = (
        ages @ [0, 0.0012, 0.0009, 0.0039, 0.0142, 0.0474, 0.083] / ages.sum() / 0.0082723 * 0.015
    )
    return counts["cases"].to_numpy(), counts["deaths"].to_numpy(), about["population"][0], fatality


def weekly_mean(daily):
    return pl.Series(daily).rolling_mean(7, min_samples=1).to_numpy()


def quantile_forecasts(series, lead, train, predict):
    def lags(days):
        return [[series[d - 1], series[d - 2], series[d - 3]] for d in days]

    fits = (
        QuantileRegressor(quantile=q, alpha=0).fit(lags(train), [series[d + lead] for d in train])
        for q in LEVELS
    )
    return [fit.predict(lags(predict)) for fit in fits]
