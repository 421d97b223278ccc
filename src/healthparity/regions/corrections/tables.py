"""The tables of a correction audit, from its backtests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.measurement import labelled
from healthparity.regions.corrections.backtest.forecasters import LEVELS
from healthparity.regions.corrections.backtest.records import Backtest, Scored
from healthparity.regions.corrections.changes import changes_of
from healthparity.regions.corrections.effects import ratios_over_time
from healthparity.regions.corrections.series_tables import series_tables
from healthparity.regions.robustness import Quantity, robustness
from healthparity.regions.share_regression import share_regression


def main_tables(tests: Sequence[Backtest]) -> dict[str, pl.DataFrame]:
    """Each region's losses and series, and the account of those left out."""
    losses = pl.concat(
        (_losses(test, scored) for test in tests for scored in test.scores), how="diagonal"
    )
    return {"losses": losses, **series_tables(tests, _scored_days(tests[0]))}


def _scored_days(test: Backtest) -> slice:
    targets = np.concatenate([s.forecasts.targets for s in test.scores])
    return slice(int(targets.min()), int(targets.max()) + 1)


def further_tables(
    tests: Sequence[Backtest], adjust: Sequence[str], realtime: bool
) -> dict[str, pl.DataFrame]:
    """The checks of robustness, the regression on shares and, in real time, each origin."""
    ratios = [
        Quantity(
            {**test.keys(scored), "finding": "ratio"},
            test.cohort,
            test.parts(scored.losses),
            scored.per_person,
            panel=test.panel(scored),
            periods=test.periods,
        )
        for test in tests
        for scored in test.scores
        if scored.series != "control"
    ]
    changes = [
        replace(c, keys={**c.keys, "series": None, "finding": "change"}) for c in changes_of(tests)
    ]
    changes += [
        replace(c, keys={**c.keys, "series": None, "finding": "change against the truth"})
        for c in changes_of(tests, against_truth=True)
    ]
    losses = (
        (test.keys(scored), test.cohort.places, scored.loss)
        for test in tests
        for scored in test.scores
    )
    tables = (
        {
            "robustness": robustness(ratios + changes, as_in_paper=not realtime),
            "regression": share_regression(losses, adjust, as_in_paper=not realtime),
        }
        if tests[0].cohort.places.populated
        else {}
    )
    if realtime:
        tables["ratios_over_time"] = pl.concat(
            labelled(ratios_over_time(test, scored), **test.keys(scored))
            for test in tests
            for scored in test.scores
        )
        tables["forecasts"] = pl.concat(
            _forecasts(test, scored) for test in tests for scored in test.scores
        )
    return {name: table for name, table in tables.items() if len(table)}


def _losses(test: Backtest, scored: Scored) -> pl.DataFrame:
    columns = {"region": test.cohort.places.labels["region"], "loss": scored.loss}
    columns["loss_persistence"] = np.nanmean(scored.baseline_losses, axis=1)
    if scored.truth_losses is not None:
        columns["loss_truth"] = np.nanmean(scored.truth_losses, axis=1)
    unit = {"unit": pl.lit(scored.unit)} if scored.unit else {}
    return labelled(pl.DataFrame(columns).with_columns(**unit), **test.keys(scored))


def _forecasts(test: Backtest, scored: Scored) -> pl.DataFrame:
    made, history = scored.forecasts, test.history
    origins = history.counts.timeline.starts(history.window.start + made.origins)
    columns = {
        "region": test.cohort.places.labels["region"].gather(
            np.repeat(np.arange(len(test.cohort)), len(made.origins))
        ),
        "origin": pl.Series(np.tile(origins, len(test.cohort))).cast(pl.Date),
        **{
            f"q{100 * level:02.0f}": made.quantiles[:, :, i].ravel()
            for i, level in enumerate(LEVELS)
        },
    }
    return labelled(pl.DataFrame(columns).drop_nans("q50"), **test.keys(scored))
