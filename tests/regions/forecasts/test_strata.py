"""Age groups are judged against the baseline."""

import polars as pl
import pytest
from small_waves import REGIONS, audit, gap, hub, worse

from healthparity import InputError, audit_forecasts

AGES = ["0-4", "5-17", "18-64", "65+"]


def by_age(table, regions):
    """The first series become the age groups of a few regions."""
    number = pl.col("location").str.slice(1).cast(int)
    return table.filter(number < 4 * regions).with_columns(
        age_group=(number % 4).replace_strict(dict(enumerate(AGES))),
        location=pl.format("R0{}", number // 4),
    )


def audit_ages(forecasts, truth, regions, **options):
    people = pl.DataFrame({"age_group": AGES, "population": [1e5, 2e5, 9e5, 3e5]})
    places = REGIONS.head(regions).drop("population").join(people, how="cross")
    usual = {"truth": by_age(truth, regions), "regions": places, "group": "age_group"}
    return audit(by_age(forecasts, regions), **usual | options)


@pytest.mark.parametrize(("regions", "rounds"), [(1, 56), (10, 16)])
def test_an_age_group_that_is_neglected_is_told_from_one_that_is_more_ill(
    regions, rounds, tmp_path
):
    forecasts, truth = hub(rounds, sizes=(20_000, 500, 3000, 3000), dispersion=100)
    oldest = pl.col("location").str.slice(1).cast(int) % 4 == 3
    models = pl.concat([forecasts, worse("neglects", 3, oldest, forecasts)])
    result = audit_ages(models, truth, regions, out=tmp_path)
    gaps = result.tables["gaps"]
    real = gaps.filter(pl.col("verdict").is_in(["exceeds", "differs"]))
    assert real["model", "group", "reference", "metric"].rows() == [
        ("neglects", "65+", "18-64", "typical_relative_loss")
    ]
    assert real["low"].item() < 3 < real["high"].item()
    assert gap(result, model="model", group="0-4", metric="wis")["estimate"] > 30
    infants = result.tables["scores"].filter(model="model", stratum="0-4")
    shown = gap(result, "metrics", model="model", group="0-4", metric="wis")
    assert shown["estimate"] == pytest.approx(infants["wis"].mean() / 1e5)
    assert shown["n"] == (rounds if regions == 1 else regions)


def test_the_noise_of_small_counts_is_no_fault_of_a_model():
    forecasts, truth = hub(56, sizes=(200, 20_000, 20_000, 20_000), dispersion=1e7)
    result = audit_ages(forecasts, truth, 1)
    infants = gap(result, group="0-4", metric="typical_relative_loss")
    assert infants["low"] > 3 and infants["verdict"] == "inconclusive"
    assert "the noise of small counts" in result.summary


def test_age_groups_with_no_baseline_pass_no_gate():
    forecasts, truth = hub(1)
    late = truth.filter(pl.col("target_end_date") >= forecasts["reference_date"].min())
    with pytest.raises(InputError, match="no baseline to compare them with"):
        audit_ages(forecasts, late, 10, require="no-excess")


def test_respinow_by_age_group(data):
    result = audit_forecasts(data / "respinow-hub", group="age_group", per_person=True)
    errors = result.tables["gaps"].filter(model="HZI-ODEmodel", metric="typical_relative_loss")
    assert errors["group"].to_list() == ["00-04", "05-14", "15-34", "60-79", "80+"]
    assert set(errors["reference"]) == {"35-59"} and errors["verdict"].null_count() == 0
    assert [one for one in result.findings if one.verdict == "warning" and one.blocks] == []
