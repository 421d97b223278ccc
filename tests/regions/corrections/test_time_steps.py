"""The same simulated events, counted by day, by week and by month."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import row
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from healthparity import InputError, audit_corrections, correct, simulate_epidemic

# From Monday 1 January 2001 to Sunday 30 June 2002, which is whole weeks and whole months.
EPIDEMIC = simulate_epidemic(12, 546)
LEVELS = (0.05, 0.5, 0.95)
LABELS = {"daily": "%F", "weekly": "%G-W%V", "monthly": "%Y-%m"}


def by(step, daily=EPIDEMIC.counts):
    return daily.group_by(
        "region", pl.col("date").dt.strftime(LABELS[step]), maintain_order=True
    ).sum()


def corrected(counts, counts_are, method, **options):
    options |= {"regions": EPIDEMIC.regions, "counts_are": counts_are, "method": method}
    return correct(counts=counts, **options).tables["corrected"]


def audit(step, **options):
    usual = {"counts": by(step), "regions": EPIDEMIC.regions, "counts_are": step, "group": "kind"}
    return audit_corrections(**usual | options)


@pytest.mark.parametrize(
    ("method", "step"),
    [("cfr-benchmark", "weekly"), ("cfr-benchmark", "monthly"), ("delay-cfr", "weekly")],
)
def test_a_correction_does_not_depend_on_the_step(method, step):
    daily, coarse = (corrected(by(one), one, method) for one in ("daily", step))
    both = coarse.drop_nulls().join(daily, on=["region", "date"]).group_by("region").last()
    assert both["reported"].equals(both["reported_right"])
    assert both["corrected"].to_numpy() == pytest.approx(both["corrected_right"], rel=0.02)


@pytest.mark.parametrize("step", ["weekly", "monthly"])
def test_the_benchmark_recovers_the_true_infections(step):
    found = corrected(by(step), step, "cfr-benchmark").drop_nulls()
    last = found["date"].max()
    true = EPIDEMIC.truth.filter(pl.col("date") <= last)["cases"].sum()
    assert found.filter(date=last)["corrected"].sum() == pytest.approx(true, rel=0.03)


def test_a_trend_by_week_is_the_trend_by_day():
    two = EPIDEMIC.counts.filter(pl.col("region") < "S003", pl.col("date") <= date(2001, 7, 1))
    daily, weekly = (
        corrected(by(step, two), step, "infection-dynamics") for step in ("daily", "weekly")
    )
    for _, both in weekly.join(daily, on=["region", "date"]).group_by("region"):
        apart = both["corrected"] - both["corrected_right"]  # A trend has no level.
        assert len(both) == 26 and apart.std() < 0.1 * both["corrected"].std()


@pytest.mark.parametrize("method", ["delay-cfr", "infection-dynamics"])
def test_a_method_that_months_would_mislead_refuses_them(method):
    with pytest.raises(InputError, match=f"{method} cannot use monthly counts"):
        corrected(by("monthly"), "monthly", method)


@pytest.mark.parametrize(("step", "every"), [("weekly", "1w"), ("monthly", "1mo")])
def test_labels_dates_and_running_totals_are_read_alike(step, every):
    dated = EPIDEMIC.counts.group_by("region", pl.col("date").dt.truncate(every)).sum().sort("date")
    totals = dated.with_columns(pl.col("cases", "deaths").cum_sum().over("region"))
    expected = corrected(by(step), step, "cfr-benchmark")
    assert corrected(dated, step, "cfr-benchmark").equals(expected)
    assert corrected(totals, "cumulative", "cfr-benchmark").equals(expected)
    for counts in (dated, by(step)):
        with pytest.raises(InputError, match=f"apart, so .* not daily.\nUse --counts-are {step}"):
            corrected(counts, "daily", "cfr-benchmark")
    with pytest.raises(InputError, match="--counts-are daily"):
        corrected(EPIDEMIC.counts, step, "cfr-benchmark")
    with pytest.raises(InputError, match="so they are not running totals"):
        corrected(dated, "cumulative", "cfr-benchmark")


def test_regions_that_report_weekly_on_days_of_their_own_are_not_daily():
    weekday = pl.col("region").str.tail(1).cast(int) % 7 + 1
    with pytest.raises(InputError, match="a week apart"):
        corrected(
            EPIDEMIC.counts.filter(pl.col("date").dt.weekday() == weekday), "daily", "delay-cfr"
        )


def test_new_counts_under_a_publishers_headings_are_not_taken_for_totals():
    fips = pl.col("region").str.tail(2)
    states = by("weekly").select("date", "cases", "deaths", fips=fips, state="region")
    with pytest.raises(InputError, match="--counts-are weekly, and --column region"):
        correct(counts=states, counts_are="weekly", method="delay-cfr")
    found = correct(counts=states, counts_are="weekly", method="delay-cfr", column="region=fips")
    assert found.tables["correction_size"]["reported"].item() == EPIDEMIC.counts["cases"].sum()


def test_a_window_takes_only_whole_periods():
    found = corrected(
        by("monthly"), "monthly", "cfr-benchmark", start="2001-02-02", end="2001-06-29"
    )
    assert found["date"].unique().sort().to_list() == [
        date(2001, 3, 31),
        date(2001, 4, 30),
        date(2001, 5, 31),
    ]


def test_weekly_forecasts_against_a_loop_over_scikit_learn():
    """Week 55 has no count: it is not scored, and week 54 stands in for it as an input."""
    counts = by("weekly").filter(~((pl.col("region") == "S003") & (pl.col("date") == "2002-W04")))
    options = {"forecaster": "quantile-regression", "train_days": 54 * 7, "origins": 3}
    result = audit("weekly", counts=counts, method="none", horizon=2, **options)
    actual = by("weekly").filter(region="S003")["cases"].to_list()
    series, losses = [*actual[:55], actual[54], *actual[56:]], []
    for origin in (65, 76):  # The first origin, 54, forecasts week 55.
        lags = [series[week - 3 : week] for week in range(3, origin + 1)]
        fits = (
            QuantileRegressor(quantile=q, alpha=0).fit(lags[:-2], series[4:origin]) for q in LEVELS
        )
        largest = max(abs(series[week] - series[week - 2]) for week in range(4, origin))
        last = series[origin - 1]
        made = np.clip(
            sorted(fit.predict(lags[-1:]) for fit in fits), last - largest, last + largest
        )
        losses += [
            mean_pinball_loss([actual[origin + 1]], forecast, alpha=q)
            for q, forecast in zip(LEVELS, made, strict=True)
        ]
    people = EPIDEMIC.regions.filter(region="S003")["population"].item()
    assert row(result, "losses", region="S003")["loss"] == pytest.approx(np.mean(losses) / people)
    assert result.tables["forecasts"]["origin"].min() == date(2001, 1, 1) + timedelta(weeks=54)
    assert any("1 of 36 forecasts are not scored" in finding for finding in result.findings)
    assert "changes" not in result.tables and "2 weeks ahead" in result.about["Forecasts"]


def test_a_few_weeks_of_sparse_counts_give_no_wild_forecast():
    # The one change in a quiet series is a hundredfold, which a regression would repeat.
    cases = [0] * 33 + [1, 100] + [0] * 5
    weeks = pl.date_range(date(2024, 1, 7), date(2024, 10, 6), "1w", eager=True)
    counts = pl.concat(
        pl.DataFrame({"region": code, "date": weeks, "cases": cases}) for code in "AB"
    )
    regions = {"region": ["A", "B"], "population": [1000, 1000], "kind": ["x", "y"]}
    options = {"method": "none", "horizon": 1, "train_days": 35 * 7}
    pooled, own = (
        audit("weekly", counts=counts, regions=regions, forecaster=name, **options).tables[
            "forecasts"
        ]["q95"][0]
        for name in ("pooled", "quantile-regression")
    )
    assert pooled < own == pytest.approx(100 + 99)


def halved(region):
    """It looks at the whole of what it is given, so it would leak if it were given the future."""
    return region["cases"] * region["deaths"].sum() / region["cases"].sum() * 35


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ("weekly", {"method": ["cfr-benchmark", "delay-cfr", halved]}),
        ("weekly", {"method": "infection-dynamics", "regions": EPIDEMIC.regions.head(4)}),
        ("weekly", {"method": "none", "forecaster": "seasonal"}),
        ("monthly", {"method": "cfr-benchmark", "train_days": 430}),
    ],
)
def test_later_periods_never_change_a_forecast(step, options):
    options = options | {"horizon": 1, "origins": 3}
    before = audit(step, **options).tables["forecasts"]
    origin = before["origin"].unique().sort()[1]
    later = pl.col("date") >= origin
    altered = EPIDEMIC.counts.with_columns(
        pl.when(later).then(pl.col(c) * 3 + 1).otherwise(c).alias(c) for c in ("cases", "deaths")
    )
    after = audit(step, counts=by(step, altered), **options).tables["forecasts"]
    made_by_then = pl.col("origin") <= origin
    assert after.filter(made_by_then).equals(before.filter(made_by_then))
    # The seasonal forecaster looks a year back, and the alteration is not that old.
    assert after.equals(before) == (options.get("forecaster") == "seasonal")


def test_a_file_of_weekly_corrections_equals_the_function():
    weekly = by("weekly").with_columns(
        as_of=(pl.col("date") + "-7").str.to_date("%G-W%V-%u"), corrected=pl.col("cases") * 3
    )
    from_file, from_function = (
        audit("weekly", origins=2, **given).tables["forecasts"].drop("method")
        for given in ({"corrected": weekly}, {"method": lambda region: region["cases"] * 3})
    )
    assert from_file.equals(from_function)
    with pytest.raises(InputError, match="is weekly, and the counts are daily"):
        audit("daily", corrected=weekly)


def seasons(noise):
    """Eight years of months with one peak a year, in 40 places. `noise` is by place."""
    months = pl.date_range(date(2010, 1, 1), date(2017, 12, 1), "1mo", eager=True)
    shape = 100 * np.exp(2 * np.cos(2 * np.pi * np.arange(96) / 12))
    cases = shape * np.exp(noise[:, None] * np.random.default_rng(0).normal(size=(40, 96)))
    places = np.repeat([f"P{i:02}" for i in range(40)], 96)
    return pl.DataFrame(
        {"district": places, "month": months.gather(np.tile(range(96), 40))}
    ).with_columns(n=cases.round().ravel())


def audit_seasons(counts, **options):
    column = {"region": "district", "date": "month", "cases": "n"}
    return audit_corrections(counts=counts, column=column, counts_are="monthly", **options)


def test_the_seasonal_forecaster_is_the_median_of_five_years_and_beats_persistence():
    counts = seasons(np.full(40, 0.1))
    result = audit_seasons(counts, method="none", forecaster="seasonal")
    made = result.tables["forecasts"].filter(region="P07", horizon=2).row(-1, named=True)
    assert made["origin"] == date(2017, 10, 1)
    novembers = counts.filter(pl.col("month").dt.month() == 11, district="P07")["n"]
    assert made["q50"] == novembers[2:7].median()
    assert next(f for f in result.findings if f.code == "against-persistence").parts["ratio"] < 0.5
    # With no populations, errors in cases get no verdict.
    assert set(result.tables["gaps"].drop_nulls("verdict")["metric"]) == {"relative_loss"}


def test_a_series_with_its_own_populations_and_no_deaths():
    counts = seasons(np.repeat([0.1, 0.6], 20)).with_columns(
        population=pl.when(district="P00").then(50).otherwise(50_000),
        kind=pl.when(pl.col("district") < "P20")
        .then(pl.lit("steady"))
        .otherwise(pl.lit("erratic")),
    )
    for deaths in (counts, counts.with_columns(deaths=0)):
        with pytest.raises(InputError, match=r"needs deaths(.|\n)*--method none"):
            audit_seasons(deaths)
    result = audit_seasons(counts, method="none", group="kind", reference="kind=steady", horizon=1)
    assert row(result, "gaps", metric="pinball")["verdict"] == "exceeds"
    assert result.tables["excluded_regions"].select("region", "reason").rows() == [
        ("P00", "an implausible population")
    ]


def test_a_line_list_is_summed_or_counted_on_request():
    counts = EPIDEMIC.counts.filter(pl.col("date") < date(2001, 3, 1), pl.col("region") < "S003")
    parts = pl.concat(
        [
            counts.with_columns(pl.col("cases", "deaths") // 2),
            counts.with_columns((pl.col("cases", "deaths") + 1) // 2),
        ]
    )
    expected = corrected(counts, "daily", "delay-cfr")
    assert corrected(parts, "daily", "delay-cfr", line_list="sum").equals(expected)
    with pytest.raises(InputError, match="--line-list sum"):
        corrected(parts, "daily", "delay-cfr")
    one_each = counts[np.repeat(np.arange(len(counts)), counts["cases"])].select("region", "date")
    found = corrected(one_each, "daily", lambda region: region["cases"], line_list="count")
    assert found["reported"].equals(expected["reported"])
    with pytest.raises(InputError, match="--line-list count"):
        corrected(one_each, "daily", "delay-cfr")


@pytest.mark.parametrize(
    ("name", "step", "regions"),
    [("laos_weekly.csv", "weekly", 18), ("vietnam_monthly.csv", "monthly", 57)],
)
def test_real_surveillance_series_as_published(data, name, step, regions):
    options = {"group": "mean_cases:q2", "method": "none", "horizon": 1}
    result = audit_corrections(counts=data / "surveillance" / name, counts_are=step, **options)
    assert len(result.tables["regions"]) + len(result.tables["excluded_regions"]) == regions
    raw = pl.read_csv(data / "surveillance" / name).filter(
        pl.col("location").is_in(result.tables["regions"]["region"].implode())
    )
    assert result.tables["corrected"]["reported"].sum() == raw["disease_cases"].sum()
