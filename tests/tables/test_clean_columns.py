"""Clean columns of many kinds are almost never refused, and unmistakable codes always are.

HEALTHPARITY_COLUMNS sets how many columns of each kind and size are drawn.
"""

import os

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, at_most_about, people, row

from healthparity import InputError, audit_classifier
from healthparity.runtime.record import Record, recording
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table

RUNS = int(os.environ.get("HEALTHPARITY_COLUMNS", 150))
SIZES = (30, 60, 200, 1000)
KINDS = {
    "points": lambda r, n: r.binomial(r.integers(4, 28), r.uniform(0.1, 0.6), n),
    "weighted points": lambda r, n: (r.random((n, 8)) < r.uniform(0.1, 0.4)) @ [*[1] * 6, 2, 2],
    "points from below zero": lambda r, n: r.binomial(14, 0.3, n) - r.integers(1, 4),
    "Poisson counts": lambda r, n: r.poisson(r.uniform(0.3, 12), n),
    "visits": lambda r, n: r.negative_binomial(r.uniform(0.2, 2), r.uniform(0.05, 0.6), n),
    "days in hospital": lambda r, n: np.ceil(r.lognormal(1.2, r.uniform(0.5, 1.1), n)),
    "ages": lambda r, n: r.normal(r.uniform(40, 85), 14, n).round().clip(18, r.choice([99, 105])),
    "whole lab values": lambda r, n: r.lognormal(r.uniform(2.5, 6.5), r.uniform(0.2, 1), n).round(),
    "lab values": lambda r, n: r.lognormal(r.uniform(-1, 3), r.uniform(0.2, 1), n).round(1),
    "percentages": lambda r, n: (100 * r.beta(*r.uniform(0.5, 5, 2), n)).round(r.integers(2)),
    "oxygen saturation": lambda r, n: 100 - r.negative_binomial(3, r.uniform(0.35, 0.7), n),
    "rounded risks": lambda r, n: r.beta(1, r.uniform(1, 20), n).round(r.integers(1, 4)),
    "whole changes": lambda r, n: (r.normal(r.uniform(-2, 2), 1, n) * r.uniform(1, 30)).round(),
    "changes": lambda r, n: (r.normal(r.uniform(-2, 2), 1, n) * r.uniform(0.3, 5)).round(1),
    "costs": lambda r, n: r.lognormal(7, r.uniform(1, 2.5), n).round(2) * (r.random(n) < 0.8),
    "sorted costs": lambda r, n: np.sort(r.lognormal(7, r.uniform(1, 2.5), n).round()),
    "Likert answers": lambda r, n: 1 + r.binomial(r.choice([4, 6, 9]), r.uniform(0.2, 0.8), n),
}


def read(values):
    return numbers(Table("a.csv", ["x"], pl.DataFrame({"x": np.array(values, dtype=float)})), "x")


def refusals(kind, rows, runs=RUNS):
    random, refused = np.random.default_rng(rows), 0
    for _ in range(runs):
        try:
            read(KINDS[kind](random, rows))
        except InputError:
            refused += 1
    return refused


@pytest.mark.parametrize("rows", SIZES)
def test_under_one_clean_column_in_a_thousand_is_refused(rows):
    refused = {kind: refusals(kind, rows) for kind in KINDS}
    assert at_most_about(sum(refused.values()), RUNS * len(KINDS), 0.001), refused


GLUCOSE = list(range(70, 200)) * 3


@pytest.mark.parametrize("real", [[], [520], [520, 870, 1200], list(range(200, 2000, 20))])
def test_a_heap_at_999_beside_real_high_values(real):
    with pytest.raises(InputError, match="--missing x=999"):
        read(GLUCOSE + real + [999] * 30)


@pytest.mark.parametrize("code", [-9, 88])
def test_a_lone_value_that_may_be_a_code_is_kept_and_noted(code):
    with recording(record := Record()):
        assert read([*range(10, 40), code])[-1] == code
    assert f"--missing x={code}" in record.assumptions[0]


def test_na_for_all_columns_switches_no_check_off():
    table = people()
    coded = table.with_columns(risk=pl.when(pl.col("age") < 30).then(999).otherwise("risk"))
    with pytest.raises(InputError, match="--missing risk=999"):
        audit_classifier(coded, **AUDIT, missing="NA")
    words = ["pending"] * 20 + [("well", "ill")[sick] for sick in table["sick"][20:]]
    options = AUDIT | {"outcome": words, "positive": "ill"}
    with pytest.raises(InputError, match="pending"):
        audit_classifier(table, **options, missing="NA")
    result = audit_classifier(table, **options, missing=["NA", "pending"])
    assert row(result, "excluded", group="all")["count"] == 20
