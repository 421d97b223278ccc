"""Predictive values and net benefit at another prevalence."""

import numpy as np
import pytest
from helpers import AUDIT, people, row

from healthparity import InputError, audit_classifier


def test_the_target_prevalence():
    share, count = (
        audit_classifier(people(n=3000), **AUDIT, prevalence=given)
        for given in (0.08, "sick=16/200")
    )
    sensitivity, specificity = (
        row(share, group="A", metric=name)["estimate"] for name in ("sensitivity", "specificity")
    )
    found, cleared = 0.08 * sensitivity, 0.92 * specificity
    expected = {
        "ppv_target": found / (found + 0.92 - cleared),
        "npv_target": cleared / (cleared + 0.08 - found),
        "number_needed_to_screen": 1 / found,
    }
    for name, value in expected.items():
        exact, unsure = (row(result, group="A", metric=name) for result in (share, count))
        assert exact["estimate"] == unsure["estimate"] == pytest.approx(value)
        assert unsure["low"] < exact["low"] < value < exact["high"] < unsure["high"]
    with pytest.raises(InputError, match="16/200"):
        audit_classifier(people(), **AUDIT, prevalence=8)


def test_the_target_ppv_interval_covers():
    random, covered = np.random.default_rng(0), 0
    truth = 0.08 * 0.8 / (0.08 * 0.8 + 0.92 * 0.1)
    y = np.arange(200) < 60
    for _ in range(300):
        decided = random.random(200) < np.where(y, 0.8, 0.1)
        result = audit_classifier(
            outcome=y,
            prediction=decided,
            group=[0] * 200,
            prevalence=f"{random.binomial(200, 0.08)}/200",
        )
        ppv = row(result, group="all", metric="ppv_target")
        covered += ppv["low"] <= truth <= ppv["high"]
    assert covered >= 270


def test_net_benefit_at_the_target_is_that_of_a_population_with_its_prevalence(tmp_path):
    table = people(n=4000, decimals=4)
    share, y = table["sick"].mean(), table["sick"].to_numpy()
    reweighted = table.with_columns(w=np.where(y, 0.05 / share, 0.95 / (1 - share)))
    expected = audit_classifier(reweighted, **AUDIT, weight="w")
    result = audit_classifier(table, **AUDIT, prevalence=0.05, out=tmp_path)
    benefit = row(result, group="all", metric="net_benefit_target")["estimate"]
    assert benefit == pytest.approx(row(expected, group="all", metric="net_benefit")["estimate"])
    assert benefit < 0 < row(result, group="all", metric="net_benefit")["estimate"]
    ours, theirs = (
        one.tables["roc"].filter(group="all").drop_nulls("net_benefit")
        for one in (result, expected)
    )
    for column in ("net_benefit", "net_benefit_flag_all"):
        assert ours[f"{column}_target"].to_numpy() == pytest.approx(theirs[column].to_numpy())
    assert any("more harm than good" in finding for finding in result.findings)
    assert "at the target prevalence" in (tmp_path / "report.html").read_text("utf-8")
