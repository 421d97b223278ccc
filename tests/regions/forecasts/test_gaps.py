"""Gaps between groups of regions, and the faults that keep a model from passing."""

from datetime import timedelta

import polars as pl
import pyreadstat
import pytest
from helpers import row
from simulated_hub import (
    CAREFUL,
    EPIDEMIC,
    audit,
    pooled,
)

from healthparity import InputError, simulate_epidemic
from healthparity.regions.simulate import simulate_forecasts


def test_a_model_that_neglects_a_group_is_told_from_a_group_that_is_hard():
    epidemic = simulate_epidemic(400, 200)
    forecasts = simulate_forecasts(epidemic)
    options = {"truth": epidemic.counts, "baseline": "careful"}
    result = audit(forecasts, regions=epidemic.regions, **options)
    verdicts = [
        pooled(result, "gaps", model="city-tuned", group=group, metric="wis")["verdict"]
        for group in ("Rural", "Remote")
    ]
    assert verdicts == ["within", "exceeds"] and "adds more error there" in result.findings[0]
    assert not any(
        one.verdict in ("exceeds", "differs") and "by careful" in one for one in result.findings
    )
    assert pooled(result, "gaps", model="city-tuned", group="Remote", metric="relative_loss")[
        "estimate"
    ] == pytest.approx(2, rel=0.15)
    assert dict(result.tables["ranking"].select("model", "gap_rank").rows()) == {
        "careful": 1,
        "city-tuned": 2,
    }
    smaller = epidemic.regions.with_columns(
        population=pl.when(kind="Rural").then(pl.col("population") // 2).otherwise("population")
    )
    hard = audit(forecasts, regions=smaller, **options)
    rural = next(one for one in hard.findings if "kind Rural is" in one and "by city-tuned" in one)
    assert "which explains most of it" in rural and "is not shown to add more or less" in rural


def test_leaving_a_group_out_is_a_finding():
    remote = EPIDEMIC.regions.filter(kind="Remote")["region"].head(16).implode()
    result = audit(CAREFUL.filter(~pl.col("location").is_in(remote)))
    assert row(result, group="Remote", metric="completeness")["estimate"] == pytest.approx(0.2)
    assert "leaves out more of the regions with kind Remote" in result.findings[0]


def test_periods():
    result = audit(CAREFUL, period="month")
    july = audit(CAREFUL.filter(pl.col("target_end_date").dt.month() == 7))
    assert (
        pooled(result, "period_gaps", period="2001-07", group="Rural", metric="wis")["estimate"]
        == pooled(july, "gaps", group="Rural", metric="wis")["estimate"]
    )


def test_a_model_with_nothing_scored_does_not_pass():
    later = pl.selectors.date() + timedelta(7 * 100)
    both = pl.concat([CAREFUL, CAREFUL.with_columns(later, model_id=pl.lit("late"))])
    assert audit(CAREFUL, require="no-excess", ratio_margin=5).passed
    warning = audit(both).findings[0]
    assert warning.verdict == "warning" and "by late, for " in warning and "no truth" in warning
    with pytest.raises(InputError, match="cannot be judged"):
        audit(both, require="no-excess", ratio_margin=5)


def test_a_group_with_no_truth_does_not_pass():
    regions = EPIDEMIC.regions.with_columns(part=pl.int_range(pl.len()) % 3)
    options = {"regions": regions, "group": "part", "require": "no-excess", "ratio_margin": 5}
    assert audit(CAREFUL, **options).passed
    truth = EPIDEMIC.counts.join(regions.filter(part=2), on="region", how="anti")
    with pytest.raises(InputError, match="26 regions of part 2 are scored 0% as often"):
        audit(CAREFUL, truth=truth, **options)


def test_quantiles_are_set_against_the_lowest():
    regions = EPIDEMIC.regions[:-3]
    result = audit(CAREFUL, regions=regions, group="population:q4")
    assert result.tables["regions"]["population:q4"].mode().min() != "Q1"
    assert set(result.tables["gaps"]["reference"]) == {"Q1"}


def test_a_labelled_column_of_regions_gives_names_and_can_be_cut(tmp_path):
    coded = EPIDEMIC.regions.select("region", rural=pl.int_range(pl.len(), dtype=pl.Int32) % 3)
    labels = {"rural": {0: "city", 1: "town", 2: "village"}}
    pyreadstat.write_dta(coded.to_pandas(), tmp_path / "a.dta", variable_value_labels=labels)
    regions = [EPIDEMIC.regions, tmp_path / "a.dta"]
    found = audit(CAREFUL, regions=regions, group=["rural", "rural:1"]).tables["regions"]
    assert set(found.select("rural", "rural:1").rows()) == {
        ("city", "under 1"),
        ("town", "1 and over"),
        ("village", "1 and over"),
    }


def test_the_wrong_truth_passes_no_gate():
    low = CAREFUL.with_columns(pl.col("value") / 20)
    assert audit(low, require="no-excess").passed is False
    with pytest.raises(InputError, match=r"add up to 0\.0\d+ times the truth"):
        audit(low.filter(output_type_id=0.5), require="within")
    running = EPIDEMIC.counts.with_columns(pl.col("cases", "deaths").cum_sum().over("region"))
    with pytest.raises(InputError, match="--counts-are cumulative"):
        audit(CAREFUL, truth=running)
