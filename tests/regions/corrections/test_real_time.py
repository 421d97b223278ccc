"""Origins across the window, the pooled forecaster, and what the audit makes of them."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import finding, row
from sklearn.linear_model import QuantileRegressor

from healthparity import InputError, audit_corrections, simulate_epidemic

EPIDEMIC = simulate_epidemic(45, 546)
SMALL = simulate_epidemic(16, 220)
LEVELS = (0.05, 0.5, 0.95)


def audit(epidemic=EPIDEMIC, **options):
    usual = {"counts": epidemic.counts, "regions": epidemic.regions, "counts_are": "daily"}
    usual |= {"group": "kind", "horizon": 7, "method": "none", "jobs": 1}
    return audit_corrections(**usual | options)


def larger_where_urban(region):
    urban = EPIDEMIC.regions.filter(region=region["region"][0])["kind"].item() == "Urban"
    return region["cases"] * (3 if urban else 1.5)


@pytest.fixture(scope="module")
def plain():
    """An audit, and each of its forecasts scored afresh."""
    result = audit()
    means = EPIDEMIC.counts.select(
        "region",
        origin=pl.col("date") - pl.duration(days=7),
        observed=pl.col("cases").rolling_mean(7).over("region"),
    )
    made = result.tables["forecasts"].join(means, on=["region", "origin"])
    misses = {q: pl.col("observed") - pl.col(f"q{100 * q:02.0f}") for q in LEVELS}
    loss = pl.mean_horizontal(pl.max_horizontal(q * e, (q - 1) * e) for q, e in misses.items())
    return result, made.join(EPIDEMIC.regions, on="region").with_columns(
        loss=loss / pl.col("population"),
        cases=pl.col("observed") / pl.col("population"),
        covered=pl.col("observed").is_between("q05", "q95"),
    )


def test_the_pooled_forecast_against_scikit_learn(plain):
    _, made = plain
    origin = made["origin"].max()
    last = (origin - date(2001, 1, 1)).days - 1
    daily = EPIDEMIC.counts["cases"].to_numpy().reshape(45, -1)
    states, people = EPIDEMIC.regions["state"].to_numpy(), EPIDEMIC.regions["population"].to_numpy()
    together = states[:, None] == states

    def week(day):
        return daily[:, day - 6 : day + 1].sum(axis=1)

    def features(day):
        own = [np.log1p(week(day - 7 * back)) for back in range(3)]
        state = [np.log1p(together @ week(day - 7 * back)) for back in range(3)]
        growths = np.clip([*-np.diff(own, axis=0), *-np.diff(state, axis=0)], -1, 1)
        expected = together @ week(day) * people / (together @ people)
        return np.column_stack([*growths, own[0] - np.log1p(expected), (1 + week(day)) ** -0.5])

    days = [last - 8 - 7 * back for back in range(26)]
    x = np.vstack([features(day) for day in days])
    y = np.concatenate([np.log1p(week(day + 8)) - np.log1p(week(day)) for day in days])
    fits = [QuantileRegressor(quantile=q, alpha=0).fit(x, y) for q in LEVELS]
    growth = np.sort([fit.predict(features(last)) for fit in fits], axis=0)
    expected = np.expm1(np.log1p(week(last)) + growth - np.median(growth[1]) / 2) / 7
    found = made.filter(origin=origin).sort("region").select("q05", "q50", "q95").to_numpy()
    assert found == pytest.approx(expected.T, rel=1e-5)


def test_skill_coverage_and_ratios_over_time_by_brute_force(plain):
    result, made = plain
    remote, urban = (made.filter(kind=kind) for kind in ("Remote", "Urban"))
    for name, expected in (
        ("coverage_90", remote["covered"].mean()),
        ("loss_per_case", remote["loss"].sum() / remote["cases"].sum()),
    ):
        assert row(result, "metrics", group="Remote", metric=name)["estimate"] == pytest.approx(
            expected
        )
    origins = made["origin"].unique().sort()
    assert (len(origins), origins[0], origins[-1]) == (24, date(2001, 3, 12), date(2002, 6, 17))
    own, theirs = (one.filter(origin=origins[5]) for one in (remote, urban))
    then = row(result, "ratios_over_time", group="Remote", date=origins[5])
    assert then["ratio"] == pytest.approx(own["loss"].mean() / theirs["loss"].mean())
    incidence = own["cases"].mean() / theirs["cases"].mean()
    assert then["ratio_per_case"] == pytest.approx(then["ratio"] / incidence)
    half = row(result, "robustness", group="Remote", check="in the first half of the time")
    early = pl.col("origin") <= date.fromisoformat(half["note"][-10:])
    assert half["estimate"] == pytest.approx(
        remote.filter(early)["loss"].mean() / urban.filter(early)["loss"].mean()
    )
    assert finding(result, "against-persistence").parts["ratio"] < 0.9
    assert "15 states, and 8 periods" in result.about["Intervals allow for"]


def test_the_regression_on_shares_allows_for_states():
    state = EPIDEMIC.regions["state"].rank("dense").to_numpy().astype(int)
    share, factor = np.random.default_rng(0).uniform(0.2, 0.8, (2, 16))[:, state]
    regions = EPIDEMIC.regions.select("region", "state", "kind", population=pl.Series(1e5 / factor))
    regions = regions.with_columns(pl.col("population").round(), share_a=share / 2)
    result = audit(regions=regions, origins=6)
    x = sm.add_constant(np.column_stack([5 * share, np.log2(regions["population"])]))
    model = sm.GLM(
        result.tables["losses"]["loss"].to_numpy(), x, sm.families.Gamma(sm.families.links.Log())
    )
    sandwich = model.fit(cov_type="cluster", cov_kwds={"groups": state}).bse[1]
    term = row(result, "regression", term="a share, 10 points more")
    assert 1 <= np.log(term["high"] / term["estimate"]) / (2.145 * sandwich) < 1.6


def test_a_gap_that_is_only_incidence_is_told_as_such():
    fewer = pl.when(kind="Remote").then(pl.col("population") // 3).otherwise("population")
    result = audit(regions=EPIDEMIC.regions.select("region", "kind", population=fewer))
    gap = finding(result, "gap")
    assert gap.parts["estimate"] > 2.5 and "explains most of it" in gap
    assert "per case" in result.summary and "relative to persistence" in result.summary
    assert row(result, "gaps", group="Remote", metric="loss_per_case")["estimate"] < 1.25


def test_a_gap_of_one_season_names_it_and_does_not_outlast_a_reversal():
    surge = (pl.col("kind") == "Remote") == (pl.col("date") < date(2001, 11, 1))
    counts = EPIDEMIC.counts.join(EPIDEMIC.regions.select("region", "kind"), on="region")
    counts = counts.select(
        "region", "date", cases=pl.when(surge).then(3).otherwise(1) * pl.col("cases")
    )
    season, whole = audit(counts=counts, end="2001-10-15"), audit(counts=counts)
    assert finding(season, "gap").startswith("From 2001-03-12 to 2001-10-08, ")
    assert "2001-03-12 to 2001-10-08 only" in season.summary and "only:" not in whole.summary
    assert row(whole, "gaps", group="Remote", metric="pinball")["verdict"] == "inconclusive"
    assert row(whole, "robustness", group="Remote", check="as reported")["fragile"]


def test_ratios_that_come_closer_are_not_good_news_if_every_error_rose():
    fewer = pl.when(kind="Urban").then("population").otherwise(pl.col("population") // 2)
    regions = EPIDEMIC.regions.select("region", "kind", population=fewer)
    result = audit(regions=regions, method=larger_where_urban, origins=8)
    assert (
        "2 closer to 1" in (moved := finding(result, "ratios-moved")) and "both sides rose" in moved
    )
    assert "it rises in every group" in finding(result, "errors-changed")
    assert "error per case by" in result.summary and "parity" in result.summary
    for group, factor in (("Urban", 3), ("Rural", 1.5)):
        assert row(result, "error_changes", group=group)["estimate"] == pytest.approx(
            factor, rel=0.1
        )


def test_regions_with_few_deaths_are_scored_and_the_rest_are_named():
    counts = SMALL.counts.with_columns(deaths=pl.when(region="S002").then(0).otherwise("deaths"))
    result = audit(
        SMALL, counts=counts.filter(pl.col("region") != "S001"), method="cfr-benchmark", origins=3
    )
    assert result.tables["excluded_regions"]["region"].to_list() == ["S001"]
    assert "(Simulated district 1)" in finding(result, "not-scored")


def test_a_trend_takes_a_region_from_the_origin_at_which_it_has_deaths_enough():
    early = (pl.col("region") == "S002") & (pl.col("date") < date(2001, 4, 1))
    counts = SMALL.counts.with_columns(deaths=pl.when(early).then(0).otherwise("deaths"))
    result = audit(SMALL, counts=counts, method="infection-dynamics", origins=3)
    made = result.tables["forecasts"].filter(region="S002", series="corrected")
    assert len(made) == 2 and "too few deaths by the origin (1)" in finding(
        result, "origins-skipped"
    )
    # Its reported cases are scored at the same two origins, so that the change is paired.
    ratios = result.tables["ratios_over_time"].pivot("series", index=["group", "date"], values="n")
    assert ratios["reported"].equals(ratios["corrected"])


@pytest.mark.parametrize("forecaster", ["pooled", "quantile-regression", "persistence"])
def test_who_reports_later_never_changes_an_earlier_forecast(forecaster):
    """One region stops, and one that had no case is never listed. Both are then left out."""
    later = pl.col("date") >= date(2001, 6, 1)
    counts = SMALL.counts.with_columns(
        pl.when((pl.col("region") == "S002") & ~later).then(0).otherwise(c).alias(c)
        for c in ("cases", "deaths")
    )
    cut = counts.filter(pl.col("region") != "S002", (pl.col("region") != "S003") | ~later)
    options = {"method": ["cfr-benchmark", "delay-cfr"], "forecaster": forecaster, "origins": 3}
    before, after = (
        audit(SMALL, counts=one, **options)
        .tables["forecasts"]
        .filter(pl.col("origin") < date(2001, 6, 1), ~pl.col("region").is_in(["S002", "S003"]))
        for one in (counts, cut)
    )
    assert len(before) == 14 * 2 * 4 and after.equals(before)


def test_the_papers_protocol_has_no_pooled_forecaster():
    with pytest.raises(InputError, match="Leave out --protocol paper"):
        audit(SMALL, protocol="paper", forecaster="pooled")


@pytest.mark.long
def test_the_default_forecaster_on_two_years_of_counties(data):
    result = audit_corrections(
        counts=[data / f"counties/us-counties-{year}.csv.gz" for year in (2020, 2021)],
        regions=data / "counties/cc-est2019-alldata.csv.gz",
        method="none",
    )
    overall = result.tables["metrics"].filter(attribute="overall")
    assert overall.filter(metric="relative_loss")["estimate"].max() < 0.9
    assert overall.filter(metric="coverage_90")["estimate"].mean() >= 0.85
    assert len(result.tables["regions"].filter(majority="American Indian")) == 30


def test_forecasts_with_no_corrected_value_to_meet_are_counted():
    ends_early = (pl.col("region") == "S002") & (pl.col("date") > date(2001, 7, 1))
    own = SMALL.counts.filter(~ends_early).select("region", "date", corrected="cases", as_of="date")
    result = audit(SMALL, corrected=own, method=(), origins=3)
    assert "at 1 of their 48 origins: no corrected value" in finding(result, "origins-skipped")


def test_a_region_that_starts_late_is_grouped_by_its_own_first_weeks():
    weekly = EPIDEMIC.counts.group_by("region", pl.col("date").dt.truncate("1w")).sum()
    late = weekly.filter((pl.col("region") != "S002") | (pl.col("date") >= date(2001, 9, 1)))
    result = audit(counts=late, counts_are="weekly", regions=(), group=(), horizon=1, origins=4)
    assert set(result.tables["regions"]["mean_cases:q2"]) == {"Q1", "Q2"}
    assert len(result.tables["regions"]) == 45
