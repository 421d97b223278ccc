"""`pool`: the saved audits of several sites, and the same pooling over the levels of `--by`."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, decisions, gate, people, row
from polars.testing import assert_frame_equal

import healthparity as hp
from healthparity.cli import main

# In these tables the column `site` holds the groups, and `ward` the places.
DECIDED = {"outcome": "sick", "prediction": "flagged", "group": "site"}
SOUND = (2000, 2000, 0.8, 0.8)


def audits(*sites, **options):
    tables = (decisions(seed, **groups) for seed, groups in enumerate(sites))
    return [hp.audit_classifier(table, **DECIDED | options) for table in tables]


def in_one_file(*sites):
    return pl.concat(
        decisions(i, **groups).with_columns(ward=pl.lit(f"w{i}")) for i, groups in enumerate(sites)
    )


def codes(result):
    return {finding.code for finding in result.findings}


def found(result, table="gaps", group="B"):
    return row(result, table, group=group, metric="sensitivity")


@pytest.fixture(scope="module")
def fair():
    return audits(*[{"A": (3000, 3000, 0.8, 0.8), "B": SOUND}] * 5)


def test_pooled_gaps_are_metafors(r):
    sites = [
        {"A": (900 + 200 * i, 900, 0.8, 0.8), "B": (700, 500, 0.6 + 0.04 * i, 0.8)}
        for i in range(6)
    ]
    each = audits(*sites)
    result = hp.pool(each)
    gap, own = found(result), result.tables["site_gaps"].filter(metric="sensitivity")
    cells = [
        (one["estimate"] * one["n"], one["n"])
        for group in "BA"
        for one in (found(audit, "metrics", group) for audit in each)
    ]
    ai, ci, n1i, n2i = (tuple(x) for x in np.reshape(np.transpose(cells), (4, 6)).tolist())
    exact, from_counts = r(
        f"""library(metafor)
        told <- function(m) with(predict(m), c(pred, ci.lb, ci.ub, pi.lb, pi.ub, sqrt(m$tau2)))
        list(
          told(rma(c{tuple(own["estimate"])}, c{tuple(own["variance"])}, test = "adhoc",
                   control = list(threshold = 1e-12))),
          told(rma(measure = "RD", ai = c{ai}, n1i = c{n1i}, ci = c{ci}, n2i = c{n2i},
                   test = "knha"))
        )"""
    )
    ours = [gap[k] for k in ("estimate", "low", "high", "predicted_low", "predicted_high", "tau")]
    assert ours == pytest.approx(exact, abs=1e-5)
    assert ours == pytest.approx(from_counts, abs=0.005)
    assert gap["group_value"] - gap["reference_value"] == pytest.approx(gap["estimate"])


def test_groups_served_alike_at_sites_of_unlike_quality_show_no_gap():
    good, poor = (0.92, 0.8), (0.6, 0.8)
    sites = [{"A": (1500, 900, *good), "B": (200, 400, *good)}] * 6
    sites += [{"A": (300, 900, *poor), "B": (900, 400, *poor)}] * 6
    table = in_one_file(*sites)
    by = hp.audit_classifier(table, **DECIDED, by="ward", require="no-excess")
    assert found(by, "overall_gaps")["verdict"] == "exceeds" and by.verdicts()["inconclusive"]
    assert by.passed and found(by, "pooled_gaps")["verdict"] == "within"
    for result in (hp.pool(by), hp.pool(audits(*sites))):
        assert result.decision == "clear"
        assert found(result)["estimate"] == pytest.approx(found(by, "pooled_gaps")["estimate"])


def test_a_group_that_is_too_small_at_every_site_gets_an_answer():
    sites = [{"A": (40, 80, 0.9, 0.8), "B": (2 + i % 8, 20, 0.65, 0.8)} for i in range(30)]
    by = hp.audit_classifier(in_one_file(*sites), **DECIDED, by="ward")
    assert found(by, "pooled_gaps")["verdict"] == "exceeds" and "pooled-gap" in codes(by)
    result = hp.pool(by, require="no-excess", floor="sensitivity=0.8")
    assert (by.decision, result.decision, result.passed) == ("problem", "problem", False)
    assert "Over 30 sites" in result.summary and found(result, "floors")["verdict"] == "below"


def test_a_mean_within_the_margin_does_not_hide_the_sites(fair):
    assert hp.pool(fair, require="within").passed
    many = [{"A": (300, 300, 0.8, 0.8), "B": (200, 200, 0.8 + d, 0.8)} for d in (-0.06, 0.06) * 15]
    spread = hp.pool(by := hp.audit_classifier(in_one_file(*many), **DECIDED, by="ward"))
    assert found(spread)["verdict"] == "within" and "only on average" in spread.summary
    assert "floor only on average" in " ".join(hp.pool(by, floor="sensitivity=0.75").findings)
    bad = hp.audit_classifier(decisions(9, A=SOUND, B=(1000, 1000, 0.6, 0.8)), **DECIDED)
    result = hp.pool({"north": fair[0], "south": bad}, require="no-excess")
    assert found(result)["verdict"] == "inconclusive"
    assert result.passed is False and 'At site "south"' in result.summary


def test_a_useless_model_or_a_site_in_doubt_is_never_clear(fair):
    guessing = (2000, 2000, 0.5, 0.5)
    small = {"A": (12, 12, 0.5, 0.5), "B": (10, 10, 0.5, 0.5)}
    useless = audits(*[{"A": guessing, "B": guessing}] * 4)
    for sites, decision in (
        (useless, "problem"),
        ([*fair, useless[0]], "problem"),
        ([*fair, *audits(small)], "unsettled"),
    ):
        assert hp.pool(sites).decision == decision
        assert not gate(hp.pool, sites, require="no-excess")
    perfect = [{"A": (500 + i, 500, 1, 1), "B": (400, 400, 1, 1)} for i in range(5)]
    assert hp.pool(audits(*perfect)).decision == "clear"


def test_sites_may_differ_in_reference_spelling_and_groups():
    tables = [
        decisions(0, Female=SOUND, Male=(900, 900, 0.7, 0.8), X=(90, 90, 0.8, 0.8)),
        decisions(1, **{"female ": (900, 900, 0.8, 0.8), "MALE": (1000, 1000, 0.7, 0.8)}),
        decisions(2, F=SOUND, Male=SOUND, X=(2, 3, 1, 1)),
    ]
    each = [hp.audit_classifier(table, **DECIDED) for table in tables]
    other = hp.audit_classifier(
        decisions(3, old=SOUND, young=SOUND).rename({"site": "age"}), **DECIDED | {"group": "age"}
    )
    result = hp.pool([*each, other], reference="site=female")
    own = result.tables["site_gaps"].filter(group="Male", reference="Female")
    own = own.filter(metric="sensitivity")["estimate"]
    theirs = [found(each[0], group="Male"), found(each[1], group="female")]
    assert own.to_list() == pytest.approx([theirs[0]["estimate"], -theirs[1]["estimate"]])
    text = " ".join(result.findings)
    assert 'No site has both site "Female" and "F"' in text
    assert 'X is absent at 1 site ("2") and withheld at 1 site ("3")' in text
    assert 'The gaps by site leave out 1 site ("4")' in text
    assert found(result, group="X")["note"].startswith("only one site")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"threshold": 0.4}, '--threshold is 0.3 at "1" and 0.4 at "2"'),
        ({"outcome": "ill"}, "--outcome is sick"),
        ({"positive": 0}, "--positive is not given"),
        ({"lower_is_positive": True}, "--lower-is-positive"),
        ({"time": "age", "horizon": 30}, "--horizon"),
        ({"margin": 0.1}, "Say which holds with --margin"),
    ],
)
def test_unlike_audits_are_refused_by_name(change, message):
    table = people(1, 1500).with_columns(ill="sick")
    sites = [hp.audit_classifier(people(), **AUDIT), hp.audit_classifier(table, **AUDIT | change)]
    with pytest.raises(hp.InputError, match=message):
        hp.pool(sites)


def test_a_site_given_twice_and_what_is_no_site_are_refused(tmp_path, fair):
    people().write_csv(file := tmp_path / "people.csv")
    hp.audit_classifier(file, **AUDIT, out=(first := tmp_path / "first"))
    shutil.copytree(first, tmp_path / "copy")
    for second, message in (
        (first / "result.json", "given twice"),
        (tmp_path / "copy", "the same people"),
        (hp.audit_classifier(file, **AUDIT | {"group": "sex"}, weight="age"), "the same people"),
        (hp.audit_classifier(people(), **AUDIT | {"group": "sex"}), "the same people"),
        (hp.audit_regression(file, outcome="sick", score="risk", group="sex"), "one kind"),
        (hp.pool(fair), "cannot be pooled"),
        (Path(__file__).parents[1] / "report/format_1/audit", "no covariances"),
        (people(), "needs saved audits"),
    ):
        with pytest.raises(hp.InputError, match=message):
            hp.pool([first, second])
    with pytest.raises(hp.InputError, match="only one site"):
        hp.pool(first)


def test_it_saves_loads_and_runs_again_and_shows_no_path(tmp_path):
    folders = [tmp_path / name / "audit" for name in ("north", "south", "east")]
    for seed, folder in enumerate(folders):
        table = people(seed).with_columns(other=pl.col("risk") ** 2, w=pl.col("age") / 50)
        options = {"score": ["risk", "other"], "weight": "w", "criterion": "calibration"}
        hp.audit_classifier(table, **AUDIT | options, out=folder)
    out = tmp_path / "pooled"
    assert main(["pool", *map(str, folders), "--out", str(out), "--quiet"]) == 0
    saved, again = hp.load_result(out), hp.run(out / "settings.toml")
    for name, table in again.tables.items():
        assert_frame_equal(saved.tables[name], table)
    assert set(saved.tables["site_gaps"]["site"]) == {"north", "south", "east"}
    assert saved.decision == "problem" and "risk is understated" in saved.summary
    report = (out / "report.html").read_text("utf-8")
    assert "Range at a new site" in report and str(tmp_path) not in report


def test_a_regression_is_pooled_in_its_own_units_and_need_is_not_passed_over():
    random = np.random.default_rng(0)
    ward, in_b = random.integers(0, 8, 6000), random.random(6000) < 0.3
    truth = random.normal(0, 50, 6000)
    errors = random.normal(0, (1 + ward) * np.where(in_b, 1.6, 1))
    table = {"y": truth, "p": truth + errors, "g": np.where(in_b, "B", "A"), "ward": ward}
    by = hp.audit_regression(table, outcome="y", score="p", group="g", by="ward", need="y")
    result = hp.pool(by)
    for name in ("mae", "rmse"):
        gap = row(result, "gaps", metric=name)
        assert gap["low"] < 1.6 < gap["high"] and gap["verdict"] == "exceeds"
        assert gap["group_value"] / gap["reference_value"] == pytest.approx(gap["estimate"])
    assert row(result, "gaps", metric="bias")["margin_high"] == pytest.approx(5, abs=0.2)
    assert "not-pooled" in codes(result) and row(by, "pooled_gaps", metric="need")["sites"] == 8


@pytest.mark.parametrize("clusters", [30, 1500])
def test_levels_that_share_clusters_are_not_pooled(clusters):
    table = people(n=3000).with_columns(unit=pl.int_range(3000) % clusters)
    shared = hp.audit_classifier(table, **AUDIT, by="sex", cluster="unit")
    assert "pooled_gaps" not in shared.tables
    with pytest.raises(hp.InputError, match="not independent"):
        hp.pool(shared)
    table = table.with_columns(half=pl.col("unit") % 2)
    assert "pooled_gaps" in hp.audit_classifier(table, **AUDIT, by="half", cluster="unit").tables


def test_four_real_hospitals_pool_alike_from_one_file_and_from_four(data):
    table = pl.read_csv(data / "patients/uci_heart_4sites.csv").with_columns(sick=pl.col("num") > 0)
    options = {"outcome": "sick", "score": "oldpeak", "threshold": 1, "group": "sex"}
    each = [hp.audit_classifier(part, **options) for part in table.partition_by("dataset")]
    by = hp.audit_classifier(table, **options, by="dataset")
    apart, together = found(hp.pool(each), group="Female"), found(by, "pooled_gaps", "Female")
    assert apart["sites"] == 3 and apart["low"] == pytest.approx(together["low"])


def test_a_site_that_lacks_the_reference_still_fails_on_its_own_gap(fair, tmp_path):
    (odd,) = audits({"B": (900, 900, 0.8, 0.8), "C": (300, 300, 0.3, 0.8)})
    result = hp.pool([*fair, odd], require="no-excess", out=tmp_path)
    own = row(result, "site_gaps", group="C", metric="sensitivity")
    assert (own["reference"], own["weight"], own["verdict"]) == ("B", 0, "exceeds")
    assert own["estimate"] == pytest.approx(found(odd, group="C")["estimate"])
    assert result.passed is False and 'At site "6"' in result.summary


def test_a_site_that_fails_all_its_groups_alike_is_named(fair):
    (poor,) = audits({"A": (3000, 3000, 0.3, 0.8), "B": (2500, 2500, 0.3, 0.8)})
    assert 'At site "6", the sensitivity for everyone is' in hp.pool([*fair, poor]).summary
    floored = {"floor": "sensitivity=0.6", "require": "no-excess"}
    result = hp.pool([*fair, poor], **floored)
    assert result.passed is False and result.summary.startswith('Problem. At site "6"')
    assert hp.pool(fair, **floored).passed


def test_the_same_rows_in_another_order_are_one_site():
    table = people(n=3000)
    with pytest.raises(hp.InputError, match="the same people"):
        hp.pool([hp.audit_classifier(one, **AUDIT) for one in (table, table.sort("risk"))])


def test_unknown_does_not_stand_in_for_a_reference_that_a_site_lacks(fair):
    groups = {"Unknown": (4000, 900, 0.8, 0.8), "B": (3000, 900, 0.85, 0.8)}
    (odd,) = audits({**groups, "C": (3000, 900, 0.75, 0.8)})
    own = row(hp.pool([*fair, odd]), "site_gaps", group="C", metric="sensitivity")
    assert (own["reference"], own["verdict"]) == ("B", "exceeds")
    assert own["estimate"] == pytest.approx(found(odd, group="C")["estimate"])


def test_of_several_models_the_one_that_misses_a_floor_at_a_site_is_named():
    tables = [decisions(seed, A=SOUND, B=SOUND).with_columns(new="flagged") for seed in range(3)]
    halved = pl.col("new") & (pl.int_range(pl.len()) % 2 == 0)
    tables[0] = tables[0].with_columns(halved)
    both = DECIDED | {"prediction": ["flagged", "new"]}
    result = hp.pool([hp.audit_classifier(one, **both) for one in tables], floor="sensitivity=0.6")
    assert 'At site "1", the sensitivity of "new" for everyone is' in result.summary
