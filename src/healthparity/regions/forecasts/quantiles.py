"""A file's values, put in order of forecast and level, with each repair noted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from healthparity.regions.sources.hub import CDF, PMF, SAMPLE, Submitted
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import batches
from healthparity.stats.losses import quantiles_of_rows

# Levels are held in millionths, which rounds away float noise. A point forecast has no levels.
Levels = tuple[int, ...]
ONE = 1_000_000
Number = TypeVar("Number", bound=np.number)
_OF_SAMPLES = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])


def levels_text(levels: Levels) -> str:
    """The levels as one string, so that a column can be grouped and joined on them."""
    return " ".join(map(str, levels))


def levels_of(text: str) -> Levels:
    """The inverse of `levels_text`."""
    return tuple(map(int, text.split()))


@dataclass(frozen=True)
class Rows:
    """Values in order of forecast and level, with each forecast's start and length."""

    levels: Ints
    values: Floats
    starts: Ints
    counts: Ints


def tidied(submitted: Submitted, *, binned: bool = False) -> tuple[Rows, dict[str, Bools]]:
    """Sorted values, with samples as quantiles and no blanks or repeats, and flags by forecast.

    The rows are those of pmfs and cdfs if `binned`, and otherwise the rest. The flags are for all.
    """
    task, exact, values = submitted.task, submitted.levels, submitted.values
    kinds = submitted.tasks["kind"].to_numpy()
    n, has_bins = len(kinds), (kinds == CDF) | (kinds == PMF)
    names = ("blank", "unpaired", "noisy", "repeated", "conflicting")
    flags = {name: np.zeros(n, dtype=bool) for name in names}
    if not (kept := (task >= 0) & ~np.isnan(values)).all():
        flags["blank"][task[~kept & (task >= 0)]] = True
        task, exact, values = task[kept], exact[kept], values[kept]
    if has_bins.any():
        exact = np.where(has_bins[task], exact / ONE, exact)
    if (kinds == SAMPLE).any():
        drawn = (kinds == SAMPLE)[task]
        once = _without_repeats(task[drawn], exact[drawn], values[drawn], flags)
        which, derived = _quantiles_of_samples(once[0], once[2])
        task = np.append(task[~drawn], np.repeat(which, len(_OF_SAMPLES)))
        exact = np.append(exact[~drawn], np.tile(_OF_SAMPLES.round(6), len(which)))
        values = np.append(values[~drawn], derived)
    levels = np.empty(len(task), dtype=np.int32)
    for block in batches(len(task), 1 << 15):
        levels[block] = rounded = np.rint(exact[block] * ONE)
        flags["noisy"][task[block][rounded / ONE != exact[block]]] = True
    task, levels, values = _without_repeats(task, levels, values, flags)
    if has_bins.any():
        kept = has_bins[task] == binned
        task, levels, values = task[kept], levels[kept], values[kept]
    ends = np.searchsorted(task, np.arange(n + 1, dtype=task.dtype))
    return Rows(levels, values, ends[:-1], np.diff(ends)), flags


def _without_repeats(
    task: Ints, ids: NDArray[Number], values: Floats, flags: dict[str, Bools]
) -> tuple[Ints, NDArray[Number], Floats]:
    """In order of forecast and id, with each id once. An id of NaN repeats no other."""
    new = task[1:] != task[:-1]
    if (task[1:] >= task[:-1]).all() and (new | (ids[1:] > ids[:-1])).all():
        return task, ids, values
    order = pl.DataFrame({"task": task, "id": ids}).select(pl.arg_sort_by("task", "id")).to_series()
    task, ids, values = (column[order.to_numpy()] for column in (task, ids, values))
    again = np.flatnonzero((task[1:] == task[:-1]) & (ids[1:] == ids[:-1])) + 1
    flags["repeated"][task[again]] = True
    flags["conflicting"][task[again][values[again] != values[again - 1]]] = True
    return np.delete(task, again), np.delete(ids, again), np.delete(values, again)


def _quantiles_of_samples(task: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The forecasts, whose rows stand together, and a row of quantiles for each."""
    starts = np.flatnonzero(np.diff(task, prepend=-1))
    counts = np.diff(starts, append=len(task))
    derived = np.empty((len(starts), len(_OF_SAMPLES)))
    for count in np.unique(counts):
        own = np.sort(values[starts[counts == count, None] + np.arange(count)], axis=1)
        derived[counts == count] = quantiles_of_rows(own, _OF_SAMPLES)
    return task[starts], derived


def by_levels(rows: Rows, kinds: Ints) -> Iterator[tuple[Ints, Levels, Floats]]:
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
