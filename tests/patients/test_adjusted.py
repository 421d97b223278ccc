"""Gaps among people who are alike."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import at_most_about, row
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import healthparity as hp
from healthparity.parity.groups import Grouping
from healthparity.patients.case_mix import CaseMix
from healthparity.patients.features import Feature
from healthparity.patients.outcomes.binary import statistics_of
from healthparity.patients.predictions import Predictions
from healthparity.stats.contrasts import contrast
from healthparity.stats.design import Design

AUDIT = {
    "outcome": "sick",
    "score": "risk",
    "threshold": 0.25,
    "group": "arm",
    "reference": "arm=A",
}


def aged(seed=0, n=4000, clinics=0, lowered=0.0):
    """A true risk, in groups that differ only in age. `lowered` takes from B's log odds."""
    random = np.random.default_rng(seed)
    clinic = random.integers(0, clinics or n, n)
    older = (random.random(clinics or n) < 0.4)[clinic]
    age = random.normal(48 + 12 * older, 12)
    logits = 0.06 * (age - 50) - 1.3 + random.normal(0, 0.7, n)
    logits += random.normal(0, 0.5, clinics or n)[clinic]
    return pl.DataFrame(
        {
            "sick": (random.random(n) < expit(logits)) * 1,
            "risk": expit(logits - lowered * older),
            "arm": np.where(older, "B", "A"),
            "age": age,
            "sex": random.choice(["female", "male"], n),
            "clinic": clinic,
            "weight": random.lognormal(0, 0.5, n),
        }
    )


def gaps_of(table, design, *names):
    """Without the rest of an audit, for the tests that need many."""
    risk, codes = table["risk"].to_numpy(), (table["arm"] == "B").to_numpy().astype(np.int16)
    model = Predictions("risk", risk, 0.25, risk >= 0.25, probability=True)
    statistics = statistics_of(model, table["sick"].to_numpy() == 1)
    ages, arms = [Feature("age", table["age"].to_numpy())], Grouping("arm", "AB", codes, "A")
    mix = CaseMix(ages, arms, 1, design)
    return [mix.estimates(statistics[name]) for name in names]


def codes(result):
    return {finding.code: finding for finding in result.findings}


def test_a_gap_of_case_mix_goes_and_the_decision_stays(tmp_path):
    table, options = aged(n=30_000), AUDIT | {"require": "no-excess"}
    plain = hp.audit_classifier(table, **options)
    result = hp.audit_classifier(table, **options, adjust="age", feature="age", out=tmp_path)
    before, after = (row(result, name, metric="specificity") for name in ("gaps", "adjusted_gaps"))
    assert before["estimate"] < -0.15 and after["verdict"] == "within"
    assert result.tables["adjusted_gaps"].schema == result.tables["gaps"].schema
    assert result.tables["gaps"].equals(plain.tables["gaps"])
    assert (result.decision, result.passed) == (plain.decision, False)
    assert row(result, "causes", metric="specificity")["gap_after"] == after["estimate"]
    told = [one.parts for one in result.findings if one.code == "adjusted-gap"]
    assert (before["estimate"], after["estimate"]) in [
        (one["plain"], one["estimate"]) for one in told
    ]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Among people who are alike" in page and "accounts for" not in page.lower()


def test_a_gap_within_each_age_is_kept():
    result = hp.audit_classifier(aged(n=30_000, lowered=0.7), **AUDIT, adjust="age")
    # The lower scores and the greater age cancel, so only the adjusted gap shows the harm.
    assert abs(row(result, "gaps", metric="sensitivity")["estimate"]) < 0.05
    gap = row(result, "adjusted_gaps", metric="sensitivity")
    assert gap["verdict"] == "exceeds" and gap["high"] < -0.15


