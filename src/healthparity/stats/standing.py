"""Where each of a group's cases stands among its non-cases. All areas under curves rest on that."""

from dataclasses import dataclass

import numpy as np

from healthparity.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Standing:
    """For each case, in order of score.

    Attributes:
        below: How many non-cases score lower.
        through: How many score no higher. With no ties, it is `below` itself.
        weight_below: The weight of those who score lower.
        weight_through: The weight of those who score no higher.
        others: How many non-cases there are.
        weight: The weight of them all.
    """

    below: Ints
    through: Ints
    weight_below: Floats | Ints
    weight_through: Floats | Ints
    others: int
    weight: float

    @classmethod
    def of(cls, others: Floats, cases: Floats, weights: Floats | None = None) -> "Standing":
        """From sorted scores, of which neither is empty, and the weights of the non-cases."""
        through = below = others.searchsorted(cases)
        if (tied := others.take(below, mode="clip") == cases).any():
            through = below.copy()
            through[tied] = others.searchsorted(cases[tied], "right")
        if weights is None:
            return cls(below, through, below, through, len(others), len(others))
        running = np.cumulative_sum(weights, include_initial=True)
        return cls(below, through, running[below], running[through], len(others), running[-1])

    def placements(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Of the non-cases and of the cases, given the weights of the cases.

        A tie counts a half, so each case is placed once below its ties and once above them.
        """
        passed = np.arange(len(self.below) + 1.0)
        if weights is not None:
            np.cumsum(weights, out=passed[1:])
        higher = 1 - passed / passed[-1]
        of_others = self.for_each_other(higher)
        if self.through is not self.below:
            of_others += self._repeated(higher, self.through)
            of_others /= 2
        return of_others, (self.weight_below + self.weight_through) / (2 * self.weight)

    def for_each_other(self, values: Floats) -> Floats:
        """`values[k]` for each non-case, where k cases score no higher than it does."""
        return self._repeated(values, self.below)

    def _repeated(self, values: Floats, places: Ints) -> Floats:
        return np.repeat(values, np.diff(places, prepend=0, append=self.others))
