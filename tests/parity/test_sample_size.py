"""The further data that would settle a gap, and who passes a gate with so much."""

import numpy as np
import polars as pl
import pytest
from helpers import row

from healthparity import audit_classifier


def cases_only(rates, sizes, **options):
    frames = [
        pl.DataFrame(
            {
                "y": [1] * n + [0] * 20,
                "d": [1] * round(rate * n) + [0] * (n - round(rate * n) + 20),
                "g": name,
            }
        )
        for rate, n, name in zip(rates, sizes, "ab", strict=True)
    ]
    return audit_classifier(
        pl.concat(frames),
        outcome="y",
        prediction="d",
        group="g",
        reference="g=a",
        criterion="equal-opportunity",
        **options,
    )


@pytest.mark.parametrize(
    ("rates", "sizes", "settled"),
    [((0.75, 0.75), (100, 100), "within"), ((0.8, 0.68), (2000, 50), "exceeds")],
)
def test_the_sample_size_is_about_what_settles_a_gap(rates, sizes, settled):
    gap = row(cases_only(rates, sizes), "gaps", metric="sensitivity")
    more = np.array([gap["needed_reference"], gap["needed"]])
    if settled == "within":
        assert more + sizes == pytest.approx([580, 580], abs=15)
    verdicts = [
        row(cases_only(rates, (sizes + factor * more).astype(int)), "gaps", metric="sensitivity")[
            "verdict"
        ]
        for factor in (0.6, 1.15)
    ]
    assert verdicts[0] != settled == verdicts[1]


@pytest.mark.parametrize(
    ("rates", "size", "within", "no_excess"),
    [
        ((0.75, 0.75), 1000, True, True),
        ((0.75, 0.75), 100, False, True),
        ((0.75, 0.5), 1000, False, False),
    ],
)
def test_the_gate(rates, size, within, no_excess):
    assert [
        cases_only(rates, (size, size), require=level).passed
        for level in ("within", "no-excess", None)
    ] == [within, no_excess, None]


def test_the_sample_size_is_about_what_settles_a_perfect_auc():
    def gap(people):
        sick = np.r_[np.arange(4000) % 2, np.arange(people) % 2]
        site = np.repeat(["A", "B"], [4000, people])
        return row(audit_classifier(outcome=sick, score=5 * sick, group=site), "gaps", metric="auc")

    more = gap(40)["needed"]
    assert [gap(40 + int(factor * more))["verdict"] for factor in (0.5, 1.15)] == [
        "inconclusive",
        "within",
    ]
