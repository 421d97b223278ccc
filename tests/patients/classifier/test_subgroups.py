"""The search for a subgroup that is badly served."""

import polars as pl
import pytest
from helpers import AUDIT, at_most_about, people, row

from healthparity import audit_classifier

SEARCH = {"search": ["sex", "age", "site"]}


@pytest.mark.long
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


def test_a_hidden_subgroup_beyond_the_margin_fails_the_gate():
    table = people(n=6000).with_columns(
        risk=pl.when(sex="male").then(pl.col("risk") / 2).otherwise("risk")
    )
    assert [
        audit_classifier(table, **AUDIT, require="no-excess", search=columns).passed
        for columns in ([], "sex")
    ] == [True, False]
