"""Nothing that is saved gives a withheld patient away."""

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, cohort, people, row
from polars.testing import assert_frame_equal

import healthparity as hp

PEOPLE = people(n=3000, decimals=4)
SCORED = {"outcome": "sick", "score": "risk", "group": "site"}


def added(n, **columns):
    return people(7, n, decimals=4).with_columns(**{k: pl.lit(v) for k, v in columns.items()})


def changed(few):
    return few.with_columns(sick=1 - pl.col("sick"), risk=1 - pl.col("risk"))


@pytest.mark.parametrize(
    ("command", "options", "others", "few"),
    [
        (hp.audit_classifier, AUDIT | {"bootstrap": 9}, PEOPLE, added(1, site="alone")),
        (hp.audit_classifier, AUDIT | {"group": ["sex", "site"]}, PEOPLE, added(9, site="few")),
        (hp.audit_classifier, AUDIT | {"smallest_group": 11}, PEOPLE, added(10, site="ten")),
        (hp.audit_regression, SCORED, PEOPLE, added(1, site="alone")),
        (hp.choose_thresholds, SCORED, PEOPLE, added(1, site="alone")),
        # Here the small groups hold 13 people in all, but one woman is alone among the women.
        (
            hp.audit_classifier,
            AUDIT | {"group": ["sex", "sex+site"]},
            pl.concat([PEOPLE, added(6, site="X", sex="male"), added(6, site="Y", sex="male")]),
            added(1, site="Z", sex="female"),
        ),
        (
            hp.audit_classifier,
            AUDIT | {"by": "sex"},
            pl.concat([PEOPLE, added(200, site="Z", sex="male")]),
            added(1, site="Z", sex="female"),
        ),
        (hp.audit_classifier, AUDIT | {"by": "sex"}, PEOPLE, added(2, sex="other")),
    ],
)
def test_no_table_depends_on_the_withheld_people(command, options, others, few):
    first, second = (command(pl.concat([others, one]), **options) for one in (few, changed(few)))
    for name, table in first.tables.items():
        assert_frame_equal(table, second.tables[name])
    assert first.findings == second.findings
    counts = first.tables["excluded"].select("group", "count").unique()
    assert set(counts.rows()) == {("all", len(few)), ("(withheld)", len(few))}
    assert f"{len(others):,} of {len(others) + len(few):,} rows used" in first.about["Data"]


def test_a_withheld_group_is_still_named_and_keeps_the_result_unsettled():
    table = people(n=40_000, decimals=4)
    assert hp.audit_classifier(table, **AUDIT).decision == "clear"
    for by in (None, "sex"):
        result = hp.audit_classifier(
            pl.concat([table, added(3, site="few")]), **AUDIT, by=by, require="no-excess"
        )
        notes = set(result.tables["metrics"].filter(group="few")["note"])
        assert (result.decision, notes) == ("unsettled", {"withheld: fewer than 10 people"})


def test_a_few_stray_blanks_are_left_out_and_settle_nothing():
    table = pl.concat([people(n=40_000, decimals=4), added(3).with_columns(site=None)])
    result = hp.audit_classifier(table, **AUDIT, require="within")
    assert result.passed and row(result, "excluded", group="all")["count"] == 3


def test_small_groups_that_together_are_enough_stay_in_the_totals():
    table = pl.concat([PEOPLE, added(6, site="X"), added(6, site="Y")])
    result = hp.audit_classifier(table, **AUDIT | {"group": ["site", "sex"]})
    assert row(result, group="all", metric="prevalence")["n"] == len(table)
    assert result.tables["excluded"].is_empty()


def test_people_are_counted_and_not_their_rows():
    once = pl.concat([PEOPLE, added(2, site="two")]).with_row_index("patient_id")
    result = hp.audit_classifier(pl.concat([once] * 6), **AUDIT)
    assert row(result, "excluded", group="all")["count"] == 12


def test_the_same_holds_among_the_held_out_rows():
    patients = cohort().with_columns(
        sex=pl.when(pl.int_range(3000) < 15).then(pl.lit("x")).otherwise("sex")
    )
    for result, keys in (
        (hp.study(patients, **STUDY, step="train", test_share=0.2), {}),
        (
            hp.choose_thresholds(patients, outcome="sick", score="a", group="sex"),
            {"rule": "shared"},
        ),
    ):
        counts = dict(
            result.tables["metrics"].filter(metric="prevalence", **keys).select("group", "n").rows()
        )
        assert counts["x"] is None and counts["all"] == counts["female"] + counts["male"]
        left_out = row(result, "excluded", group="all")["count"]
        assert 0 < left_out < 10 and f"{3000 - left_out:,} of 3,000" in result.about["Data"]


