"""The tables of a correction audit, from its backtests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.groups import Keys
from healthparity.parity.measurement import Measurement, labelled, tidy
from healthparity.parity.metrics import Metric
from healthparity.parity.metrics.forecasts import (
    COVERAGE,
    LOSS_PER_CASE,
    PINBALL,
    PINBALL_TRUTH,
    RELATIVE_LOSS,
)
from healthparity.parity.verdicts import Family
from healthparity.regions.corrections.apply import Applied
from healthparity.regions.corrections.backtest.forecasters import LEVELS
from healthparity.regions.corrections.backtest.records import Backtest, Scored
from healthparity.regions.corrections.effects import ratios_over_time
from healthparity.regions.robustness import Quantity, robustness
from healthparity.regions.share_regression import share_regression
from healthparity.regions.timeline import HOW_OFTEN
from healthparity.runtime.arrays import Floats
from healthparity.stats.design import ratio


def errors_family(tests: Sequence[Backtest], **keys: str) -> Family:
    """Each group's error against the reference's, for every method, series and horizon."""
    measurements = [
        replace(measured, keys={**keys, **measured.keys})
        for test in tests
        for scored in test.scores
        for measured in _measurements(test, scored)
    ]
    return Family(measurements, "always")


def main_tables(tests: Sequence[Backtest]) -> dict[str, pl.DataFrame]:
    """Each region's losses and series, and the account of those left out."""
    losses = pl.concat(
        (_losses(test, scored) for test in tests for scored in test.scores), how="diagonal"
    )
    return {"losses": losses, **series_tables(tests, _scored_days(tests[0]))}


def _scored_days(test: Backtest) -> slice:
    targets = np.concatenate([s.forecasts.targets for s in test.scores])
    return slice(int(targets.min()), int(targets.max()) + 1)


def series_tables(applied: Sequence[Applied], days: slice = slice(None)) -> dict[str, pl.DataFrame]:
    """The corrected series, how much they were corrected on `days`, and who was left out."""
    correcting = [one for one in applied if one.method.corrects]
    return {
        "corrected": pl.concat(map(_corrected, applied), how="diagonal"),
        **({"correction_size": _correction_size(correcting, days)} if correcting else {}),
        "regions": pl.concat(one.cohort.table() for one in applied)
        .unique("region", maintain_order=True)
        .with_columns(pl.col("population").fill_nan(None)),
        "excluded": pl.concat(
            labelled(one.selection.excluded, method=one.method.name) for one in applied
        ),
        "excluded_regions": pl.concat(
            labelled(one.selection.named, method=one.method.name) for one in applied
        ),
    }


