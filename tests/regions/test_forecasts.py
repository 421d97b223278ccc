import shutil
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import row
from scoringrules import quantile_score

from healthparity import InputError, audit_forecasts, simulate_epidemic
from healthparity.regions.simulate import simulate_forecasts

EPIDEMIC = simulate_epidemic(80, 200)
FORECASTS = simulate_forecasts(EPIDEMIC)
CAREFUL = FORECASTS.filter(model_id="careful")
LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
ALL_HORIZONS = pl.col("horizon").is_null()
FIRST = pl.int_range(pl.len()) < 7  # The rows of one forecast, for region S001.
KIND = EPIDEMIC.regions["kind"][0]


def audit(forecasts=FORECASTS, **options):
    usual = {
        "truth": EPIDEMIC.counts,
        "counts_are": "daily",
        "regions": EPIDEMIC.regions,
        "group": "kind",
    }
    return audit_forecasts(forecasts, **usual | options)


def pooled(result, table, **keys):
    (found,) = result.tables[table].filter(ALL_HORIZONS, **keys).to_dicts()
    return found


def wis_by_scoringrules(observed, quantiles, levels):
    """Its crps_quantile crashes when two workers cache it at once (numba/numba#10128)."""
    return 2 * quantile_score(np.asarray(observed)[..., None], quantiles, levels).mean(axis=-1)


def week_to(region, end):
    return EPIDEMIC.counts.filter(
        pl.col("date").is_between(end - timedelta(6), end), region=region
    )["cases"].sum()


def test_scores_against_scoringrules_and_by_hand():
    result = audit(CAREFUL)
    tasks = (
        CAREFUL.group_by("location", "target_end_date", "horizon")
        .agg("value")
        .sort("location", "target_end_date", "horizon")
    )
    values = np.array(tasks["value"].to_list())
    observed = np.array(
        [week_to(*task) for task in tasks.select("location", "target_end_date").rows()], dtype=float
    )
    scores, wis = result.tables["scores"], wis_by_scoringrules(observed, values, LEVELS)
    assert scores["wis"].to_numpy() == pytest.approx(wis)
    assert scores["overprediction"].to_numpy() == pytest.approx(
        ((values[:, :4] - observed[:, None]).clip(0) @ [1, 1, 1, 0.5]) / 3.5
    )
    assert scores["dispersion"].to_numpy() == pytest.approx(
        (values[:, :3:-1] - values[:, :3]) @ LEVELS[:3] / 3.5
    )
    assert scores.select(
        pl.sum_horizontal("dispersion", "overprediction", "underprediction")
    ).to_series().to_numpy() == pytest.approx(wis)
    by_hand = tasks.with_columns(
        wis=wis,
        bias=values[:, 3] - observed,
        coverage_80=(values[:, 1] <= observed) & (observed <= values[:, 5]),
    )
    regions = (
        by_hand.group_by(region="location")
        .agg(pl.mean("wis", "bias", "coverage_80"))
        .join(EPIDEMIC.regions, on="region")
        .filter(kind="Rural")
    )
    for name, people in (
        ("wis", regions["population"]),
        ("bias", regions["population"]),
        ("coverage_80", 1),
    ):
        assert pooled(result, "metrics", group="Rural", metric=name)["estimate"] == pytest.approx(
            (regions[name] / people).mean()
        )


