"""`--floor`: each group against a level, however equal the groups are."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, at_most_about, cohort, decisions, people, row
from scipy.stats import binomtest

import healthparity as hp
from healthparity.cli import main
from healthparity.regions.simulate import simulate_forecasts

DECIDED = {"outcome": "sick", "prediction": "flagged", "group": "site"}


def with_hits(**groups):
    """Each group is its cases found, and its cases."""
    return pl.concat(
        pl.DataFrame(
            {"sick": np.arange(n + 500) < n, "flagged": np.arange(n + 500) < hits, "site": name}
        )
        for name, (hits, n) in groups.items()
    )


def test_the_three_verdicts_and_the_tables_columns():
    table = with_hits(A=(1900, 2000), B=(160, 200), C=(46, 50), D=(0, 9), E=(9, 9))
    floors = hp.audit_classifier(table, **DECIDED, floor="sensitivity=0.9").tables["floors"]
    assert floors.columns[1:-1] == [
        "attribute",
        "group",
        "metric",
        "estimate",
        "low",
        "high",
        "floor",
        "verdict",
    ]
    assert dict(floors.select("group", "verdict").rows()) == {
        "all": "meets",
        "A": "meets",
        "B": "below",
        "C": "inconclusive",
        "D": "below",
        "E": "inconclusive",
    }


def test_below_is_the_exact_binomial_test_with_holms_allowance():
    for hits in range(78, 88):
        result = hp.audit_classifier(
            with_hits(A=(1900, 2000), B=(hits, 100)), **DECIDED, floor={"sensitivity": 0.9}
        )
        p = 2 * binomtest(hits, 100, 0.9, alternative="less").pvalue
        assert (row(result, "floors", group="B")["verdict"] == "below") == (3 * p < 0.05)


def test_a_group_that_is_at_its_floor_is_seldom_below_it_or_shown_to_meet_it():
    below = meets = 0
    for seed in range(200):
        table = decisions(seed, **dict.fromkeys("ABCD", (80, 80, 0.9, 0.8)))
        floors = hp.audit_classifier(table, **DECIDED, floor="sensitivity=90%").tables["floors"]
        below += "below" in floors["verdict"]
        meets += floors.filter(group="A")["verdict"][0] == "meets"
    assert at_most_about(below, 200, 0.025) and at_most_about(meets, 200, 0.025)


@pytest.mark.parametrize(
    ("floor", "decision", "no_excess", "within"),
    [(0.5, "clear", True, True), (0.6, "unsettled", True, False), (0.9, "problem", False, False)],
)
def test_equal_groups_pass_only_as_far_as_they_reach_the_floor(floor, decision, no_excess, within):
    table, options = (
        with_hits(A=(1200, 2000), B=(1200, 2000)),
        DECIDED | {"floor": f"sensitivity={floor}"},
    )
    first, second = (
        hp.audit_classifier(table, **options, require=one) for one in ("no-excess", "within")
    )
    assert (first.decision, first.passed, second.passed) == (decision, no_excess, within)
    assert first.tables["gaps"].equals(hp.audit_classifier(table, **DECIDED).tables["gaps"])
    assert ("floor" in first.summary) == (decision != "clear")


def test_every_audit_takes_a_floor_and_for_an_error_it_is_the_most_allowed():
    epidemic, table = hp.simulate_epidemic(60, 220), people(n=4000)
    places = {"regions": epidemic.regions, "counts_are": "daily", "group": "kind"}
    forecasts = places | {"paths": simulate_forecasts(epidemic), "truth": epidemic.counts}
    scored = {"data": table, "outcome": "sick", "score": "risk", "group": "site"}
    for command, options, met, missed in (
        (hp.audit_classifier, AUDIT | {"data": table}, "auc=0.7", "auc=0.9"),
        (
            hp.audit_classifier,
            AUDIT | {"data": table, "prevalence": 0.1},
            "ppv_target=0.1",
            "ppv_target=0.5",
        ),
        (hp.audit_regression, scored, "mae=0.5", "mae=0.2"),
        (hp.choose_thresholds, scored, "specificity=0.4", "specificity=0.95"),
        (
            hp.study,
            STUDY | {"data": cohort(), "step": "train"},
            "sensitivity=0.3",
            "sensitivity=0.99",
        ),
        (hp.audit_forecasts, forecasts, "coverage_95=0.7", "coverage_50=0.9"),
        (
            hp.audit_corrections,
            places | {"counts": epidemic.counts, "horizon": 7},
            "pinball=0.01",
            "pinball=1e-9",
        ),
    ):
        assert set(command(**options, floor=met).tables["floors"]["verdict"]) == {"meets"}, met
        result = command(**options, floor=missed, require="no-excess")
        assert set(result.tables["floors"]["verdict"]) == {"below"} and not result.passed, missed


@pytest.mark.parametrize(
    ("floor", "message"),
    [
        ("sensitivity", "METRIC=VALUE"),
        ("sensitivity=nan", "METRIC=VALUE"),
        ("sensitivity=90", "between 0 and 1"),
        ("sensitivty=0.9", 'Did you mean "sensitivity"'),
        ("observed_expected=0.9", "too high as well as too low"),
        ("mae=2", "does not measure"),
    ],
)
def test_a_floor_that_cannot_be_checked_is_refused(floor, message):
    with pytest.raises(hp.InputError, match=message):
        hp.audit_classifier(people(), **AUDIT, floor=floor)


def test_the_terminal_says_that_a_floor_failed_the_gate_and_run_repeats_it(tmp_path, capsys):
    with_hits(A=(1200, 2000), B=(1200, 2000)).write_csv(tmp_path / "d.csv")
    flags = (
        "--outcome sick --prediction flagged --group site --floor sensitivity=0.9 --require within"
    )
    assert (
        main(
            [
                "audit",
                "classifier",
                str(tmp_path / "d.csv"),
                *flags.split(),
                "--out",
                str(tmp_path / "o"),
            ]
        )
        == 1
    )
    assert "of 3 checks of a floor: below 3" in capsys.readouterr().out
    assert main(["run", str(tmp_path / "o/settings.toml")]) == 1
