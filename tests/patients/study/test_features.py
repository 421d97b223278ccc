"""How features are encoded, and which are left out."""

import polars as pl
import pytest
from helpers import STUDY, cohort
from small_study import marked

from healthparity import InputError, study


def test_a_measurement_as_a_share_of_its_expected_value():
    table = marked(cohort()).with_columns(
        flow=(400 + 50 * pl.col("c")) * (1 - 0.3 * pl.col("sick")) + pl.col("b")
    )
    result = study(table, **STUDY | {"feature": ["flow~c"]}, test="part=test", step="deploy")
    (term,) = result.artifacts["model"].diseases[0].log_odds.terms
    assert term.expected.terms[0].weight == pytest.approx(50, abs=0.2)
    assert list(term.weights) == ["low", "medium", "high"] and term.weights["high"] < 0


def test_a_few_patients_get_no_coefficient_of_their_own():
    index = pl.int_range(pl.len())
    table = (
        cohort()
        .sort("sick")
        .with_columns(
            a=pl.when(index > 3).then("a"),
            smoker=pl.when(index < 3).then(pl.lit("pipe")).otherwise("smoker"),
        )
    )
    model = study(table, **STUDY, step="deploy").artifacts["model"]
    assert "pipe" not in model.to_json()
    predicted = model.predict(
        {"a": [0, None, 0], "b": [2] * 3, "c": [0] * 3, "smoker": ["no", "no", "pipe"]}
    )
    assert predicted["sick_risk"][2] == pytest.approx(predicted["sick_risk"][0], abs=0.02)
    assert model.inputs()[0].if_missing is None
    assert predicted["warning"].is_null().to_list() == [True, False, False]


def test_what_only_the_test_rows_have_is_reported():
    held = pl.col("part") == "test"
    table = marked(cohort()).with_columns(
        c=pl.when(held).then("c"), smoker=pl.when(held).then(pl.lit("vape")).otherwise("smoker")
    )
    result = study(table, **STUDY, test="part=test", refits=5)
    assert any("750 held-out rows" in finding for finding in result.findings)
    assert any('"c" has under 10 values' in assumption for assumption in result.record.assumptions)


def test_yes_and_no_give_one_model_however_they_are_written():
    words = cohort(n=1200)
    tables = [words] + [
        words.with_columns((pl.col("smoker") == "yes").cast(kind)) for kind in (pl.Int8, pl.Boolean)
    ]
    models = [study(table, **STUDY, step="deploy").artifacts["model"] for table in tables]
    expected = models[0].predict(words)["sick_risk"].to_numpy()
    for model in models:
        for table in tables:
            assert model.predict(table)["sick_risk"].to_numpy() == pytest.approx(expected, rel=1e-6)
    with pytest.raises(InputError, match="0 for no and 1 for yes"):
        models[1].predict(tables[1].with_columns(smoker=2 - pl.col("smoker")))


def test_codes_as_a_category():
    codes = ["V57"] * 20 + ["E9"] * 3 + ["428", "250", "786"] * 392 + ["428"]
    table = cohort(n=1200).with_columns(code=pl.Series(codes))
    with pytest.raises(InputError, match='"code:category"'):
        study(table, **STUDY | {"feature": ["a", "code"]})
    model = study(table, **STUDY | {"feature": ["a", "code:category"]}, step="deploy").artifacts[
        "model"
    ]
    assert set(model.inputs()[1].weights) == {"V57", "428", "250", "786"}
    with pytest.raises(InputError, match="not among the rows"):
        model.predict(table.with_columns(code=pl.lit("heart failure")))
