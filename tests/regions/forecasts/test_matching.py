"""Each forecast meets the truth of its own place, period and stratum."""

from datetime import timedelta

import polars as pl
import pytest
from helpers import row
from simulated_hub import (
    CAREFUL,
    EPIDEMIC,
    audit,
)

from healthparity import InputError, audit_forecasts


def test_age_groups_are_never_pooled():
    both = pl.concat(
        [
            CAREFUL.with_columns(age_group=pl.lit("all")),
            CAREFUL.with_columns(pl.col("value") / 3, age_group=pl.lit("65+")),
        ]
    )
    with pytest.raises(InputError, match="--where age_group="):
        audit(both)
    assert (
        audit(both, where="age_group=all").tables["scores"].equals(audit(CAREFUL).tables["scores"])
    )


def test_age_groups_in_separate_files_are_not_pooled_either():
    files = [
        CAREFUL.filter(horizon=h).with_columns(age_group=pl.lit(name))
        for h, name in ((1, "all"), (2, "65+"))
    ]
    for options, message in (
        ({}, "more than one age_group"),
        ({"where": "agegroup=all"}, 'Did you mean "age_group"'),
    ):
        with pytest.raises(InputError, match=message):
            audit(files, **options)


def test_a_week_that_lacks_a_report_has_no_truth():
    day = CAREFUL["target_end_date"][0] - timedelta(2)
    result = audit(
        CAREFUL,
        truth=EPIDEMIC.counts.filter((pl.col("region") != "S001") | (pl.col("date") != day)),
    )
    assert row(result, "excluded", group="all", reason="no truth")["count"] == 2


def test_days_and_weeks_ahead_are_different_targets():
    parts = [
        CAREFUL.with_columns(target=pl.format("{} " + unit + " ahead inc case", "horizon")).drop(
            "horizon"
        )
        for unit in ("day", "wk")
    ]
    observed = dict(
        audit(parts).tables["scores"].group_by("target").agg(pl.mean("observed")).rows()
    )
    assert observed["inc case"] == pytest.approx(7 * observed["inc case (daily)"], rel=0.1)


def test_partitioned_target_data(tmp_path):
    weekly = (
        audit(CAREFUL)
        .tables["scores"]
        .select("target", "target_end_date", location="region", observation="observed")
        .unique()
    )
    for (code,), part in weekly.group_by("location"):
        (folder := tmp_path / f"target-data/time-series/location={code}").mkdir(parents=True)
        part.drop("location").write_parquet(folder / "part-0.parquet")
    (tmp_path / "model-output/careful").mkdir(parents=True)
    CAREFUL.write_csv(tmp_path / "model-output/careful/2001-01-01-careful.csv")
    assert (
        audit(tmp_path / "model-output/careful", truth=())
        .tables["scores"]["wis"]
        .equals(audit(CAREFUL).tables["scores"]["wis"])
    )


def test_jhus_placeholder_zeros_are_no_truth(data):
    files = {
        "truth": data / "counties/time_series_covid19_confirmed_US.csv.gz",
        "regions": data / "counties/cc-est2019-alldata.csv.gz",
    }
    scores = audit_forecasts(data / "covid-hub/PandemicCentral-USCounty", **files).tables["scores"]
    assert "49035" in scores["region"] and "49057" not in scores["region"]


def test_a_state_is_never_summed_from_some_of_its_counties(data):
    census = pl.read_csv(data / "counties/cc-est2019-alldata.csv.gz", encoding="utf8-lossy")
    partial = census.filter(pl.col("CTYNAME") != "Los Angeles County")
    with pytest.raises(InputError, match="57 of the 58 counties of California"):
        audit_forecasts(data / "rsv-hub", regions=partial)


def test_forecasts_of_one_day_or_of_deaths_get_that_truth():
    for target, measure, days in (("day inc cases", "cases", 1), ("wk mortality", "deaths", 7)):
        scores = audit(CAREFUL.with_columns(target=pl.lit(target))).tables["scores"]
        sums = pl.col(measure).rolling_sum(days).over("region")
        both = scores.join(
            EPIDEMIC.counts.select("region", target_end_date="date", expected=sums),
            on=["region", "target_end_date"],
        )
        assert len(both) == len(scores) and (both["observed"] == both["expected"]).all()
