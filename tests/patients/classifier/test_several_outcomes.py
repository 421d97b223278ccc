"""Several findings in one audit."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import gate, people, row
from scenarios.survival import findings_gap

import healthparity as hp
from healthparity import InputError, audit_classifier

CONTEXT = Path(hp.__file__).parent / "workflows/data/diabetes_context.toml"


ECG = {"1dAVb": 0.124, "RBBB": 0.07, "LBBB": 0.05, "SB": 0.278, "AF": 0.39, "ST": 0.174}


TWO = {"outcome": ["sick", "ill"], "score": ["risk", "other"], "threshold": 0.3, "group": "sex"}


def two_findings(n=3000):
    return people(0, n).hstack(people(1, n).select(ill="sick", other="risk"))


def test_the_published_ecg_scores_come_out(data, tmp_path):
    result = audit_classifier(
        data / "patients/ecg_code_test.csv.gz",
        outcome=list(ECG),
        score=[f"p_{name}" for name in ECG],
        threshold=list(ECG.values()),
        group="sex",
        context=CONTEXT,
        out=tmp_path,
    )
    found = result.tables["metrics"].filter(attribute="overall", metric="f1")["estimate"]
    assert found.round(3).to_list() == [0.897, 0.944, 1.0, 0.882, 0.87, 0.96]
    assert result.decision == "unsettled"
    assert "Findings by groups" in (tmp_path / "report.html").read_text("utf-8")
    assert hp.run(tmp_path / "settings.toml").tables["gaps"].equals(result.tables["gaps"])


def test_findings_share_one_family_and_keep_their_own_rows():
    table = two_findings().with_columns(pl.col("ill").shift(50))
    both = audit_classifier(table, **TWO)
    alone = audit_classifier(table, outcome="sick", score="risk", threshold=0.3, group="sex")
    assert (
        both.tables["metrics"]
        .filter(outcome="sick")
        .drop("outcome")
        .equals(alone.tables["metrics"].drop("model"))
    )
    assert row(both, "excluded", attribute="overall")["outcome"] == "ill"
    judged = both.tables["gaps"].drop_nulls("verdict")
    assert len(judged) == 8 and judged["p_adjusted"].min() == min(8 * judged["p"].min(), 1)


def test_a_planted_gap_names_its_finding_and_one_useless_score_stops_the_gate():
    planted = findings_gap(np.random.default_rng(0), -0.2, findings=3, cases=1000)
    assert planted.decision == "problem" and 'the model for "finding 0"' in planted.summary.lower()
    useless = two_findings().with_columns(pl.col("other").shuffle(0))
    assert gate(audit_classifier, useless, **TWO, require="no-excess") is not True
    assert (
        'the model for "ill" is not shown to rank'
        in audit_classifier(useless, **TWO).summary.lower()
    )


def test_one_outcome_is_recorded_as_before_and_a_list_of_answers_is_no_list_of_columns():
    table, options = people(), {"score": "risk", "threshold": 0.3, "group": "sex"}
    assert audit_classifier(table, outcome="sick", **options).record.settings["outcome"] == "sick"
    answers = ["yes" if sick else "no" for sick in table["sick"]]
    assert "outcome" not in audit_classifier(table, outcome=answers, **options).record.settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "risk"}, "2 outcomes, 1 score"),
        ({"threshold": [0.1, 0.2, 0.3]}, "3 thresholds for 2"),
        ({"adjust": "age"}, "--adjust needs exactly one --outcome"),
        ({"outcome": (), "score": "risk"}, "--outcome is needed"),
        ({"outcome": (), "threshold": ()}, "only decisions can be compared"),
        ({"outcome": (), "criterion": "calibration"}, "needs an outcome"),
    ],
)
def test_what_does_not_pair_up_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        audit_classifier(two_findings(), **{**TWO, **options})


def test_a_fault_in_the_rows_of_one_finding_names_it():
    table = two_findings()
    blank = table.with_columns(ill=pl.when(pl.col("sex") != "female").then("ill"))
    assert 'For "ill", nothing can be said of sex female' in audit_classifier(blank, **TWO).summary
    none = audit_classifier(table.with_columns(pl.col("ill") * 0), **TWO)
    assert 'Nobody is a case, so the model for "ill"' in " ".join(none.findings)
    both = audit_classifier(blank.with_columns(sick="ill"), **TWO)
    assert both.summary.startswith("Problem. Nothing can be said of sex female")
