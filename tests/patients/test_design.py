"""Weights, clusters and strata."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, at_most_about, people, row
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from healthparity import InputError, audit_classifier

DESIGNS = {
    "ids=~survey_psu, strata=~survey_stratum, weights=~survey_weight, nest=TRUE": {
        "weight": "survey_weight",
        "cluster": "survey_psu",
        "strata": "survey_stratum",
    },
    "ids=~1, weights=~survey_weight": {"weight": "survey_weight"},
    "ids=~1, strata=~survey_stratum, weights=~one": {"strata": "survey_stratum"},
    "ids=~survey_stratum, weights=~one": {"cluster": "survey_stratum"},
}


@pytest.mark.parametrize("design", DESIGNS)
def test_estimates_and_standard_errors_are_those_of_survey(data, r, design):
    path = data / "patients/nhanes_copd_scores.csv"
    expected = r(f"""
        library(survey); d <- read.csv("{path}"); d$one <- 1; d$flag <- as.numeric(d$risk >= 0.19)
        all <- svydesign({design}, data=d); s <- subset(all, race_ethnicity == "Mexican American")
        both <- function(x) unname(c(coef(x), SE(x)))
        fit <- svyglm(copd ~ qlogis(risk), s, family=quasibinomial(), control=list(epsilon=1e-12))
        list(prevalence=both(svymean(~copd, s)),
             sensitivity=both(svymean(~flag, subset(s, copd == 1))),
             specificity=both(svymean(~I(1 - flag), subset(s, copd == 0))),
             ppv=both(svymean(~copd, subset(s, flag == 1))),
             brier=both(svymean(~I((risk - copd)^2), s)),
             f1=both(svyratio(~I(2 * copd * flag), ~I(copd + flag), s)),
             observed_expected=both(svyratio(~copd, ~risk, s)),
             net_benefit=both(svymean(~I(flag * (copd - (1 - copd) * 0.19 / 0.81)), s)),
             calibration_slope=unname(c(coef(fit)[2], SE(fit)[2])))
    """)
    result = audit_classifier(
        path,
        outcome="copd",
        score="risk",
        threshold=0.19,
        group="race_ethnicity",
        **DESIGNS[design],
    )
    for metric, (estimate, se) in expected.items():
        ours = row(result, group="Mexican American", metric=metric)
        assert (metric, ours["estimate"], ours["se"]) == (
            metric,
            pytest.approx(estimate, rel=1e-6),
            pytest.approx(se, rel=1e-5),
        )
    if "weight" in DESIGNS[design]:
        assert row(result, group="Mexican American", metric="sensitivity")[
            "estimate"
        ] == pytest.approx(0.4365, abs=5e-5)


def test_a_weighted_auc_and_its_error_against_the_jackknife():
    random = np.random.default_rng(0)
    table = people(n=3000).with_columns(
        w=random.lognormal(0, 0.5, 3000), clinic=random.integers(0, 100, 3000)
    )

    def area(rows):
        return roc_auc_score(rows["sick"], rows["risk"], sample_weight=rows["w"])

    left_out = [area(table.filter(pl.col("clinic") != clinic)) for clinic in range(100)]
    ours = row(
        audit_classifier(table, **AUDIT, weight="w", cluster="clinic"), group="all", metric="auc"
    )
    assert ours["estimate"] == pytest.approx(area(table))
    assert ours["se"] == pytest.approx(np.sqrt(99 * np.var(left_out)), rel=0.02)


def clustered(random, clinics, nested):
    """A fair model whose scores drift by clinic. Each group has its own clinics if `nested`."""
    clinic = np.repeat(np.arange(clinics), random.integers(10, 90, clinics))
    y = random.random(len(clinic)) < 0.35
    score = (
        1.2 * y
        + random.normal(0, 0.5, clinics)[clinic]
        + random.normal(0, np.sqrt(0.75), len(clinic))
    )
    group = clinic % 3 if nested else random.choice(3, len(clinic), p=[0.6, 0.3, 0.1])
    return (
        {"outcome": y, "score": score, "group": group, "threshold": 0.6},
        clinic,
        random.lognormal(0, 0.7, len(clinic)),
    )


@pytest.mark.parametrize(("clinics", "nested"), [(24, True), (60, True), (30, False)])
@pytest.mark.long
def test_clustered_intervals_cover_where_plain_ones_fail(clinics, nested):
    random, runs = np.random.default_rng(0), 300
    truth = {
        "sensitivity": norm.cdf(0.6),
        "specificity": norm.cdf(0.6),
        "auc": norm.cdf(1.2 / np.sqrt(2)),
    }
    alarms, covered, gaps_covered = np.zeros(2), np.zeros((2, 3)), np.zeros((2, 3))
    for _ in range(runs):
        arrays, clinic, weight = clustered(random, clinics, nested)
        for i, design in enumerate(({"cluster": clinic, "weight": weight}, {})):
            tables = audit_classifier(**arrays, **design, reference="group=0").tables
            alarms[i] += tables["gaps"]["verdict"].is_in(["exceeds", "differs"]).any()
            for j, (metric, value) in enumerate(truth.items()):
                own, gaps = (
                    tables[name].filter(pl.col("group") != "all", metric=metric)
                    for name in ("metrics", "gaps")
                )
                covered[i, j] += ((own["low"] <= value) & (own["high"] >= value)).mean()
                gaps_covered[i, j] += ((gaps["low"] <= 0) & (gaps["high"] >= 0)).mean()
    assert at_most_about(alarms[0], runs)
    assert covered[0].min() >= 0.9 * runs and gaps_covered[0].min() >= 0.9 * runs
    assert covered[1].min() < 0.85 * runs
    assert not nested or alarms[1] > 0.3 * runs


def test_a_group_in_one_cluster_gets_no_interval_and_no_verdict():
    result = audit_classifier(people(n=3000), **AUDIT, cluster="site")
    assert row(result, group="A", metric="sensitivity")["low"] is None
    assert set(result.tables["gaps"]["verdict"].drop_nulls()) == {"inconclusive"}


@pytest.mark.parametrize(
    ("column", "option", "message"),
    [
        (pl.col("age") - 30, "weight", "cannot be missing or negative"),
        (pl.when(pl.col("age") > 30).then(1.0), "weight", "is empty in row"),
        (pl.when(pl.col("age") > 30).then("age"), "cluster", "cluster is unknown"),
        (pl.lit(1), "cluster", "only one cluster"),
    ],
)
def test_a_bad_design_is_explained(column, option, message):
    with pytest.raises(InputError, match=message):
        audit_classifier(people().with_columns(x=column), **AUDIT, **{option: "x"})


def test_a_stratum_with_one_cluster_is_named():
    table = people().with_columns(clinic=pl.when(site="C").then(0).otherwise("age"))
    with pytest.raises(InputError, match=r'holds "C".*only one cluster'):
        audit_classifier(table, **AUDIT, cluster="clinic", strata="site")


@pytest.mark.parametrize(
    "design", [{}, {"weight": "age"}, {"weight": "age", "cluster": "age", "strata": "sex"}]
)
def test_the_bootstrap_agrees_with_the_formulas(design):
    table = people(n=4000, decimals=1)
    result = audit_classifier(table, **AUDIT, **design, bootstrap=2000)
    both = result.tables["bootstrap"].join(
        result.tables["metrics"], on=["group", "metric"], suffix="_formula"
    )
    assert len(both) == 4 * 8
    assert both["se"].to_numpy() == pytest.approx(both["se_formula"].to_numpy(), rel=0.08)
    assert (((both["low"] + both["high"]) / 2 - both["estimate"]).abs() < 0.3 * both["se"]).all()
    again = audit_classifier(table.reverse(), **AUDIT, **design, bootstrap=2000, jobs=1)
    assert again.tables["bootstrap"]["se"].to_numpy() == pytest.approx(
        result.tables["bootstrap"]["se"].to_numpy()
    )
