"""A way to decide, whichever remedy made it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from healthparity.patients.sample import Sample
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.fit import Trained
from healthparity.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Split:
    """The levels of something, each of which may have a model of its own."""

    # As --group would name it, so that a saved model can find it in new rows.
    spec: str
    names: list[str]
    codes: Callable[[Patients], Ints]


@dataclass(frozen=True)
class Remedy:
    """A way to decide: a model, its cut-offs, and any models for single levels of a split."""

    model: Trained
    # On the log odds: one cut-off, or one for each group of the attribute.
    cuts: Floats
    note: str = ""
    split: Split | None = None
    own_models: Mapping[int, Trained] = field(default_factory=dict)
    # The place of the attribute that it was made for.
    attribute: int = 0

    def log_odds(self, patients: Patients) -> Floats:
        """Each patient's score, from their level's own model where there is one."""
        values = self.model.log_odds(patients.features)
        for level, model in self.own_models.items():
            if self.split and (rows := self.split.codes(patients) == level).any():
                values[rows] = model.log_odds(patients.take(rows).features)
        return values

    def cuts_for(self, patients: Patients) -> Floats:
        """Each patient's cut-off on the log odds, or an array of one if all share it."""
        groups = patients.sample.groupings[self.attribute].codes
        return np.asarray(self.cuts[groups] if len(self.cuts) > 1 else self.cuts)

    def needs(self, sample: Sample) -> list[str]:
        """The attributes that a decision needs."""
        attributes = (grouping.attribute for grouping in sample.groupings)
        by_group = len(self.cuts) > 1
        return [
            name
            for i, name in enumerate(attributes)
            if self.uses(name) or (by_group and i == self.attribute)
        ]

    def uses(self, attribute: str) -> bool:
        """Whether a decision needs that attribute."""
        columns = {column for spec in self.model.recipe.specs for column in spec.columns}
        if self.split:
            columns |= {self.split.spec, self.split.spec.split(":")[0]}
        parts = {attribute, *(part.split(":")[0] for part in attribute.split("+"))}
        return not columns.isdisjoint(parts)
