"""A model that tells nothing treats every group alike. No audit may give it credit for that."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from helpers import AUDIT, STUDY, at_most_about, cohort, gate, people, row
from sklearn.dummy import DummyRegressor
from sklearn.metrics import r2_score

import healthparity as hp
from healthparity.regions.simulate import simulate_forecasts
from healthparity.workflows.commands import COMMANDS

PEOPLE = people(n=20_000, decimals=6)
EPIDEMIC = hp.simulate_epidemic(120, 330)
FORECASTS = simulate_forecasts(EPIDEMIC).filter(model_id="careful")
PLACES = {"regions": EPIDEMIC.regions, "counts_are": "daily", "group": "kind", "ratio_margin": 3}
SCORED = {"outcome": "sick", "score": "risk", "group": "site"}
SHUFFLED = PEOPLE.with_columns(pl.col("risk").shuffle(0))
FLAT = FORECASTS.join(
    EPIDEMIC.regions, left_on="location", right_on="region", maintain_order="left"
).select(
    pl.col(FORECASTS.columns).exclude("value"),
    value=pl.col("population") * pl.col("output_type_id") / 400,
)
GRADES = {"outcome": "grade", "prediction": "said", "group": "site"}
GRADED = PEOPLE.with_columns(grade=pl.col("age") // 30, said=(pl.col("age") + 2).clip(0, 89) // 30)
ALARM = {"encounter": "stay", "time": "hour", "onset": "onset", "window": 1, "threshold": 0.3}
STAYS = PEOPLE.with_row_index("stay").with_columns(hour=4, onset=pl.when(sick=1).then(5))
WATCH = AUDIT | {"date": "day", "baseline_until": "2020-06-30"}
DAYS = pl.date_range(date(2020, 1, 1), date(2020, 12, 31), eager=True).gather(
    np.arange(20_000) % 366
)


def sites(table):
    return [hp.audit_classifier(part, **AUDIT) for part in table.iter_slices(5000)]


# For each audit, the options of a sound model, and what turns it into a useless one.
AUDITS = {
    "audit classifier": (AUDIT | {"data": PEOPLE}, {"data": SHUFFLED}),
    "audit regression": (SCORED | {"data": PEOPLE}, {"data": PEOPLE.with_columns(risk=0.35)}),
    "audit multiclass": (
        GRADES | {"data": GRADED},
        {"data": GRADED.with_columns(pl.col("said").shuffle(0))},
    ),
    "audit alerts": (
        ALARM | {"data": STAYS, "score": "risk", "group": "site"},
        {"data": STAYS.with_columns(SHUFFLED["risk"])},
    ),
    "monitor": (
        WATCH | {"data": PEOPLE.with_columns(day=DAYS)},
        {"data": SHUFFLED.with_columns(day=DAYS)},
    ),
    "pool": ({"folders": sites(PEOPLE)}, {"folders": sites(SHUFFLED)}),
    "thresholds": (SCORED | {"data": PEOPLE}, {"data": SHUFFLED}),
    "recalibrate": (AUDIT | {"data": PEOPLE}, {"data": SHUFFLED}),
    "study": (
        STUDY | {"data": cohort(n=6000), "step": "train"},
        {"data": cohort(n=6000).with_columns(pl.col("sick").shuffle(0))},
    ),
    "audit forecasts": (PLACES | {"paths": FORECASTS, "truth": EPIDEMIC.counts}, {"paths": FLAT}),
    "audit corrections": (
        PLACES | {"counts": EPIDEMIC.counts, "horizon": 7, "method": "delay-cfr"},
        {"forecaster": DummyRegressor(strategy="constant", constant=50), "jobs": 1},
    ),
}


def test_every_command_with_a_gate_is_here():
    gated = {name for name, run in COMMANDS.items() if "require" in run.__signature__.parameters}
    assert gated == set(AUDITS)


@pytest.mark.parametrize("name", AUDITS)
def test_every_audit_refuses_a_useless_model(name):
    command, (sound, useless) = COMMANDS[name], AUDITS[name]
    assert gate(command, **sound, require="no-excess")
    assert not gate(command, **sound | useless, require="no-excess")
    result = command(**sound | useless)
    code = "at-site-no-skill" if name == "pool" else "no-skill"
    assert (result.findings[0].code, result.findings[0].blocks) == (code, True)
    assert result.decision == "problem" and result.findings[0].lead in result.summary


@pytest.mark.parametrize("given", ["score", "prediction"])
def test_a_coin_flip_is_seldom_taken_for_skill(given):
    random, passes = np.random.default_rng(0), 0
    for _ in range(200):
        score = random.normal(size=3000)
        model = {"score": score, "threshold": 0} if given == "score" else {"prediction": score > 0}
        columns = {"outcome": random.random(3000) < 0.3, "group": random.choice(2, 3000)}
        passes += bool(gate(hp.audit_classifier, **columns, **model, require="no-excess"))
    assert at_most_about(passes, 200, 0.025)


def test_a_perfect_classifier_is_clear():
    result = hp.audit_classifier(
        PEOPLE.with_columns(risk=pl.col("sick") * 5), **AUDIT, require="within"
    )
    assert result.passed and result.decision == "clear"


@pytest.mark.parametrize(
    ("prediction", "passed"),
    [
        (pl.col("cost") + pl.col("noise"), True),
        (pl.col("cost").mean(), None),
        (200 - pl.col("cost"), None),
        (pl.col("cost") + 30, None),
    ],
)
def test_a_regression_must_beat_the_outcomes_mean(prediction, passed):
    random = np.random.default_rng(0)
    table = PEOPLE.with_columns(
        cost=random.normal(100, 20, 20_000), noise=random.normal(0, 9, 20_000)
    )
    table = table.with_columns(predicted=prediction)
    options = {"outcome": "cost", "prediction": "predicted", "group": "site"}
    assert gate(hp.audit_regression, table, **options, require="within") is passed
    assert row(hp.audit_regression(table, **options), metric="r_squared")[
        "estimate"
    ] == pytest.approx(r2_score(table["cost"], table["predicted"]), abs=1e-9)


def test_a_model_that_is_useless_at_one_large_site_is_not_clear_there():
    table = people(n=60_000, decimals=6)
    risk = pl.when(sex="male").then(pl.col("risk").shuffle(0)).otherwise("risk")
    result = hp.audit_classifier(table.with_columns(risk=risk), **AUDIT, by="sex")
    assert result.decision == "problem" and result.findings[0].startswith("Where sex is male")


@pytest.mark.parametrize("step", ["train", ["appropriateness", "train"]])
@pytest.mark.parametrize("check", ["outcome-leak", "patient-on-both-sides"])
def test_a_study_whose_test_rows_flatter_it_passes_no_gate(check, step):
    table = cohort(n=6000)
    leaky = {
        "outcome-leak": table.with_columns(c=pl.col("c") + 6 * pl.col("sick")),
        "patient-on-both-sides": pl.concat([table] * 2),
    }[check]
    assert gate(hp.study, table, **STUDY, step=step, margin=0.2, require="no-excess")
    assert gate(hp.study, leaky, **STUDY, step=step, margin=0.2, require="no-excess") is None
    result = hp.study(leaky, **STUDY, step=step)
    assert result.decision == "problem" and result.findings[0].parts["check"] == check
