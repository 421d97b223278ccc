import json

import numpy as np
import polars as pl
import pytest
from helpers import row
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

import healthparity as hp
from healthparity.cli import main
from healthparity.patients.thresholds.cost import FALSE_ALARMS
from healthparity.workflows.demo import DIABETES

USUAL = {"outcome": "sick", "score": "risk", "group": ["site", "sex"], "threshold": 0.2}


def patients(fault="none", n=40_000, seed=0):
    """Site B is older, so at higher risk. `truth` is the true risk, and `risk` has the fault."""
    random = np.random.default_rng(seed)
    site, female = random.choice(list("ABC"), n, p=[0.5, 0.3, 0.2]), random.random(n) < 0.5
    true = random.normal(-1.8 + 0.9 * (site == "B"), 1.2)
    scored = {
        "none": true,
        "everyone": 1.5 * true + 0.2,
        "site": true - 0.7 * (site == "C"),
        "slope": np.where(site == "C", 2 * true + 1.5, true),
        "both": true - 0.7 * (site == "C") + 0.6 * female,
    }[fault]
    return pl.DataFrame(
        {
            "sick": random.random(n) < expit(true),
            "risk": expit(scored),
            "truth": expit(true),
            "site": site,
            "sex": np.where(female, "female", "male"),
        }
    )


def remedy(result):
    return row(result, "recommendation")["remedy"]


@pytest.mark.long
def test_a_true_risk_with_an_older_group_is_left_alone():
    results = [hp.recalibrate(patients(seed=seed), **USUAL) for seed in range(10)]
    left = [result for result in results if remedy(result) == "none"]
    assert len(left) >= 9
    new = patients(n=500, seed=99)
    predicted = left[0].artifacts["recalibration"].predict(new.select("risk"))
    assert predicted["risk_recalibrated"].equals(new["risk"], check_names=False)
    assert (predicted["decision"] == (new["risk"] >= 0.2)).all()
    assert "Leave the risks as they are" in left[0].summary


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("everyone", "shared"),
        ("site", "per-group"),
        ("slope", "per-group"),
        ("both", "multi-attribute"),
    ],
)
def test_a_planted_fault_gets_the_simplest_remedy_that_mends_it_on_new_people(fault, expected):
    result = hp.recalibrate(patients(fault), **USUAL)
    assert remedy(result) == expected and result.findings[0].lead in result.summary
    assert ("must then be known" in result.summary) == (expected != "shared")
    new = patients(fault, 100_000, seed=1)
    new = new.hstack(result.artifacts["recalibration"].predict(new))
    # Site C has 1,500 cases to learn from, so three standard errors are 7%.
    for attribute in ("site", "sex"):
        ratios = new.group_by(attribute).agg(pl.sum("truth") / pl.sum("risk_recalibrated"))
        assert ratios["truth"].to_numpy() == pytest.approx(1, abs=0.07)
    before, after = (
        (new[name] - new["truth"]).abs().mean() for name in ("risk", "risk_recalibrated")
    )
    assert after < before / 2
    # What the report claims for the saved remedy is what new people get.
    missed = new.filter(site="C").select((pl.col("sick") & (pl.col("decision") == 0)).mean()).item()
    claimed = row(result, "costs", remedy=expected, group="C", metric="missed_per_1000")
    assert abs(1000 * missed - claimed["estimate"]) < claimed["high"] - claimed["low"]


@pytest.mark.long
def test_remedies_are_measured_on_rows_and_clusters_that_they_did_not_see():
    """Lines for 60 groups fit their own rows better, and copies of those rows too."""
    table = patients(n=1800).with_row_index("visit").with_columns(site=pl.col("visit") % 60)
    options = USUAL | {"group": "site"}
    copied = pl.concat([table] * 4)
    for result in (
        hp.recalibrate(table, **options),
        hp.recalibrate(copied, **options, cluster="visit"),
    ):
        assert row(result, "steadiness", remedy="per-group")["log_loss_change"] > 0
        assert remedy(result) == "none"
    assert remedy(hp.recalibrate(copied, **options, cluster="none")) == "per-group"


def test_weights_undo_a_sample_of_too_many_cases():
    table = patients().with_row_index()
    table = table.filter(pl.col("sick") | (pl.col("index") % 3 == 0))
    table = table.with_columns(weight=pl.when("sick").then(1000).otherwise(3000))
    assert remedy(hp.recalibrate(table, **USUAL)) == "shared"
    assert remedy(hp.recalibrate(table, **USUAL, weight="weight")) == "none"


