"""What a scenario is, and the groups that all of them share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import healthparity as hp

Floats = NDArray[np.float64]

# Group A is the reference, and every gap is planted in group B.
GROUPS = np.array(list("ABCDEFGH"))


def members(sizes: Sequence[int]) -> NDArray[np.str_]:
    return np.repeat(GROUPS[: len(sizes)], sizes)


def cases_and_others(sizes: Sequence[tuple[int, int]]) -> tuple[NDArray[np.str_], NDArray[Any]]:
    """Each row's group and outcome, from each group's numbers of cases and of non-cases."""
    case = np.repeat(np.tile([True, False], len(sizes)), np.ravel(sizes))
    return members([sum(pair) for pair in sizes]), case


@dataclass(frozen=True)
class Gap:
    """Group B's gap in one metric, and its true size in each of the three experiments."""

    metric: str
    fair: float
    at_margin: float
    planted: float
    # What else picks its row from the table of gaps.
    keys: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    audit: str
    title: str
    simulate: Callable[[Generator, float], hp.Result]
    gap: Gap
    runs: int
    # Metrics that truly differ between the groups of the fair model, and so raise no false alarm.
    unequal: Sequence[str] = ()

    @property
    def name(self) -> str:
        return f"{self.audit}: {self.title}"


@dataclass(frozen=True)
class Trial:
    """Something that happens in a share of runs."""

    audit: str
    title: str
    counted: str
    happens: Callable[[Generator], bool]
    runs: int = 500

    @property
    def name(self) -> str:
        return f"{self.audit}: {self.title}"
