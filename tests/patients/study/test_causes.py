"""The features that go with a study's gaps."""

import polars as pl
from helpers import STUDY, cohort, row
from scipy.special import expit

from healthparity import audit_classifier, study


def test_a_smoking_like_cause_comes_first_and_accounts_for_the_gap():
    table = cohort(n=12_000, plant="smoking")
    scored = table.with_columns(
        risk=expit(0.6 * table["a"] + 2.5 * (table["smoker"] == "yes") - 1.6)
    )
    results = [
        study(table, **STUDY, step="cause"),
        audit_classifier(
            scored,
            outcome="sick",
            score="risk",
            threshold=0.3,
            group="sex",
            feature=STUDY["feature"],
        ),
    ]
    for result in results:
        assert set(result.tables["causes"].filter(rank=1)["feature"]) == {"smoker"}
        smoking, other = (
            row(result, "causes", metric="sensitivity", feature=name) for name in ("smoker", "c")
        )
        assert smoking["low"] < 0 < smoking["high"] and smoking["explained"] > 0.8 > 0.2 > abs(
            other["explained"]
        )


def test_levels_that_one_group_lacks_are_counted():
    table = cohort(plant="smoking").filter((pl.col("sex") == "male") | (pl.col("smoker") == "no"))
    cause = study(table, **STUDY, step="cause").tables["causes"].filter(feature="smoker")
    assert set(cause["dropped"]) == {(table["smoker"] == "yes").sum()}
