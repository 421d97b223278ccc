"""The cause of a gap, on simulations in which it is known."""

import shlex
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

import healthparity as hp
from healthparity.cli import main
from healthparity.workflows.demo import DIABETES


def people(fault, seed=0, n=40_000):
    """South has the fault. `risk` is the model's, and `points` is the same as a whole number."""
    random = np.random.default_rng(seed)
    south = random.random(n) < 0.4
    truth = random.normal(-1.7, 1.2, n) + south * ("older" in fault)
    score = {
        "none": truth,
        "older": truth,
        "older, and overstated for all": truth + 0.8,
        "understated": truth - 0.7 * south,
        "overstated": truth + 0.7 * south,
        "too flat": np.where(south, -1.7 + 0.4 * (truth + 1.7), truth),
        "noise": truth + south * random.normal(0, 1.5, n),
    }[fault]
    return pl.DataFrame(
        {
            "sick": random.random(n) < expit(truth),
            "risk": expit(score),
            "points": np.round(3 * score + 140),
            "area": np.where(south, "South", "North"),
        }
    )


def audit(table, **options):
    options = {"score": "risk", "threshold": 0.2, "group": "area", **options}
    return hp.audit_classifier(table, outcome="sick", **options)


def causes(result):
    rates = result.tables["diagnosis"].filter(
        pl.col("metric").is_in(["sensitivity", "specificity"])
    )
    return "+".join(sorted(set(rates["cause"])))


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "options", "decision", "cause"),
    [
        ("understated", {}, "problem", "miscalibration"),
        ("overstated", {}, "problem", "miscalibration"),
        ("too flat", {}, "problem", "miscalibration"),
        ("noise", {}, "problem", "ranking"),
        ("older", {}, "trade-off", "base-rate"),
        ("older, and overstated for all", {}, "problem", "base-rate"),
        ("understated", {"score": "points", "threshold": 136}, "problem", "miscalibration"),
        ("older", {"score": "points", "threshold": 136}, "trade-off", "base-rate"),
        ("none", {}, "clear", ""),
    ],
)
def test_cause_and_decision_are_right_nine_times_in_ten(fault, options, decision, cause):
    results = (audit(people(fault, seed), **options) for seed in range(20))
    found = Counter((result.decision, causes(result)) for result in results)
    assert found[decision, cause] >= 18, found


def test_the_recalibrated_gap_is_that_of_a_logistic_line_for_each_group():
    table, found = people("understated"), {}
    for (area,), own in table.group_by("area"):
        x = np.log(own["risk"] / (1 - own["risk"])).to_numpy()[:, None]
        risk = LogisticRegression(C=1e9).fit(x, own["sick"]).predict_proba(x)[:, 1]
        found[area] = (risk >= 0.2)[own["sick"].to_numpy()].mean()
    (gap,) = audit(table).tables["diagnosis"].filter(metric="sensitivity").to_dicts()
    # A bin holds up to 1% of a group's cases.
    assert gap["gap_recalibrated"] == pytest.approx(found["South"] - found["North"], abs=0.01)
    assert gap["gap"] < -0.2 < gap["low"] < gap["gap_recalibrated"] < gap["high"]


def test_the_price_of_a_trade_off_is_read_from_the_roc_curve():
    table = people("older")
    north, south = (table.filter(area=area) for area in ("North", "South"))
    wanted = (south.filter("sick")["risk"] >= 0.2).mean()
    alarms, hits, cuts = roc_curve(north["sick"], north["risk"], drop_intermediate=False)
    now, then = np.sum(cuts >= 0.2) - 1, np.searchsorted(hits, wanted)
    share = north["sick"].mean()
    price = (1 - share) * (alarms[then] - alarms[now]) / (share * (hits[then] - hits[now]))
    result = audit(table)
    assert price > 4
    assert f"would cost {price:.1f} false alarms for each further case found" in result.summary
    assert "where the threshold allows 4.0" in result.summary
    assert not any("sign" in step or "ecalibrate" in step for step in result.next_steps)


@pytest.mark.parametrize("reference", ["North", "South"])
@pytest.mark.parametrize(
    ("fault", "story", "step"),
    [
        ("understated", "understates risk for the South group", "Recalibrate"),
        ("overstated", "So it clears 4\\d% of non-cases for the South group", "Recalibrate"),
        ("noise", "less well in the South group", "features or data"),
    ],
)
def test_the_story_is_the_same_whichever_group_is_the_reference(fault, story, step, reference):
    result = audit(people(fault), reference=f"area={reference}")
    assert pl.Series([result.summary]).str.contains(story).item(), result.summary
    assert "--" not in result.summary and len(result.summary.split()) <= 120
    assert step in result.next_steps[1]
    assert result.findings[0].code == "diagnosis"


def test_the_diagnosis_follows_from_the_rows_and_not_from_their_order():
    table = people("understated", n=3000)
    one, other = audit(table), audit(table.sample(fraction=1, shuffle=True, seed=1))
    assert len(one.tables["diagnosis"])
    assert np.allclose(*(r.tables["diagnosis"]["gap_recalibrated"] for r in (one, other)))


def test_weights_that_undo_a_case_control_sample_give_the_populations_diagnosis():
    table = people("older", n=80_000).with_row_index()
    sample = table.filter(pl.col("sick") | (pl.col("index") % 3 == 0) | (pl.col("area") == "North"))
    worth = pl.when(~pl.col("sick") & (pl.col("area") == "South")).then(3000).otherwise(1000)
    result = audit(sample.with_columns(worth=worth), weight="worth")
    assert (result.decision, causes(result)) == ("trade-off", "base-rate")


