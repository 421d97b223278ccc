"""`predict` gives no plain decision for a blank or impossible answer, and spares the other rows."""

import json

import numpy as np
import polars as pl
import pyreadstat
import pytest
from small_clinic import FEATURES, clinic, patients, studied

import healthparity as hp
from healthparity.cli import main


@pytest.fixture(scope="module")
def result():
    return studied(remedy="model-per-group")


@pytest.fixture(scope="module")
def model(result):
    return result.artifacts["model"]


@pytest.mark.parametrize(
    "change",
    [
        *({"age": age} for age in (5, -58, 580, 999, None, "5b", "inf", "58%")),
        {"cholesterol": 5.2},
        {"height": None},
        {"height": 1.7},
        {"sex": None},
        {"sex": "mael"},
        {"cough": 7},
        {"cough": "maybe"},
    ],
    ids=str,
)
def test_a_bad_answer_costs_its_own_row_and_no_other(model, change):
    others = [{"age": 40 + i, "cough": i % 2} for i in range(30)]
    predicted = model.predict(patients(change, *others))
    risk, decision, warning = predicted.row(0)
    assert (risk, decision) == (None, None)
    assert warning.startswith("no decision") and next(iter(change)) in warning
    assert predicted[1:].equals(model.predict(patients(*others)))
    assert predicted["warning"][1:].is_null().all() and not predicted[1:, 1].has_nulls()


def test_one_decimal_comma_does_not_spoil_the_decimal_points(model):
    predicted = model.predict(patients({"bmi": "27,5"}, *[{"bmi": 27.5}] * 3))
    assert predicted["copd_decision"].is_null().to_list() == [True, False, False, False]


def test_a_slightly_older_patient_or_a_rare_answer_gets_a_decision_with_a_caution(model):
    predicted = model.predict(patients({"age": 84}, {"smoking": "pipe"}))
    assert not predicted["copd_decision"].has_nulls()
    assert "age is outside 40 to 79" in predicted["warning"][0]
    assert "smoking has a value that was rare" in predicted["warning"][1]


def test_the_study_counts_the_rows_that_its_model_would_not_decide(result):
    (finding,) = (one for one in result.findings if one.code == "undecided-rows")
    assert finding.parts["rows"] == clinic()["height"].null_count() == 20


def test_the_command_writes_every_row_and_counts_the_undecided(model, tmp_path, capsys):
    (tmp_path / "model.json").write_text(model.to_json())
    patients({}, {"age": 580}).write_csv(tmp_path / "new.csv")
    names = (str(tmp_path / name) for name in ("model.json", "new.csv", "out.csv"))
    assert main(["predict", next(names), next(names), "--out", next(names)]) == 0
    assert pl.read_csv(tmp_path / "out.csv")["copd_decision"].is_null().to_list() == [False, True]
    assert "1 of 2 rows got no decision" in capsys.readouterr().err


def test_the_author_can_make_an_answer_optional_and_give_its_range(tmp_path):
    context = "[features]\nbmi.optional = true\nsex.optional = true\nage.range = [35, 90]"
    model = studied(tmp_path, context, remedy="model-per-group").artifacts["model"]
    new = patients({"bmi": None}, {"sex": None}, {"age": 95}, *({"bmi": x} for x in (22, 27, 33)))
    risk, decision, warning = model.predict(new)
    assert decision.is_null().to_list() == [False, False, True, False, False, False]
    assert "bmi is missing" in warning[0] and "sex is missing" in warning[1]
    # A blank that training never had counts as the average patient, and not as the first bin.
    assert risk[3:].min() < risk[0] < risk[3:].max()


def test_a_group_follows_from_the_answers_and_its_cut_off_needs_it(tmp_path):
    options = {"group": "sex+age:60", "remedy": "per-group"}
    model = studied(tmp_path, "features.sex.optional = true", **options).artifacts["model"]
    new = clinic(seed=1).drop_nulls().with_columns(pl.lit("female + under 60").alias("sex+age:60"))
    predicted, cuts = model.predict(new), model.diseases[0].cutoffs.thresholds
    own = [
        cuts[f"{sex} + {'under 60' if age < 60 else '60 and over'}"]
        for sex, age in new.select("sex", "age").rows()
    ]
    assert len(set(own)) > 1
    assert (
        predicted["copd_decision"].to_list() == (predicted["copd_risk"] >= pl.Series(own)).to_list()
    )
    assert model.predict(patients({"sex": None}))["copd_decision"][0] is None


