"""A quick slice of the simulations in scripts/validity.py, through whole audits."""

import pytest
import validity
from helpers import at_most_about


# The last figure is the least power for `exceeds` that the planted gap should have.
@pytest.mark.parametrize(
    ("name", "runs", "power"),
    [
        pytest.param(
            "audit_classifier: 1,000 cases in 30 clinics a group", 80, 0.7, marks=pytest.mark.long
        ),
        pytest.param(
            "audit_classifier: AUC 0.99, 12 cases, some like non-cases",
            120,
            0.5,
            marks=pytest.mark.long,
        ),
        pytest.param(
            "audit_classifier: 600 cases seen 3 times, `patient_id` not declared",
            60,
            0.7,
            marks=pytest.mark.long,
        ),
        ("audit_classifier: risks, 2,000 people", 60, 0.7),
        ("audit_regression: 500 people, normal errors", 80, 0.95),
        pytest.param(
            "audit_regression: 20 people, lognormal errors in this group only",
            200,
            0.1,
            marks=pytest.mark.long,
        ),
        pytest.param(
            "choose_thresholds: 2,000 cases, before the split", 25, 0.9, marks=pytest.mark.long
        ),
        pytest.param("study: 400 cases, cross-validated", 20, 0.7, marks=pytest.mark.long),
        ("audit_forecasts: 60 regions", 20, 0.9),
        pytest.param("audit_corrections: 50 regions", 20, 0.7, marks=pytest.mark.long),
        pytest.param(
            "audit_corrections: 12 of 40 states, waves, 40 weeks", 15, 0.7, marks=pytest.mark.long
        ),
    ],
)
def test_verdicts_are_seldom_wrong_and_planted_gaps_are_found(name, runs, power):
    counts = validity.measure(name, runs)
    assert at_most_about(counts.false_alarms, runs)
    assert at_most_about(counts.false_within, runs, 0.025)
    assert at_most_about(counts.power_runs - counts.exceeds, counts.power_runs, 1 - power)


def test_uneven_moves_are_seldom_invented_and_lost_cases_are_named():
    def times(title):
        return validity.times_it_happens(f"reclassification: {title}", 30)

    assert at_most_about(times("groups move alike"), 30)
    assert at_most_about(times("B loses 5 points of its cases"), 30, 0.025)
    assert at_most_about(30 - times("B loses 15 points"), 30)


def test_a_row_does_not_depend_on_the_other_scenarios_or_on_jobs(capsys):
    def rows(only, jobs):
        validity.main(["--runs", "10", "--jobs", jobs, "--only", only])
        return [line for line in capsys.readouterr().out.splitlines() if "| 10 |" in line]

    (alone,) = rows("20 people, pareto", "1")
    together = rows("pareto", "2")
    assert len(together) == 3 and alone in together


def test_an_unknown_scenario_is_refused(capsys):
    with pytest.raises(SystemExit):
        validity.main(["--only", "no such thing"])
    assert 'No scenario has "no such thing"' in capsys.readouterr().err
