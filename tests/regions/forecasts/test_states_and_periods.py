"""A verdict on forecasts allows for states and waves, and says how far it reaches."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from small_waves import REGIONS, VILLAGE, audit, gap, hub, worse

from healthparity.report.glance import glance
from healthparity.report.page import Page


def test_one_bad_month_is_no_verdict_and_a_lasting_gap_is():
    forecasts, truth = hub(56)
    peak = forecasts.sort("observation")["target_end_date"][-1]
    month = pl.col("target_end_date").is_between(peak, peak + timedelta(21))
    once = audit(worse("model", 40, VILLAGE & month, forecasts), truth=truth)
    found = gap(once, "gaps", metric="wis")
    assert found["estimate"] > 2 and not {"exceeds", "differs"} & set(once.verdicts())
    ratios = once.tables["ratios_over_time"]
    assert ratios.filter(pl.col("ratio") > 10)["date"].to_list() == [
        peak + timedelta(7 * week) for week in range(4)
    ]

    lasting = audit(worse("model", 2, VILLAGE, forecasts), truth=truth)
    found = lasting.tables["gaps"].filter(pl.col("verdict").is_in(["exceeds", "differs"]))
    assert set(found["metric"]) == {"wis"}
    assert "7 periods" in lasting.about["Intervals allow for"]
    assert "This describes" not in lasting.summary
    scores = lasting.tables["scores"].join(REGIONS, on="region")
    for half in ("first", "second"):
        check = gap(lasting, "robustness", check=f"in the {half} half of the time")
        then = pl.col("target_end_date").is_between(
            *map(date.fromisoformat, check["note"].split(" to "))
        )
        means = dict(scores.filter(then).group_by("kind").agg(pl.mean("wis")).rows())
        assert check["estimate"] == pytest.approx(means["village"] / means["town"])


def test_one_bad_state_is_no_verdict():
    forecasts, truth = hub(3)
    regions = REGIONS.with_columns(state=pl.format("S{}", pl.int_range(pl.len()) % 10))
    bad = worse("model", 15, pl.col("location").str.contains("[13]$"), forecasts)
    assert gap(audit(bad, truth=truth), "gaps", metric="wis")["verdict"] == "exceeds"
    by_state = gap(audit(bad, truth=truth, regions=regions), "gaps", metric="wis")
    assert by_state["verdict"] == "inconclusive"


def test_a_short_hub_names_its_dates_and_tells_incidence_from_neglect():
    forecasts, truth = hub(sizes=(2000, 6000))
    result = audit(forecasts, truth=truth, reference="kind=village")
    when = f"{forecasts['target_end_date'].min()} to {forecasts['target_end_date'].max()}"
    assert f"This describes the forecasts from {when} only" in result.summary
    found = next(one for one in result.findings if one.code == "gap")
    assert found.startswith("From 2021-") and "which explains most of it" in found
    totals = result.tables["scores"].join(REGIONS, on="region").filter(kind="town")
    per_case = gap(result, "metrics", group="town", metric="loss_per_case")["estimate"]
    assert per_case == pytest.approx(totals["wis"].sum() / totals["observed"].sum())
    # The mark is on the group with the higher error, though that is the reference.
    (_, (villages, towns)), *_ = glance(Page(result)).blocks
    assert (villages.marks[0].verdict, towns.marks[0].verdict) == ("exceeds", None)


def test_the_first_screen_keeps_groups_in_order_and_shows_one_with_no_forecast():
    forecasts, truth = hub(3)
    regions = REGIONS.with_columns(population=np.arange(40) * 1000 + 100_000)
    patchy = forecasts.filter(pl.col("location") < "R27")
    result = audit(
        patchy, truth=truth, regions=regions, group="population:q3", reference="population:q3=Q1"
    )
    ((_, lines),) = glance(Page(result)).blocks
    assert [line.group for line in lines] == ["Q1", "Q2", "Q3"]
    assert any("cut at 113,000 and 126,000" in one for one in result.record.assumptions)
