"""The models' weighted median, with weights from their past skill."""

from collections import Counter

import numpy as np
import polars as pl

from healthparity.regions.forecasts.remedies.pool import FEWEST_DATES, Pool, Round, places_of
from healthparity.regions.sources.hub import Submitted
from healthparity.regions.sources.truth import Truth
from healthparity.regions.timeline import day_numbers
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import ratio
from healthparity.stats.losses import interval_scores
from healthparity.stats.relative_skill import relative_skill

NAME = "remedy-ensemble"


def ensemble(pool: Pool, truth: Truth, *, log: bool) -> Submitted:
    """For each task that two models or more have forecast, on the day that the last of them did."""
    models, tasks = pool.numbered("model"), pool.numbered("key", "stratum", "end", "horizon")
    origins = day_numbers(pool.tasks["origin"])
    last = np.full(tasks.max() + 1, origins.min())
    np.maximum.at(last, tasks, origins)
    # Each model's latest forecast of each task so far, as a row of the pool.
    latest = np.full((len(last), models.max() + 1), -1)
    rows, made = [np.zeros(0, dtype=int)], [pool.values[:0]]
    for one in pool.rounds(truth):
        latest[tasks[one.now], models[one.now]] = one.now
        due = one.now[origins[one.now] == last[tasks[one.now]]]
        due = due[np.unique(tasks[due], return_index=True)[1]]
        members = latest[tasks[one.now]]
        levels = _usual_levels(pool.values[np.unique(members[members >= 0])])
        members = latest[tasks[due]]
        values = pool.values[members][:, :, levels]
        values[(members < 0) | np.isnan(values).any(axis=2)] = np.nan
        several = np.count_nonzero(~np.isnan(values[:, :, 0]), axis=1) > 1
        current = latest[tasks[one.past], models[one.past]] == one.past
        past = Round(one.now, one.past[current], one.truth[current])
        weights = _weights(pool, past, models, tasks, levels, log=log)
        combined = np.full((np.count_nonzero(several), len(levels)), np.nan)
        combined[:, levels] = np.sort(weighted_median(values[several], weights), axis=1)
        rows.append(due[several])
        made.append(combined)
    return pool.submitted(np.concatenate(rows), pl.lit(NAME), np.concatenate(made))


def _usual_levels(values: Floats) -> Bools:
    """The commonest set, or the smaller of two that are as common, so that more models have it."""
    counts = Counter(map(bytes, ~np.isnan(values)))
    return np.frombuffer(max(counts, key=lambda own: (counts[own], -sum(own), own)), dtype=bool)


def _weights(
    pool: Pool, one: Round, models: Ints, tasks: Ints, levels: Bools, *, log: bool
) -> Floats:
    """One over the square of relative skill. A model with too little of a past has a skill of 1."""
    values, truth = pool.values[one.past][:, levels], one.truth
    if log:
        values, truth = (np.log1p(np.maximum(x, 0)) for x in (values, truth))
    parts = interval_scores(values, truth, pool.shares[levels])
    losses = sum(parts.values(), np.zeros(1)) / pool.people[one.past]
    ends = day_numbers(pool.tasks["end"])[one.past]
    own = [rows[~np.isnan(losses[rows])] for rows in places_of(models[one.past], models.max() + 1)]
    own = [rows if len(np.unique(ends[rows])) >= FEWEST_DATES else rows[:0] for rows in own]
    skills = relative_skill([tasks[one.past[rows]] for rows in own], [losses[rows] for rows in own])
    return np.asarray(1 / np.maximum(skills, 1e-6) ** 2)


def weighted_median(values: Floats, weights: Floats) -> Floats:
    """Over the second of three axes, leaving out NaN.

    Each value stands at the middle of its share of the weight, and the median is interpolated
    between them. So that of two values is their weighted mean.
    """
    order = np.argsort(values, axis=1)
    ranked = np.take_along_axis(values, order, axis=1)
    shares = np.where(np.isnan(ranked), 0, weights[order])
    shares /= shares.sum(axis=1, keepdims=True)
    places = shares.cumsum(axis=1) - shares / 2
    above = np.count_nonzero(places < 0.5, axis=1, keepdims=True).clip(1, values.shape[1] - 1)
    low, high, start, end = (
        np.take_along_axis(x, at, axis=1)[:, 0]
        for x in (ranked, places)
        for at in (above - 1, above)
    )
    return np.asarray(low + (high - low) * ratio(0.5 - start, end - start, 0))