def test_the_persistence_baseline_by_hand():
    first = audit(CAREFUL).tables["scores"].filter(horizon=2).row(0, named=True)
    # The last week that is over before the origin is three weeks before the target.
    weeks = [
        week_to("S001", first["target_end_date"] - timedelta(7 * back)) for back in range(3, 18)
    ]
    moves = np.abs(np.subtract(weeks[:12], weeks[3:]))
    quantiles = (
        weeks[0] + np.sign(LEVELS - 0.5) * np.quantile(moves, np.abs(2 * LEVELS - 1))
    ).clip(0)
    assert first["persistence"] == pytest.approx(
        wis_by_scoringrules(first["observed"], quantiles, LEVELS)
    )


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


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (
            lambda f: f.with_columns(
                value=pl.when(FIRST)
                .then(pl.col("value").head(7).reverse().extend_constant(0, pl.len() - 7))
                .otherwise("value")
            ),
            "crossed quantiles sorted",
        ),
        (lambda f: pl.concat([f, f.head(3)]), "repeated rows dropped"),
        (
            lambda f: f.with_columns(
                pl.when(FIRST).then(pl.col("output_type_id") + 1e-9).otherwise("output_type_id")
            ),
            "quantile levels rounded",
        ),
        (
            lambda f: pl.concat([f, f[[3, 3]].with_columns(output_type_id=pl.Series([0.4, 0.6]))]),
            "extra quantile levels left out",
        ),
    ],
)
def test_a_repair_is_counted_and_restores_the_score(change, reason):
    result = audit(change(CAREFUL))
    assert result.tables["adjusted"].select("reason", "group", "count").rows() == [
        (reason, "all", 1),
        (reason, KIND, 1),
    ]
    assert result.tables["scores"]["wis"].to_numpy() == pytest.approx(
        audit(CAREFUL).tables["scores"]["wis"].to_numpy()
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda f: f[1:], "missing quantile levels"),
        (
            lambda f: f.with_columns(value=pl.when(pl.int_range(pl.len()) != 3).then("value")),
            "missing quantile levels",
        ),
        (lambda f: f.with_columns(value=pl.when(~FIRST).then("value")), "no value"),
        (
            lambda f: pl.concat([f, f.head(1).with_columns(pl.col("value") + 1)]),
            "conflicting duplicates",
        ),
        (
            lambda f: f.with_columns(
                target_end_date=pl.when(FIRST).then(date(2005, 1, 1)).otherwise("target_end_date")
            ),
            "no truth",
        ),
        (
            lambda f: f.with_columns(
                output_type=pl.when(FIRST).then(pl.lit("interval")).otherwise("output_type")
            ),
            "output type that is not scored",
        ),
    ],
)
def test_what_cannot_be_scored_is_counted_and_is_not_a_zero(change, reason):
    result = audit(change(CAREFUL))
    assert result.tables["excluded"].select("reason", "group", "count").rows() == [
        (reason, "all", 1),
        (reason, KIND, 1),
    ]
    assert result.tables["scores"]["wis"].equals(audit(CAREFUL).tables["scores"]["wis"][1:])


def test_copies_across_files():
    one = CAREFUL.head(7)
    earlier = one.with_columns(pl.col("reference_date") - timedelta(1), pl.col("value") * 9)
    for other, reason, count in (
        (one, "copy of another forecast", 1),
        (earlier, "replaced by a later forecast", 1),
        (one.with_columns(pl.col("value") + 1), "conflicting duplicates", 2),
    ):
        result = audit([other, CAREFUL])
        assert row(result, "excluded", group="all", reason=reason)["count"] == count
        assert result.tables["scores"].equals(audit(CAREFUL).tables["scores"][count - 1 :])


def test_row_order_changes_nothing():
    first = audit().tables
    second = audit(FORECASTS.sample(fraction=1, shuffle=True, seed=0), jobs=1).tables
    assert [name for name in first if not first[name].equals(second[name])] == []


