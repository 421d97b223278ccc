"""Average precision, likelihood ratios, the calibration intercept and the smooth curve."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, at_most_about, people, row
from polars.testing import assert_frame_equal
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, class_likelihood_ratios

import healthparity as hp
from healthparity.stats.calibration_curve import Risks, integrated_calibration_index
from healthparity.stats.calibration_line import calibration_intercept
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.stats.precision import average_precision
from healthparity.stats.ranking import Ranking


def bent(seed, n, clinics=0):
    """Risks that are too low at the top, with the outcomes, and a clinic's effect if asked."""
    random = np.random.default_rng(seed)
    x = random.normal(-1, 1.1, n)
    clinic = random.integers(0, clinics or n, n)
    effect = random.normal(0, 0.5, clinics or n)[clinic]
    case = random.random(n) < expit(0.2 + x + 0.15 * x**2 + effect)
    return expit(x), case, clinic, random.lognormal(0, 0.5, n)


def measured(risk, case, design):
    one = (np.zeros(len(risk), dtype=np.int16), 1, design)
    confusion, ranking = Confusion.of(case, risk >= 0.3, *one), Ranking.of(risk, case, *one)
    return {
        "average_precision": average_precision(ranking),
        "calibration_intercept": calibration_intercept(Risks(ranking)),
        "lr_positive": confusion.likelihood_ratio(positive=True),
        "lr_negative": confusion.likelihood_ratio(positive=False),
    }


@pytest.mark.parametrize("weight", [None, "age"])
def test_precision_and_likelihood_ratios_are_those_of_scikit_learn(weight):
    table = people(n=900)
    result = hp.audit_classifier(table, **AUDIT, weight=weight)
    for (site,), own in table.group_by("site"):
        weights = own[weight].to_numpy() if weight else None
        expected = [
            average_precision_score(own["sick"], own["risk"], sample_weight=weights),
            *class_likelihood_ratios(own["sick"], own["risk"] >= 0.3, sample_weight=weights),
        ]
        names = ("average_precision", "lr_positive", "lr_negative")
        found = [row(result, group=site, metric=name)["estimate"] for name in names]
        assert found == pytest.approx(expected, rel=1e-10)


def test_standard_errors_are_those_of_numerical_influence():
    risk, case, clinic, weights = bent(0, 200, clinics=20)
    risk = risk.round(2).clip(0.01, 0.99)
    found = measured(risk, case, Design.of(weights, clinic))
    for name, own in found.items():
        moves = [
            measured(risk, case, Design.of(weights * (1 + 1e-5 * (clinic == one))))[name].estimate
            for one in range(20)
        ]
        influence = (np.array(moves) - own.estimate) / 1e-5
        assert own.sampling.se[0] == pytest.approx(np.sqrt(20 * influence.var(ddof=1)), rel=1e-3)


def test_the_intercept_the_curve_and_the_ici_are_those_of_rms(r, tmp_path):
    risk, case, *_ = bent(1, 6000)
    table = pl.DataFrame({"sick": case * 1, "risk": risk, "site": "A"})
    table.write_csv(tmp_path / "rows.csv")
    result = hp.audit_classifier(table, **AUDIT)
    curve = result.tables["calibration_curve"].filter(group="A")
    theirs = r(f"""
        d <- read.csv("{tmp_path / "rows.csv"}"); d$x <- qlogis(d$risk)
        library(rms)
        fit <- lrm(sick ~ rcs(x, 5), d)
        at <- data.frame(x = qlogis(c({",".join(map(str, curve["predicted"]))})))
        list(intercept = unname(coef(lrm.fit(y = d$sick, offset = d$x, eps = 1e-9))),
             ici = mean(abs(predict(fit, type = "fitted") - d$risk)),
             loess = unname(val.prob(d$risk, d$sick, pl = FALSE)["Eavg"]),
             curve = unname(predict(fit, at, type = "fitted")))
    """)
    intercept, ici = (row(result, group="A", metric=m) for m in ("calibration_intercept", "ici"))
    assert intercept["estimate"] == pytest.approx(theirs["intercept"][0], abs=1e-6)
    # Ours is fitted to bins, and val.prob has another smoother.
    assert ici["estimate"] == pytest.approx(theirs["ici"][0], abs=2e-4)
    assert ici["estimate"] == pytest.approx(theirs["loess"][0], abs=5e-3)
    assert curve["observed"].to_list() == pytest.approx(theirs["curve"], abs=5e-3)


