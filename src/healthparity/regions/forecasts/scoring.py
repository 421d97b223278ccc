"""A file's forecasts become one row of scores each.

Nothing larger is kept, so a hub can be any size.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from healthparity.regions.sources.hub import SAMPLE, UNSCORED, Submitted
from healthparity.regions.sources.hub_truth import Observed, Truth
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import batches
from healthparity.stats.losses import interval_scores, persistence_quantiles, quantiles_of_rows

# Levels are held in millionths, which rounds away float noise. A point forecast has no levels.
Levels = tuple[int, ...]
_ONE, _MEDIAN = 1_000_000, 500_000
_OF_SAMPLES = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
_PAST_MOVES = 12
COVERAGES = (50, 80, 90, 95)
SCORES = (
    "wis",
    "dispersion",
    "overprediction",
    "underprediction",
    "error",
    *(f"coverage_{c}" for c in COVERAGES),
    "persistence",
)
REPAIRS = {
    "noisy": "quantile levels rounded",
    "repeated": "repeated rows dropped",
    "crossed": "crossed quantiles sorted",
    "blank": "rows with no value dropped",
    "unpaired": "levels with no partner left out",
}


def levels_text(levels: Levels) -> str:
    return " ".join(map(str, levels))


def levels_of(text: str) -> Levels:
    return tuple(map(int, text.split()))


@dataclass(frozen=True)
class _Rows:
    """Values in order of forecast and level, with each forecast's start and length."""

    levels: Ints
    values: Floats
    starts: Ints
    counts: Ints


def score(
    submitted: Submitted,
    tasks: pl.DataFrame,
    truth: Truth,
    only: Mapping[int, Levels] | None = None,
) -> pl.DataFrame:
    """`only` names the levels to score a forecast on, by its value in the column `series`."""
    rows, flags = _tidied(submitted)
    n, is_point = len(tasks), (tasks["kind"] > SAMPLE).to_numpy()
    observed, last, moves = _against(tasks, truth)
    scores = {
        name: np.full(n, np.nan, np.float32 if name.startswith("coverage") else float)
        for name in SCORES
    }
    crossed, own_levels, names = np.zeros(n, dtype=bool), np.zeros(n, dtype=int), [""]
    series = tasks["series"].to_numpy() if only else np.zeros(n, dtype=int)
    for members, levels, values in _in_blocks(_by_levels(rows, series * 2 + is_point)):
        if (falls := (values[:, 1:] < values[:, :-1]).any(axis=1)).any():
            crossed[members], values = falls, np.sort(values, axis=1)
        paired = (
            ()
            if is_point[members[0]]
            else tuple(level for level in levels if _ONE - level in levels)
        )
        flags["unpaired"][members] = 0 < len(paired) < len(levels)
        own_levels[members] = len(names)
        names.append(levels_text(paired) or ("point" if is_point[members[0]] else ""))
        used = [
            level for level in paired if level in (only or {}).get(int(series[members[0]]), paired)
        ]
        for name, column in _scores(
            levels, used, values, observed[members], last[members], moves[members]
        ).items():
            scores[name][members] = column
    problem = np.select(
        [
            (tasks["kind"] == UNSCORED).to_numpy(),
            rows.counts == 0,
            flags.pop("conflicting"),
            np.array(names)[own_levels] == "",
        ],
        [1, 2, 3, 4],
    )
    reasons = [
        None,
        "output type that is not scored",
        "no value",
        "conflicting duplicates",
        "missing quantile levels",
    ]
    return tasks.with_columns(
        levels=pl.Series(names, dtype=pl.Categorical).gather(own_levels),
        problem=pl.Series(reasons, dtype=pl.Categorical).gather(problem),
        **{
            name: pl.Series(column, nan_to_null=True)
            for name, column in {
                "observed": observed,
                **scores,
                **flags,
                "crossed": crossed,
            }.items()
        },
    )


