"""What a correction does to each error ratio, and whether that survives the checks."""

import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import at_most_about, row
from scipy import stats
from small_epidemic import audit

from healthparity import simulate_epidemic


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


@pytest.mark.long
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


def test_labels_check_each_other_only_against_one_reference():
    epidemic = simulate_epidemic(60, 200)
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 60).T
    regions = epidemic.regions.with_columns(share_a=shares[0], share_b=shares[1], share_c=shares[2])
    for other, checked in (("a", True), ("b", False)):
        result = audit(
            epidemic, regions=regions, group=[], reference=["majority=a", f"plurality={other}"]
        )
        assert ("by plurality" in result.tables["robustness"]["check"]) == checked
