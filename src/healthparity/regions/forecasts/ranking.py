"""Models side by side, by pairwise relative skill on the quantile levels that they all have."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.measurement import tidy
from healthparity.regions.forecasts.hub import ROUND, SERIES, Series
from healthparity.regions.forecasts.measures import IN_TARGET_UNITS, LOSSES, MEANS, Scores
from healthparity.regions.forecasts.quantiles import Levels, levels_of
from healthparity.regions.forecasts.series import Baseline
from healthparity.regions.forecasts.worst import Worst, worst_among
from healthparity.stats.relative_skill import relative_skill

_TASK = ["row", *ROUND]
_COLUMNS = {
    "rank": pl.Int64,
    "relative_skill": pl.Float64,
    **dict.fromkeys(("baseline", "metric"), pl.String),
    "loss": pl.Float64,
    "unit": pl.String,
    "gap_rank": pl.Int64,
    **dict.fromkeys(("worst_gap", "low", "high"), pl.Float64),
    **dict.fromkeys(("worst_attribute", "worst_group", "best_group"), pl.String),
    **dict.fromkeys(("worst_geography", "worst_side"), pl.String),
    **dict.fromkeys(("tasks", "regions"), pl.Int64),
    "note": pl.String,
    "skill": pl.Float64,
}


@dataclass(frozen=True)
class _Contest:
    """The series that compete. Those that have its loss, on like terms, enter."""

    models: Sequence[Scores]
    loss: str
    entrants: Sequence[Scores]
    # The levels to score them on again, if some have more than others.
    levels: Levels = ()


def contests_of(series: Sequence[Scores]) -> list[list[Scores]]:
    """The series that compete, by target. The Census's counties and states compete apart."""
    by_target: dict[tuple[str, str], list[Scores]] = {}
    for scores in series:
        _, target, geography = scores.series
        apart = geography if scores.everywhere.places.census else ""
        by_target.setdefault((target, apart), []).append(scores)
    return list(by_target.values())


def labels_of(contest: Sequence[Scores]) -> dict[str, str | None]:
    """Its target, and its geography if it has only one."""
    _, target, geography = contest[0].series
    alone = all(scores.series[2] == geography for scores in contest)
    return {"target": target, "geography": geography if alone else None}


def by_model(series: Sequence[Scores]) -> dict[str, list[Scores]]:
    """Each model's series in one contest: one for each geography."""
    models: dict[str, list[Scores]] = {}
    for scores in series:
        models.setdefault(scores.series[0], []).append(scores)
    return models


def ranking(
    series: Sequence[Scores],
    rescore: Callable[[Mapping[Series, Levels]], pl.DataFrame],
    baseline: Baseline,
    worst: Mapping[Series, Worst],
) -> pl.DataFrame:
    """`rescore` scores the forecasts again, on the levels given for each series."""
    contests = [_contest(one) for one in contests_of(series) if len(by_model(one)) > 1]
    if not contests:
        return pl.DataFrame()
    levels = {s.series: one.levels for one in contests if one.levels for s in one.entrants}
    rescored = (
        rescore(levels).filter(pl.col("problem").is_null()).partition_by(SERIES, as_dict=True)
        if levels
        else {}
    )

    def on_shared_levels(scores: Scores) -> Scores:
        if scores.series not in levels:
            return scores
        tasks = scores.forecasts.select(_TASK)
        again = tasks.join(rescored[scores.series], on=_TASK, maintain_order="left")
        return replace(scores, forecasts=again)

    rows = []
    for contest in contests:
        entries = _entries(list(map(on_shared_levels, contest.entrants)), contest.loss, baseline)
        entries = _unranked(contest, baseline) | entries
        for model, own in by_model(contest.models).items():
            labels = {"model": model, **labels_of(contest.models)}
            rows.append(labels | entries[model] | _gap_of(worst_among(own, worst)))
    target = ["target", "geography"]
    return (
        tidy(rows, _COLUMNS)
        .with_columns(
            pl.col("geography").cast(pl.String),
            rank=pl.col("skill").round_sig_figs(12).rank("min").over(target).cast(pl.Int64),
            gap_rank=pl.col("worst_gap").rank("min").over(target).cast(pl.Int64),
        )
        .drop("skill")
        .sort(*target, "rank", "model", nulls_last=True)
    )


