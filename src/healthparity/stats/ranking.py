"""Scores sorted once within each group and class, for AUC, curves and cut-offs to share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted, in_cell_order, spans
from healthparity.stats.design import Design
from healthparity.stats.sorting import in_order
from healthparity.stats.standing import Standing


@dataclass(frozen=True)
class Ranking:
    """Everything here is in one order: by group, non-cases before cases, then by score."""

    # Where each came from. Sorting is three times as fast without keeping that.
    rows: Ints | None
    scores: Floats
    design: Design
    # Non-cases and cases in each group.
    counts: Ints

    @classmethod
    def of(
        cls,
        score: Floats,
        case: Bools,
        groups: Ints,
        n_groups: int,
        design: Design,
        *,
        keep_rows: bool = False,
    ) -> "Ranking":
        """Sort the scores. `rows` is kept if asked for, or if the design is not simple."""
        cells = groups.astype(np.int8 if n_groups < 64 else np.int16) * 2 + case.view(np.int8)
        counts = counted(cells, 2 * n_groups)
        if design.simple and not keep_rows:
            scores = in_cell_order(cells, 2 * n_groups, score)
            for cell in spans(counts):
                scores[cell].sort()
            return cls(None, scores, design, counts.reshape(-1, 2))
        rows, scores = in_order(score, cells)
        return cls(rows, scores, design.take(rows), counts.reshape(-1, 2))

    @property
    def n_groups(self) -> int:
        """Groups with no rows count too."""
        return len(self.counts)

    @cached_property
    def cells(self) -> Ints:
        """Each sorted score's cell: 2 * group + case."""
        return np.repeat(np.arange(2 * self.n_groups, dtype=np.int16), self.counts.ravel())

    @cached_property
    def standings(self) -> dict[int, Standing]:
        """Of each group that has both cases and non-cases."""
        found = {}
        for group in np.flatnonzero(self.counts.min(axis=1)).tolist():
            others, cases = self.span(group, case=False), self.span(group, case=True)
            weights = self.design.take(others).weights
            found[group] = Standing.of(self.scores[others], self.scores[cases], weights)
        return found

    def only(self, kept: Bools) -> "Ranking":
        """Some of the scores, as a domain of the design."""
        counts = counted(self.cells[kept], self.counts.size).reshape(-1, 2)
        return Ranking(None, self.scores[kept], self.design.take(kept), counts)

    def as_rows(self) -> tuple[Floats, Bools, Ints, int, Design]:
        """The arguments of an estimator of scores, which is faster on rows in this order."""
        case = np.repeat(np.tile([False, True], self.n_groups), self.counts.ravel())
        groups = np.repeat(np.arange(self.n_groups, dtype=np.int16), self.counts.sum(axis=1))
        return self.scores, case, groups, self.n_groups, self.design

    @cached_property
    def _spans(self) -> list[slice]:
        return spans(self.counts.ravel())

    def span(self, group: int, *, case: bool) -> slice:
        """Where one group's cases, or its non-cases, stand in `scores`."""
        return self._spans[2 * group + case]

    def in_row_order(self, values: Floats) -> Floats:
        """Put values that follow `scores` back in the order of the input. This needs `rows`."""
        assert self.rows is not None
        restored = np.empty(len(self.rows))
        restored[self.rows] = values
        return restored

    def reaching(self, group: int, cuts: Floats, values: Floats | None = None) -> Floats:
        """The sum of `values`, or the count, at or above each cut, for non-cases and for cases."""
        sums = []
        for span in (self.span(group, case=False), self.span(group, case=True)):
            below, size = np.searchsorted(self.scores[span], cuts), span.stop - span.start
            if values is None:
                sums.append(size - below)
                continue
            starts = np.unique(below[below < size])
            parts = np.add.reduceat(values[span], starts)[::-1]
            above = np.cumulative_sum(parts, include_initial=True)[::-1]
            sums.append(above[np.searchsorted(starts, below)])
        return np.array(sums, dtype=float)
