"""`--require`, from the command line."""

import re

import polars as pl
import pytest
from helpers import AUDIT, people

from healthparity import (
    InputError,
    audit_classifier,
    choose_thresholds,
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(n=2000).write_csv("scores.csv")
    (tmp_path / "elsewhere").mkdir()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"risk": pl.col("risk") * 100}, "flags almost everybody"),
        ({"risk": pl.col("risk") * 0.32}, "flags almost no case"),
        ({"site": pl.when(pl.col("age") < 30).then("site")}, "rows used have no known site"),
        ({"site": pl.when(pl.col("age") < 30).then("site").otherwise(pl.lit("NA"))}, "no known"),
        ({"risk": pl.when((pl.col("site") != "B") | (pl.col("age") < 30)).then("risk")}, "Most of"),
        (
            {"sick": pl.when((pl.col("site") != "B") | (pl.col("sick") == 0)).then("sick")},
            "no cases",
        ),
        ({"risk": pl.when(site="B", sick=1).then(None).otherwise("risk")}, "cases in site B were"),
    ],
)
def test_a_broken_pipeline_does_not_pass_the_gate(change, message):
    sound = people(n=8000)
    assert audit_classifier(sound, **AUDIT, require="no-excess").passed
    warning = audit_classifier(sound.with_columns(**change), **AUDIT).findings[0]
    assert warning.verdict == "warning" and re.search(message, warning)
    with pytest.raises(InputError, match=message):
        audit_classifier(sound.with_columns(**change), **AUDIT, require="no-excess")


def test_a_model_that_tells_nothing_passes_no_gate():
    sound, usual = people(n=8000), {"outcome": "sick", "group": "site", "require": "no-excess"}
    reversed_ = sound.with_columns(flag=pl.col("risk") < 0.3)
    with pytest.raises(InputError, match=r"better than guessing: it flags 2\d% of cases"):
        audit_classifier(reversed_, prediction="flag", **usual)
    assert choose_thresholds(sound, score="risk", **usual).passed
    with pytest.raises(InputError, match=r"rule flags (nobody|almost no case)"):
        choose_thresholds(sound, score="risk", miss_cost=0.01, **usual)


def test_too_few_clusters_are_named():
    assert "only 2 clusters" in audit_classifier("scores.csv", **AUDIT, cluster="sex").findings[0]
