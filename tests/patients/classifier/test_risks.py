"""Risks must be right in each group, and a gap that comes from base rates is told from a fault."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import STUDY, cohort, gate, row
from scipy.special import expit, logit

import healthparity as hp
from healthparity.cli import main
from healthparity.report.glance import glance
from healthparity.report.page import Page

RISKS = {"outcome": "sick", "score": "risk", "group": "site", "reference": "site=A"}
B = pl.col("site") == "B"


def true_risks(n=120_000, older=0.0):
    """The score is each person's true risk. `older` raises the log odds in site B."""
    random = np.random.default_rng(0)
    site = random.choice(["A", "B"], n)
    risk = expit(random.normal(-2, 1, n) + older * (site == "B"))
    return pl.DataFrame({"site": site, "risk": risk, "sick": random.random(n) < risk})


def blind_to_prevalence(n=200_000):
    """Cases and non-cases score alike in both sites, though B has 25% cases and A has 10%."""
    random = np.random.default_rng(0)
    site = random.choice(["A", "B"], n)
    sick = random.random(n) < np.where(site == "A", 0.10, 0.25)
    risk = expit(logit(0.10) + 1.4 * (random.normal(size=n) + 1.4 * sick) - 0.98)
    return pl.DataFrame({"site": site, "risk": risk, "sick": sick})


def test_by_default_a_risk_is_judged_on_calibration_too_and_a_named_criterion_is_obeyed():
    table, options = blind_to_prevalence(), RISKS | {"threshold": 0.15, "require": "within"}
    result = hp.audit_classifier(table, **options)
    assert (result.passed, result.decision) == (False, "problem")
    assert row(result, "gaps", metric="observed_expected")["verdict"] == "exceeds"
    assert "understates risk for the group with site B" in result.findings[0]
    assert "is a choice" in result.gate_notes[0] and "--criterion" in result.gate_notes[1]
    named = hp.audit_classifier(table, **options, criterion="equalized-odds")
    assert named.passed and "cannot be taken at their word" in named.summary
    assert hp.audit_classifier(table, **options, probability=False).passed


def test_a_gate_that_passes_risks_wrong_for_everyone_says_so_and_can_be_made_to_fail():
    table = true_risks().with_columns(pl.col("risk") / 2)
    options = RISKS | {"threshold": 0.1, "require": "no-excess"}
    result = hp.audit_classifier(table, **options)
    assert result.passed and "cannot be taken at their word" in result.gate_notes[-1]
    assert hp.audit_classifier(table, **options, criterion="calibration").passed is False


def test_a_failed_gate_says_in_the_terminal_how_to_choose(tmp_path, capsys):
    blind_to_prevalence(40_000).write_csv(tmp_path / "d.csv")
    flags = "--outcome sick --score risk --threshold 0.15 --group site --require no-excess"
    assert main(["audit", "classifier", str(tmp_path / "d.csv"), *flags.split()]) == 1
    assert "--criterion calibration if" in capsys.readouterr().out.partition("NOT met")[2]


def test_saved_settings_keep_the_default_a_default(tmp_path):
    blind_to_prevalence(40_000).write_csv(tmp_path / "d.csv")
    first = hp.audit_classifier(tmp_path / "d.csv", **RISKS, threshold=0.15, out=tmp_path / "out")
    assert hp.run(tmp_path / "out/settings.toml").tables["gaps"].equals(first.tables["gaps"])


def test_a_study_judges_its_risks_by_default():
    """Women have three times the odds that their features give, and the model cannot see it."""
    table = cohort(n=40_000)
    log_odds = table["a"].to_numpy() - 2 + 1.1 * (table["sex"] == "female").to_numpy()
    table = table.with_columns(sick=np.random.default_rng(1).random(40_000) < expit(log_odds))
    options = STUDY | {"feature": ["a", "b"], "step": "train"}
    assert (
        row(hp.study(table, **options), "gaps", metric="observed_expected")["verdict"] == "exceeds"
    )
    named = hp.study(table, **options, criterion="equalized-odds")
    assert row(named, "gaps", metric="observed_expected")["verdict"] is None


@pytest.mark.parametrize(
    ("risk", "failing", "words"),
    [
        (pl.col("risk"), set(), "Clear."),
        (pl.col("risk") / 5, {"all", "A", "B"}, "risk is understated"),
        (
            pl.when(B)
            .then(1 / (1 + (3 - 2.6 * ((pl.col("risk") / (1 - pl.col("risk"))).log() + 2)).exp()))
            .otherwise("risk"),
            {"all", "B"},
            "for site B, risks are too extreme",
        ),
    ],
)
def test_calibration_judges_each_group_against_the_truth(risk, failing, words):
    table = true_risks().with_columns(risk=risk)
    result = hp.audit_classifier(table, **RISKS, criterion="calibration", require="within")
    assert set(result.tables["calibration_gaps"].filter(verdict="exceeds")["group"]) == failing
    assert result.passed == (not failing) and words.lower() in result.summary.lower()
    assert result.verdicts().total() == 2 + 6


def test_a_true_risk_with_unequal_prevalence_is_a_trade_off():
    result = hp.audit_classifier(
        true_risks(older=0.8), **RISKS, threshold=0.15, require="no-excess"
    )
    assert (result.decision, result.passed) == ("trade-off", False)
    assert "gives right risks" in result.summary and "For that reason alone" in result.summary
    assert not any("sign" in step or "cut-offs" in step for step in result.next_steps)


@pytest.mark.parametrize(
    "table",
    [
        true_risks(older=0.8).with_columns(
            risk=pl.when(B).then(pl.col("risk") * 0.75).otherwise("risk")
        ),
        true_risks(older=0.8).with_columns(pl.col("risk") / 2),
        true_risks(500, older=1.6),
    ],
)
def test_it_is_no_trade_off_unless_the_risks_are_shown_to_be_right(table):
    assert hp.audit_classifier(table, **RISKS, threshold=0.15).decision == "problem"


