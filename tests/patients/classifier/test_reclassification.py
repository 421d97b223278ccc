"""Who moves when one model replaces another."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import gate, people, row
from statsmodels.stats.proportion import proportion_confint

import healthparity as hp
from healthparity import audit_classifier

CONTEXT = Path(hp.__file__).parent / "workflows/data/diabetes_context.toml"


def replaced():
    """The new score is the old, but lower for women."""
    return people(0, 3000).with_columns(new=pl.col("risk") - 0.1 * (pl.col("sex") == "female"))


SWAP = {"score": ["risk", "new"], "threshold": 0.305, "group": "sex"}


def test_who_is_reclassified_matches_a_count():
    result = audit_classifier(table := replaced(), outcome="sick", **SWAP)
    women = table.filter(sex="female", sick=1)
    lost = ((women["risk"] >= 0.305) & (women["new"] < 0.305)).sum()
    found = row(
        result, "reclassification", group="female", among="cases", metric="no_longer_flagged"
    )
    assert found["estimate"] == lost / len(women)
    wilson = proportion_confint(lost, len(women), method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(wilson)
    uneven = next(one for one in result.findings if one.code == "reclassified-unevenly")
    assert (uneven.parts["among"], uneven.parts["metric"]) == ("cases", "no_longer_flagged")


def test_with_no_outcome_it_says_who_moves_and_never_passes(tmp_path):
    result = audit_classifier(replaced(), **SWAP, context=CONTEXT, out=tmp_path)
    assert result.decision == "unsettled"
    for words in ('In place of "risk", "new" would', "the female group", "With no outcome"):
        assert words in result.summary
    assert hp.load_result(tmp_path).summary == result.summary
    same = replaced().with_columns(new="risk")
    strict = {"criterion": "demographic-parity", "require": "no-excess"}
    assert gate(audit_classifier, same, **SWAP, **strict) is None
    assert gate(audit_classifier, replaced(), **SWAP, **strict) is False


def test_moves_that_cancel_over_sites_are_found_within_them():
    lower = (pl.col("sex") == "female") == (pl.col("ward") == "north")
    table = people(0, 4000).with_columns(ward=np.resize(["north", "south"], 4000))
    result = audit_classifier(
        table.with_columns(new=pl.col("risk") - 0.1 * lower), **SWAP, by="ward"
    )
    assert "Where ward is north" in result.summary and "Where ward is south" in result.summary
    assert set(result.tables["reclassification"]["by"]) == {None, "north", "south"}


def test_a_replacement_that_misses_more_cases_in_every_group_gets_a_warning():
    table = people(0, 3000).with_columns(new=pl.col("risk") - 0.2)
    for scores, warned in ((["risk", "new"], True), (["new", "risk"], False)):
        result = audit_classifier(table, outcome="sick", **SWAP | {"score": scores})
        assert any(one.code == "cases-lost" for one in result.findings) == warned
