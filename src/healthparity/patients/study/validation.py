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

        bases = self._bases

        def scored(fold: int) -> tuple[Floats, Floats]:
            rows = self._folds[fold]
            own = self._made_without(rows, bases[fold], choice) if bases else remedy
            part = test.take(rows)
            return own.log_odds(part), own.cuts_for(part).clip(-_SUREST, _SUREST)

        log_odds, cuts = np.zeros((2, len(test)))
        for rows, (scores, cut) in zip(self._folds, self._in_each_fold(scored), strict=True):
            log_odds[rows] += scores / len(self.repeats)
            cuts[rows] += cut / len(self.repeats)
        threshold = float(expit(remedy.cuts[0])) if len(remedy.cuts) == 1 else None
        model = Predictions(
            test.outcome, expit(log_odds), threshold, log_odds >= cuts, probability=True
        )
        return Tried(remedy, BinaryOutcome(test.case, model, self.criterion))

    def _made_without(self, rows: Bools, base: Trained, choice: Choice) -> Remedy:
        maker = Remedies(self.patients.take(~rows), base, self.goal, self.margin, choice.attribute)
        try:
            return maker.make(choice.name)
        except InputError:  # On these rows the same steps would have led to no remedy.
            return maker.none()

    @cached_property
    def _folds(self) -> list[Bools]:
        """Each is some of the tested rows."""
        if not self.patients.cross_validated:
            return [self.patients.test.testing]
        return [folds == fold for folds in self.repeats for fold in np.unique(folds)]

    @cached_property
    def _bases(self) -> list[Trained]:
        """For each fold, the model before any remedy. Held-out rows need none but the exported."""
        if not self.patients.cross_validated:
            return []
        patients, folds = self.patients, self._folds
        return self._in_each_fold(lambda fold: train(self.recipe, patients.take(~folds[fold])))

    def _in_each_fold(self, function: Callable[[int], R]) -> list[R]:
        folds = range(len(self._folds))
        if self.recipe.learner.users_own:  # It spreads its own fits over processes.
            return list(map(function, folds))
        return parallel_map(function, folds, "Validating")
