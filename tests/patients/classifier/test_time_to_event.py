"""Events at a horizon: against R, and the conclusions that censoring can overturn."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import gate, row
from numpy.testing import assert_allclose
from scenarios.survival import EVENTS, MODEL, cohort

import healthparity as hp
from healthparity import InputError, audit_classifier
from healthparity.parity.groups import OVERALL

CONTEXT = Path(hp.__file__).parent / "workflows/data/diabetes_context.toml"
AUDIT = {**EVENTS, **MODEL}


def people(seed=0, ratio=1, **design):
    return cohort(np.random.default_rng(seed), ratio, **{"sizes": [3000, 3000], **design})


def codes(result):
    return {finding.code for finding in result.findings}


def test_estimates_and_errors_match_riskregression_and_survival(r, data, tmp_path):
    flchain = pl.read_csv(data / "patients/flchain_cvd.csv.gz").select(
        "years", "status", group=pl.col("sex").replace({"F": "A", "M": "B"}), score="risk10"
    )
    tied = people(sizes=[500, 300], lost=(0.2, 0.5)).with_columns(
        (pl.col("years") * 2).floor() / 2 + 0.25, pl.col("score").round(1)
    )
    for name, table in (("flchain", flchain), ("tied", tied)):
        table.write_csv(tmp_path / f"{name}.csv")
    expected = r(f"""
        suppressMessages({{library(riskRegression); library(survival); library(prodlim)}})
        lapply(c("flchain", "tied"), function(name) {{
          all <- read.csv(file.path("{tmp_path}", paste0(name, ".csv")))
          lapply(split(all, all$group), function(d) {{
            s <- Score(list(d$score), Hist(years, status) ~ 1, d, times = 10, cause = 1,
                       null.model = FALSE, metrics = c("auc", "brier"))
            aj <- summary(survfit(Surv(years, factor(status)) ~ 1, d), times = c(5, 10))
            list(auc = c(s$AUC$score$AUC, s$AUC$score$se),
                 brier = c(s$Brier$score$Brier, s$Brier$score$se),
                 prevalence = c(aj$pstate[2, 2], aj$std.err[2, 2]),
                 halfway = aj$pstate[1, 2], expected = mean(d$score))
          }})
        }})""")
    for table, groups in zip((flchain, tied), expected, strict=True):
        result = audit_classifier(table, **AUDIT)
        for group, theirs in groups.items():
            # riskRegression divides by n - 1, and takes tied times of censoring one at a time.
            for metric, tolerance in (("auc", 5e-3), ("brier", 5e-3), ("prevalence", 1e-8)):
                ours = row(result, group=group, metric=metric)
                assert_allclose(ours["estimate"], theirs[metric][0], 1e-9)
                assert_allclose(ours["se"], theirs[metric][1], tolerance)
            ratio = row(result, group=group, metric="observed_expected")["estimate"]
            assert_allclose(ratio, theirs["prevalence"][0] / theirs["expected"][0])
            halfway = row(result, "incidence", group=group, time=5)["observed"]
            assert_allclose(halfway, theirs["halfway"][0])


def test_with_no_censoring_it_is_the_plain_audit():
    table = people(lost=(1e-9, 1e-9)).with_columns(
        case=(pl.col("status") == 1) & (pl.col("years") <= 10)
    )
    timed, plain = (
        audit_classifier(table, **AUDIT),
        audit_classifier(table, outcome="case", **MODEL),
    )
    for column in ("estimate", "se"):
        ours, theirs = (one.tables["metrics"][column].to_numpy() for one in (timed, plain))
        assert_allclose(ours, theirs, 1e-9 if column == "estimate" else 2e-3)


def test_follow_up_that_ends_for_all_at_the_horizon_is_complete():
    table = people()
    late = pl.col("years") > 10
    stopped = table.with_columns(
        pl.col("years").clip(0, 10), status=pl.when(late).then(0).otherwise("status")
    )
    assert (
        audit_classifier(stopped, **AUDIT)
        .tables["metrics"]
        .equals(audit_classifier(table, **AUDIT).tables["metrics"])
    )


def test_unequal_censoring_misleads_a_plain_audit_which_says_so_and_not_this_one():
    table = people(sizes=[30_000] * 2, lost=(0.1, 0.7))
    result = audit_classifier(table, **AUDIT, criterion="calibration")
    assert result.decision == "clear"
    assert "60,000 of 60,000 rows used" in result.about["Data"]
    flagged = table.filter(group="B")["score"] >= 0.2
    assert row(result, group="B", metric="selection_rate")["estimate"] == flagged.mean()

    naive = audit_classifier(table, outcome="status", positive=1, negative=[0, 2], **MODEL)
    assert naive.decision == "problem"
    early = table.with_columns(pl.col("status") * (pl.col("years") < 10))
    told = audit_classifier(early, outcome="status", positive=1, negative=[0, 2], **MODEL)
    assert '"years" looks like follow-up time' in told.summary
    unrelated = early.with_columns(pl.col("years").shuffle(0))
    quiet = audit_classifier(unrelated, outcome="status", positive=1, negative=[0, 2], **MODEL)
    assert "follow-up-ignored" not in codes(quiet)


def test_each_attribute_and_level_has_its_own_weights():
    table = people(lost=(0.1, 0.6)).with_columns(sex=pl.int_range(pl.len()) % 2)
    alone = audit_classifier(table, **AUDIT).tables["metrics"].filter(attribute="group")
    second = audit_classifier(table, **{**AUDIT, "group": ["sex", "group"]}).tables["metrics"]
    first = audit_classifier(table, **{**AUDIT, "group": ["group", "sex"]}).tables["metrics"]
    for attribute in ("group", "sex", OVERALL):
        assert_allclose(*(one.filter(attribute=attribute)["estimate"] for one in (first, second)))
    # A second attribute whose groups are too small to stand alone changes nothing.
    small = table.with_columns(ward=pl.int_range(pl.len()) % 200)
    many = audit_classifier(small, **{**AUDIT, "group": ["ward", "group"]}).tables["metrics"]
    assert_allclose(many.filter(attribute="group")["estimate"], alone["estimate"])
    within = audit_classifier(table, **AUDIT, by="sex").tables["metrics"]
    apart = audit_classifier(table.filter(sex=1), **AUDIT).tables["metrics"]
    assert_allclose(within.filter(by="1")["estimate"], apart["estimate"])
    # The sexes are equal in number, so a group's risk is the plain mean of theirs.
    own = {"attribute": "group", "group": "B", "metric": "prevalence"}
    assert_allclose(first.filter(**own)["estimate"], within.filter(**own)["estimate"].mean())


def test_a_useless_a_perfect_and_a_miscalibrated_model():
    table = people(sizes=[6000] * 2)
    useless = table.with_columns(pl.col("score").shuffle(1))
    assert gate(audit_classifier, useless, **AUDIT, require="no-excess") is not True
    # A perfect model also knows the cases that are censored, so they are censored after scoring.
    leaves = pl.Series(np.random.default_rng(1).exponential(30, len(table)))
    perfect = people(sizes=[6000] * 2, lost=(1e-12, 1e-12)).with_columns(
        score=2.0 * (pl.col("status") == 1),
        status=pl.when(pl.col("years") < leaves).then("status").otherwise(0),
        years=pl.min_horizontal("years", leaves),
    )
    assert audit_classifier(perfect, **AUDIT).decision == "clear"
    planted = audit_classifier(people(ratio=2, lost=(0.1, 0.6)), **AUDIT)
    assert "understates risk for group B" in planted.summary
    assert row(planted, "diagnosis", metric="sensitivity")["cause"] == "miscalibration"


def test_censoring_that_follows_the_risk_is_a_doubt():
    table = people()
    assert "informative-censoring" not in codes(audit_classifier(table, **AUDIT))
    leaves = (pl.col("group") == "B") & (pl.col("score") > 0.3) & (pl.int_range(pl.len()) % 3 > 0)
    table = table.with_columns(
        years=pl.when(leaves).then(0.01).otherwise("years"),
        status=pl.when(leaves).then(0).otherwise("status"),
    )
    result = audit_classifier(table, **AUDIT)
    assert "people at high risk leave follow-up sooner" in result.summary
    ungrouped = {**AUDIT, "group": (), "reference": (), "context": CONTEXT}
    assert (
        "In everyone, people at" in audit_classifier(table.filter(group="B"), **ungrouped).summary
    )


def leaving_by_sex():
    """True risks. Women are at higher risk and leave sooner, alike in groups A and B."""
    table = people(sizes=[30_000] * 2, lost=(0.01, 0.85)).rename({"group": "sex"})
    low = pl.col("score") < 0.2
    table = table.filter(((pl.col("sex") == "A") == low) | (pl.int_range(pl.len()) % 5 == 0))
    return table.with_columns(group=pl.Series(["A", "B"]).gather(np.arange(len(table)) % 2))


@pytest.mark.parametrize("groups", [["group", "sex"], ["sex", "group"]])
def test_censoring_that_follows_another_attribute_is_allowed_for(groups):
    table, options = leaving_by_sex(), {**AUDIT, "group": groups}
    result = audit_classifier(table, **options)
    assert "informative-censoring" not in codes(result)
    for found in result.tables["metrics"].filter(metric="observed_expected").to_dicts():
        assert abs(found["estimate"] - 1) < 3.5 * found["se"]
    assert hp.recalibrate(table, **options).tables["recalibration"]["intercept"].to_list() == [0]


@pytest.mark.parametrize("command", [audit_classifier, hp.recalibrate, hp.choose_thresholds])
@pytest.mark.parametrize("scale", [1, 40])
def test_every_command_doubts_censoring_that_follows_any_score(command, scale):
    table = leaving_by_sex().with_columns(pl.col("score") * scale)
    result = command(table, **{**AUDIT, "threshold": 0.2 * scale})
    assert "informative-censoring" in codes(result) and result.decision == "problem"


@pytest.mark.parametrize("command", [hp.recalibrate, hp.choose_thresholds])
def test_no_remedy_is_fitted_to_outcomes_that_are_in_doubt(command):
    leaves = (pl.col("group") == "B") & (pl.col("score") > 0.2) & (pl.int_range(pl.len()) % 5 > 0)
    informative = people(sizes=[10_000] * 2).with_columns(
        years=pl.when(leaves).then(0.01).otherwise("years"),
        status=pl.when(leaves).then(0).otherwise("status"),
    )
    for table in (informative, people().with_columns(pl.col("years") * 12)):
        result = command(table, **AUDIT)
        assert row(result, "recommendation")["remedy"] == "none"
        assert result.decision == "problem" and "Change nothing yet" in result.summary


def test_a_large_combination_that_never_reaches_the_horizon_is_a_doubt():
    table = people().with_columns(sex=pl.int_range(pl.len()) % 2)
    options = {**AUDIT, "group": ["group", "sex"]}
    assert "unfollowed" not in codes(audit_classifier(table, **options))
    late = (pl.col("group") == "B") & (pl.col("sex") == 1) & (pl.col("years") > 2)
    table = table.with_columns(
        years=pl.when(late).then(2).otherwise("years"),
        status=pl.when(late).then(0).otherwise("status"),
    )
    result = audit_classifier(table, **options)
    assert result.decision == "problem"
    assert "For group B and sex 1, under 30 people are followed" in result.summary


def test_remedies_take_the_same_flags(tmp_path):
    people(ratio=2, lost=(0.1, 0.6)).write_csv(path := tmp_path / "cohort.csv")
    steps = " ".join(audit_classifier(path, **AUDIT).next_steps)
    assert "--time years --horizon 10.0 --competing 2" in steps
    mended = hp.recalibrate(path, **AUDIT, context=CONTEXT, out=tmp_path / "out")
    assert row(mended, "recommendation")["remedy"] == "per-group"
    assert "Censored" in (tmp_path / "out/model_card.html").read_text("utf-8")
    # Blind to censoring, it would set group B's risks a third too low.
    fresh = people(1, ratio=2).filter(group="B")
    risks = mended.artifacts["recalibration"].predict(fresh)["risk_recalibrated"]
    assert risks.mean() == pytest.approx(2 * fresh["score"].mean(), rel=0.1)
    cuts = hp.choose_thresholds(path, **AUDIT, rule="per-group").tables["thresholds"]
    low, high = (cuts.filter(rule="per-group", group=name)["threshold"][0] for name in "BA")
    assert low / high == pytest.approx(0.5, rel=0.25)


def test_the_report_is_saved_and_opens_again(tmp_path):
    table = people().with_columns(pl.col("years").shift(3))
    result = audit_classifier(table, **AUDIT, context=CONTEXT, out=tmp_path)
    assert "Incidence over time" in (tmp_path / "report.html").read_text("utf-8")
    assert hp.load_result(tmp_path).tables["incidence"].equals(result.tables["incidence"])
    assert row(result, "excluded", attribute="overall", reason="missing time")["count"] == 3


def test_a_group_with_few_known_outcomes_is_withheld_and_no_step_dates_an_event():
    few = pl.DataFrame({"group": "C", "years": [1.0] * 4 + [11.0] * 8, "status": 0, "score": 0.3})
    result = audit_classifier(
        pl.concat([people(sizes=[300, 80]), few], how="vertical_relaxed"), **AUDIT
    )
    assert row(result, group="C", metric="prevalence")["estimate"] is None
    assert "380 of 392 rows used" in result.about["Data"]
    cases = people(sizes=[300, 80]).filter(group="B", status=1)["years"]
    times = result.tables["incidence"].filter(group="B")["time"]
    assert len(times) == 2 or np.histogram(cases, times)[0].min() >= 10


def test_a_forgotten_competing_event_or_a_wrong_unit_is_on_the_first_screen():
    forgotten = audit_classifier(
        people(), **{**AUDIT, "competing": ()}, criterion="equal-opportunity"
    )
    assert "several-censored" in codes(forgotten)
    declared = audit_classifier(people(), **{**AUDIT, "competing": ()}, negative=[0, 2])
    assert "several-censored" not in codes(declared)
    days = audit_classifier(people().with_columns(pl.col("years") * 365), **AUDIT)
    assert "in the units of" in days.summary


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.col("years") - 1, {}, "cannot be negative"),
        (pl.col("years"), {"horizon": 3650}, "beyond all follow-up"),
        (pl.col("years") / (1 + 9 * (pl.col("group") == "B")), {}, "follow-up of group B"),
        (pl.col("years"), {"horizon": None}, "--time needs a horizon"),
        (pl.col("years"), {"time": None}, "--horizon goes with --time"),
        (pl.col("years"), {"competing": 1}, "both --positive and --competing"),
        (pl.col("years"), {"competing": 3}, "never holds"),
        (pl.col("years"), {"positive": ()}, "--competing goes with --positive"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        audit_classifier(people().with_columns(change), **{**AUDIT, **options})


@pytest.mark.parametrize("command", [audit_classifier, hp.choose_thresholds, hp.recalibrate])
def test_a_horizon_in_years_on_times_in_months_is_in_every_summary(command):
    months = people().with_columns(pl.col("years") * 12)
    assert "predicts by the time 10 in the units of" in command(months, **AUDIT).summary
    assert "horizon-units" not in codes(command(people(), **AUDIT))


def test_a_weighted_sample_of_all_the_cases_casts_no_doubt_on_the_horizon():
    random, n = np.random.default_rng(0), 40_000
    risk = random.uniform(0.005, 0.035, n)
    case = random.random(n) < risk
    table = pl.DataFrame(
        {
            "group": random.choice(["A", "B"], n),
            "years": np.where(case, random.uniform(0, 10, n), 12),
            "status": case.astype(int),
            "score": risk,
            "weight": np.where(case, 1, 20),
        }
    ).filter(case | (random.random(n) < 1 / 20))
    options = {**AUDIT, "competing": (), "threshold": 0.02}
    weighted = audit_classifier(table, **options, weight="weight")
    everyone = row(weighted, group="all", metric="observed_expected")
    assert everyone["low"] < 1 < everyone["high"] and "horizon-units" not in codes(weighted)
    assert "horizon-units" in codes(audit_classifier(table, **options))