def test_a_larger_smallest_group_reaches_the_curves_and_the_report(tmp_path):
    table = pl.concat([PEOPLE, added(20, site="X"), added(20, site="Y")])
    result = hp.audit_classifier(
        table, **AUDIT, smallest_group=30, bootstrap=9, feature="age", out=tmp_path
    )
    for name in ("roc", "calibration", "bootstrap", "feature_mix"):
        assert "X" not in result.tables[name]["group"]
    steps = result.tables["roc"].filter(group="A")["selection_rate"].diff().drop_nulls()
    assert np.round(steps.min() * len(table.filter(site="A"))) >= 30
    assert "under 30 people shows no figures" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(hp.InputError, match="--smallest-group cannot be 5"):
        hp.audit_classifier(table, **AUDIT, smallest_group=5)


def test_the_outcome_of_one_patient_with_many_visits_is_not_told():
    random = np.random.default_rng(0)
    sick = np.r_[random.random(1000) < 0.3, np.ones(12, dtype=bool)]
    table = pl.DataFrame(
        {
            "mrn": np.minimum(np.arange(1012), 1000),
            "race": ["A", "B"] * 500 + ["Tiny"] * 12,
            "sick": sick,
            "score": sick + random.normal(size=1012),
        }
    )
    result = hp.audit_classifier(table, outcome="sick", score="score", threshold=0.5, group="race")
    assert "class-absent" not in [finding.code for finding in result.findings]


def test_a_dose_that_few_patients_have_stays_out_of_the_model(tmp_path):
    random = np.random.default_rng(0)
    age = random.normal(50, 10, 800)
    table = pl.DataFrame(
        {
            "age": age,
            "dose": np.where(np.arange(800) < 6, 73.5, 0),
            "sex": ["f", "m"] * 400,
            "sick": age + random.normal(0, 10, 800) > 55,
        }
    )
    hp.study(table, outcome="sick", feature=["age", "dose"], group="sex", refits=20, out=tmp_path)
    saved = (tmp_path / "model.json").read_text()
    assert '"age"' in saved and "dose" not in saved


def singled_out(sets):
    """The people whose own row is a sum or difference of these sets of rows."""
    _, sizes, basis = np.linalg.svd(np.array(sets, dtype=float), full_matrices=False)
    return int(((basis[sizes > 1e-8] ** 2).sum(axis=0) > 1 - 1e-8).sum())


def sites_of(sizes, seed):
    sites = np.repeat(list("ABCDE")[: len(sizes)], sizes)
    return people(seed, len(sites), decimals=4).with_columns(site=pl.Series(sites))


@pytest.mark.parametrize("sizes", [(1000, 1000, 6, 6), (900, 400, 25), (150, 90, 40, 7, 8)])
@pytest.mark.parametrize("groups", [["site"], ["sex", "site"], ["sex", "sex+site"]])
def test_no_sum_of_curves_singles_anyone_out(sizes, groups):
    table = sites_of(sizes, len(sizes)).with_columns(overall=pl.lit("all"))
    table = table.with_columns(pl.format("{} + {}", "sex", "site").alias("sex+site"))
    result = hp.audit_classifier(table, **AUDIT | {"group": groups})
    if len(result.tables["excluded"]):
        table = table.filter(pl.len().over(groups[-1]) >= 10)
    roc = result.tables["roc"].select("attribute", "group", pl.col("threshold").fill_null(-1))
    sets = [(table[a] == g) & (table["risk"] >= cut) for a, g, cut in roc.rows()]
    # Each group's figures at the threshold in use are in `metrics`, however few are flagged.
    groups = roc.select("attribute", "group").unique().rows()
    known = [(table[a] == g) & (table["risk"] >= cut) for a, g in groups for cut in (-1, 0.3)]
    assert len(sets) > 30 and singled_out(sets + known) == singled_out(known)


def test_nor_do_the_bins_of_a_prediction_with_few_values():
    table = sites_of((1000, 1000, 6, 6), 0).with_columns(pl.col("risk").rank() // 250)
    bins = hp.audit_regression(table, **SCORED | {"group": ["sex", "site"]}).tables["binned"]
    sets = []
    for (attribute, group), own in bins.group_by("attribute", "group"):
        member = table[attribute] == group
        ends = table["risk"].filter(member).sort().gather(own["n"].cum_sum() - 1)
        sets += [member & (table["risk"] <= end) for end in ends]
    assert len(sets) > 20 and singled_out(sets) == 0
