"""Several outcomes in one audit, and who moves when one model replaces another."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import gate, people, row
from scenarios.survival import findings_gap
from statsmodels.stats.proportion import proportion_confint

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
