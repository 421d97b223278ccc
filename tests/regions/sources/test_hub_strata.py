"""Each stratum is scored against its own truth and population, and the hub's baseline is found."""

import polars as pl
import pytest
from small_hubs import (
    CODES,
    REGIONS,
    audit,
    configure,
    day,
    excluded,
    put,
    quantiles,
    scored,
    series,
    submit,
)

from healthparity import InputError

WEEKS = range(-28, 22, 7)
TASK = {"origin_date": day(0), "target": "wk inc hosp", "horizon": 1}
OBSERVED = {"0-17": 10, "65+": 30, "0-130": 90}
FORECASTS = [row for age in OBSERVED for row in quantiles(40, age_group=age, **TASK)]
TRUTH = [
    row | {"age_group": age, "observation": value}
    for age, value in OBSERVED.items()
    for row in series(WEEKS)
]
PEOPLE = pl.DataFrame(
    {"location": code, "age_group": age, "population": people}
    for code in CODES
    for age, people in zip(OBSERVED, (1000, 500, 4000), strict=True)
)


def errors(result):
    metrics = result.tables["metrics"].filter(metric="mae", attribute="age_group")
    return dict(metrics.select("group", "estimate").rows())


def test_age_groups_are_compared_without_their_total():
    result = audit(FORECASTS, truth=TRUTH, regions=PEOPLE, group="age_group")
    assert errors(result) == pytest.approx({"0-17": 30 / 1000, "65+": 10 / 500})
    assert excluded(result) == {"the total of the other strata": 6}


def test_a_total_is_compared_when_it_is_chosen():
    where = ["age_group=65+", "age_group=0-130"]
    result = audit(FORECASTS, truth=TRUTH, regions=PEOPLE, group="age_group", where=where)
    assert errors(result) == pytest.approx({"65+": 10 / 500, "0-130": 50 / 4000})


def test_one_age_group_has_its_own_population():
    result = audit(FORECASTS, truth=TRUTH, regions=[PEOPLE, REGIONS], where="age_group=65+")
    wis = 2 * (0.75 * 9 + 0.5 * 10 + 0.25 * 11) / 3  # Quartiles of 39, 40 and 41, against 30.
    assert result.tables["losses"]["loss"].to_list() == pytest.approx([wis / 500] * 6)


def test_only_scenarios_share_one_truth():
    with pytest.raises(InputError, match='no column "age_group"'):
        audit(FORECASTS, truth=series(WEEKS), group="age_group")
    rows = quantiles(100, scenario_id="A", **TASK) + quantiles(110, scenario_id="B", **TASK)
    assert scored(audit(rows, truth=series(WEEKS), group="scenario_id"), "error") == {-7, 3}


def test_of_several_baselines_the_hubs_own_is_taken(tmp_path):
    put(tmp_path / "target-data/time-series.csv", series(WEEKS))
    for model in ("Flu-baseline", "team-baseline", "team-model"):
        submit(tmp_path, quantiles(100, **TASK), model)
    assert "persistence" in audit(tmp_path).about["Baseline"]
    configure(tmp_path, "admin", name="Flu forecasts")
    assert audit(tmp_path).about["Baseline"].startswith("Flu-baseline")
