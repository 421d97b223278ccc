"""Where each of a group's cases stands among its non-cases. All areas under curves rest on that."""

from dataclasses import dataclass

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.stats.blocks import mapped, repeated


@dataclass(frozen=True)
class Standing:
    """For each case, in order of score.

    Attributes:
        below: How many non-cases score lower.
        through: How many score no higher. With no ties, it is `below` itself.
        weight_below: The weight of those who score lower.
        weight_through: The weight of those who score no higher.
        weight: The weight of them all.
    """

    below: Ints
    through: Ints
    weight_below: Floats | Ints
    weight_through: Floats | Ints
    weight: float

    @classmethod
    def of(cls, others: Floats, cases: Floats, weights: Floats | None = None) -> "Standing":
        """From sorted scores, of which neither is empty, and the weights of the non-cases."""
        through = below = others.searchsorted(cases)
        if (tied := others.take(below, mode="clip") == cases).any():
            through = below.copy()
            through[tied] = others.searchsorted(cases[tied], "right")
        if weights is None:
            return cls(below, through, below, through, len(others))
        running = np.zeros(len(weights) + 1)
        np.cumsum(weights, out=running[1:])
        return cls(below, through, running[below], running[through], running[-1])

    def of_cases(self) -> Floats:
        """Each case's share of the non-cases that score lower. A tie counts a half."""
        return mapped(
            lambda below, through: (below + through) / (2 * self.weight),
            self.weight_below,
            self.weight_through,
        )

    def of_others(self, weights: Floats | None, out: Floats) -> Floats:
        """Each non-case's share of the cases, of these weights, that score higher."""
        if weights is None:
            higher = np.linspace(1, 0, len(self.below) + 1)
        else:
            passed = np.cumulative_sum(weights, include_initial=True)
            higher = 1 - passed / passed[-1]
        repeated(higher, self.below, out)
        if self.through is not self.below:
            out += repeated(higher, self.through, np.empty(len(out)))
            out /= 2
        return out