def test_zeros_for_not_measured_do_not_let_another_unit_through():
    table = clinic().with_columns(cholesterol=pl.col("cholesterol") * (pl.int_range(1000) % 6 > 0))
    model = studied(table=table, feature=["flow", "cholesterol"]).artifacts["model"]
    _, decision, warning = model.predict(patients({}, {"cholesterol": 0}, {"cholesterol": 5.2}))
    assert decision.is_null().to_list() == [False, False, True]
    assert warning.is_null().to_list() == [True, False, False]


def test_a_scale_takes_its_own_grades_alone():
    table = clinic().with_columns(cough=pl.int_range(1000) % 5 + 1)
    model = studied(table=table, feature=["flow", "cough"]).artifacts["model"]
    predicted = model.predict(patients(*({"cough": grade} for grade in (1, 5, 9, 2.5))))
    assert predicted["copd_decision"].is_null().to_list() == [False, False, True, True]


def test_no_range_is_that_of_one_patient_with_many_rows():
    oldest = pl.int_range(1000) < 40
    table = clinic().with_columns(
        age=pl.when(oldest).then(103).otherwise("age"),
        patient_id=pl.when(oldest).then(0).otherwise(pl.int_range(1000)),
    )
    for feature in ("age", "cholesterol"):  # Age as a feature, and as a group alone.
        options = {"feature": [feature, "flow"], "group": "age:60", "remedy": "model-per-group"}
        model = studied(table=table, **options).artifacts["model"]
        assert model.questions["age"].usual[1] < 80 and "103.0" not in model.to_json()


def test_a_useless_model_says_so_in_every_row():
    table = clinic().with_columns(noise=np.random.default_rng(1).integers(0, 2, 1000))
    model = studied(table=table, outcome=["copd", "noise"]).artifacts["model"]
    assert {one.outcome for one in model.warnings if one.kind == "fault"} == {"noise"}
    assert model.predict(patients({}))["warning"][0].endswith("a fault in the noise model")


def test_a_statistics_files_labels_are_the_questions(tmp_path):
    table = clinic().with_columns(pl.col("smoking").rank("dense").cast(float))
    pyreadstat.write_sav(
        table.to_pandas(),
        tmp_path / "clinic.sav",
        column_labels={"age": "Age in years", "copd": "Chronic obstruction"},
        variable_value_labels={"smoking": {1: "Now", 2: "Once", 3: "Never", 4: "Pipe"}},
    )
    context = 'features.smoking.answers = { 3 = "Has never smoked" }'
    model = studied(tmp_path, context, tmp_path / "clinic.sav").artifacts["model"]
    assert model.questions["age"].text == "Age in years"
    assert model.diseases[0].text.name == "Chronic obstruction"
    assert next(iter(model.questions["smoking"].answers.items())) == ("Never", "Has never smoked")


def test_a_model_of_format_1_gains_the_same_guards(model, tmp_path):
    content = json.loads(model.to_json()) | {"format": 1}
    for key in ("questions", "warnings", "form"):
        del content[key]
    (path := tmp_path / "model.json").write_text(json.dumps(content))
    new = patients({}, {"age": 5}, {"age": 84}, {"height": None}, {"sex": None})
    assert hp.load_model(path).predict(new).equals(model.predict(new))
    assert json.loads(hp.load_model(path).to_json())["format"] == 2
    path.write_text(json.dumps(content | {"format": 3}))
    with pytest.raises(hp.InputError, match="newer"):
        hp.load_model(path)


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ("features.agee.unit = 'years'", 'Did you mean "age"'),
        ("features.age.units = 'years'", 'Did you mean "unit"'),
        ("features.age.range = [90, 18]", "from low to high"),
        ("features.cholesterol.range = [2, 12]", "the data's own unit"),
        ("features.height.other_units = { inches = 2.54 }", "other_units needs unit"),
        ("features.smoking.unit = 'packs'", "no measurement"),
        ("outcomes.cpod.name = 'COPD'", 'Did you mean "copd"'),
        ("form.language = 'Arabic'", "a tag such as"),
        ("form.still_needed = 'Falta'", "must hold {questions}"),
        ("[tripod]\nsetting = 'A clinic'", "above the first"),
    ],
)
def test_a_slip_in_the_context_is_explained(context, message, tmp_path):
    with pytest.raises(hp.InputError, match=message):
        studied(tmp_path, context, clinic(300), feature=FEATURES[:4])
