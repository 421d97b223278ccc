"""What the one walk needs to know of a kind of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.groups import Grouping, Keys
from healthparity.parity.measurement import Figure
from healthparity.runtime.arrays import Ints
from healthparity.stats.design import Design
from healthparity.stats.estimates import Estimates
from healthparity.stats.overlap import Statistic


@dataclass(frozen=True)
class Part:
    """The metrics of one part of an outcome, such as a class, with the keys that name it."""

    keys: Keys
    estimates: Sequence[Estimates]
    judged: Collection[str] = ()


@dataclass(frozen=True)
class Measured:
    """The metrics in the groups of one attribute, and any tables of curves that go with them."""

    estimates: Sequence[Estimates]
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    parts: Sequence[Part] = ()


class Outcome(ABC):
    """What happened to each person, beside what one model said of them."""

    # The keys of its parts. They are empty for the metrics of the whole outcome.
    keys: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def take(self, rows: Ints | slice) -> Self:
        """Some of the people."""

    @abstractmethod
    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        """One for each grouping. The first grouping is all these people together."""

    @abstractmethod
    def judged(self) -> Collection[str]:
        """The metrics whose gaps from the reference get a verdict."""

    @abstractmethod
    def doubts(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """Signs that the model tells nothing. Such a model treats all groups alike, so its parity
        is no credit to it. `subject` names it at the start of a sentence.
        """

    def warnings(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        """Signs that a model of some skill still serves everyone badly, each with its `rate`."""
        return []

    def ideals(self) -> Mapping[str, float]:
        """The metrics on which each group is also judged against a value."""
        return {}

    def statistics(self) -> Sequence[Statistic]:
        """The metrics whose gaps can be measured among people who are alike."""
        return []

    def overview(self, subject: str, overall: Mapping[str, Figure]) -> str:
        """A sentence on how good the model is over everyone, or nothing."""
        return ""