def further_tables(
    tests: Sequence[Backtest], adjust: Sequence[str], realtime: bool
) -> dict[str, pl.DataFrame]:
    """The checks of robustness, the regression on shares and, in real time, each origin."""
    ratios = [
        Quantity(
            {**_keys(test, scored), "finding": "ratio"},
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
        (_keys(test, scored), test.cohort.places, scored.loss)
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
            labelled(ratios_over_time(test, scored), **_keys(test, scored))
            for test in tests
            for scored in test.scores
        )
        tables["forecasts"] = pl.concat(
            _forecasts(test, scored) for test in tests for scored in test.scores
        )
    return {name: table for name, table in tables.items() if len(table)}


def _keys(test: Backtest, scored: Scored) -> dict[str, str | int]:
    return {
        "method": test.method.name,
        "series": scored.series,
        "horizon": scored.forecasts.horizon,
    }


def _measurements(test: Backtest, scored: Scored) -> Iterator[Measurement]:
    # Errors in cases grow with a region's size. Only against a baseline can they be compared.
    judged = ["pinball", "pinball_truth"] if test.cohort.places.populated else [RELATIVE_LOSS.name]
    judged = [] if scored.series == "control" else judged
    units = dict.fromkeys([PINBALL.name, PINBALL_TRUTH.name], scored.unit) if scored.unit else {}
    scores: list[tuple[Metric[Any], list[Floats | None]]] = [
        (PINBALL, [scored.losses]),
        (PINBALL_TRUTH, [scored.truth_losses]),
        (RELATIVE_LOSS, [scored.losses, scored.baseline_losses]),
        (LOSS_PER_CASE, [scored.losses, scored.cases]),
        (COVERAGE[90], [scored.covered]),
    ]
    measured = [
        (metric, [test.parts(one) for one in arrays if one is not None])
        for metric, arrays in scores
        if arrays[-1] is not None
    ]
    everywhere = test.panel(scored)
    for level in test.cohort.levels():
        panel, keys = everywhere.take(level.rows), {**_keys(test, scored), **level.keys}
        for grouping in level.groupings:
            estimates = [
                panel.estimate(metric, grouping, *(one[level.rows] for one in parts))
                for metric, parts in measured
            ]
            yield Measurement(grouping, estimates, judged, keys, of_people=False, units=units)


def changes_of(tests: Sequence[Backtest], *, against_truth: bool = False) -> Iterator[Quantity]:
    """Each region's loss after a correction beside its loss before, by method and horizon."""
    for test in tests:
        losses = {
            (s.series, s.forecasts.horizon): test.parts(loss)
            for s in test.scores
            if (loss := s.truth_losses if against_truth else s.losses) is not None
        }
        for scored in test.scores:
            if scored.series == "corrected" and losses:
                horizon = scored.forecasts.horizon
                keys: Keys = {"method": test.method.name, "horizon": horizon}
                yield Quantity(
                    keys,
                    test.cohort,
                    losses["corrected", horizon],
                    per_person=not test.method.trend,
                    before=losses["reported", horizon],
                    before_per_person=True,
                    control=losses.get(("control", horizon)),
                    panel=test.panel(scored),
                    periods=test.periods,
                )


def _correction_size(tests: Sequence[Applied], days: slice) -> pl.DataFrame:
    """Each group's corrected cases over its reported cases, on those of `days` that have both."""
    rows = []
    for test in tests:
        known = np.isfinite(test.corrected.values[:, days])
        reported, corrected = (
            np.where(known, x[:, days], 0) for x in (test.history.reported, test.corrected.values)
        )
        counted = np.arange(test.history.window.start, test.history.window.stop)[days][
            known.any(axis=0)
        ]
        period = {
            "start": test.history.counts.first_day(counted[0]),
            "end": test.history.counts.day(counted[-1]),
        }
        if test.history.series == "cumulative":
            last = np.arange(len(known)), -1 - known[:, ::-1].argmax(axis=1)
            reported, corrected = reported[last], corrected[last]
        else:
            reported, corrected = reported.sum(axis=1), corrected.sum(axis=1)
        for grouping in test.cohort.with_overall:
            before, after = (
                np.bincount(grouping.codes, x, grouping.n_groups) for x in (reported, corrected)
            )
            for group, name in enumerate(grouping.names):
                if not (n := int(grouping.counts[group])):
                    continue
                row = {
                    "method": test.method.name,
                    "attribute": grouping.attribute,
                    "group": name,
                    "n": n,
                }
                if test.corrected.detection is None:
                    row |= {"corrected": after[group], "multiplier": ratio(after, before)[group]}
                else:
                    row["detection_change"] = np.median(
                        test.corrected.detection[grouping.codes == group, -1]
                    )
                rows.append(row | {"reported": before[group], **period})
    numbers = dict.fromkeys(("reported", "corrected", "multiplier", "detection_change"), pl.Float64)
    return tidy(rows, {"n": pl.Int64, "start": pl.Date, "end": pl.Date, **numbers})


def _losses(test: Backtest, scored: Scored) -> pl.DataFrame:
    columns = {"region": test.cohort.places.labels["region"], "loss": scored.loss}
    columns["loss_persistence"] = np.nanmean(scored.baseline_losses, axis=1)
    if scored.truth_losses is not None:
        columns["loss_truth"] = np.nanmean(scored.truth_losses, axis=1)
    unit = {"unit": pl.lit(scored.unit)} if scored.unit else {}
    return labelled(pl.DataFrame(columns).with_columns(**unit), **_keys(test, scored))


def _corrected(applied: Applied) -> pl.DataFrame:
    method, history, corrected = applied.method, applied.history, applied.corrected
    regions, days = corrected.values.shape
    counts, window = history.counts, history.window
    unit = (
        "log trend"
        if method.trend
        else "cumulative"
        if history.series == "cumulative"
        else "7-day mean"
        if counts.step == "day"
        else f"{HOW_OFTEN[counts.step]} count"
    )
    unknown = counts.unknown[history.rows, window] & (history.series != "cumulative")
    columns = {
        "region": history.places.labels["region"].gather(np.repeat(history.rows, days)),
        "date": counts.dates(np.tile(window.start + np.arange(days), regions)),
        "method": pl.repeat(method.name, regions * days, eager=True),
        "reported": np.where(unknown, np.nan, history.reported).ravel(),
        "corrected": np.where(unknown, np.nan, corrected.values).ravel(),
        "unit": pl.repeat(unit, regions * days, eager=True),
    }
    if corrected.detection is not None:
        columns["relative_detection"] = corrected.detection.ravel()
    return pl.DataFrame(columns, nan_to_null=True)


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
    return labelled(pl.DataFrame(columns).drop_nans("q50"), **_keys(test, scored))
