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


def levelled(by=None, **found):
    """Each model's cases found in groups A and B, of 2,000. Each flags the same 200 non-cases."""
    place, in_a = np.arange(8000) % 4000, np.arange(8000) < 4000
    table = {"group": np.where(in_a, "A", "B"), "sick": place < 2000, "site": place % 2000 // 200}
    table |= {name: (place < np.where(in_a, *n)) | (place >= 3800) for name, n in found.items()}
    return audit_classifier(table, outcome="sick", prediction=list(found), group="group", by=by)


def test_a_gap_that_closes_as_one_group_loses_its_cases_is_no_fix():
    result = levelled(old=(1800, 1200), new=(1200, 1200))
    assert result.summary.startswith(
        'Problem. In place of "old", "new" would no longer flag 30% of cases in group A, and newly '
        "flag 0%, to save no false alarms."
    )
    assert "a smaller gap is no gain by itself" in " ".join(result.next_steps)
    assert 'is -30 points with "old" and 0.0 with "new"' in " ".join(result.findings)


def test_cases_that_are_lost_alike_are_told_of_everyone_and_a_true_fix_has_no_warning():
    assert "30% of cases, and newly" in levelled(old=(1800, 1800), new=(1200, 1200)).summary
    assert "no longer flag" not in levelled(old=(1800, 1200), new=(1800, 1800)).summary


def test_the_largest_loss_is_told_first_and_so_is_a_model_that_misses_nearly_all():
    three = {"old": (1800, 1200), "mild": (1600, 1200)}
    assert '"bad" would no longer flag 55%' in levelled(**three, bad=(700, 700)).summary
    worst = levelled(**three, poor=(440, 440), awful=(300, 300))
    assert worst.summary.startswith('Problem. "awful" misses 85% of cases')


def test_cases_that_are_lost_at_one_site_are_a_warning():
    models = {"old": (1800, 1800), "new": (1720, 1720)}
    assert "cases-lost" not in {one.code for one in levelled(**models).findings}
    (lost,) = (one for one in levelled("site", **models).findings if one.code == "cases-lost")
    assert lost.startswith('Where site is 8, in place of "old", "new" would no longer flag 40%')
