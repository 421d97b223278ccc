"""Correction audits of simulated epidemics, whose truth is known."""

import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import at_most_about, row
from scipy import stats
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor, Ridge
from sklearn.metrics import mean_pinball_loss

from healthparity import InputError, audit_corrections, correct, simulate_epidemic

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


def test_under_reported_deaths_look_like_lower_error_and_are_worse_against_the_truth():
    epidemic = simulate_epidemic(160, 400, remote_deaths_reported=0.5, seed=1)
    # With the benchmark's delay, it takes several of these waves to learn to forecast one.
    options = {"forecaster": "quantile-regression", "train_days": 280}
    result = audit(epidemic, truth=epidemic.truth, **options)
    itself, truth = (row(result, name, group="Remote") for name in ("changes", "truth_changes"))
    assert itself["high"] < 1 < truth["low"]
    assert itself["ratio_corrected"] < 0.8 and truth["ratio_corrected"] > 1.25
    remote, urban = (
        row(result, "correction_size", group=kind)["multiplier"] for kind in ("Remote", "Urban")
    )
    assert remote / urban == pytest.approx(0.5, abs=0.03)
    assert "against the true infections" in result.findings[0]
    for findings in (result.findings, audit(epidemic, **options).findings):
        assert not re.search("improve|better|fairer|more fair", " ".join(findings))


@pytest.mark.simulation
def test_random_labels_raise_few_false_alarms():
    random, runs, gaps, changes = np.random.default_rng(2), 0, 0, 0
    for seed in range(120):
        epidemic = simulate_epidemic(80, 200, seed=seed)
        labels = random.choice(["a", "b", "c"], 80, p=[0.6, 0.2, 0.2])
        result = audit(
            epidemic, regions=epidemic.regions.with_columns(kind=labels).drop("state"), origins=3
        )
        runs += 1
        gaps += result.tables["gaps"]["verdict"].is_in(["exceeds", "differs"]).any()
        changes += result.tables["changes"]["moved"].any()
    assert at_most_about(gaps, runs) and at_most_about(changes, runs)


@pytest.fixture(scope="module")
def larger():
    epidemic = simulate_epidemic(120, 260, remote_deaths_reported=0.7)
    share = np.random.default_rng(0).random(120)
    # With no states and few periods, regions are the independent units.
    regions = epidemic.regions.with_columns(share_a=share / 2, share_b=1 - share / 2).drop("state")
    result = audit(epidemic, regions=regions)
    losses = result.tables["losses"].pivot("series", index="region", values="loss")
    return result, losses.join(
        result.tables["regions"], on="region", maintain_order="left"
    ).with_columns(share=share / 2)


def test_ratios_and_changes_follow_the_stated_formulas(larger):
    result, losses = larger
    own, theirs = (losses.filter(kind=kind) for kind in ("Remote", "Urban"))

    def interval(estimate, variance_of, gradients=(0, 0)):
        larger = max(variance_of(own), variance_of(theirs))
        variance = larger / len(own) + variance_of(theirs) / len(theirs)
        t2, g = stats.t.ppf(0.975, len(own) - 1) ** 2, np.array([0, *gradients])
        distance = t2 * g / 2 + np.sqrt((t2 * g / 2) ** 2 + t2 * variance)
        return estimate * np.exp(np.array([0, -1, 1]) * distance)

    a, b = (
        2 * stats.skew(x) * stats.variation(x) / len(x)
        for x in (own["corrected"].to_numpy(), theirs["corrected"].to_numpy())
    )
    gradients = max(-a, b, 0), max(a, -b, 0)
    before, after = (own[s].mean() / theirs[s].mean() for s in ("reported", "corrected"))
    gap = row(result, "gaps", group="Remote", series="corrected", metric="pinball")
    assert [gap[c] for c in ("estimate", "low", "high")] == pytest.approx(
        interval(after, lambda g: g["corrected"].var() / g["corrected"].mean() ** 2, gradients)
    )
    change = row(result, "changes", group="Remote")
    paired = interval(
        after / before,
        lambda g: (
            g["corrected"] / g["corrected"].mean() - g["reported"] / g["reported"].mean()
        ).var(),
    )
    assert [change[c] for c in ("change", "low", "high")] == pytest.approx(paired)


