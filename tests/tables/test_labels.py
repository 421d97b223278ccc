"""Labels that differ only in letter case."""

import polars as pl
import pytest
from by_group import audit, rule_for, sizes
from helpers import STUDY, cohort, people

from healthparity import InputError, load_model, study

GENES = ["AA", "Aa", "aa"]


TABLE = people(n=900).with_columns(gene=pl.col("site").replace(list("ABC"), GENES))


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
