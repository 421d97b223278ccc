"""Splits of a sample that depend neither on the order of its rows nor on any name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.groups import Grouping
from healthparity.patients.features import Feature
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.splits import Columns, by_contents, folds, held_out, shuffled


@dataclass(frozen=True)
class Splitter:
    """Draws rows or, if there are any, whole clusters."""

    cells: Ints
    score: Floats
    design: Design
    ties: Sequence[Ints]

    @classmethod
    def of(
        cls, score: Floats, case: Bools, groupings: Sequence[Grouping], design: Design
    ) -> "Splitter":
        """With groups and clusters numbered by what they hold."""
        contents = [score, case, *([] if design.weights is None else [design.weights])]
        first, *others = (by_contents(one.codes, contents) for one in groupings)
        if design.clusters is not None:
            design = replace(
                design, clusters=by_contents(design.clusters, [*contents, first], others)
            )
        return cls(first * 2 + case, score, design, others)

    def held_out(self, share: float, seed: int) -> Bools:
        """About this share of each group's cases, and of its non-cases."""
        return held_out(share, self.cells, [self.score], self.design, seed, self.ties)

    def folds(self, count: int, seed: int) -> Ints:
        """Each row's fold, of so many, drawn with no regard to the outcome.

        Folds with equal shares of a group's cases would tell each other that group's prevalence.
        """
        return folds(count, [self.score, self.cells], self.design, seed, self.ties)

    def even_folds(self, count: int, seed: int) -> Ints:
        """As `folds`, but each has its share of the cases and of each group."""
        if self.design.clusters is not None:
            return self.folds(count, seed)
        rows = shuffled([self.score, self.cells], seed, self.ties)
        rows = rows[np.lexsort([self.cells[rows], self.cells[rows] % 2])]
        return np.argsort(rows) % count


def contents_of(features: Sequence[Feature], *known: Bools) -> Columns:
    """The rows' values to draw by, in a form that no unit and no level's name changes."""
    ordered: list[Bools | Ints] = list(known)
    named: list[Ints] = []
    for one in features:
        distinct, ranks = np.unique(one.values, return_inverse=True)
        # Two values can as well be written as numbers or as words.
        is_number = one.levels is None and np.count_nonzero(~np.isnan(distinct)) > 2
        if is_number:
            ordered.append(ranks)
        else:
            named.append(ranks)
    return [*ordered, *(by_contents(codes, ordered) for codes in named)]


def split_seeds(seed: int, n_rows: int, most: int, fewest: int) -> list[int]:
    """A seed for each repeat, starting with `seed`. Past 50,000 rows splits differ less, so there
    are fewer.
    """
    count = min(max(most * 50_000 // n_rows, fewest), most)
    return [seed, *np.random.SeedSequence(seed).generate_state(count - 1).tolist()]