def test_samples_points_and_rankings_on_the_levels_that_are_shared():
    medians = CAREFUL.filter(output_type_id=0.5)
    draws = (
        np.random.default_rng(0).lognormal(0, 0.2, (len(medians), 50))
        * medians["value"].to_numpy()[:, None]
    )
    samples = medians[np.repeat(np.arange(len(medians)), 50)].with_columns(
        model_id=pl.lit("sampler"),
        output_type=pl.lit("sample"),
        output_type_id=pl.format("draw {}", pl.int_range(pl.len()) % 50),
        value=draws.ravel(),
    )
    result = audit([CAREFUL.filter(horizon=1), samples])
    levels = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
    scores = result.tables["scores"].filter(model="sampler")
    observed = scores["observed"].to_numpy()
    assert scores["wis"].to_numpy() == pytest.approx(
        wis_by_scoringrules(observed, np.quantile(draws, levels, axis=1).T, levels)
    )
    shared = scores.with_columns(
        wis=wis_by_scoringrules(observed, np.quantile(draws, LEVELS, axis=1).T, LEVELS)
    ).join(EPIDEMIC.regions, on="region")
    assert row(result, "ranking", model="sampler")["loss"] == pytest.approx(
        (shared["wis"] / shared["population"]).mean()
    )
    points = audit(
        [
            CAREFUL,
            medians.with_columns(
                model_id=pl.lit("pointer"), output_type=pl.lit("mean"), output_type_id=None
            ),
        ]
    )
    assert points.tables["ranking"].select("metric", "rank").rows() == [("mae", 1)] * 2
    assert "wis" not in points.tables["metrics"].filter(model="pointer")["metric"]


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


@pytest.mark.parametrize(
    ("forecasts", "options", "message"),
    [
        (CAREFUL, {"target": "wk inc case"}, 'Did you mean "wk inc cases"'),
        (CAREFUL, {"baseline": "carefull"}, 'Did you mean "careful"'),
        (CAREFUL, {"truth": EPIDEMIC.counts.filter(pl.col("date").dt.month() < 3)}, "no truth"),
        (CAREFUL, {"truth": ()}, "--truth"),
        (CAREFUL, {"as_of": "2001-05-01"}, "as_of column"),
        (CAREFUL.with_columns(pl.col("output_type_id") * 100), {}, "no quantile level"),
        (EPIDEMIC.counts, {}, "not a table of forecasts"),
    ],
)
def test_bad_input(forecasts, options, message):
    with pytest.raises(InputError, match=message):
        audit(forecasts, **options)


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
    early = audit_forecasts(hub, regions=census, as_of="2025-12-20")
    assert agrees(early, as_of(date(2025, 12, 20)), "observation") and not agrees(
        early, as_of(date.max), "observation"
    )
    shutil.copytree(hub, tmp_path / "hub", ignore=shutil.ignore_patterns("time-series*"))
    oracle = pl.read_parquet(hub / "target-data/oracle-output.parquet").rename(
        {"location": "region"}
    )
    assert agrees(
        audit_forecasts(tmp_path / "hub", regions=census),
        oracle.filter(output_type="quantile"),
        "oracle_value",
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


def test_a_state_is_never_summed_from_some_of_its_counties(data):
    census = pl.read_csv(data / "counties/cc-est2019-alldata.csv.gz", encoding="utf8-lossy")
    partial = census.filter(pl.col("CTYNAME") != "Los Angeles County")
    with pytest.raises(InputError, match="57 of the 58 counties of California"):
        audit_forecasts(data / "rsv-hub", regions=partial)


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


def test_forecasts_of_one_day_or_of_deaths_get_that_truth():
    for target, measure, days in (("day inc cases", "cases", 1), ("wk mortality", "deaths", 7)):
        scores = audit(CAREFUL.with_columns(target=pl.lit(target))).tables["scores"]
        sums = pl.col(measure).rolling_sum(days).over("region")
        both = scores.join(
            EPIDEMIC.counts.select("region", target_end_date="date", expected=sums),
            on=["region", "target_end_date"],
        )
        assert len(both) == len(scores) and (both["observed"] == both["expected"]).all()


def test_the_wrong_truth_passes_no_gate():
    low = CAREFUL.with_columns(pl.col("value") / 20)
    assert audit(low, require="no-excess").passed is False
    with pytest.raises(InputError, match=r"add up to 0\.0\d+ times the truth"):
        audit(low.filter(output_type_id=0.5), require="within")
    running = EPIDEMIC.counts.with_columns(pl.col("cases", "deaths").cum_sum().over("region"))
    with pytest.raises(InputError, match="--counts-are cumulative"):
        audit(CAREFUL, truth=running)
