"""Scores that tie with a cut-off."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, people, row

from healthparity import audit_classifier, choose_thresholds, load_model

GENES = ["AA", "Aa", "aa"]


TABLE = people(n=900).with_columns(gene=pl.col("site").replace(list("ABC"), GENES))


def sizes(result):
    rows = result.tables["metrics"].filter(pl.col("group") != "all", metric="prevalence")
    return dict(rows.select("group", "n").rows())


def audit(table, group, **options):
    return audit_classifier(table, **AUDIT | {"group": group}, **options)


def rule_for(table, group, folder, **options):
    choose_thresholds(table, outcome="sick", score="risk", group=group, out=folder, **options)
    return load_model(folder / "rule.json")


WIDENINGS = {
    "in binary": lambda value: value,
    "in full": repr,
    "to 9 digits": "{:.9g}".format,
    "to 10 digits": "{:.10g}".format,
    "cut short": lambda value: f"{value:.20f}"[:11],
}


@pytest.mark.parametrize("way", WIDENINGS)
@pytest.mark.parametrize(("cut", "lower"), [(0.19, False), (0.3, True)])
def test_scores_keep_their_ties_after_single_precision(way, cut, lower, tmp_path):
    wide = [WIDENINGS[way](float(np.float32(risk))) for risk in TABLE["risk"]]
    moved = TABLE.with_columns(risk=pl.Series(wide))
    mixed = pl.concat([TABLE[:60], moved[60:]], how="vertical_relaxed")
    options = AUDIT | {"threshold": cut, "lower_is_positive": lower}
    flagged = TABLE["risk"] <= cut if lower else TABLE["risk"] >= cut
    assert (TABLE.filter(sick=1)["risk"] == cut).any()
    for table in (moved, mixed):
        found = row(audit_classifier(table, **options), group="all", metric="sensitivity")
        assert found["estimate"] == pytest.approx(flagged.filter(TABLE["sick"] == 1).mean())
    assert sizes(audit(moved, f"risk:{cut}")) == sizes(audit(TABLE, f"risk:{cut}"))

    rule = rule_for(TABLE, "site", tmp_path, rule="shared")
    cutoffs = rule.cutoffs.model_copy(update={"threshold": cut})
    rule = rule.model_copy(update={"cutoffs": cutoffs, "lower_is_positive": lower})
    assert rule.predict(moved)["decision"].to_list() == flagged.to_list()
    assert rule.predict(moved.filter(TABLE["risk"] == cut)[:1])["decision"].item() == 1


def test_every_cut_of_widened_scores_is_as_written():
    moved = TABLE.with_columns(pl.col("risk").cast(pl.Float32).cast(pl.Float64))
    ours, clean = (audit(table, "site").tables for table in (moved, TABLE))
    assert [name for name in clean if not ours[name].equals(clean[name])] == []


def test_a_score_just_under_the_cut_off_stays_under_it():
    near = TABLE.with_columns(pl.col("risk").replace(0.19, 0.1899999981))
    found = audit_classifier(near, **AUDIT | {"threshold": 0.19})
    expected = (TABLE.filter(sick=1)["risk"] > 0.19).mean()
    assert row(found, group="all", metric="sensitivity")["estimate"] == pytest.approx(expected)