def test_risks_of_exactly_0_and_1_are_left_out_of_the_slope_and_counted(data):
    path = data / "patients/support2.csv.gz"
    result = hp.audit_classifier(
        path, outcome="hospdead", score="prg2m", lower_is_positive=True, group="sex"
    )
    rows = pl.read_csv(path, infer_schema_length=None).drop_nulls("prg2m")
    inside = rows.filter(pl.col("prg2m").is_between(0, 1, closed="none"))
    fit = sm.Logit(
        inside["hospdead"].to_numpy(), sm.add_constant(logit(1 - inside["prg2m"].to_numpy()))
    ).fit(disp=0)
    slope = row(result, group="all", metric="calibration_slope")
    assert (slope["estimate"], slope["n"]) == (pytest.approx(fit.params[1]), len(inside))
    (told,) = (finding for finding in result.findings if finding.code == "certain-risks")
    assert f"{len(rows) - len(inside):,} of the {len(rows):,}" in told


@pytest.mark.parametrize(("wrong", "passed"), [(0.0, True), (0.15, None)])
def test_certainty_that_is_often_wrong_does_not_pass_calibration(wrong, passed):
    sure = pl.DataFrame(
        {"site": ["A", "B"] * 1000, "risk": 0.0, "sick": np.arange(2000) < 2000 * wrong}
    )
    table = pl.concat([true_risks(), sure])
    assert (
        gate(hp.audit_classifier, table, **RISKS, criterion="calibration", require="within")
        is passed
    )


@pytest.mark.parametrize(
    "risk",
    [
        pl.col("risk") * pl.when(B).then(1.13).otherwise(0.87),
        pl.when(~B & pl.col("risk").is_between(0.15, 0.24)).then(0.149).otherwise("risk"),
    ],
)
def test_prevalence_must_explain_the_size_of_a_gap_and_not_only_its_direction(risk):
    """Both sets of risks are within the margin of the truth, on average and in slope."""
    table = true_risks(300_000, older=0.1).with_columns(risk=risk.clip(0, 1))
    assert (
        hp.audit_classifier(table, **RISKS, criterion="calibration")
        .tables["calibration_gaps"]["verdict"]
        .eq("within")
        .all()
    )
    result = hp.audit_classifier(table, **RISKS, threshold=0.15, criterion="equal-opportunity")
    assert result.decision == "problem" and "only because" not in result.summary


def test_a_study_can_be_judged_by_calibration():
    table = cohort(n=60_000).with_columns(
        sex=pl.when(pl.col("a") + pl.col("b").shuffle(0) > 0)
        .then(pl.lit("x"))
        .otherwise(pl.lit("y"))
    )
    options = STUDY | {
        "feature": ["a", "b", "smoker"],
        "step": ["train", "remedies"],
        "margin": 0.1,
        "test_share": 0.2,
    }
    assert hp.study(table, **options | {"step": "train"}, require="no-excess").passed is False
    result = hp.study(table, **options, criterion="calibration", require="no-excess")
    assert result.passed and row(result, "remedies", remedy="none")["gap_metric"] in (
        "sensitivity",
        "specificity",
    )


def test_percentages_are_not_silently_spared_the_check_of_calibration():
    table = blind_to_prevalence(40_000).with_columns(pl.col("risk") * 100)
    assert "calibration was not judged" in hp.audit_classifier(table, **RISKS, threshold=15).summary


def test_a_search_obeys_the_criterion_of_calibration():
    table = true_risks().with_columns(age=pl.col("risk").rank() // 2000)
    result = hp.audit_classifier(
        table, **RISKS, threshold=0.15, criterion="calibration", search="age", require="within"
    )
    assert result.passed and not any(finding.blocks for finding in result.findings)


def test_cut_offs_tell_a_true_risk_from_a_fault_as_the_audit_does():
    options = RISKS | {"threshold": 0.15}
    right = hp.choose_thresholds(true_risks(40_000, older=1), **options)
    assert (right.decision, row(right, "recommendation")["remedy"]) == ("trade-off", "none")
    assert set(right.tables["diagnosis"]["cause"]) == {"base-rate"}
    assert not any("Do not sign" in step for step in right.next_steps)
    halved = true_risks(40_000).with_columns(risk=pl.col("risk") / (1 + B))
    wrong = hp.choose_thresholds(halved, **options, rule="shared")
    assert wrong.decision == "problem" and "understates risk" in " ".join(wrong.findings)
    assert set(wrong.tables["diagnosis"]["cause"]) == {"miscalibration"}


def test_the_summary_names_each_model_with_a_gap_and_each_without():
    halved = {name: pl.col("risk") / (1 + (pl.col("site") == name)) for name in "AB"}
    table, options = true_risks().with_columns(**halved), RISKS | {"threshold": 0.15}
    summary = hp.audit_classifier(table, **options | {"score": ["A", "B", "risk"]}).summary
    assert 'beyond the margin for "A" and "B", and none is for "risk".' in summary


@pytest.mark.parametrize("wrong", "AB")
def test_the_first_screen_marks_the_group_whose_risks_are_wrong(wrong):
    table = true_risks().with_columns(pl.col("risk") / (1 + (pl.col("site") == wrong)))
    picture = glance(Page(hp.audit_classifier(table, **RISKS, threshold=0.15)))
    column = picture.columns.index("Observed over expected")
    marks = {line.group: line.marks[column].verdict for line in picture.blocks[0][1]}
    assert marks == {"A": "exceeds" if wrong == "A" else None, "B": "exceeds"}
