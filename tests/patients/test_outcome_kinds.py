"""A new kind of outcome is one file, `toy_outcome.py`, and one line in the list of commands."""

import importlib
import sys

import numpy as np
import polars as pl
import pytest
from helpers import row

import healthparity as hp
from healthparity.cli import main
from healthparity.parity.metrics import METRICS
from healthparity.workflows.commands import COMMANDS


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(
        COMMANDS, "audit counts", importlib.import_module("toy_outcome").audit_counts
    )
    yield
    del sys.modules["toy_outcome"], METRICS["event_ratio"]


def test_it_gets_groups_designs_verdicts_the_gate_the_summary_and_the_report(toy, tmp_path):
    random = np.random.default_rng(0)
    site, ward = random.choice(["A", "B"], 8000, p=[0.6, 0.4]), random.choice(["x", "y"], 8000)
    expected = random.gamma(2, 1, 8000)
    falls = random.poisson(expected * np.where((site == "B") & (ward == "y"), 2, 1))
    table = pl.DataFrame(
        {"site": site, "ward": ward, "expected": expected, "falls": falls, "one": 1}
    )
    table.with_columns(w=random.uniform(1, 2, 8000)).write_csv(path := tmp_path / "falls.csv")
    usual = [
        "audit",
        "counts",
        str(path),
        "--outcome",
        "falls",
        "--group",
        "site",
        "--require",
        "no-excess",
    ]
    more = (
        f"--expected expected --by ward --weight w --floor event_ratio=1.5 --out {tmp_path / 'out'}"
    )
    assert main([*usual, *more.split()]) == 1

    result = hp.load_result(tmp_path / "out")
    assert row(result, "gaps", by="x")["verdict"] == "within"
    assert row(result, "gaps", by="y")["estimate"] == pytest.approx(2, rel=0.07)
    assert result.tables["floors"].filter(verdict="below").select("by", "group").rows() == [
        ("y", "B")
    ]
    assert (
        result.decision == "problem" and "Where ward is y, by site, event ratio" in result.summary
    )
    assert "Event ratio by site (y)" in (tmp_path / "out/report.html").read_text("utf-8")
    assert hp.run(tmp_path / "out/settings.toml").summary == result.summary

    table.filter(ward="x").write_csv(path)
    assert [main([*usual, "--expected", model]) for model in ("expected", "one")] == [0, 2]