def test_each_level_has_its_own_cause():
    table = pl.concat(
        people(fault).with_columns(site=pl.lit(fault)) for fault in ("understated", "noise")
    )
    result = audit(table, by="site")
    found = result.tables["diagnosis"].filter(metric="sensitivity").select("by", "cause")
    assert set(found.rows()) == {("understated", "miscalibration"), ("noise", "ranking")}
    assert "Where site is " in result.summary


def test_a_model_with_no_skill_gets_no_story():
    table = people("understated")
    result = audit(table.with_columns(pl.col("sick").shuffle(0)))
    assert "not shown to rank" in result.summary and "beats chance" not in result.summary


def test_one_impossible_risk_does_not_turn_a_failed_gate_into_a_pass():
    table = people("understated", n=8000)
    table[5, "risk"] = 1.01
    assert audit(table, margin=0.5).decision == "unsettled"
    with pytest.raises(hp.InputError, match="in all but 1 row"):
        audit(table, margin=0.5, require="no-excess")
    assert audit(table, margin=0.5, require="no-excess", probability=False).passed


@pytest.mark.parametrize(
    ("fault", "decision"), [("older", "trade-off"), ("understated", "problem")]
)
def test_risks_for_the_target_are_judged_rightly_in_a_case_control_sample(fault, decision):
    table = people(fault, n=60_000)
    sample = table.filter(pl.col("sick") | (pl.int_range(pl.len()) % 4 == 0))
    result = audit(sample, prevalence=round(table["sick"].mean(), 3))
    ratio = result.tables["metrics"].filter(group="North", metric="observed_expected")["estimate"]
    assert (result.decision, ratio.item()) == (decision, pytest.approx(1, abs=0.03))


def test_a_risk_that_rounding_left_just_under_the_cut_off_is_on_it():
    table = people("none", n=2000).with_columns(pl.col("risk").round(1))
    computed = table.with_columns(risk=1 - (1 - pl.col("risk")).round(1))
    assert (computed["risk"] == 0.19999999999999996).any()
    rates = (audit(one).tables["metrics"].filter(metric="sensitivity") for one in (table, computed))
    assert next(rates).equals(next(rates))


def remedy(command, table, **options):
    return command(table, outcome="sick", group="area", **options)


def test_recalibrating_a_coarse_score_finds_the_cases_that_the_audit_promises():
    table = people("understated").with_columns((pl.col("points") / 3).round())
    options = {"score": "points", "threshold": 45}
    export = remedy(hp.recalibrate, table, **options).artifacts["recalibration"]
    after = table.with_columns(export.predict(table)).filter("sick")
    north, south = (after.filter(area=area)["decision"].mean() for area in ("North", "South"))
    assert north == (after.filter(area="North")["points"] >= 45).mean()
    promised = audit(table, **options).tables["diagnosis"].filter(metric="sensitivity")
    assert south - north == pytest.approx(promised["gap_recalibrated"].item())


def test_a_skewed_marker_is_diagnosed_and_left_alone_as_its_logarithm_is():
    table = people("older").with_columns(marker=(pl.col("risk") / (1 - pl.col("risk"))) * 400)
    result = audit(table, score="marker", threshold=100)
    found = result.tables["diagnosis"]
    assert result.decision == "trade-off"
    assert np.allclose(found["gap"], found["gap_recalibrated"], atol=0.04)
    kept = remedy(hp.recalibrate, table, score="marker", threshold=100)
    assert (kept.decision, kept.tables["recommendation"]["remedy"].item()) == ("trade-off", "none")
    decided = kept.artifacts["recalibration"].predict(table)["decision"]
    assert (decided == (table["marker"] >= 100)).all()


def test_a_cut_off_that_does_net_harm_at_the_users_threshold_is_not_recommended():
    options = {"score": "risk", "threshold": 0.45, "criterion": "equal-opportunity"}
    result = remedy(hp.choose_thresholds, people("understated", n=20_000), **options)
    assert result.tables["recommendation"]["remedy"].item() == "none"


def test_risks_that_are_shown_to_be_off_are_not_called_right():
    south = pl.col("area") == "South"
    result = audit(
        people("older").with_columns(pl.col("risk") * pl.when(south).then(0.86).otherwise(1))
    )
    assert "right risks" not in result.summary and "times the cases" in result.summary
    assert any("Recalibrate" in step for step in result.next_steps)


def test_the_command_in_the_next_steps_runs_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people("understated", n=8000).write_csv("my people.csv")
    line = audit(tmp_path / "my people.csv").next_steps[1].partition(": healthparity ")[2]
    assert str(tmp_path) not in line and main([*shlex.split(line), "--quiet"]) == 0
    assert hp.load_result("recalibrated").tables["recommendation"]["remedy"].item() == "per-group"


def test_risks_left_as_they_are_keep_a_tie_that_single_precision_moved():
    options = {"score": "risk", "threshold": 0.19, "remedy": "none"}
    kept = remedy(hp.recalibrate, people("none", n=2000), **options).artifacts["recalibration"]
    new = pl.DataFrame({"risk": [float(np.float32(0.19)), 0.189]})
    assert kept.predict(new)["decision"].to_list() == [1, 0]


def test_the_last_digits_of_a_score_do_not_move_the_gap_after_recalibration():
    table = pl.read_csv(DIABETES)
    options = {"outcome": "diabetes", "score": "risk", "threshold": 0.15001, "group": "ethnicity"}
    first, second = (
        hp.audit_classifier(one, **options).tables["diagnosis"]["gap_recalibrated"].to_list()
        for one in (table, table.with_columns(pl.col("risk") * (1 + 1e-11)))
    )
    assert first and first == pytest.approx(second, abs=1e-8)
