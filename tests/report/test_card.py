"""The model card and its checklist, for a study and for a model that was bought."""

import html
import re

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, people, row
from scipy.special import expit
from small_clinic import PATIENT, clinic, patients, studied

import healthparity as hp
from healthparity.report.deployment import deployment_files
from healthparity.report.sections import sections

PLAIN = {"outcome": "sick", "score": "risk", "threshold": 0.3}


@pytest.fixture
def context(tmp_path):
    text = "question = 'Who is <b>ill</b>?'\n[tripod]\n5b = '2020 to 2024'\n[hti]\n1 = 'A vendor'"
    text += "\n[outcomes.another]\nname = 'Of a study that shares this file'"
    (path := tmp_path / "context.toml").write_text(text)
    return path


def cells(page, title):
    """The rows of the table with this title."""
    table = page.partition(title)[2].partition("</table>")[0].partition("<tbody>")[2]
    return [
        [html.unescape(re.sub("<.*?>", "", cell)) for cell in re.findall("<t[dh].*?</t[dh]>", line)]
        for line in re.findall("<tr>.*?</tr>", table, re.S)
    ]


def test_each_groups_risk_can_be_worked_out_from_the_card(tmp_path):
    options = {"feature": ["age", "flow", "smoking"], "remedy": "model-per-group"}
    result = studied(tmp_path, "features.age.unit = 'years'", **options, prevalence=0.05)
    card = deployment_files(result)["model_card.html"]
    assert ["age", "years", "40 to 79", "20 to 118", "required"] in cells(card, "model asks")
    for sex in ("female", "male"):
        total = 0
        for feature, adds, weight, _ in cells(card, f"in the model where sex is {sex}<"):
            if adds.startswith("for each"):
                total += float(weight) * (PATIENT[feature] - float(adds.split()[-1]))
            elif adds in ("", "if never"):
                total += float(weight)
        risk = result.artifacts["model"].predict(patients({"sex": sex}))["copd_risk"][0]
        assert expit(total) == pytest.approx(risk, rel=1e-3)


def test_a_dropped_feature_is_no_part_of_the_model_on_the_card():
    files = deployment_files(studied(feature=["age", "flow", "height"], remedy="drop-proxy"))
    model, _, sample = (
        files["model_card.html"].split("<body>")[1].partition("Who was in the sample")
    )
    assert "height" not in model and "flow" in model and "height" in sample
    assert "height" not in files["form.html"].partition("JSON.parse")[2].partition("\n")[0]
    assert "height" not in files["checklist.html"].split("<body>")[1]
    items = {line[0]: line[2] for line in cells(files["checklist.html"], "<h2>TRIPOD")}
    assert (len(items), items["12b"], items["17"]) == (48, "answered", "to supply")


@pytest.mark.parametrize("command", [hp.audit_classifier, hp.choose_thresholds, hp.recalibrate])
def test_any_audit_with_a_context_writes_a_card_that_withholds_small_groups(command, context):
    small = [people(1, 7, "X"), people(2, 6, "Y")]
    table = pl.concat([people(), *small])
    assert "model_card.html" not in deployment_files(command(table, **AUDIT))
    card = deployment_files(command(table, **AUDIT, context=context))["model_card.html"]
    assert "Who is &lt;b&gt;ill" in card
    shown = {line[1]: line[2:] for line in cells(card, "By group")}
    own = table.filter(site="A")
    cases = [f"{own['sick'].sum()} ({own['sick'].mean():.1%})"]
    cases = [] if command is hp.choose_thresholds else cases
    assert shown["A"] == [str(len(own)), f"{len(own) / len(table):.1%}", *cases, ""]
    assert list(filter(None, shown["X"] + shown["Y"])) == ["withheld: under 10 people"] * 2


