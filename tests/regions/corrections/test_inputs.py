"""Input that is refused, and regions that are left out."""

from datetime import timedelta

import polars as pl
import pytest
from helpers import row
from small_epidemic import SMALL, audit

from healthparity import InputError, simulate_epidemic


def test_unmatched_regions_are_counted():
    result = audit(counts=SMALL.counts.with_columns(pl.col("region").replace("S001", "X9")))
    assert dict(result.tables["excluded_regions"].select("region", "reason").rows()) == {
        "S001": "no counts",
        "X9": "not in the table of regions",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"counts": pl.concat([SMALL.counts, SMALL.counts[5]])},
            '"S001" has several rows for 2001-01-06',
        ),
        ({"horizon": 70}, "too few to test a forecast 70 days ahead"),
        ({"train_days": 55}, "Raise --train-days"),
        ({"counts": SMALL.counts.drop("deaths")}, "cfr-benchmark needs deaths"),
        ({"regions": SMALL.regions.select("region", "population", "kind")}, "population by age"),
        ({"regions": SMALL.regions.drop("age_40_49")}, "leave a gap"),
        ({"regions": SMALL.regions.with_columns(region="Z" + pl.col("region"))}, "share no code"),
        ({"counts_are": None}, "--counts-are"),
        ({"counts_are": "cumulative"}, "not running totals"),
        ({"start": "2000-01-01"}, "does not lie within"),
        ({"method": "cfr"}, "no method"),
        ({"method": lambda region: [1, 2]}, "returned the shape"),
        ({"method": lambda region: 1 / 0}, "ZeroDivisionError"),
        (
            {"truth": SMALL.truth.filter(pl.col("date") > pl.col("date").min() + timedelta(9))},
            "true counts cover",
        ),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        audit(**options)


@pytest.mark.parametrize(
    ("table", "reason"), [("counts", "counts stop early"), ("truth", "true counts stop early")]
)
def test_a_region_that_stops_reporting_is_not_scored_as_zero(table, reason):
    cut = getattr(SMALL, table).filter(
        (pl.col("region") != "S003") | (pl.col("date").dt.month() < 5)
    )
    assert row(audit(**{table: cut}), "excluded_regions", region="S003")["reason"] == reason


def test_a_reference_with_no_region_left_is_an_error():
    urban = SMALL.regions.filter(kind="Urban")["region"].implode()
    counts = SMALL.counts.with_columns(
        deaths=pl.when(pl.col("region").is_in(urban)).then(0).otherwise("deaths")
    )
    with pytest.raises(InputError, match=r"reference group .Urban. .* too few deaths"):
        audit(counts=counts, reference="kind=Urban", method="infection-dynamics")


def test_a_group_with_no_counts_does_not_pass():
    epidemic = simulate_epidemic(45, 220)
    regions = epidemic.regions.with_columns(part=pl.int_range(pl.len()) % 3)
    options = {"regions": regions, "group": "part", "require": "no-excess", "ratio_margin": 9}
    options["method"] = "delay-cfr"  # With the benchmark's delay, these waves cannot be forecast.
    assert audit(epidemic, **options).passed
    counts = epidemic.counts.join(regions.filter(part=2), on="region", how="anti")
    with pytest.raises(InputError, match="15 regions of part 2 are scored 0% as often"):
        audit(epidemic, counts=counts, **options)
