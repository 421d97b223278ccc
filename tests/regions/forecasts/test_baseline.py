"""The truth at each step, and what the built-in baselines may know of it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from healthparity import InputError, audit_forecasts
from healthparity.regions.forecasts.baseline import against
from healthparity.regions.sources.counts import read_counts
from healthparity.regions.sources.truth import Truth
from healthparity.tables.table import Conventions

SATURDAY = date(2024, 3, 2)


def observed(rows):
    """From (date, value) or (date, value, as_of)."""
    table = pl.DataFrame(
        [(*row, None)[:3] for row in rows],
        {"date": pl.Date, "value": pl.Float64, "as_of": pl.Date},
        orient="row",
    )
    return Truth(table.with_columns(target=pl.lit("inc case"), key=pl.lit("a")), None)


def counted(rows, counts_are):
    table = pl.DataFrame(rows, ["date", "cases"], orient="row").with_columns(region=pl.lit("a"))
    return Truth(None, read_counts([table], Conventions(), counts_are))


def one(truth, origin, end, step=None, target="inc case"):
    """What happened, the baseline's centre, and its known moves."""
    task = {"target": [target], "key": ["a"], "origin": [origin], "end": [end]}
    happened, centre, moves = against(
        pl.DataFrame(task).with_columns(step=pl.lit(step, pl.String)), truth
    )
    return happened[0], centre[0], moves[0][~np.isnan(moves[0])].tolist()


@pytest.mark.parametrize("last_day", [False, True])
def test_every_month_has_a_baseline_from_a_month_that_had_ended(last_day):
    firsts = pl.date_range(date(2022, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    days = firsts.dt.month_end() if last_day else firsts
    truth = observed(zip(days, range(36), strict=True))
    for month in range(20, 33):
        for origin in (firsts[month], firsts[month] + timedelta(14), firsts.dt.month_end()[month]):
            assert one(truth, origin, days[month + 2]) == (month + 2, month - 1, [3] * 12)


def test_a_week_is_never_scored_against_its_month():
    truth = observed((date(2024, month, 1), month) for month in range(1, 7))
    with pytest.raises(InputError, match="neither end of a month"):
        one(truth, SATURDAY, SATURDAY + timedelta(7))
    with pytest.raises(InputError, match="is weekly, and the truth is monthly"):
        one(truth, SATURDAY, SATURDAY + timedelta(7), "week")


def test_a_week_dated_by_its_monday_is_not_known_until_it_ends():
    monday = date(2024, 3, 4)
    truth = observed((monday + timedelta(weeks=week), 10 + week) for week in range(-9, 3))
    for end in (monday + timedelta(7), monday + timedelta(13)):
        assert one(truth, monday + timedelta(2), end)[:2] == (11, 9)
    assert np.isnan(one(truth, monday, monday + timedelta(12))[0])


def test_the_baseline_reads_the_vintage_of_its_origin():
    def week(n):
        return SATURDAY + timedelta(weeks=n)

    # Each week is first published ten days late, at half of its final value.
    first = [(week(n), 50 + n, week(n) + timedelta(10)) for n in range(-20, 4)]
    final = [(week(n), 100 + 2 * n, week(10)) for n in range(-20, 4)]
    assert one(observed(first + final), week(0) + timedelta(2), week(1)) == (102, 48, [3] * 12)
    assert one(observed(first + final), week(0) + timedelta(3), week(1)) == (102, 49, [2] * 12)


def test_the_baseline_reaches_back_over_a_gap():
    truth = observed((SATURDAY + timedelta(weeks=n), 20 + n) for n in range(-20, 2) if n != 0)
    assert one(truth, SATURDAY + timedelta(2), SATURDAY + timedelta(7)) == (21, 19, [2] * 12)


def test_daily_counts_add_up_to_any_week_or_month():
    days = pl.date_range(date(2023, 12, 20), date(2024, 4, 10), eager=True)
    cases = pl.Series(np.random.default_rng(0).poisson(30, len(days)))

    def total(first, last):
        return cases.filter(days.is_between(first, last)).sum()

    for counts_are, values in (("daily", cases), ("cumulative", cases.cum_sum())):
        truth = counted(list(zip(days, values, strict=True)), counts_are)
        assert one(truth, SATURDAY, date(2024, 3, 31), "month")[:2] == (
            total(date(2024, 3, 1), date(2024, 3, 31)),
            total(date(2024, 2, 1), date(2024, 2, 29)),
        )
        assert np.isnan(one(truth, SATURDAY, date(2024, 4, 30), "month")[0])  # Not over yet.
        for end in (SATURDAY + timedelta(7), SATURDAY + timedelta(8)):
            assert one(truth, SATURDAY + timedelta(2), end, "week")[:2] == (
                total(end - timedelta(6), end),
                total(end - timedelta(13), end - timedelta(7)),
            )
            assert one(truth, SATURDAY, end, "week", "cum case")[0] == total(days[0], end)


def test_the_seasonal_baseline_reads_earlier_years_only():
    months = pl.date_range(date(2020, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    truth = observed((day, 100 * day.month + (day.year - 2020) ** 2) for day in months)
    truth.baseline = "seasonal"
    assert one(truth, date(2024, 5, 1), date(2024, 6, 1))[:2] == (
        616,
        600 + np.median([0, 1, 4, 9]),
    )
    # Fourteen months ahead, last year's June is still to come.
    assert one(truth, date(2023, 4, 1), date(2024, 6, 1))[:2] == (616, 601)
    assert np.isnan(one(truth, date(2020, 5, 1), date(2020, 6, 1))[1])


def test_monthly_counts_as_the_truth_of_an_audit():
    places = [f"R{i}" for i in range(4)]
    truth = pl.DataFrame(
        {"location": place, "time_period": f"2023{month:02}", "disease_cases": 10 * month}
        for place in places
        for month in range(1, 13)
    )
    forecasts = pl.DataFrame(
        {"location": place, "origin_date": date(2023, month, 1), "value": 10 * month + 15}
        | {"target_end_date": date(2023, month + 1, 1)}
        for place in places
        for month in range(2, 12)
    )
    regions = {"region": places, "population": [1000] * 4, "kind": list("aabb")}
    options = {"regions": regions, "group": "kind", "per_person": False, "counts_are": "monthly"}
    metrics = audit_forecasts(forecasts, truth=truth, **options).tables["metrics"]
    relative = metrics.filter(metric="relative_loss", group="all")["estimate"]
    assert len(relative) and relative.to_numpy() == pytest.approx(5 / 20)