def test_the_sample_less_the_test_rows_tells_nothing_of_a_few_people():
    index = pl.int_range(1000)
    table = clinic().with_columns(part=index < 300, ward=index.is_between(270, 303))
    result = studied(table=table, group=["sex", "ward"], test="part=true", test_share=None)
    cases = result.tables["sample"].group_by("attribute").agg(pl.col("cases").sum())
    assert dict(cases.rows()) == dict.fromkeys(("overall", "sex"), table["copd"].sum()) | {
        "ward": 0
    }


def test_a_validation_with_no_groups_claims_no_fairness(context, tmp_path):
    table = people(n=20_000)
    result = hp.audit_classifier(table, **PLAIN, context=context, out=tmp_path / "out")
    assert result.decision == "unsettled" and "right to within the margin" in result.summary
    assert result.summary.endswith("says nothing about fairness.")
    found = table.filter(sick=1)["risk"] >= 0.3
    assert row(result, metric="sensitivity")["estimate"] == pytest.approx(found.mean())
    checklist = (tmp_path / "out/checklist.html").read_text("utf-8")
    tripod, hti = (
        {line[0]: line[2] for line in cells(checklist, f"<h2>{name}")} for name in ("TRIPOD", "HTI")
    )
    assert (tripod["5b"], tripod["14"], tripod["23a"]) == ("supplied", "to supply", "in part")
    assert (len(hti), hti["1"], hti["27"], hti["29"]) == (31, "supplied", "in part", "to supply")
    assert deployment_files(hp.load_result(tmp_path / "out"))["checklist.html"] == checklist
    for more, message in (
        ({"require": "no-excess"}, "cannot be judged"),
        ({"context": None}, "or --context"),
        ({"adjust": "age"}, "needs groups"),
        ({"criterion": "equalized-odds"}, "compares groups"),
    ):
        with pytest.raises(hp.InputError, match=message):
            hp.audit_classifier(table, **PLAIN | {"context": context} | more)


@pytest.mark.parametrize(
    ("risk", "more", "message"),
    [
        (pl.col("risk") / 2, {}, "understated"),
        (pl.col("risk").shuffle(0), {}, "not shown to rank"),
        (pl.col("risk"), {"floor": "sensitivity=0.95"}, "under the floor"),
    ],
)
def test_a_validation_with_no_groups_finds_a_fault(context, risk, more, message):
    table = people(n=3000).with_columns(risk)
    result = hp.audit_classifier(table, **PLAIN, **more, context=context)
    assert result.decision == "problem" and message in result.summary


def test_a_local_recalibration_and_a_regression_need_no_groups(context, tmp_path):
    table = people(n=5000).with_columns(halved=pl.col("risk") / 2)
    result = hp.recalibrate(table, outcome="sick", score="halved", context=context)
    mended = result.artifacts["recalibration"].predict(table)["risk_recalibrated"]
    assert mended.mean() == pytest.approx(table["sick"].mean(), abs=0.005)
    table = table.with_columns(guess=pl.col("age") + np.random.default_rng(0).normal(3, 5, 5000))
    out = tmp_path / "out"
    result = hp.audit_regression(table, outcome="age", prediction="guess", context=context, out=out)
    assert result.decision == "unsettled" and "too high on average" in result.summary
    assert "No groups were compared" in (out / "model_card.html").read_text("utf-8")


def test_a_validation_with_no_groups_draws_everyones_curves(context):
    table = people()
    result = hp.audit_classifier(table, **PLAIN, context=context)
    charts = {chart.title: chart.data for one in sections(result) for chart in one.charts}
    assert list(charts) == [
        f"{name} over everyone" for name in ("ROC curves", "Calibration", "Net benefit")
    ]
    bins = charts["Calibration over everyone"].drop_nulls("n")
    assert bins["n"].sum() == len(table)
    assert bins["n"].dot(bins["observed"]) == pytest.approx(table["sick"].sum())
    grouped = sections(hp.audit_classifier(table, **AUDIT))
    assert not [chart for one in grouped for chart in one.charts if "everyone" in chart.title]
