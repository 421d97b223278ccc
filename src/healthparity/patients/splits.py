"""Splits of a sample that depend neither on the order of its rows nor on any name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import Design
from healthparity.stats.splits import by_contents, folds, held_out


@dataclass(frozen=True)
class Splitter:
    """Draws rows or, if there are any, whole clusters."""

    cells: Ints
    score: Floats
    design: Design
    ties: Sequence[Ints]

    @classmethod
    def of(cls, score: Floats, case: Bools, sample: Sample) -> "Splitter":
        """With groups and clusters numbered by what they hold."""
        design = sample.design
        contents = [score, case, *([] if design.weights is None else [design.weights])]
        first, *others = (by_contents(one.codes, contents) for one in sample.groupings)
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


def split_seeds(seed: int, n_rows: int, most: int, fewest: int) -> list[int]:
    """A seed for each repeat, starting with `seed`. Past 50,000 rows splits differ less, so there
    are fewer.
    """
    count = min(max(most * 50_000 // n_rows, fewest), most)
    return [seed, *np.random.SeedSequence(seed).generate_state(count - 1).tolist()]
