"""Random parts of a sample that do not depend on the order of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from healthparity.runtime.arrays import Bools, Ints
from healthparity.stats.design import Design

Columns = Sequence[NDArray[Any]]


def canonical_order(columns: Columns, ties: Columns = ()) -> Ints:
    """An order that follows from the rows' contents alone. `ties` orders rows that are equal."""
    return np.lexsort([_hashed(ties), _hashed(columns)]) if ties else np.argsort(_hashed(columns))


def _hashed(columns: Columns) -> Ints:
    key = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        # Adding zero turns -0.0 into 0.0. The constant is splitmix64's, which scatters bits well.
        key ^= np.nan_to_num(column + 0.0, nan=-1e300).astype(float, copy=False).view(np.uint64)
        key *= np.uint64(0xBF58476D1CE4E5B9)
        key ^= key >> np.uint64(31)
    return key


def shuffled(columns: Columns, seed: int, ties: Columns = ()) -> Ints:
    """A random order of the rows, which follows from their contents and the seed alone."""
    return np.random.default_rng(seed).permutation(canonical_order(columns, ties))


def held_out(
    share: float, cells: Ints, columns: Columns, design: Design, seed: int, ties: Columns = ()
) -> Bools:
    """About `share` of the rows of every cell or, if there are clusters, of the clusters."""
    if design.clusters is not None:
        clusters, cluster = np.unique(design.clusters, return_inverse=True)
        place = np.random.default_rng(seed).permutation(len(clusters))
        return np.asarray(place[cluster] < round(share * len(clusters)))
    weights = [] if design.weights is None else [design.weights]
    rows = shuffled([cells, *columns, *weights], seed, ties)
    rows = rows[np.argsort(cells[rows], kind="stable")]
    chosen = np.empty(len(rows), dtype=bool)
    chosen[rows] = np.diff(np.floor(np.arange(len(rows) + 1) * share + 0.5)) > 0
    return chosen


def folds(n_folds: int, columns: Columns, design: Design, seed: int, ties: Columns = ()) -> Ints:
    """Each row's fold. A cluster stays whole."""
    if design.clusters is not None:
        clusters, cluster = np.unique(design.clusters, return_inverse=True)
        return np.random.default_rng(seed).permutation(len(clusters))[cluster] % n_folds
    rows = shuffled([*columns, *([] if design.weights is None else [design.weights])], seed, ties)
    fold = np.empty(len(rows), dtype=np.intp)
    fold[rows] = np.arange(len(rows)) % n_folds
    return fold


def by_contents(codes: Ints, columns: Columns, ties: Columns = ()) -> Ints:
    """New codes for the same sets of rows, which follow from their contents and not their names."""
    sums = np.zeros((2, int(codes.max()) + 1), dtype=np.uint64)
    np.add.at(sums[1], codes, _hashed(columns))
    if ties:
        np.add.at(sums[0], codes, _hashed([*columns, *ties]))
    return np.argsort(np.lexsort(sums)).astype(codes.dtype)[codes]