def _tidied(submitted: Submitted) -> tuple[_Rows, dict[str, Bools]]:
    task, exact, values, n = (
        submitted.task,
        submitted.levels,
        submitted.values,
        len(submitted.tasks),
    )
    flags = {"blank": np.zeros(n, dtype=bool), "unpaired": np.zeros(n, dtype=bool)}
    if not (kept := (task >= 0) & ~np.isnan(values)).all():
        flags["blank"][task[~kept & (task >= 0)]] = True
        task, exact, values = task[kept], exact[kept], values[kept]
    if (sampled := (submitted.tasks["kind"] == SAMPLE).to_numpy()).any():
        drawn = sampled[task]
        which, starts, counts = np.unique(
            np.sort(task[drawn]), return_index=True, return_counts=True
        )
        ordered, derived = (
            values[drawn][np.lexsort([values[drawn], task[drawn]])],
            np.empty((len(which), len(_OF_SAMPLES))),
        )
        for count in np.unique(counts):
            derived[counts == count] = quantiles_of_rows(
                ordered[starts[counts == count, None] + np.arange(count)], _OF_SAMPLES
            )
        task = np.append(task[~drawn], np.repeat(which, len(_OF_SAMPLES)))
        exact = np.append(exact[~drawn], np.tile(_OF_SAMPLES.round(6), len(which)))
        values = np.append(values[~drawn], derived)
    rounded = np.rint(exact * _ONE)
    flags["noisy"] = np.bincount(task[rounded / _ONE != exact], minlength=n) > 0
    levels, new = rounded.astype(np.int32), task[1:] != task[:-1]
    repeated = conflicting = np.zeros(0, dtype=int)
    if not ((task[1:] >= task[:-1]).all() and (new | (levels[1:] > levels[:-1])).all()):
        order = np.argsort(task.astype(np.int64) * 2 * _ONE + levels)
        task, levels, values = task[order], levels[order], values[order]
        again = np.flatnonzero((task[1:] == task[:-1]) & (levels[1:] == levels[:-1])) + 1
        repeated, conflicting = task[again], task[again][values[again] != values[again - 1]]
        task, levels, values = (
            np.delete(task, again),
            np.delete(levels, again),
            np.delete(values, again),
        )
    flags |= {
        name: np.bincount(hit, minlength=n) > 0
        for name, hit in (("repeated", repeated), ("conflicting", conflicting))
    }
    ends = np.searchsorted(task, np.arange(n + 1, dtype=task.dtype))
    return _Rows(levels, values, ends[:-1], np.diff(ends)), flags


def _by_levels(rows: _Rows, kinds: Ints) -> Iterator[tuple[Ints, Levels, Floats]]:
    """The forecasts of each kind that have the same levels, with their values as a matrix."""
    shapes = kinds * (int(rows.counts.max(initial=0)) + 1) + rows.counts
    for shape in np.unique(shapes[rows.counts > 0]):
        members = np.flatnonzero(shapes == shape)
        width = int(rows.counts[members[0]])
        if len(members) * width == len(rows.values):
            levels, values = rows.levels.reshape(-1, width), rows.values.reshape(-1, width)
        else:
            places = rows.starts[members, None] + np.arange(width)
            levels, values = rows.levels[places], rows.values[places]
        if (levels == levels[0]).all():
            yield members, tuple(levels[0].tolist()), values
            continue
        distinct, which = np.unique(levels, axis=0, return_inverse=True)
        for i, own in enumerate(distinct):
            yield members[which == i], tuple(own.tolist()), values[which == i]


def _in_blocks(
    groups: Iterator[tuple[Ints, Levels, Floats]],
) -> Iterator[tuple[Ints, Levels, Floats]]:
    """Blocks that fit the processor's cache are scored about twice as fast."""
    for members, levels, values in groups:
        for block in batches(len(members), 2048):
            yield members[block], levels, values[block]


def _scores(
    levels: Levels, used: list[int], values: Floats, observed: Floats, last: Floats, moves: Floats
) -> dict[str, Floats]:
    scores: dict[str, Any] = {}
    if _MEDIAN in levels:
        scores["error"] = values[:, levels.index(_MEDIAN)] - observed
    if not used:
        return scores | {"persistence": np.abs(last - observed)}
    if len(used) < len(levels):
        values = values[:, [levels.index(level) for level in used]]
    shares = np.array(used) / _ONE
    parts = interval_scores(values, observed, shares)
    # Counts and rates cannot be negative, unless a revision has already made the last one so.
    naive = np.maximum(persistence_quantiles(last, moves, shares), np.minimum(last, 0)[:, None])
    scores |= parts | {
        "wis": sum(parts.values(), np.zeros(1)),
        "persistence": sum(interval_scores(naive, observed, shares).values(), np.zeros(1)),
    }
    for width in COVERAGES:
        if (low := (100 - width) * _ONE // 200) in used:
            scores[f"coverage_{width}"] = (values[:, used.index(low)] <= observed) & (
                observed <= values[:, used.index(_ONE - low)]
            )
    return scores


def _against(tasks: pl.DataFrame, truth: Truth) -> tuple[Floats, Floats, Floats]:
    """What happened, the last value before the forecast, and the past moves over the same lead."""
    observed, last = np.full((2, len(tasks)), np.nan)
    moves = np.full((len(tasks), _PAST_MOVES), np.nan)
    dated = (
        tasks.with_row_index()
        .drop_nulls("end")
        .select("index", "target", "daily", "key", pl.col("origin", "end").cast(pl.Int64))
    )
    for (target, daily), part in dated.group_by("target", "daily"):
        if (series := truth.of(target, daily)) is not None:
            members, rows, end = (
                part["index"].to_numpy(),
                series.rows(part["key"]),
                part["end"].to_numpy(),
            )
            lead = np.maximum((end - part["origin"].to_numpy()) // series.step + 1, 1) * series.step
            before = end - lead
            observed[members], last[members] = series.at(rows, end), series.at(rows, before)
            for block in batches(len(members), 4096):
                moves[members[block]] = _past_moves(series, rows[block], before[block], lead[block])
    return observed, last, moves


def _past_moves(series: Observed, rows: Ints, day: Ints, lead: Ints) -> Floats:
    days = day[:, None] - series.step * np.arange(_PAST_MOVES)
    return series.at(rows[:, None], days) - series.at(rows[:, None], days - lead[:, None])
