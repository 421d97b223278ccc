"""The built-in corrections, and those of the user."""

import numpy as np
import polars as pl
import pytest
from helpers import row
from scipy import stats
from small_epidemic import SMALL, audit, one_region

from healthparity import correct
from healthparity.regions.corrections.methods.cfr_benchmark import Benchmark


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


def test_korea_is_its_own_benchmark():
    benchmark = Benchmark()
    ages = {
        age: np.array([people])
        for age, people in zip(benchmark.first_ages, benchmark.people, strict=True)
    }
    assert benchmark.vulnerability(ages) == pytest.approx([1])
    assert np.average(benchmark.rates, weights=benchmark.people) == pytest.approx(
        0.0082723, abs=5e-8
    )