@pytest.mark.parametrize("design", [{}, {"cluster": "clinic"}])
def test_neither_the_order_of_the_rows_nor_any_name_matters(design):
    table = patients("both", 3000).with_columns(
        pl.col("risk").round(2), clinic=np.arange(3000) % 40
    )
    renamed = table.reverse().with_columns(
        pl.col("site").replace({"A": "Z"}),
        pl.col("sex").replace({"male": "boy"}),
        clinic=99 - pl.col("clinic"),
    )
    first, second = (hp.recalibrate(one, **USUAL, **design) for one in (table, renamed))
    assert_frame_equal(first.tables["steadiness"], second.tables["steadiness"], abs_tol=1e-9)
    assert_frame_equal(
        first.artifacts["recalibration"].predict(table),
        second.artifacts["recalibration"].predict(renamed).reverse(),
    )


def test_a_score_of_health_gives_the_same_risks():
    table = patients("site", 8000)
    healthy = table.with_columns(risk=1 - pl.col("risk"))
    plain = hp.recalibrate(table, **USUAL, remedy="per-group")
    turned = hp.recalibrate(
        healthy, **USUAL | {"threshold": 0.8}, lower_is_positive=True, remedy="per-group"
    )
    assert_frame_equal(
        plain.artifacts["recalibration"].predict(table),
        turned.artifacts["recalibration"].predict(healthy),
        abs_tol=1e-5,
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_score_in_points_is_turned_into_a_risk(sign):
    def in_points(table):
        return table.with_columns(risk=sign * (50 + 10 * logit(table["risk"].to_numpy())).round())

    options = USUAL | {"threshold": sign * 36, "lower_is_positive": sign < 0}
    sound, faulty = (in_points(patients(fault, 10_000)) for fault in ("none", "site"))
    kept, mended = (hp.recalibrate(table, **options) for table in (sound, faulty))
    assert (remedy(kept), remedy(mended)) == ("none", "per-group")
    predicted = kept.artifacts["recalibration"].predict(sound)
    assert (predicted["decision"] == (sign * sound["risk"] >= 36)).all()
    for result, table in ((kept, sound), (mended, faulty)):
        risk = result.artifacts["recalibration"].predict(table)["risk_recalibrated"]
        assert (risk - table["truth"]).abs().mean() < 0.02


def test_a_useless_score_is_not_rescued_by_the_groups_prevalences():
    table = patients(n=8000).with_columns(risk=0.2)
    assert remedy(hp.recalibrate(table, **USUAL)) == "none"
    forced = hp.recalibrate(table, **USUAL, remedy="per-group")
    assert row(forced, remedy="per-group", group="all", metric="auc")["low"] > 0.5
    assert forced.decision == "problem" and forced.findings[0].code == "no-skill"


def test_small_groups_are_not_saved_and_new_or_blank_ones_are_warned_of(tmp_path):
    rare = patients(n=12, seed=1).with_columns(site=pl.Series(["Rare", "Scarce"] * 6))
    hp.recalibrate(pl.concat([patients("site", 8000), rare]), **USUAL, out=tmp_path)
    text = (tmp_path / "recalibration.json").read_text()
    assert "Rare" not in text and "Scarce" not in text
    saved = hp.load_model(tmp_path / "recalibration.json")
    predicted = saved.predict({"risk": [0.1] * 4, "site": ["C", "Rare", "New", None]})
    common = json.loads(text)["common"]
    plain = expit(common["intercept"] + common["slope"] * np.log(1 / 9))
    assert predicted["risk_recalibrated"][1:].to_list() == pytest.approx([plain] * 3)
    assert predicted["risk_recalibrated"][0] > plain
    known, *others = predicted["warning"]
    assert known is None and "new or rare" in others[0] == others[1] and "blank" in others[2]
    for risk, message in ((None, "not a low risk"), (20, "from 0 to 1")):
        with pytest.raises(hp.InputError, match=message):
            saved.predict({"risk": [0.1, risk], "site": ["A", "A"]})


def test_many_blanks_get_a_line_of_their_own():
    table = patients("site").with_columns(pl.col("site").replace("C", None))
    new = table.hstack(hp.recalibrate(table, **USUAL).artifacts["recalibration"].predict(table))
    blank = new.filter(pl.col("site").is_null())
    assert blank["truth"].sum() / blank["risk_recalibrated"].sum() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    "change",
    [{"threshold": 20}, {"common": None}, {"common": {"slope": "NaN"}}, {"edge": 0}, {"other": 1}],
)
def test_a_damaged_file_is_refused(tmp_path, change):
    saved = {"format": 1, "kind": "recalibration", "score": "risk", "common": {"slope": 1}}
    saved["shifts"] = [{"attribute": "site", "groups": {"A": {"intercept": np.log(3)}}}]
    (path := tmp_path / "recalibration.json").write_text(json.dumps(saved))
    predicted = hp.load_model(path).predict({"risk": [0.5], "site": ["A"]})
    assert predicted["risk_recalibrated"][0] == pytest.approx(0.75)
    path.write_text(json.dumps(saved | change))
    with pytest.raises(hp.InputError, match="not a sound"):
        hp.load_model(path)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (patients(n=500), {"threshold": 20}, "on the scale of the score"),
        (patients(n=500).with_columns(pl.col("risk") * -10), {}, "no commoner"),
        (patients(n=60), {}, "needs 20 cases"),
        (patients(n=500), {"cluster": "site"}, "5 clusters"),
        (patients(n=500), {"group": "truth:q4"}, "other quantiles"),
        (patients(n=500), {"group": "sex", "remedy": "multi-attribute"}, "another --group"),
        (patients(n=500), {"threshold": None, "criterion": "equalized-odds"}, "Add --threshold"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(hp.InputError, match=message):
        hp.recalibrate(table, **USUAL | options)


def test_with_no_threshold_it_is_repeated_from_its_settings_and_predicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients("site", 8000).write_csv("scores.csv")
    first = hp.recalibrate(
        "scores.csv", **USUAL | {"threshold": None, "group": "site"}, by="sex", out="a"
    )
    again = hp.run("a/settings.toml", out="b")
    assert again.artifacts == first.artifacts == hp.load_result("a").artifacts
    assert main(["predict", "a/recalibration.json", "scores.csv", "--out", "new.csv"]) == 0
    assert pl.read_csv("new.csv").columns[-3:] == ["sex", "risk_recalibrated", "warning"]


def test_fewer_false_alarms_in_all_do_not_hide_more_in_one_group():
    result = hp.recalibrate(
        DIABETES, outcome="diabetes", score="risk", threshold=0.15, group="ethnicity"
    )
    asian = row(result, "costs", remedy="per-group", group="Asian", metric=FALSE_ALARMS)
    assert f"(but {asian['change']:.0f} more for ethnicity Asian)" in result.summary


def test_percentages_that_are_twice_too_high_are_not_vouched_for():
    table = patients().with_columns((pl.col("risk") * 200).clip(0, 100))
    result = hp.recalibrate(table, **{**USUAL, "threshold": 20, "group": "sex"})
    assert "Leave the risks as they are" not in result.summary
    assert "do not show that it is right as a percentage" in result.summary


def test_a_recalibration_of_percentages_refuses_shares():
    shares = patients()
    table = shares.with_columns(pl.col("risk") * 100)
    result = hp.recalibrate(table, **{**USUAL, "threshold": 20}, remedy="none")
    saved = result.artifacts["recalibration"]
    assert saved.predict(table)["decision"].mean() == pytest.approx((table["risk"] >= 20).mean())
    with pytest.raises(hp.InputError, match="made for larger scores"):
        saved.predict(shares)


@pytest.mark.parametrize("sites", ["B", "ABC"])
def test_true_risks_are_not_lowered_because_cases_went_unscored(sites):
    unscored = pl.col("sick") & pl.col("site").is_in(list(sites)) & (pl.int_range(pl.len()) % 3 < 1)
    table = patients().with_columns(risk=pl.when(~unscored).then("risk"))
    result = hp.recalibrate(table, **USUAL)
    assert row(result, "recommendation")["remedy"] == "none"
    assert "Change nothing yet" in result.summary and "excluded" in result.summary
    steps = " ".join(hp.audit_classifier(table, **USUAL).next_steps)
    assert "Recalibrate" not in steps and "restore those rows" in steps
