"""The patients of one outcome's study, and the folds in which they test its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from healthparity.patients.features import Feature
from healthparity.patients.sample import Sample
from healthparity.patients.splits import Splitter
from healthparity.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Patients:
    """One outcome's rows, with their features, their groups and their folds."""

    outcome: str
    case: Bools
    features: Mapping[str, Feature]
    sample: Sample
    # How many of the study's diseases each patient has.
    diseases: Ints
    # The fold in which each is tested, by a model trained on all others. -1 is never tested.
    folds: Ints
    _drawn: dict[tuple[int, int], Ints] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.case)

    def take(self, rows: Ints | Bools) -> "Patients":
        """These rows only, in the order given, each still in its fold."""
        features = {name: feature.take(rows) for name, feature in self.features.items()}
        taken = self.sample.take(rows), self.diseases[rows], self.folds[rows]
        return Patients(self.outcome, self.case[rows], features, *taken)

    def splitter(self, attribute: int = 0) -> Splitter:
        """For parts that hold their share of each group's cases."""
        place, sample = np.arange(len(self), dtype=float), self.sample
        return Splitter.of(place, self.case, [sample.groupings[attribute]], sample.design)

    def even_folds(self, count: int, seed: int) -> Ints:
        """Those of `splitter`. Several models are trained on the same rows, so they are kept."""
        if (count, seed) not in self._drawn:
            self._drawn[count, seed] = self.splitter().even_folds(count, seed)
        return self._drawn[count, seed]

    @property
    def weights(self) -> Floats:
        """The sampling weights, with a mean of 1."""
        given = self.sample.design.weights
        return np.ones(len(self)) if given is None else given / given.mean()

    @property
    def prevalence(self) -> float:
        """The weighted share of cases."""
        return float(np.average(self.case, weights=self.weights))

    @property
    def testing(self) -> Bools:
        """The rows that the model is judged on."""
        return self.folds >= 0

    @property
    def cross_validated(self) -> bool:
        """Whether everyone is tested in turn, and not one part that is held out."""
        return bool(self.testing.all())

    @cached_property
    def training(self) -> "Patients":
        """The rows that the exported model is fitted to: everyone, unless some are held out."""
        return self if self.cross_validated else self.take(~self.testing)

    @cached_property
    def test(self) -> "Patients":
        """The rows that the model is judged on."""
        return self if self.cross_validated else self.take(self.testing)
