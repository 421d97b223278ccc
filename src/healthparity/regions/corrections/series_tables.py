"""The tables of a corrected series, whether or not it was forecast."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.measurement import labelled, tidy
from healthparity.regions.corrections.apply import Applied
from healthparity.regions.timeline import HOW_OFTEN
from healthparity.stats.design import ratio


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
