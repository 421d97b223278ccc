"""How a model, with any remedy, does on people who had no part in making it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from healthparity.patients.criteria import Criterion
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.makers import Remedies, Remedy
from healthparity.patients.study.training.fit import Recipe, Trained, train
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError
from healthparity.runtime.parallel import parallel_map


@dataclass(frozen=True)
class Tried:
    """A remedy as it would be exported, and what its like said of each tested person."""

    remedy: Remedy
    outcome: BinaryOutcome


@dataclass(frozen=True)
class Validation:
    """For one outcome. Encoding, tuning, remedies and cut-offs are all made afresh in each fold."""

    patients: Patients
    recipe: Recipe
    goal: Goal
    criterion: Criterion
    margin: float
    _tried: dict[Choice, Tried] = field(default_factory=dict)

    @cached_property
    def base(self) -> Trained:
        """The model before any remedy, as it would be exported."""
        return train(self.recipe, self.patients.training)

    def maker(self, attribute: int) -> Remedies:
        """Of the remedies that would be exported."""
        return Remedies(self.patients.training, self.base, self.goal, self.margin, attribute)

    def tried(self, choice: Choice) -> Tried:
        """Raises `InputError` if the remedy cannot be made. Its risks are for the sample."""
        if choice not in self._tried:
            self._tried[choice] = self._try(choice)
        return self._tried[choice]

    def _try(self, choice: Choice) -> Tried:
        test, remedy = self.patients.test, self.maker(choice.attribute).make(choice.name)
        log_odds, flagged = np.empty(len(test)), np.empty(len(test), dtype=bool)
        for rows, own in self._in_each_fold(choice, remedy):
            part = test.take(rows)
            log_odds[rows] = own.log_odds(part)
            flagged[rows] = log_odds[rows] >= own.cuts_for(part)
        threshold = float(expit(remedy.cuts[0])) if len(remedy.cuts) == 1 else None
        model = Predictions(test.outcome, expit(log_odds), threshold, flagged, probability=True)
        return Tried(remedy, BinaryOutcome(test.case, model, self.criterion))

    def _in_each_fold(self, choice: Choice, exported: Remedy) -> Iterator[tuple[Bools, Remedy]]:
        if not self.patients.cross_validated:
            yield self.patients.test.testing, exported
            return
        for fold, base in self._bases.items():
            rows = self.patients.folds == fold
            maker = replace(
                self.maker(choice.attribute), training=self.patients.take(~rows), base=base
            )
            try:
                yield rows, maker.make(choice.name)
            except InputError:  # On these rows the same steps would have led to no remedy.
                yield rows, maker.none()

    @cached_property
    def _bases(self) -> dict[int, Trained]:
        patients, folds = self.patients, np.unique(self.patients.folds).tolist()

        def without(fold: int) -> Trained:
            return train(self.recipe, patients.take(patients.folds != fold))

        # A user's estimator spreads its own fits over processes.
        if self.recipe.learner.estimator is not None:
            return {fold: without(fold) for fold in folds}
        return dict(zip(folds, parallel_map(without, folds, "Validating"), strict=True))
