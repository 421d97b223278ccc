"""Clinical measures, model comparisons, subgroups, consistency, sample size and the gate."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import AUDIT, at_most_about, people, row
from scipy.special import logit
from sklearn.metrics import brier_score_loss

from healthparity import InputError, audit_classifier


def test_clinical_measures():
    table = people(n=2000, decimals=5)
    result, part = audit_classifier(table, **AUDIT), table.filter(site="A")
    y, risk = part["sick"].to_numpy(), part["risk"].to_numpy()
    flagged = risk >= 0.3
    expected = {
        "brier": brier_score_loss(y, risk),
        "observed_expected": y.sum() / risk.sum(),
        "calibration_slope": sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=0).params[1],
        "net_benefit": (flagged @ y - flagged @ (1 - y) * 0.3 / 0.7) / len(y),
    }
    assert {
        name: row(result, group="A", metric=name)["estimate"] for name in expected
    } == pytest.approx(expected)
    assert row(result, "roc", group="A", threshold=0.3)["net_benefit"] == pytest.approx(
        expected["net_benefit"]
    )
    bins = result.tables["calibration"].filter(group="A")
    assert bins["n"].sum() == len(y) and bins["n"].min() >= 10
    lowest = np.argsort(risk)[: bins["n"][0]]
    assert (bins["predicted"][0], bins["observed"][0]) == pytest.approx(
        (risk[lowest].mean(), y[lowest].mean())
    )


def test_clinical_measures_need_a_probability():
    for table, options in (
        (people().with_columns(pl.col("risk") * 9), {}),
        (people(), {"probability": False}),
    ):
        result = audit_classifier(table, **AUDIT, **options)
        assert (
            "brier" not in result.tables["metrics"]["metric"] and "calibration" not in result.tables
        )


@pytest.mark.simulation
def test_a_calibrated_model_is_seldom_called_miscalibrated():
    results = [
        audit_classifier(
            pl.concat([people(seed, 1500, "A", 4), people(seed + 999, 200, "BCDE", 4)]),
            **AUDIT,
            criterion="calibration",
        )
        for seed in range(200)
    ]
    assert at_most_about(
        sum(r.tables["gaps"]["verdict"].is_in(["exceeds", "differs"]).any() for r in results), 200
    )
    metrics = pl.concat(r.tables["metrics"] for r in results).filter(
        pl.col("group").is_in(list("BCDE"))
    )
    for name in ("observed_expected", "calibration_slope"):
        assert (
            metrics.filter(metric=name)
            .select((pl.col("low") <= 1) & (pl.col("high") >= 1))
            .mean()
            .item()
            >= 0.9
        )


def test_the_target_prevalence():
    share, count = (
        audit_classifier(people(n=3000), **AUDIT, prevalence=given)
        for given in (0.08, "sick=16/200")
    )
    sensitivity, specificity = (
        row(share, group="A", metric=name)["estimate"] for name in ("sensitivity", "specificity")
    )
    found, cleared = 0.08 * sensitivity, 0.92 * specificity
    expected = {
        "ppv_target": found / (found + 0.92 - cleared),
        "npv_target": cleared / (cleared + 0.08 - found),
        "number_needed_to_screen": 1 / found,
    }
    for name, value in expected.items():
        exact, unsure = (row(result, group="A", metric=name) for result in (share, count))
        assert exact["estimate"] == unsure["estimate"] == pytest.approx(value)
        assert unsure["low"] < exact["low"] < value < exact["high"] < unsure["high"]
    with pytest.raises(InputError, match="16/200"):
        audit_classifier(people(), **AUDIT, prevalence=8)


def test_the_target_ppv_interval_covers():
    random, covered = np.random.default_rng(0), 0
    truth = 0.08 * 0.8 / (0.08 * 0.8 + 0.92 * 0.1)
    y = np.arange(200) < 60
    for _ in range(300):
        decided = random.random(200) < np.where(y, 0.8, 0.1)
        result = audit_classifier(
            outcome=y,
            prediction=decided,
            group=[0] * 200,
            prevalence=f"{random.binomial(200, 0.08)}/200",
        )
        ppv = row(result, group="all", metric="ppv_target")
        covered += ppv["low"] <= truth <= ppv["high"]
    assert covered >= 270


def test_paired_aucs_are_those_of_proc(data):
    result = audit_classifier(
        data / "patients/asah.csv",
        outcome="outcome",
        positive="Poor",
        score=["wfns", "s100b"],
        group="gender",
    )
    assert row(result, "comparisons", group="all", metric="auc")["p"] == pytest.approx(
        0.0271757822291882, rel=1e-10
    )


def test_paired_differences_against_a_bootstrap():
    random = np.random.default_rng(0)
    table = people(n=4000, groups="AB").with_columns(
        other=pl.col("risk") + random.normal(0, 0.15, 4000)
    )
    result = audit_classifier(
        table,
        **AUDIT | {"score": ["risk", "other"]},
        reference="site=A",
        criterion="predictive-parity",
    )
    y = table["sick"].to_numpy()
    b = (table["site"] == "B").to_numpy()
    flags = table.select("risk", "other").to_numpy() >= 0.3

    def moved(rows):
        ppv = [
            [y[rows][flags[rows, m] & (b[rows] == g)].mean() for m in (0, 1)] for g in (False, True)
        ]
        return np.diff(ppv)[1, 0], np.diff(np.diff(ppv), axis=0).item()

    draws = np.array([moved(random.integers(0, 4000, 4000)) for _ in range(1500)])
    for measure, estimate, se in zip(
        ("value", "gap"), moved(np.arange(4000)), draws.std(axis=0), strict=True
    ):
        ours = row(result, "comparisons", group="B", metric="ppv", measure=measure)
        assert ours["estimate"] == pytest.approx(estimate)
        assert (ours["high"] - ours["low"]) / 3.92 == pytest.approx(se, rel=0.1)


SEARCH = {"search": ["sex", "age", "site"]}


@pytest.mark.simulation
def test_noise_seldom_confirms_a_subgroup():
    found = [
        audit_classifier(people(seed, 1500), **AUDIT, **SEARCH, probability=False).tables[
            "subgroups"
        ]
        for seed in range(200)
    ]
    assert min(map(len, found)) == 2
    assert at_most_about(sum(table["confirmed"].any() for table in found), 200)


def test_a_planted_subgroup_is_found_whatever_the_row_order():
    planted = (pl.col("sex") == "male") & (pl.col("site") == "B")
    table = people(n=6000).with_columns(
        risk=pl.when(planted).then(pl.col("risk") / 2).otherwise("risk")
    )
    result = audit_classifier(table, **AUDIT, **SEARCH)
    found = row(result, "subgroups", metric="sensitivity")
    assert (found["group"], found["confirmed"]) == ("sex is male and site is B", True)
    assert (
        audit_classifier(table.reverse(), **AUDIT, **SEARCH)
        .tables["subgroups"]
        .equals(result.tables["subgroups"])
    )


def test_consistency_by_brute_force():
    random = np.random.default_rng(0)
    table = people(n=300).with_columns(x=random.normal(size=300), z=random.normal(0, 50, 300))
    points, flagged = table.select("x", "z").to_numpy(), (table["risk"] >= 0.3).to_numpy()
    points = points / points.std(axis=0)
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1:6]
    expected = 1 - np.abs(flagged - flagged[nearest].mean(axis=1)).mean()
    assert row(
        audit_classifier(table, **AUDIT, similar=["x", "z"]), group="all", metric="consistency"
    )["estimate"] == pytest.approx(expected)
    # With ties, everyone of the same sex is a neighbour.
    others = (pl.col("d").sum().over("sex") - pl.col("d")) / (pl.len().over("sex") - 1)
    expected = (
        1 - table.with_columns(d=flagged * 1.0).select((pl.col("d") - others).abs().mean()).item()
    )
    assert row(audit_classifier(table, **AUDIT, similar="sex"), group="all", metric="consistency")[
        "estimate"
    ] == pytest.approx(expected)


def cases_only(rates, sizes, **options):
    frames = [
        pl.DataFrame(
            {
                "y": [1] * n + [0] * 20,
                "d": [1] * round(rate * n) + [0] * (n - round(rate * n) + 20),
                "g": name,
            }
        )
        for rate, n, name in zip(rates, sizes, "ab", strict=True)
    ]
    return audit_classifier(
        pl.concat(frames),
        outcome="y",
        prediction="d",
        group="g",
        reference="g=a",
        criterion="equal-opportunity",
        **options,
    )


@pytest.mark.parametrize(
    ("rates", "sizes", "settled"),
    [((0.75, 0.75), (100, 100), "within"), ((0.8, 0.68), (2000, 50), "exceeds")],
)
def test_the_sample_size_is_about_what_settles_a_gap(rates, sizes, settled):
    gap = row(cases_only(rates, sizes), "gaps", metric="sensitivity")
    more = np.array([gap["needed_reference"], gap["needed"]])
    if settled == "within":
        assert more + sizes == pytest.approx([580, 580], abs=15)
    verdicts = [
        row(cases_only(rates, (sizes + factor * more).astype(int)), "gaps", metric="sensitivity")[
            "verdict"
        ]
        for factor in (0.6, 1.15)
    ]
    assert verdicts[0] != settled == verdicts[1]


@pytest.mark.parametrize(
    ("rates", "size", "within", "no_excess"),
    [
        ((0.75, 0.75), 1000, True, True),
        ((0.75, 0.75), 100, False, True),
        ((0.75, 0.5), 1000, False, False),
    ],
)
def test_the_gate(rates, size, within, no_excess):
    assert [
        cases_only(rates, (size, size), require=level).passed
        for level in ("within", "no-excess", None)
    ] == [within, no_excess, None]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (people(), {"threshold": ()}),
        (people(groups="A"), {}),
        (people(n=40), {}),
        (people().with_columns(pl.col("risk") * 9), {"criterion": "calibration"}),
    ],
)
def test_a_gate_that_cannot_be_judged_does_not_pass(table, options):
    with pytest.raises(InputError, match="judge"):
        audit_classifier(table, **AUDIT | options, require="no-excess")


def test_real_work(data):
    stays = audit_classifier(
        data / "patients/diabetes130.csv.gz",
        outcome="readmitted",
        positive="<30",
        negative=["NO", ">30"],
        score="number_inpatient",
        threshold=1,
        group="race",
        cluster="patient_nbr",
        missing="?",
    )
    assert "71,518 clusters" in stays.about["Sampling"]
    assert row(stays, group="(missing)", metric="prevalence")["n"] == 2273
    path = data / "patients/support2.csv.gz"
    both = audit_classifier(
        path,
        outcome="hospdead",
        score=["prg2m", "surv2m"],
        lower_is_positive=True,
        threshold=0.5,
        group="sex",
    )
    rows = pl.read_csv(path, infer_schema_length=None).drop_nulls(["prg2m", "surv2m"])
    assert row(both, model="prg2m", group="all", metric="brier")["estimate"] == pytest.approx(
        brier_score_loss(rows["hospdead"], 1 - rows["prg2m"])
    )


@pytest.mark.parametrize(
    "change", [pl.col("risk") / 100, pl.when(pl.col("site") != "B").then("risk")]
)
def test_a_gate_does_not_pass_a_model_that_flags_nobody_or_skips_a_group(change):
    with pytest.raises(InputError, match="cannot be judged"):
        audit_classifier(people(n=3000).with_columns(risk=change), **AUDIT, require="no-excess")


def test_a_hidden_subgroup_beyond_the_margin_fails_the_gate():
    table = people(n=6000).with_columns(
        risk=pl.when(sex="male").then(pl.col("risk") / 2).otherwise("risk")
    )
    assert [
        audit_classifier(table, **AUDIT, require="no-excess", search=columns).passed
        for columns in ([], "sex")
    ] == [True, False]


def test_risks_that_are_wrong_for_everyone_are_a_finding():
    for factor, said in ((1, False), (0.4, True)):
        findings = audit_classifier(
            people(n=3000).with_columns(pl.col("risk") * factor), **AUDIT
        ).findings
        assert any("at their word" in finding for finding in findings) == said


def test_a_patient_with_many_rows_is_one_person():
    once = (
        people().with_row_index("patient").with_columns(noise=np.random.default_rng(0).random(600))
    )
    table = pl.concat([once] * 6 + [once.head(1).with_columns(site=pl.lit("Z"))] * 12)
    result = audit_classifier(table, **AUDIT, cluster="patient", similar="noise")
    assert (
        row(result, group="Z", metric="prevalence")["estimate"] is None
        and "Z" not in result.tables["roc"]["group"]
    )
    assert row(result, group="all", metric="consistency")["estimate"] < 0.6


def test_the_sample_size_is_about_what_settles_a_perfect_auc():
    def gap(people):
        sick = np.r_[np.arange(4000) % 2, np.arange(people) % 2]
        site = np.repeat(["A", "B"], [4000, people])
        return row(audit_classifier(outcome=sick, score=5 * sick, group=site), "gaps", metric="auc")

    more = gap(40)["needed"]
    assert [gap(40 + int(factor * more))["verdict"] for factor in (0.5, 1.15)] == [
        "inconclusive",
        "within",
    ]


def test_net_benefit_at_the_target_is_that_of_a_population_with_its_prevalence(tmp_path):
    table = people(n=4000, decimals=4)
    share, y = table["sick"].mean(), table["sick"].to_numpy()
    reweighted = table.with_columns(w=np.where(y, 0.05 / share, 0.95 / (1 - share)))
    expected = audit_classifier(reweighted, **AUDIT, weight="w")
    result = audit_classifier(table, **AUDIT, prevalence=0.05, out=tmp_path)
    benefit = row(result, group="all", metric="net_benefit_target")["estimate"]
    assert benefit == pytest.approx(row(expected, group="all", metric="net_benefit")["estimate"])
    assert benefit < 0 < row(result, group="all", metric="net_benefit")["estimate"]
    ours, theirs = (
        one.tables["roc"].filter(group="all").drop_nulls("net_benefit")
        for one in (result, expected)
    )
    for column in ("net_benefit", "net_benefit_flag_all"):
        assert ours[f"{column}_target"].to_numpy() == pytest.approx(theirs[column].to_numpy())
    assert any("more harm than good" in finding for finding in result.findings)
    assert "at the target prevalence" in (tmp_path / "report.html").read_text("utf-8")
