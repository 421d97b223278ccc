"""A file's forecasts become one row of scores each.

Nothing larger is kept, so a hub can be any size.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.metrics.forecasts import COVERAGE
from healthparity.regions.forecasts.baseline import against
from healthparity.regions.forecasts.categories import Binned, binned
from healthparity.regions.forecasts.quantiles import (
    ONE,
    Levels,
    by_levels,
    levels_text,
    tidied,
)
from healthparity.regions.sources.hub import SAMPLE, UNSCORED, Submitted
from healthparity.regions.sources.truth import Truth
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import batches
from healthparity.stats.losses import (
    interval_scores,
    log_score,
    persistence_quantiles,
    ranked_probability_scores,
)

_MEDIAN = ONE // 2
# One outcome that a forecast ruled out would otherwise make its model's mean infinite.
WORST_LOG_SCORE = 10
# Those of a pmf or a cdf. `bin` is the place of the category that came true.
OF_CATEGORIES = ("rps", "log_score", "bin")
SCORES = (
    "wis",
    "dispersion",
    "overprediction",
    "underprediction",
    "error",
    *(f"coverage_{c}" for c in COVERAGE),
    "persistence",
    *OF_CATEGORIES,
)
REPAIRS = {
    "noisy": "quantile levels rounded",
    "repeated": "repeated rows dropped",
    "crossed": "crossed quantiles sorted",
    "blank": "rows with no value dropped",
    "unpaired": "levels with no partner left out",
    "negative": "negative values taken as 0 on the log scale",
    "capped": f"log score held to {WORST_LOG_SCORE}, for an outcome given next to no chance",
}


def score(
    submitted: Submitted,
    tasks: pl.DataFrame,
    truth: Truth,
    only: Mapping[int, Levels] | None = None,
    *,
    log: bool = False,
) -> pl.DataFrame:
    """`only` names the levels to score a forecast on, by its value in the column `series`.

    With `log`, errors are those of log(1 + x). `observed` stays as it was.
    """
    rows, flags = tidied(submitted)
    n, is_point = len(tasks), (tasks["kind"] > SAMPLE).to_numpy()
    observed, last, moves = against(tasks, truth)
    observed = tasks["oracle"].fill_null(pl.Series(observed)).to_numpy(writable=True)
    scores = {
        name: np.full(n, np.nan, np.float32 if name.startswith(("coverage", "bin")) else float)
        for name in SCORES
    }
    flags |= {name: np.zeros(n, dtype=bool) for name in ("negative", "capped")}
    crossed, own_levels, names = np.zeros(n, dtype=bool), np.zeros(n, dtype=int), [""]
    series = tasks["series"].to_numpy() if only else np.zeros(n, dtype=int)
    for members, levels, values in _in_blocks(by_levels(rows, series * 2 + is_point)):
        if (falls := (values[:, 1:] < values[:, :-1]).any(axis=1)).any():
            crossed[members], values = falls, np.sort(values, axis=1)
        paired = (
            ()
            if is_point[members[0]]
            else tuple(level for level in levels if ONE - level in levels)
        )
        flags["unpaired"][members] = 0 < len(paired) < len(levels)
        own_levels[members] = len(names)
        names.append(levels_text(paired) or ("point" if is_point[members[0]] else ""))
        used = [
            level for level in paired if level in (only or {}).get(int(series[members[0]]), paired)
        ]
        if log:
            flags["negative"][members] = (values[:, 0] < 0) | (observed[members] < 0)
        known = observed[members], last[members], moves[members]
        for name, column in _scores(levels, used, values, *known, log=log).items():
            scores[name][members] = column
    problem = np.select(
        [
            (tasks["kind"] == UNSCORED).to_numpy(),
            rows.counts == 0,
            flags.pop("conflicting"),
            (np.array(names) == "")[own_levels],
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
    for block in binned(submitted, tasks, observed.copy()):
        members = block.members
        own_levels[members], problem[members] = len(names), len(reasons)
        names.append(block.levels)
        reasons.append(block.problem)
        # A category that is only named has no number, so its place stands for it.
        number = np.where(np.isnan(observed[members]), block.outcome, observed[members])
        observed[members] = np.where(block.outcome < 0, np.nan, number)
        of_bins, flags["capped"][members] = _scores_of_bins(block)
        for name, column in of_bins.items():
            scores[name][members] = np.where(block.outcome < 0, np.nan, column)
    columns = {"observed": observed, **scores, **flags, "crossed": crossed}
    return tasks.with_columns(
        levels=pl.Series(names, dtype=pl.Categorical).gather(own_levels),
        problem=pl.Series(reasons, dtype=pl.Categorical).gather(problem),
        **{name: pl.Series(column, nan_to_null=True) for name, column in columns.items()},
    )


def _in_blocks(
    groups: Iterator[tuple[Ints, Levels, Floats]],
) -> Iterator[tuple[Ints, Levels, Floats]]:
    """Blocks that fit the processor's cache, with each level's values side by side."""
    for members, levels, values in groups:
        for block in batches(len(members), 4096):
            yield members[block], levels, np.asfortranarray(values[block])


def _scores(
    levels: Levels,
    used: list[int],
    values: Floats,
    observed: Floats,
    last: Floats,
    moves: Floats,
    *,
    log: bool,
) -> dict[str, Floats]:
    def scaled(numbers: Floats) -> Floats:
        # A count under 0 comes from a revision, and has no logarithm.
        return np.log1p(np.maximum(numbers, 0)) if log else numbers

    scores: dict[str, Any] = {}
    values, observed = scaled(values), scaled(observed)
    if _MEDIAN in levels:
        scores["error"] = values[:, levels.index(_MEDIAN)] - observed
    if not used:
        return scores | {"persistence": np.abs(scaled(last) - observed)}
    if len(used) < len(levels):
        values = values[:, [levels.index(level) for level in used]]
    shares = np.array(used) / ONE
    parts = interval_scores(values, observed, shares)
    # Counts and rates cannot be negative, unless a revision has already made the last one so.
    naive = np.maximum(persistence_quantiles(last, moves, shares), np.minimum(last, 0)[:, None])
    scores |= parts | {
        "wis": sum(parts.values(), np.zeros(1)),
        "persistence": sum(interval_scores(scaled(naive), observed, shares).values(), np.zeros(1)),
    }
    for width in COVERAGE:
        if (low := (100 - width) * ONE // 200) in used:
            scores[f"coverage_{width}"] = (values[:, used.index(low)] <= observed) & (
                observed <= values[:, used.index(ONE - low)]
            )
    return scores


def _scores_of_bins(block: Binned) -> tuple[dict[str, Floats], Bools]:
    """With the forecasts whose log score was held down. Categories in no order have no RPS."""
    logs = log_score(block.probabilities, block.outcome)
    scores = {"log_score": np.minimum(logs, WORST_LOG_SCORE), "bin": block.outcome.astype(float)}
    if block.ordered:
        parts = ranked_probability_scores(block.probabilities, block.outcome)
        scores |= parts | {"rps": sum(parts.values(), np.zeros(1))}
    return scores, logs > WORST_LOG_SCORE
