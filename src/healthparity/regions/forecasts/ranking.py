"""Models side by side, on the tasks and the quantile levels that they all share."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.contrasts import contrasts
from healthparity.parity.groups import BY
from healthparity.parity.measurement import tidy
from healthparity.regions.forecasts.hub import ROUND, SERIES, Series
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.forecasts.quantiles import Levels, levels_of

_TASK = ["row", *ROUND]
_COLUMNS = {
    "rank": pl.Int64,
    "metric": pl.String,
    "loss": pl.Float64,
    "gap_rank": pl.Int64,
    **dict.fromkeys(("worst_gap", "low", "high"), pl.Float64),
    **dict.fromkeys(("worst_attribute", "worst_group"), pl.String),
    **dict.fromkeys(("tasks", "regions"), pl.Int64),
    "note": pl.String,
}


def ranking(
    series: Sequence[Scores], rescore: Callable[[Mapping[Series, Levels]], pl.DataFrame]
) -> pl.DataFrame:
    """`rescore` scores the forecasts again, on the levels given for each series."""
    contests: dict[tuple[str, str], list[Scores]] = {}
    for scores in series:
        contests.setdefault(scores.series[1:], []).append(scores)
    rows, shared = [], []
    levels: dict[Series, Levels] = {}
    for entrants in (entrants for entrants in contests.values() if len(entrants) > 1):
        ranked, tasks = _sharing(entrants)
        rows += [
            {**s.labels, "note": "shares no task with the others"}
            for s in entrants
            if all(s is not r for r in ranked)
        ]
        sets = [
            set() if s.loss == "mae" else set(levels_of(s.forecasts["levels"][0])) for s in ranked
        ]
        common = tuple(sorted(set.intersection(*sets))) if sets else ()
        if common and any(len(own) > len(common) for own in sets):
            levels |= {scores.series: common for scores in ranked}
        shared.append(
            ([replace(scores, loss="wis" if common else "mae") for scores in ranked], tasks)
        )
    rescored = (
        rescore(levels).filter(pl.col("problem").is_null()).partition_by(SERIES, as_dict=True)
        if levels
        else {}
    )
    for ranked, tasks in shared:
        frames = (rescored[s.series] if s.series in levels else s.forecasts for s in ranked)
        rows += [
            _entry(
                replace(s, forecasts=frame.join(tasks, on=_TASK, how="semi", maintain_order="left"))
            )
            for s, frame in zip(ranked, frames, strict=True)
        ]
    if not rows:
        return pl.DataFrame()
    contest = ["target", "geography"]
    return (
        tidy(rows, _COLUMNS)
        .with_columns(
            rank=pl.col("loss").rank("min").over(contest).cast(pl.Int64),
            gap_rank=pl.col("worst_gap").log().abs().rank("min").over(contest).cast(pl.Int64),
        )
        .sort(*contest, "rank", "model", nulls_last=True)
    )


def _sharing(entrants: Sequence[Scores]) -> tuple[list[Scores], pl.DataFrame]:
    """All the models if some task is common to all. Otherwise the most that any one task has."""
    tasks = pl.concat(scores.forecasts.select(_TASK) for scores in entrants).group_by(_TASK).len()
    busiest = tasks.sort("len", *_TASK).tail(1)
    if busiest["len"][0] < 2:
        return [], busiest
    ranked = [
        scores for scores in entrants if len(scores.forecasts.join(busiest, on=_TASK, how="semi"))
    ]
    return ranked, reduce(
        lambda kept, s: kept.join(s.forecasts.select(_TASK), on=_TASK, how="semi"), ranked, tasks
    )


def _entry(scores: Scores) -> dict[str, Any]:
    row: dict[str, Any] = {
        **scores.labels,
        "tasks": len(scores.forecasts),
        "regions": len(scores.cohort),
    }
    if scores.loss == "mae" and scores.forecasts["error"].has_nulls():
        return row | {"note": "has no median to set beside a point forecast"}
    row |= {"metric": scores.loss, "loss": float(np.mean(scores.scaled(scores.loss)))}
    everywhere = (one for one in scores.measurements(loss_only=True) if BY not in one.keys)
    if gaps := [gap for gap in contrasts(everywhere) if gap.judged and not gap.note]:
        worst = max(reversed(gaps), key=lambda gap: abs(math.log(gap.estimate or 1)))
        row |= {"worst_gap": worst.estimate, "low": worst.low, "high": worst.high}
        return row | {"worst_attribute": worst.attribute, "worst_group": worst.group}
    return row | {"note": "no two groups have 10 regions in the shared tasks"}
