"""Labels that differ only in case, sets of checkboxes, and scores that tie with a cut-off."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, people, row

from healthparity import InputError, audit_classifier, choose_thresholds, load_model, study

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


@pytest.mark.parametrize(
    "names", [GENES, ["AA", "Aa", "not typed"], ["A/A", "A/a", "B/B"], ["Rh", "RH", "rh"]]
)
def test_case_is_not_folded_unasked_where_it_may_matter(names):
    table = TABLE.with_columns(pl.col("gene").replace(GENES, names))
    for group in ("gene", "gene+sex"):
        with pytest.raises(InputError, match="gene:exact"):
            audit(table, group)
    assert sizes(audit(table, "gene:exact")) == dict(table["gene"].value_counts().rows())


def test_a_missing_code_among_exact_labels():
    found = sizes(audit(TABLE, "gene:exact", missing="gene=aa"))
    assert found == dict(TABLE["gene"].replace("aa", "(missing)").value_counts().rows())


def test_the_user_can_merge_them():
    table = TABLE.with_columns(pl.col("gene").replace("Aa", "White"))
    assert sorted(sizes(audit(table, "gene:anycase")).values()) == sorted(
        (TABLE["site"] == "B").value_counts()["count"]
    )


@pytest.mark.parametrize("gene", GENES)
def test_exact_labels_as_references(gene, tmp_path):
    TABLE.write_csv(path := tmp_path / "a.csv")
    gaps = audit(path, "gene:exact", reference=f"gene={gene}").tables["gaps"]
    assert set(gaps["reference"]) == {gene}
    gaps = audit(path, "gene:exact+sex", reference=f"gene:exact+sex={gene}+Male").tables["gaps"]
    assert set(gaps["reference"]) == {f"{gene} + male"}
    with pytest.raises(InputError, match="no group"):
        audit(path, "gene:exact", reference="gene=aA")


def test_a_saved_rule_keeps_labels_exact(tmp_path):
    rule = rule_for(TABLE, "gene:exact+sex", tmp_path, rule="per-group")
    cuts = {f"{gene} + male": (i + 1) / 10 for i, gene in enumerate(GENES)}
    cutoffs = rule.cutoffs.model_copy(update={"thresholds": rule.cutoffs.thresholds | cuts})
    rule = rule.model_copy(update={"cutoffs": cutoffs})
    new = pl.DataFrame({"gene": GENES, "sex": ["male", "Male", "MALE"], "risk": 0.2})
    assert rule.predict(new, keep=True).equals(
        new.with_columns(threshold=pl.Series([0.1, 0.2, 0.3]), decision=pl.Series([1, 1, 0]))
    )
    with pytest.raises(InputError, match="not among the rows"):
        rule.predict(new.with_columns(gene=pl.lit("aA")))


def test_a_genotype_that_a_rule_never_saw_is_not_another(tmp_path):
    table = TABLE.with_columns(pl.col("site").replace("A", "AA"))
    rule = rule_for(table, "site", tmp_path, rule="per-group")
    assert len(rule.predict({"site": ["b", "B"], "risk": [0.1, 0.2]})) == 2
    with pytest.raises(InputError, match='"aa"'):
        rule.predict({"site": ["aa"], "risk": [0.1]})


def test_an_exact_feature(tmp_path):
    table = cohort(n=900).with_columns(TABLE["gene"])
    study(table, **STUDY | {"feature": ["a", "gene:exact"]}, out=tmp_path)
    new = pl.DataFrame({"a": 0.0, "gene": GENES, "sex": "male"})
    assert load_model(tmp_path / "model.json").predict(new)["sick_risk"].n_unique() == 3


TICKS = np.random.default_rng(1).random((900, 2)) < [0.6, 0.4]
EXPORTS = {
    "raw": (["race___1", "race____99"], ["1", "-99"], lambda choice: (0, 1)),
    "labels": (
        ["Race (choice=Asian)", "Race (choice=None)"],
        ["Asian", "None"],
        lambda choice: ("Unchecked", "Checked"),
    ),
    "choices": (
        ["Race (choice=Asian)", "Race (choice=Other (say))"],
        ["Asian", "Other (say)"],
        lambda choice: (None, choice),
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_redcap_checkboxes(export, tmp_path):
    headings, choices, cells = EXPORTS[export]
    table = TABLE.with_columns(
        pl.Series(heading, [cells(choice)[int(tick)] for tick in ticks])
        for heading, choice, ticks in zip(headings, choices, TICKS.T, strict=True)
    )
    table.write_csv(path := tmp_path / "a.csv")
    first, second = TICKS.T
    assert sizes(audit(path, "race")) == {
        choices[0]: sum(first & ~second),
        choices[1]: sum(~first & second),
        " & ".join(sorted(choices)): sum(first & second),
        "(missing)": sum(~first & ~second),
    }
    assert sizes(audit(table, "race", missing=f"race={choices[1]}")) == {
        choices[0]: sum(first),
        "(missing)": sum(~first),
    }
    crossed = sizes(audit(path, "race+sex"))
    assert crossed[f"{choices[0]} + male"] == sum(
        first & ~second & (TABLE["sex"] == "male").to_numpy()
    )

    rule = rule_for(path, "race", tmp_path / "rule", rule="per-group")
    decided = rule.predict(table.filter(first & ~second), keep=True)
    assert decided.columns == [*table.columns, "threshold", "decision"]
    assert set(decided["threshold"]) == {rule.cutoffs.thresholds[choices[0]]}


def test_a_checkbox_that_holds_something_else():
    with pytest.raises(InputError, match="no tick"):
        audit(TABLE.with_columns(race___1="sick", race___2=pl.col("sick") + 1), "race")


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