@pytest.mark.long
@pytest.mark.parametrize("clinics", [0, 40])
def test_intervals_hold_the_truth(clinics):
    truth, runs = measured(*bent(10**6, 10**6)[:2], Design()), 300
    misses = dict.fromkeys(truth, 0)
    for seed in range(runs):
        risk, case, clinic, weights = bent(seed, 800 if clinics else 200, clinics)
        design = Design.of(weights, clinic) if clinics else Design()
        for name, own in measured(risk, case, design).items():
            misses[name] += not own.low[0] <= truth[name].estimate[0] <= own.high[0]
    assert all(at_most_about(count, runs) for count in misses.values()), misses


def test_the_ici_finds_a_known_error_and_says_why_it_has_no_interval():
    risk = expit(np.random.default_rng(0).normal(-1, 1, 200_000))
    truth = expit(0.3 + 0.7 * logit(risk))
    case = np.random.default_rng(1).random(len(risk)) < truth
    ranking = Ranking.of(risk, case, np.zeros(len(risk), dtype=np.int16), 1, Design())
    found = integrated_calibration_index(Risks(ranking)).estimate[0]
    assert found == pytest.approx(np.abs(truth - risk).mean(), abs=0.003)
    result = hp.audit_classifier(people(), **AUDIT)
    ici = row(result, group="A", metric="ici")
    assert ici["low"] is None and "chance alone" in ici["note"]
    assert "ici" not in result.tables["gaps"]["metric"]


def test_the_ici_takes_a_weight_of_two_as_two_rows():
    table, twice = people(n=1500, decimals=4), pl.col("sick") == 1
    copied = hp.audit_classifier(pl.concat([table, table.filter(twice)]), **AUDIT)
    weighted = hp.audit_classifier(table.with_columns(w=1 + twice), **AUDIT, weight="w")
    first, second = (row(one, group="A", metric="ici")["estimate"] for one in (copied, weighted))
    assert first == pytest.approx(second) and first > 0.1


def test_risks_that_are_sure_and_wrong_count_in_the_ici():
    table = pl.DataFrame({"risk": [0.0] * 100 + [0.5] * 100, "sick": [0, 1] * 100, "site": "A"})
    result = hp.audit_classifier(table, **AUDIT)
    assert row(result, group="A", metric="ici")["estimate"] == pytest.approx(0.25)


def test_a_score_of_health_gives_the_same_figures():
    table = people(n=900, decimals=6)
    plain = hp.audit_classifier(table, **AUDIT)
    options = AUDIT | {"threshold": 0.7, "lower_is_positive": True}
    turned = hp.audit_classifier(table.with_columns(risk=1 - pl.col("risk")), **options)
    for name in ("ici", "calibration_intercept", "average_precision"):
        first, second = (row(one, group="A", metric=name)["estimate"] for one in (plain, turned))
        assert first == pytest.approx(second)
    curve = turned.tables["calibration_curve"].filter(group="all")
    assert (curve["observed"] - curve["predicted"]).abs().max() < 0.15


def test_the_curve_does_not_show_who_in_a_step_is_the_case():
    table = people(n=400, groups="A", decimals=6).sort("risk")
    sick = table["sick"].to_numpy().copy()
    sick[:2] = 1, 0
    swapped = sick[[1, 0, *range(2, len(sick))]]
    first, second = (
        hp.audit_classifier(table.with_columns(sick=one), **AUDIT).tables["calibration_curve"]
        for one in (sick, swapped)
    )
    assert_frame_equal(first, second, rel_tol=1e-9, abs_tol=0)
    assert not set(first["predicted"]) & set(table["risk"])