def test_each_robustness_check_by_brute_force(larger):
    result, losses = larger
    table = result.tables["robustness"].filter(finding="ratio", series="corrected", group="Remote")
    checks = dict(table.select("check", "estimate").rows())

    def ratio(frame, statistic):
        own, theirs = (
            frame.filter(kind=kind).select(statistic).item() for kind in ("Remote", "Urban")
        )
        return own / theirs

    loss = pl.col("corrected")
    assert checks["by medians"] == pytest.approx(ratio(losses, loss.median()))
    assert checks["in raw counts"] == pytest.approx(
        ratio(losses, (loss * pl.col("population")).mean())
    )
    without = [
        ratio(losses.filter(pl.col("region") != code), loss.mean()) for code in losses["region"]
    ]
    assert checks["as reported"] < 1
    assert checks["without the most influential region"] == pytest.approx(max(without))
    fifths = losses.with_columns(fifth=(pl.col("population").rank() - 1) // 24)
    expected = fifths.filter(kind="Urban").group_by("fifth").agg(expected=loss.mean())
    like = fifths.filter(kind="Remote").join(expected, on="fifth")
    assert checks["among regions of like size"] == pytest.approx(
        like["corrected"].sum() / like["expected"].sum()
    )


@pytest.mark.parametrize(("protocol", "outcome"), [("realtime", "expected"), ("paper", "flips")])
def test_a_flip_in_raw_counts_is_fragile_only_in_the_papers_protocol(protocol, outcome):
    epidemic = simulate_epidemic(120, 260)
    rank = pl.col("population").rank()
    regions = epidemic.regions.with_columns(
        kind=pl.when(rank <= 40).then(pl.lit("small")).otherwise(pl.lit("large"))
    )
    result = audit(epidemic, regions=regions, protocol=protocol, method="delay-cfr")
    check = row(result, "robustness", finding="ratio", series="corrected", check="in raw counts")
    assert check["result"] == outcome and check["fragile"] == (protocol == "paper")
    assert any("fragile" in finding for finding in result.findings) == check["fragile"]


def test_the_regression_on_shares_agrees_with_statsmodels(larger):
    result, losses = larger
    x = sm.add_constant(np.column_stack([10 * losses["share"], np.log2(losses["population"])]))
    y = losses["reported"].to_numpy()
    fit = sm.GLM(y, x, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12)
    # With a log link the gamma weights are constant, so the sandwich is that of a linear model.
    se = sm.OLS(x @ fit.params + y / fit.mu - 1, x).fit(cov_type="HC3").bse[1]
    term = row(result, "regression", series="reported", term="a share, 10 points more")
    assert np.log([term["estimate"], term["high"]]) == pytest.approx(
        [fit.params[1], fit.params[1] + stats.t.ppf(0.975, 117) * se], abs=1e-6
    )


def test_delay_cfr_by_brute_force():
    cases, deaths, *_ = one_region()
    result = correct(
        counts=SMALL.counts, regions=SMALL.regions, counts_are="daily", method="delay-cfr"
    )
    daily = np.diff(result.tables["corrected"].filter(region="S003")["corrected"], prepend=0)
    delay = stats.lognorm(np.sqrt(2 * np.log(13 / 9.1)), scale=9.1)
    assert delay.mean() == pytest.approx(13)
    known = np.convolve(cases, np.diff(delay.cdf(np.arange(221))))
    for day in (80, 150, 219):
        window = slice(day - 27, day + 1)
        assert daily[day] == pytest.approx(
            cases[day] / min(1, 0.014 * known[window].sum() / deaths[window].sum())
        )


def test_delay_cfr_reads_running_totals_as_daily_counts_unless_they_start_midway():
    def corrected(counts, counts_are):
        result = correct(
            counts=counts, regions=SMALL.regions, counts_are=counts_are, method="delay-cfr"
        )
        return result.tables["corrected"], "mid-epidemic" in str(result.record.assumptions)

    day = pl.col("date").rank("dense")
    lone_case = pl.when(day > 40).then("cases").otherwise((day == 1).cast(int))
    for daily in (SMALL.counts, SMALL.counts.with_columns(cases=lone_case)):
        totals = daily.with_columns(pl.col("cases", "deaths").cum_sum().over("region"))
        found, midway = corrected(totals, "cumulative")
        assert found.equals(corrected(daily, "daily")[0]) and not midway
    assert corrected(totals.filter(day > 150), "cumulative")[1]


def test_delay_cfr_borrows_from_the_state_where_there_are_no_deaths():
    counts = SMALL.counts.with_columns(deaths=pl.when(region="S003").then(0).otherwise("deaths"))
    final = [
        correct(counts=table, regions=SMALL.regions, counts_are="daily", method="delay-cfr")
        .tables["corrected"]
        .filter(region="S003")
        .row(-1, named=True)
        for table in (
            counts,
            counts.with_columns(
                deaths=pl.when(region="S018").then(pl.col("deaths") * 2).otherwise("deaths")
            ),
        )
    ]
    assert final[0]["reported"] < final[0]["corrected"] < 0.7 * final[1]["corrected"]


def test_own_benchmark_and_what_correct_writes_can_be_audited(tmp_path):
    _, deaths, *_ = one_region()
    benchmark = pl.DataFrame({"age_from": [0], "fatality_rate": [0.02], "population": [1]})
    result = correct(
        counts=SMALL.counts,
        regions=SMALL.regions,
        counts_are="daily",
        benchmark=benchmark,
        delay=10,
        out=tmp_path,
    )
    series = result.tables["corrected"].filter(region="S003")["corrected"]
    assert series[:-10].to_numpy() == pytest.approx(deaths.cumsum()[10:] / 0.02)
    assert series[-10:].is_null().all()
    assert (
        len(audit(corrected=tmp_path / "tables/corrected.csv", protocol="paper").tables["regions"])
        == 24
    )


def test_a_failed_fit_is_counted_and_named():
    counts = SMALL.counts.with_columns(cases=pl.when(region="S003").then(0).otherwise("cases"))
    result = audit(counts=counts, method="infection-dynamics", protocol="paper")
    assert row(result, "excluded", attribute="overall", reason="the fit failed")["count"] == 1
    assert "The fit failed in Simulated district 3." in result.findings
    assert set(result.tables["losses"]["series"]) == {"reported", "corrected", "control"}
    assert "against the log-scale control" in result.tables["robustness"]["check"]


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


def test_unmatched_regions_are_counted():
    result = audit(counts=SMALL.counts.with_columns(pl.col("region").replace("S001", "X9")))
    assert dict(result.tables["excluded_regions"].select("region", "reason").rows()) == {
        "S001": "no counts",
        "X9": "not in the table of regions",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"counts": pl.concat([SMALL.counts, SMALL.counts[5]])},
            '"S001" has several rows for 2001-01-06',
        ),
        ({"horizon": 70}, "too few to test a forecast 70 days ahead"),
        ({"train_days": 55}, "Raise --train-days"),
        ({"counts": SMALL.counts.drop("deaths")}, "cfr-benchmark needs deaths"),
        ({"regions": SMALL.regions.select("region", "population", "kind")}, "population by age"),
        ({"regions": SMALL.regions.drop("age_40_49")}, "leave a gap"),
        ({"regions": SMALL.regions.with_columns(region="Z" + pl.col("region"))}, "share no code"),
        ({"counts_are": None}, "--counts-are"),
        ({"counts_are": "cumulative"}, "not running totals"),
        ({"start": "2000-01-01"}, "does not lie within"),
        ({"method": "cfr"}, "no method"),
        ({"method": lambda region: [1, 2]}, "returned the shape"),
        ({"method": lambda region: 1 / 0}, "ZeroDivisionError"),
        (
            {"truth": SMALL.truth.filter(pl.col("date") > pl.col("date").min() + timedelta(9))},
            "true counts cover",
        ),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        audit(**options)


