"""A saved model or rule gives no patient away, and is not applied once it makes no sense."""

import json

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, people

import healthparity as hp

AGES = np.r_[np.random.default_rng(0).integers(30, 80, 2998), 17, 103]


@pytest.fixture(scope="module")
def model():
    options = STUDY | {
        "feature": ["age", "a:0", "smoker"],
        "step": "deploy",
        "prevalence": "16/200",
    }
    table = cohort().with_columns(age=AGES, part=pl.int_range(3000) // 2000 == 0)
    result = hp.study(table, **options, test="part=true", remedy="model-per-group")
    return result.artifacts["model"].to_json()


def test_a_range_is_not_that_of_the_oldest_and_youngest_patients(model):
    (age,) = (
        term
        for term in json.loads(model)["diseases"][0]["log_odds"]["terms"]
        if term["name"] == "age"
    )
    assert (age["low"], age["high"]) == (30, 79) and '"high": 103' not in model


def test_a_feature_that_few_people_have_is_left_out():
    table = cohort().with_columns(rare=pl.when(pl.int_range(3000) < 4).then(123.456))
    result = hp.study(table, **STUDY | {"feature": ["a", "rare"]}, step="deploy")
    assert "123.4" not in result.artifacts["model"].to_json()
    assert any('"rare"' in assumption for assumption in result.record.assumptions)


def first(content):
    return content["diseases"][0]


def terms(content):
    return first(content)["log_odds"]["terms"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: first(m)["cutoffs"].update(threshold=15), "from 0 to 1"),
        (lambda m: first(m)["cutoffs"].update(threshold=-0.2), "from 0 to 1"),
        (lambda m: terms(m).append(terms(m)[0]), '"age" is a term twice'),
        (lambda m: m["diseases"].append(first(m)), '"sick" is an outcome twice'),
        (lambda m: terms(m)[0].update(low=200), "low is above high"),
        (lambda m: terms(m).pop(), "smoker"),
        (lambda m: first(m).update(split_levels=["male"]), "split_levels"),
        (lambda m: first(m).update(split_by=None), "split_by"),
        (lambda m: first(m).update(prevalence=0.5), "prevalence_interval"),
    ],
)
def test_an_edited_model_that_makes_no_sense_is_refused(model, edit, message, tmp_path):
    (path := tmp_path / "model.json").write_text(model)
    hp.load_model(path)
    edit(content := json.loads(model))
    path.write_text(json.dumps(content))
    with pytest.raises(hp.InputError, match=message):
        hp.load_model(path)


def test_so_is_a_rule_and_a_key_that_is_there_twice(tmp_path):
    text = hp.choose_thresholds(people(n=3000), **AUDIT, rule="shared").artifacts["rule"].to_json()
    percent = json.loads(text) | {"cutoffs": {"threshold": 15}}
    twice = text.replace('"threshold":', '"threshold": 0.9, "threshold":')
    for edited, message in ((json.dumps(percent), "from 0 to 1"), (twice, '"threshold" twice')):
        (tmp_path / "rule.json").write_text(edited)
        with pytest.raises(hp.InputError, match=message):
            hp.load_model(tmp_path / "rule.json")
