"""Scores against scoringrules and by hand, with each repair and exclusion counted."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import row
from simulated_hub import (
    CAREFUL,
    EPIDEMIC,
    FIRST,
    FORECASTS,
    KIND,
    LEVELS,
    audit,
    pooled,
    week_to,
    wis_by_scoringrules,
)

from healthparity import InputError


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
