"""How a model, with any remedy, does on people who had no part in making it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.special import expit

from healthparity.patients.criteria import Criterion
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.makers import Remedies
from healthparity.patients.study.remedies.remedy import Remedy
from healthparity.patients.study.training.fit import Recipe, Trained, train
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.parallel import parallel_map

T = TypeVar("T")
R = TypeVar("R")

# In log odds. A cut-off that flags nobody is infinite, and could not be averaged.
_SUREST = 30


@dataclass(frozen=True)
class Tried:
    """A remedy as it would be exported, and what its like said of each tested person."""

    remedy: Remedy
    outcome: BinaryOutcome

    @property
    def flagged(self) -> Bools:
        """Its decision for each tested person."""
        assert self.outcome.model.flagged is not None
        return self.outcome.model.flagged


@dataclass(frozen=True)
class _Fold:
    """Some of the tested rows, and the model before any remedy that did not see them."""

    rows: Bools
    test: Patients
    training: Patients
    base: Trained


@dataclass(frozen=True)
class Validation:
    """For one outcome. Encoding, tuning, remedies and cut-offs are all made afresh in each fold."""

    patients: Patients
    # Sets of folds. A person's risk is their mean over the sets, in log odds.
    repeats: Sequence[Ints]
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

        def judge(fold: _Fold) -> tuple[Floats, Floats]:
            own = remedy
            if self.patients.cross_validated:
                maker = Remedies(fold.training, fold.base, self.goal, self.margin, choice.attribute)
                try:
                    own = maker.make(choice.name)
                except InputError:  # On these rows the same steps would have led to no remedy.
                    own = maker.none()
            return own.log_odds(fold.test), own.cuts_for(fold.test).clip(-_SUREST, _SUREST)

        log_odds, cuts = np.zeros((2, len(test)))
        for fold, (scores, cut) in zip(self._folds, self._map(judge, self._folds), strict=True):
            log_odds[fold.rows] += scores / len(self.repeats)
            cuts[fold.rows] += cut / len(self.repeats)
        threshold = float(expit(remedy.cuts[0])) if len(remedy.cuts) == 1 else None
        model = Predictions(
            test.outcome, expit(log_odds), threshold, log_odds >= cuts, probability=True
        )
        return Tried(remedy, BinaryOutcome(test.case, model, self.criterion))

    @cached_property
    def _folds(self) -> list[_Fold]:
        patients = self.patients
        if not patients.cross_validated:
            return [_Fold(patients.test.testing, patients.test, patients.training, self.base)]

        def testing(rows: Bools) -> _Fold:
            training = patients.take(~rows)
            return _Fold(rows, patients.take(rows), training, train(self.recipe, training))

        return self._map(testing, [one == fold for one in self.repeats for fold in np.unique(one)])

    def _map(self, function: Callable[[T], R], folds: Sequence[T]) -> list[R]:
        if self.recipe.learner.users_own:  # It spreads its own fits over processes.
            return list(map(function, folds))
        return parallel_map(function, folds, "Validating")