def _contest(models: Sequence[Scores]) -> _Contest:
    """On the loss that most have. A tie goes to absolute error, which leaves out no median."""
    counts = Counter(scores.loss for scores in models)
    loss = max(LOSSES, key=lambda name: (counts[name], name == "mae"))
    alike = [scores for scores in models if scores.loss == loss]
    if loss not in IN_TARGET_UNITS:
        ((bins, _),) = Counter(map(_levels, alike)).most_common(1)
        return _Contest(models, loss, [scores for scores in alike if _levels(scores) == bins])
    if loss == "wis":
        sets = [set(levels_of(_levels(scores))) for scores in alike]
        if shared := tuple(sorted(set.intersection(*sets))):
            return _Contest(
                models, loss, alike, shared if max(map(len, sets)) > len(shared) else ()
            )
    return _Contest(models, "mae", _with_medians(models))


def _levels(scores: Scores) -> str:
    return str(scores.forecasts["levels"][0])


def _with_medians(models: Sequence[Scores]) -> list[Scores]:
    return [scores for scores in models if not scores.forecasts["error"].has_nulls()]


def _unranked(contest: _Contest, baseline: Baseline) -> dict[str, dict[str, Any]]:
    """Those that cannot enter. Among quantiles, a point forecast still gets a relative skill."""
    note = "its forecasts are of another kind than the others', or for other categories"
    entries: dict[str, dict[str, Any]] = {name: {"note": note} for name in by_model(contest.models)}
    points = by_model([scores for scores in contest.models if scores.loss == "mae"])
    if points and contest.loss == "wis":
        unranked = {"skill": None, "note": "has no quantiles, so it is not ranked with the others"}
        by_error = _entries(_with_medians(contest.models), "mae", baseline)
        entries |= {model: by_error[model] | unranked for model in points}
    return entries


def _entries(
    entrants: Sequence[Scores], loss: str, baseline: Baseline
) -> dict[str, dict[str, Any]]:
    """Where no entrant is the baseline, the built-in one enters too, on the tasks that it has."""
    if not entrants:
        return {}
    models = by_model(entrants)
    made = _losses(models, loss)
    players, name = list(made), baseline.model if baseline.model in models else None
    if name is None:
        naive = pl.concat(made).drop_nulls("naive").unique("task", keep="first").sort("task")
        if len(naive):
            players, name = [*made, naive.with_columns(loss="naive")], baseline.built_in
    skills = relative_skill(
        [one["task"].to_numpy() for one in players], [one["loss"].to_numpy() for one in players]
    )
    scale = 1 if name is None else skills[[*models, name].index(name)]

    makers, entries = np.bincount(pl.concat(made)["task"].to_numpy()), {}
    for (model, own), frame, skill in zip(models.items(), made, skills, strict=False):
        entry: dict[str, Any] = {
            "metric": loss,
            "loss": np.concatenate([replace(s, loss=loss).regional_loss() for s in own]).mean(),
            "unit": own[0].unit,
            "tasks": np.count_nonzero(makers[frame["task"].to_numpy()] > 1),
            "regions": sum(s.regions.cohort.places.labels["key"].n_unique() for s in own),
        }
        if entry["tasks"]:
            scaled = skill / scale if scale else None
            entry |= {"skill": skill, "relative_skill": scaled, "baseline": name}
        else:
            entry["note"] = "shares no task with the others"
        entries[model] = entry
    return entries


def _losses(models: Mapping[str, Sequence[Scores]], loss: str) -> list[pl.DataFrame]:
    """Each model's `loss`, and the built-in baseline's, by a `task` numbered alike in all."""
    series = [scores for own in models.values() for scores in own]
    rounds = pl.concat(scores.forecasts.select(ROUND).unique() for scores in series)
    rounds = rounds.unique().sort(ROUND).with_row_index("round")
    sizes = {scores.series[2]: len(scores.everywhere) for scores in series}
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))

    def of(scores: Scores) -> pl.DataFrame:
        divisor = scores.divisor(scores.forecasts["row"].to_numpy().astype(int))
        place = pl.col("row") + starts[scores.series[2]]
        return scores.forecasts.join(rounds, on=ROUND, maintain_order="left").select(
            task=pl.col("round").cast(pl.Int64) * sum(sizes.values()) + place,
            loss=MEANS[loss] / divisor,
            # It is scored as the model is, so a quantile model's is no absolute error.
            naive=pl.when(scores.loss == loss).then("persistence") / divisor,
        )

    return [pl.concat(map(of, own)) for own in models.values()]


def _gap_of(worst: Worst | None) -> dict[str, Any]:
    if worst is None:
        return {}
    gap = worst.gap
    return {
        "worst_gap": gap.estimate,
        "low": gap.low,
        "high": gap.high,
        "worst_attribute": gap.attribute,
        "worst_group": gap.group,
        "best_group": gap.reference,
        "worst_geography": gap.keys["geography"],
        "worst_side": worst.side,
    }
