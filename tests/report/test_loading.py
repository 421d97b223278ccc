"""A saved result opens as it was, in this format and in every earlier one."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, people, row
from polars.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB

import healthparity as hp
from healthparity.cli import main
from healthparity.regions.simulate import simulate_forecasts
from healthparity.workflows.commands import COMMANDS

# Written by the first release, from the demo's NHANES extract.
FORMAT_1 = Path(__file__).parent / "format_1"
AWKWARD = ["=1+1", "'=1+1", "01", "NA", 'a "b", c', "Québec", "-5"]
PEOPLE = people(n=3000).with_columns(
    name=np.resize(AWKWARD, 3000), other=pl.col("risk") ** 2, clinic=pl.int_range(3000) % 40
)
EPIDEMIC = hp.simulate_epidemic(48, 220)
PLACES = {"regions": EPIDEMIC.regions, "counts_are": "daily"}


def outlines(folder):
    square = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    features = [{"id": code, "geometry": square} for code in EPIDEMIC.regions["region"]]
    (folder / "map.json").write_text(json.dumps({"features": features}))
    return folder / "map.json"


def paper(request):
    counties = request.getfixturevalue("data") / "counties"
    return {
        "counts": counties / "us-counties-2020.csv.gz",
        "regions": counties / "cc-est2019-alldata.csv.gz",
    }


def alerts(request):
    """Each person is a stay of six hours, and a case begins in the last."""
    hours = PEOPLE.with_row_index("stay").join(pl.DataFrame({"hour": range(6)}), how="cross")
    table = hours.with_columns(pl.col("risk") * pl.col("hour") / 4, onset=pl.when(sick=1).then(5))
    columns = {"encounter": "stay", "time": "hour", "score": "risk", "onset": "onset"}
    return columns | {"data": table, "threshold": 0.3, "window": 4, "group": "name"}


def grades(request):
    grade = pl.col("sick") + (pl.col("age") > 60)
    table = PEOPLE.with_columns(grade=grade, called=grade + (pl.col("risk") > 0.4) - pl.col("sick"))
    return {"data": table, "outcome": "grade", "prediction": "called", "group": "name"}


def admissions(request):
    table = PEOPLE.with_columns(day=pl.date(2024, pl.int_range(3000) % 12 + 1, 1))
    return AUDIT | {"data": table, "date": "day", "baseline_until": "2024-06-30"}


def sites(request):
    folder = request.getfixturevalue("tmp_path") / "sites"
    hp.audit_classifier(PEOPLE, **AUDIT | {"group": "sex"}, by="name", out=folder)
    return {"folders": folder}


OPTIONS = {
    "audit classifier": lambda request: (
        AUDIT
        | {"data": PEOPLE, "group": "name", "score": ["risk", "other"], "by": "sex"}
        | {
            "floor": "sensitivity=0.6",
            "criterion": "calibration",
            "search": "age",
            "feature": "age",
        }
        | {"bootstrap": 20, "cluster": "clinic", "require": "no-excess"}
    ),
    "audit regression": lambda request: (
        {"data": PEOPLE, "outcome": "sick", "prediction": "risk"} | {"group": "name", "need": "age"}
    ),
    "thresholds": lambda request: AUDIT | {"data": PEOPLE},
    "recalibrate": lambda request: AUDIT | {"data": PEOPLE, "remedy": "per-group"},
    "study": lambda request: STUDY | {"data": cohort(), "refits": 10, "prevalence": "16/200"},
    "audit forecasts": lambda request: (
        PLACES
        | {"paths": simulate_forecasts(EPIDEMIC), "truth": EPIDEMIC.counts, "group": "kind"}
        | {"period": "month", "shapes": outlines(request.getfixturevalue("tmp_path"))}
    ),
    "audit corrections": lambda request: (
        PLACES | {"counts": EPIDEMIC.counts, "truth": EPIDEMIC.truth, "group": "kind", "horizon": 7}
    ),
    "correct": lambda request: PLACES | {"counts": EPIDEMIC.counts},
    "reproduce": paper,
    "audit alerts": alerts,
    "audit multiclass": grades,
    "monitor": admissions,
    "pool": sites,
}


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_loaded_result_has_equal_tables_and_draws_the_same_report(command, request, tmp_path):
    result = COMMANDS[command](**OPTIONS[command](request), out=tmp_path / "first")
    loaded = hp.load_result(tmp_path / "first")
    assert list(loaded.tables) == list(result.tables)
    for name, table in result.tables.items():
        assert_frame_equal(loaded.tables[name], table, check_exact=True)
    for name in ("kind", "keys", "decision", "summary", "passed", "about", "next_steps"):
        assert getattr(loaded, name) == getattr(result, name)
    assert list(map(vars, loaded.findings)) == list(map(vars, result.findings))
    assert loaded.verdicts() == result.verdicts() and loaded.kind == command
    loaded.save(tmp_path / "second")
    assert contents(tmp_path / "second") == contents(tmp_path / "first")


def test_the_covariance_is_saved_and_is_that_of_the_standard_errors(tmp_path):
    table = pl.concat([PEOPLE, PEOPLE.head(5).with_columns(site=pl.lit("tiny"))])
    result = hp.audit_classifier(table, **AUDIT, cluster="clinic", out=tmp_path)
    (ours,), (loaded,) = (
        [one for one in r.estimates if (one.attribute, one.metric) == ("site", "brier")]
        for r in (result, hp.load_result(tmp_path))
    )
    assert loaded.groups == ["A", "B", "C"] and loaded.log_scale
    assert loaded.covariance == pytest.approx(ours.covariance, rel=1e-12)
    assert np.count_nonzero(loaded.covariance) == 9
    figure = row(result, group="B", metric="brier")
    assert loaded.estimate[1] == figure["estimate"]
    # It is enlarged by k / (k - 1) for about 40 clusters.
    relative = figure["se"] / figure["estimate"]
    assert relative < np.sqrt(loaded.covariance[1, 1]) < 1.02 * relative


def test_a_study_of_the_users_own_estimator_keeps_its_card(tmp_path):
    hp.study(cohort(), **STUDY, estimator=GaussianNB(), step="deploy", out=tmp_path)
    before = contents(tmp_path)
    hp.load_result(tmp_path).save(tmp_path)
    assert "model_card.html" in before and contents(tmp_path) == before


def test_a_result_can_be_pickled():
    result = hp.audit_classifier(PEOPLE, **AUDIT)
    assert list(map(vars, pickle.loads(pickle.dumps(result)).findings)) == list(
        map(vars, result.findings)
    )


def test_report_draws_it_again_and_a_later_run_can_replace_that(tmp_path):
    hp.audit_classifier(PEOPLE, **AUDIT, require="within", out=tmp_path)
    before = contents(tmp_path)
    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0 and contents(tmp_path) == before
    assert main(["report", str(tmp_path), "--figures", "svg"]) == 0
    assert list(tmp_path.glob("figures/*.svg"))
    hp.audit_classifier(PEOPLE, **AUDIT, out=tmp_path)
    assert not list(tmp_path.glob("figures/*.svg"))
    (tmp_path / "report.html").write_text("signed")
    assert main(["report", str(tmp_path)]) == 2
    assert (tmp_path / "report.html").read_text() == "signed"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tables/gaps.csv", lambda text: text.replace("inconclusive", "within"), "been changed"),
        ("tables/roc.csv", None, "roc.csv cannot be read"),
        ("result.json", None, "result.json cannot be read"),
        ("result.json", lambda text: text[:500], "not a sound result"),
        ("result.json", lambda text: text.replace('"format": 2', '"format": 3'), "newer"),
        ("result.json", lambda text: text.replace('"Float64"', '"Object"'), "not a sound result"),
    ],
)
def test_a_damaged_result_is_refused_by_name(name, change, message, tmp_path):
    hp.audit_classifier(PEOPLE, **AUDIT, out=tmp_path)
    path = tmp_path / name
    path.write_text(change(path.read_text("utf-8")), "utf-8") if change else path.unlink()
    with pytest.raises(hp.InputError, match=message):
        hp.load_result(tmp_path)


def test_a_result_of_format_1_opens_with_all_its_tables(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "audit", tmp_path / "audit")
    old, loaded = json.loads((folder / "result.json").read_bytes()), hp.load_result(folder)
    assert set(loaded.tables) == {"metrics", "gaps", "roc", "calibration", "excluded"}
    for name, rows in old["tables"].items():
        assert loaded.tables[name].to_dicts() == rows
    for name in ("roc", "calibration"):
        assert_frame_equal(loaded.tables[name], pl.read_csv(folder / f"tables/{name}.csv"))
    assert loaded.findings == old["findings"] and loaded.passed is False
    assert (loaded.decision, loaded.verdicts()["exceeds"]) == ("problem", 4)
    assert main(["report", str(folder)]) == 0
    assert "43% of cases for Asian" in (folder / "report.html").read_text("utf-8")
    assert json.loads((folder / "result.json").read_bytes())["tables"] == old["tables"]
    loaded.save(tmp_path / "new")
    assert hp.load_result(tmp_path / "new").tables["roc"].equals(loaded.tables["roc"])


@pytest.mark.parametrize("name", ["rule", "model", "cut-offs-per-group", "model-per-group"])
def test_a_rule_or_model_of_format_1_predicts_what_it_did(name):
    (saved,) = (FORMAT_1 / name).glob("*.json")
    predicted = hp.load_model(saved).predict(FORMAT_1 / "new.csv")
    expected = pl.read_csv(FORMAT_1 / name / "predicted.csv").select(predicted.columns)
    assert_frame_equal(predicted, expected, check_dtypes=False)