def test_the_estimates_are_those_of_statsmodels_and_scikit_learn():
    table = aged().with_columns(band=(pl.col("age") // 25).clip(1, 2))
    result = hp.audit_classifier(table, **AUDIT, adjust=["band", "sex"], weight="weight")

    def weighted(rows):
        x = sm.add_constant(rows.select("band", (pl.col("sex") == "male") * 1.0).to_numpy())
        member, weights = (rows["arm"] == "B").to_numpy() * 1, rows["weight"].to_numpy()
        chance = sm.GLM(member, x, sm.families.Binomial(), var_weights=weights).fit().predict()
        return rows.with_columns(weight=weights * np.abs(member - chance))

    def by_arm(rows, measure):
        return [measure(rows.filter(arm=arm)) for arm in "BA"]

    cases, others = (weighted(table.filter(sick=sick)) for sick in (1, 0))
    expected = {
        "sensitivity": by_arm(cases, lambda d: np.average(d["risk"] >= 0.25, weights=d["weight"])),
        "specificity": by_arm(others, lambda d: np.average(d["risk"] < 0.25, weights=d["weight"])),
        "auc": by_arm(
            pl.concat([cases, others]),
            lambda d: roc_auc_score(d["sick"], d["risk"], sample_weight=d["weight"]),
        ),
        "observed_expected": by_arm(
            weighted(table), lambda d: d["weight"].dot(d["sick"]) / d["weight"].dot(d["risk"])
        ),
    }
    for name, values in expected.items():
        gap = row(result, "adjusted_gaps", metric=name)
        assert [gap["group_value"], gap["reference_value"]] == pytest.approx(values, rel=1e-6)


def test_the_weights_are_those_of_natural_splines_in_r(r, tmp_path):
    table = aged().with_columns(pl.col("age").round().clip(35, 75))
    table.write_csv(tmp_path / "rows.csv")
    theirs = r(f"""
        d <- subset(read.csv("{tmp_path / "rows.csv"}"), sick == 0); d$b <- d$arm == "B"
        k <- quantile(d$age[d$b], seq(0.05, 0.95, length.out = round(sum(d$b)^(1/3))), type = 1)
        k <- (k + seq(min(k), max(k), length.out = length(k))) / 2
        fit <- glm(b ~ splines::ns(age, knots = k[-c(1, length(k))], Boundary.knots = range(k)),
                   binomial, d)
        d$w <- abs(d$b - fitted(fit))
        unname(sapply(split(d, d$arm), function(one) weighted.mean(one$risk < 0.25, one$w)))
    """)
    (ours,) = gaps_of(table, Design(), "specificity")
    assert ours.estimate == pytest.approx(theirs, rel=1e-6)


def test_the_variance_allows_for_the_fitted_weights_and_the_design():
    """Against the influence of each cluster, found by changing its weight and fitting again."""
    table = aged(n=6000).with_columns(clinic=pl.col("clinic") % 30)
    clinic, weights = table["clinic"].to_numpy(), table["weight"].to_numpy()
    names = ("specificity", "auc", "observed_expected")

    def gaps(own):
        found = [one.estimate for one in gaps_of(table, Design.of(own), *names)]
        return np.diff([*found[:2], np.log(found[2])]).ravel()

    moved = np.array([gaps(weights * (1 + 1e-4 * (clinic == one))) for one in range(30)])
    influence = ((moved - gaps(weights)) / 1e-4).reshape(10, 3, -1)
    expected = 10 * influence.var(axis=0, ddof=1).sum(axis=0)
    found = gaps_of(table, Design.of(weights, clinic, clinic % 3), *names)
    for own, variance in zip(found, expected, strict=True):
        units = own.sampling.effective_sizes.mean()
        gap = np.array([-1, 1]) @ own.sampling.covariance @ np.array([-1, 1])
        assert gap * (units - 1) / units == pytest.approx(variance, rel=0.02)


@pytest.mark.long
@pytest.mark.parametrize("clinics", [0, 100])
def test_a_true_gap_of_zero_is_covered(clinics):
    runs, misses = 300, np.zeros(2, dtype=int)
    for seed in range(runs):
        table = aged(seed, 2000, clinics)
        design = Design.of(clusters=table["clinic"].to_numpy()) if clinics else Design()
        found = [contrast(one, 0) for one in gaps_of(table, design, "sensitivity", "specificity")]
        misses += [not gap.low[1] <= 0 <= gap.high[1] for gap in found]
    assert all(at_most_about(count, runs) for count in misses) and misses.sum() > 0.02 * runs


def test_a_threshold_between_two_humps_of_age_leaves_no_gap():
    table, random = aged(n=40_000), np.random.default_rng(1)
    old = random.random(len(table)) < np.where(table["arm"] == "B", 0.7, 0.25)
    age = random.normal(np.where(old, 70, 35), 7.5)
    (found,) = gaps_of(table.with_columns(age=age, risk=age / 212), Design(), "selection_rate")
    assert abs(np.diff(found.estimate)) < 0.002


def test_blanks_are_left_out_and_counted():
    table = aged()
    gone = (pl.col("arm") == "B") & (pl.col("clinic") % 3 == 0)
    blanked = table.with_columns(age=pl.when(~gone).then("age"))
    result, complete = (
        hp.audit_classifier(one, **AUDIT, adjust="age") for one in (blanked, table.filter(~gone))
    )
    assert result.tables["adjusted_gaps"]["estimate"].equals(
        complete.tables["adjusted_gaps"]["estimate"]
    )
    finding = codes(result)["adjust-blanks"]
    assert finding.parts["rows"] == len(table.filter(gone)) and "arm B" in finding


IN_B = pl.col("arm") == "B"


@pytest.mark.parametrize(
    "columns",
    [
        {"x": pl.col("age") + 200 * IN_B},
        {"x": pl.col("arm")},
        {"x": pl.when(IN_B).then("age")},
        # Each column's ranges overlap, and together they tell the groups apart.
        {"x": pl.col("age"), "y": pl.col("age") + 5 * IN_B},
        # The groups share both levels, but not among cases, or among non-cases.
        {"x": IN_B ^ (pl.col("sick") == 1)},
    ],
)
def test_groups_with_nobody_in_common_get_no_number(columns):
    result = hp.audit_classifier(aged().with_columns(**columns), **AUDIT, adjust=list(columns))
    for name in ("sensitivity", "specificity", "auc"):
        gap = row(result, "adjusted_gaps", metric=name)
        assert (gap["estimate"], gap["verdict"]) == (None, "inconclusive")
        assert "comparable people" in gap["note"]
    assert "no-overlap" in codes(result)


def test_little_overlap_is_said():
    table = aged(n=20_000)
    assert "little-overlap" not in codes(hp.audit_classifier(table, **AUDIT, adjust="age"))
    apart = table.with_columns(pl.col("age") + 30 * IN_B)
    assert "little-overlap" in codes(hp.audit_classifier(apart, **AUDIT, adjust="age"))


def test_levels_models_and_small_groups(tmp_path):
    few = [aged(1, 6).with_columns(arm=pl.lit(name), sex=pl.lit("male")) for name in "XY"]
    table = pl.concat([aged(), *few]).with_columns(other=pl.col("risk") ** 2)
    options = AUDIT | {"score": ["risk", "other"], "adjust": "age"}
    result = hp.audit_classifier(table, **options, by="sex", out=tmp_path)
    alone = hp.audit_classifier(table.filter(sex="female"), **options)
    keys = {"model": "other", "metric": "specificity"}
    within = row(result, "adjusted_gaps", by="female", **keys)
    assert within["estimate"] == pytest.approx(row(alone, "adjusted_gaps", **keys)["estimate"])
    assert "withheld" in row(result, "adjusted_gaps", group="X", **keys)["note"]


def test_errors_that_grow_with_age_are_alike_at_the_same_age():
    table = aged(n=20_000)
    noise = pl.Series(np.random.default_rng(1).normal(1, 1, len(table)))
    table = table.with_columns(guess=pl.col("age") + noise * (pl.col("age") / 40) ** 2)
    result = hp.audit_regression(
        table, outcome="age", prediction="guess", group="arm", adjust="age"
    )
    for name, no_gap in (("mae", 1), ("rmse", 1), ("bias", 0)):
        assert row(result, "gaps", metric=name)["low"] > no_gap + 0.3
        assert row(result, "adjusted_gaps", metric=name)["estimate"] == pytest.approx(
            no_gap, abs=0.1
        )
