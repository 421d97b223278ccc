"""Published hubs, against the same files scored apart from the audit."""

import shutil
from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest
from helpers import row

from healthparity import audit_forecasts


def test_the_covid_hub(data):
    nyt = [data / f"counties/us-counties-{year}.csv.gz" for year in (2020, 2021)]
    result = audit_forecasts(
        data / "covid-hub", truth=nyt, regions=data / "counties/cc-est2019-alldata.csv.gz"
    )
    cmu = {"model": "CMU-TimeSeries", "target": "inc case"}
    scores = result.tables["scores"].filter(**cmu)
    assert (
        len(scores),
        row(result, "excluded", **cmu, group="all", reason="no truth")["count"],
    ) == (4680, 120)
    assert row(result, "adjusted", **cmu, group="all", reason="negative truth kept")["count"] == 46
    assert scores["wis"].mean() == pytest.approx(199.1235, abs=5e-5)
    losses = result.tables["losses"].filter(**cmu)
    assert losses.group_by("region").agg((pl.col("loss_raw") * pl.col("n")).sum() / pl.sum("n"))[
        "loss_raw"
    ].mean() == pytest.approx(190.1166, abs=5e-5)
    assert row(result, "losses", **cmu, region="06037", horizon=1)["loss_raw"] == pytest.approx(
        160.7951, abs=5e-5
    )
    # A state's truth includes New York City and the cases of unknown county.
    raw = pd.read_csv(nyt[1])
    for code, name in (("36", "New York"), ("20", "Kansas")):
        state = raw[raw.state == name].groupby("date")["deaths"].sum()
        for end, observed in (
            result.tables["scores"].filter(region=code).select("target_end_date", "observed").rows()
        ):
            assert observed == state[str(end)] - state[str(end - timedelta(7))]
    read = sum(
        len(pd.read_csv(path).drop_duplicates(["location", "target"]))
        for path in (data / "covid-hub").glob("*/*.gz")
    )
    assert (
        len(result.tables["scores"])
        + result.tables["excluded"].filter(attribute="overall")["count"].sum()
        == read
    )


def test_the_rsv_hub_its_vintages_and_its_oracle(data, tmp_path):
    hub, census = data / "rsv-hub", data / "counties/cc-est2019-alldata.csv.gz"
    series = pl.read_parquet(hub / "target-data/time-series.parquet").rename({"location": "region"})

    def agrees(result, truth, column):
        joined = result.tables["scores"].join(truth, on=["target", "region", "target_end_date"])
        return len(joined) > 500 and (joined["observed"] == joined[column]).all()

    def as_of(day):
        return (
            series.filter(pl.col("as_of") <= day)
            .sort("as_of")
            .unique(["target", "region", "target_end_date"], keep="last")
        )

    result = audit_forecasts(hub, regions=census)
    assert (
        agrees(result, as_of(date.max), "observation")
        and result.tables["metrics"]["model"].n_unique() == 4
    )
    assert set(result.tables["losses"]["horizon"]) == {-1, 0, 1, 2, 3}
    rate = result.tables["losses"].filter(target="wk inc rsv prop ed visits")
    assert (
        rate["loss"].equals(rate["loss_raw"]) and "above average" in result.tables["gaps"]["group"]
    )
    # Which truth is read does not depend on the model, so one will do from here on.
    model = "model-output/RSVHub-baseline"
    early = audit_forecasts(hub / model, regions=census, as_of="2025-12-20")
    assert agrees(early, as_of(date(2025, 12, 20)), "observation") and not agrees(
        early, as_of(date.max), "observation"
    )
    shutil.copytree(hub, tmp_path / "hub", ignore=shutil.ignore_patterns("time-series*"))
    oracle = pl.read_parquet(hub / "target-data/oracle-output.parquet").rename(
        {"location": "region"}
    )
    assert agrees(
        audit_forecasts(tmp_path / "hub" / model, regions=census),
        oracle.filter(output_type="quantile"),
        "oracle_value",
    )
