"""Scores sorted once within each group and class, for AUC, curves and cut-offs to share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import in_cell_order
from healthparity.stats.design import Design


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
        rows = in_cell_order(cells, 2 * n_groups)
        ends = np.searchsorted(cells, np.arange(2 * n_groups + 1, dtype=cells.dtype), sorter=rows)
        scores, keep_rows = score.take(rows), keep_rows or not design.simple
        for cell in map(slice, ends[:-1], ends[1:]):
            if keep_rows:
                order = np.argsort(scores[cell])
                rows[cell], scores[cell] = rows[cell][order], scores[cell][order]
            else:
                scores[cell].sort()
        return cls(
            rows if keep_rows else None,
            scores,
            design.take(rows),
            np.diff(ends).reshape(n_groups, 2),
        )

    @property
    def n_groups(self) -> int:
        """Groups with no rows count too."""
        return len(self.counts)

    @cached_property
    def cells(self) -> Ints:
        """Each sorted score's cell: 2 * group + case."""
        return np.repeat(np.arange(2 * self.n_groups, dtype=np.int16), self.counts.ravel())

    @cached_property
    def others_below(self) -> list[Ints]:
        """In each group, how many non-cases score lower than each case."""
        return [
            self.scores[self.span(group, case=False)].searchsorted(
                self.scores[self.span(group, case=True)]
            )
            for group in range(self.n_groups)
        ]

    def as_rows(self) -> tuple[Floats, Bools, Ints, int, Design]:
        """The arguments of an estimator of scores, which is faster on rows in this order."""
        case = np.repeat(np.tile([False, True], self.n_groups), self.counts.ravel())
        groups = np.repeat(np.arange(self.n_groups, dtype=np.int16), self.counts.sum(axis=1))
        return self.scores, case, groups, self.n_groups, self.design

    @cached_property
    def _ends(self) -> Ints:
        return np.append(0, np.cumsum(self.counts))

    def span(self, group: int, *, case: bool) -> slice:
        """Where one group's cases, or its non-cases, stand in `scores`."""
        cell = 2 * group + case
        return slice(self._ends[cell], self._ends[cell + 1])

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
