"""A file's values, put in order of forecast and level, with each repair noted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from healthparity.regions.sources.hub import SAMPLE, Submitted
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import batches
from healthparity.stats.losses import quantiles_of_rows

# Levels are held in millionths, which rounds away float noise. A point forecast has no levels.
Levels = tuple[int, ...]
ONE = 1_000_000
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


def tidied(submitted: Submitted) -> tuple[Rows, dict[str, Bools]]:
    """Sorted values, with samples as quantiles and no blanks or repeats, and flags by forecast."""
    task = submitted.task
    exact = submitted.levels
    values = submitted.values
    n = len(submitted.tasks)
    flags = {"blank": np.zeros(n, dtype=bool), "unpaired": np.zeros(n, dtype=bool)}
    if not (kept := (task >= 0) & ~np.isnan(values)).all():
        flags["blank"][task[~kept & (task >= 0)]] = True
        task, exact, values = task[kept], exact[kept], values[kept]
    if (sampled := (submitted.tasks["kind"] == SAMPLE).to_numpy()).any():
        drawn = sampled[task]
        which, starts, counts = np.unique(
            np.sort(task[drawn]), return_index=True, return_counts=True
        )
        ordered = values[drawn][np.lexsort([values[drawn], task[drawn]])]
        derived = np.empty((len(which), len(_OF_SAMPLES)))
        for count in np.unique(counts):
            derived[counts == count] = quantiles_of_rows(
                ordered[starts[counts == count, None] + np.arange(count)], _OF_SAMPLES
            )
        task = np.append(task[~drawn], np.repeat(which, len(_OF_SAMPLES)))
        exact = np.append(exact[~drawn], np.tile(_OF_SAMPLES.round(6), len(which)))
        values = np.append(values[~drawn], derived)
    levels, flags["noisy"] = np.empty(len(task), dtype=np.int32), np.zeros(n, dtype=bool)
    for block in batches(len(task), 1 << 15):
        levels[block] = rounded = np.rint(exact[block] * ONE)
        flags["noisy"][task[block][rounded / ONE != exact[block]]] = True
    new = task[1:] != task[:-1]
    repeated = conflicting = np.zeros(0, dtype=int)
    if not ((task[1:] >= task[:-1]).all() and (new | (levels[1:] > levels[:-1])).all()):
        order = np.argsort(task.astype(np.int64) * 2 * ONE + levels)
        task, levels, values = task[order], levels[order], values[order]
        again = np.flatnonzero((task[1:] == task[:-1]) & (levels[1:] == levels[:-1])) + 1
        repeated, conflicting = task[again], task[again][values[again] != values[again - 1]]
        task = np.delete(task, again)
        levels = np.delete(levels, again)
        values = np.delete(values, again)
    flags |= {
        name: np.bincount(hit, minlength=n) > 0
        for name, hit in (("repeated", repeated), ("conflicting", conflicting))
    }
    ends = np.searchsorted(task, np.arange(n + 1, dtype=task.dtype))
    return Rows(levels, values, ends[:-1], np.diff(ends)), flags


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