def test_workers_and_row_order_change_nothing():
    expected = audit(method=["delay-cfr", "infection-dynamics"], origins=2, jobs=1).tables
    shuffled = {
        name: getattr(SMALL, name).sample(fraction=1, shuffle=True, seed=0)
        for name in ("counts", "regions")
    }
    found = audit(method=["delay-cfr", "infection-dynamics"], origins=2, jobs=2, **shuffled).tables
    assert [name for name in expected if not expected[name].equals(found[name])] == []


@pytest.mark.parametrize(
    ("table", "reason"), [("counts", "counts stop early"), ("truth", "true counts stop early")]
)
def test_a_region_that_stops_reporting_is_not_scored_as_zero(table, reason):
    cut = getattr(SMALL, table).filter(
        (pl.col("region") != "S003") | (pl.col("date").dt.month() < 5)
    )
    assert row(audit(**{table: cut}), "excluded_regions", region="S003")["reason"] == reason


def test_a_reference_with_no_region_left_is_an_error():
    urban = SMALL.regions.filter(kind="Urban")["region"].implode()
    counts = SMALL.counts.with_columns(
        deaths=pl.when(pl.col("region").is_in(urban)).then(0).otherwise("deaths")
    )
    with pytest.raises(InputError, match=r"reference group .Urban. .* too few deaths"):
        audit(counts=counts, reference="kind=Urban", method="infection-dynamics")


def test_labels_check_each_other_only_against_one_reference():
    epidemic = simulate_epidemic(60, 200)
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 60).T
    regions = epidemic.regions.with_columns(share_a=shares[0], share_b=shares[1], share_c=shares[2])
    for other, checked in (("a", True), ("b", False)):
        result = audit(
            epidemic, regions=regions, group=[], reference=["majority=a", f"plurality={other}"]
        )
        assert ("by plurality" in result.tables["robustness"]["check"]) == checked


def test_a_value_cannot_be_known_before_its_day():
    early = SMALL.counts.select("region", "date", corrected="cases", as_of=pl.col("date").min())
    with pytest.raises(InputError, match="before the day counted"):
        audit(corrected=early)


def test_a_group_with_no_counts_does_not_pass():
    epidemic = simulate_epidemic(45, 220)
    regions = epidemic.regions.with_columns(part=pl.int_range(pl.len()) % 3)
    options = {"regions": regions, "group": "part", "require": "no-excess", "ratio_margin": 9}
    options["method"] = "delay-cfr"  # With the benchmark's delay, these waves cannot be forecast.
    assert audit(epidemic, **options).passed
    counts = epidemic.counts.join(regions.filter(part=2), on="region", how="anti")
    with pytest.raises(InputError, match="15 regions of part 2 are scored 0% as often"):
        audit(epidemic, counts=counts, **options)
