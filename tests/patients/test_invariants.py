"""Changes to the data that must not change the answer."""

import numpy as np
import polars as pl
import polars.selectors as cs
from helpers import AUDIT, STUDY, cohort, people
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from healthparity import audit_classifier, study

few = settings(max_examples=25)
SAMPLES = st.builds(
    people, seed=st.integers(0, 10**6), n=st.integers(90, 400), decimals=st.integers(1, 3)
)
FIXED = AUDIT | {"reference": "site=A"}


def assert_same(first, second, *, rename=None, drop=()):
    for name in ("metrics", "gaps"):
        one, other = (
            result.tables[name].drop("attribute", "reference", *drop, strict=False)
            for result in (first, second)
        )
        one = one.with_columns(pl.col("group").replace(rename or {}))
        assert_frame_equal(
            one.sort("group", "metric"), other.sort("group", "metric"), rel_tol=1e-7, abs_tol=1e-10
        )


@few
@given(SAMPLES, st.permutations(["NA", "10", "=x"]))
def test_renaming_groups(table, names):
    rename = dict(zip("ABC", names, strict=True))
    renamed = audit_classifier(
        table.with_columns(pl.col("site").replace(rename)), **AUDIT, reference=f"site={names[0]}"
    )
    assert_same(audit_classifier(table, **FIXED), renamed, rename=rename)


@few
@given(SAMPLES)
def test_row_order(table):
    options = FIXED | {"weight": "age", "cluster": "age", "strata": "sex"}
    assert_same(audit_classifier(table, **options), audit_classifier(table.reverse(), **options))


@few
@given(SAMPLES)
def test_duplicating_rows_is_doubling_their_weights(table):
    twice = pl.col("sex") == "male"
    copied = audit_classifier(pl.concat([table, table.filter(twice)]), **FIXED)
    weighted = audit_classifier(table.with_columns(w=1 + twice), **FIXED, weight="w")
    # The ICI's knots, and whether it is given at all, go by the number of rows.
    by_weight = pl.col("metric") != "ici"
    for name in ("metrics", "gaps"):
        assert_frame_equal(
            *(
                result.tables[name].filter(by_weight).select("group", "metric", "estimate")
                for result in (copied, weighted)
            )
        )


@few
@given(SAMPLES, st.sampled_from([np.exp, np.cbrt, lambda x: 1000 * x - 7]))
def test_a_monotone_change_of_score(table, change):
    changed = table.with_columns(risk=change(table["risk"].to_numpy()))
    # A risk of 0 can become a lone -7, which would be asked about as a code for missing.
    moved = audit_classifier(
        changed,
        **FIXED | {"threshold": change(np.array([0.3]))[0]},
        probability=False,
        missing="risk=NA",
    )
    assert_same(audit_classifier(table, **FIXED, probability=False), moved)


@few
@given(SAMPLES)
def test_an_intersection_is_a_pasted_column(table):
    pasted = table.with_columns(both=pl.format("{} + {}", "site", "sex"))
    assert_same(
        *(audit_classifier(pasted, **AUDIT | {"group": group}) for group in ("site+sex", "both"))
    )


def assert_renaming_changes_nothing(command, table, column, names, tables, **options):
    first = command(table, **options)
    second = command(table.with_columns(pl.col(column).replace(names)), **options)
    for name in tables:
        one, other = (
            result.tables[name].select(cs.numeric()).fill_null(0).to_numpy().round(6)
            for result in (first, second)
        )
        assert len(one) and sorted(one.tolist()) == sorted(other.tolist()), name


def test_renaming_groups_changes_no_fold_of_the_diagnosis_where_scores_tie():
    table = people(n=4000, decimals=1).with_columns(
        risk=pl.when(site="B").then(pl.col("risk") / 2).otherwise("risk")
    )
    options = AUDIT | {"search": ["sex", "site"]}
    assert_renaming_changes_nothing(
        audit_classifier, table, "site", {"A": "z"}, ["diagnosis", "subgroups"], **options
    )


def test_renaming_groups_changes_no_draw_of_a_study():
    options = STUDY | {"feature": ["a", "b", "sex"], "step": ["train", "bias"], "refits": 20}
    assert_renaming_changes_nothing(
        study, cohort(), "sex", {"female": "woman"}, ["metrics", "gaps", "bias"], **options
    )
