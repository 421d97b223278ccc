"""How a model, with any remedy, does on people who had no part in making it."""

from collections.abc import Iterator, Sequence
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
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.parallel import parallel_map

# In log odds. A cut-off that flags nobody is infinite, and could not be averaged.
_SUREST = 30


@dataclass(frozen=True)
class Tried:
    """A remedy as it would be exported, and what its like said of each tested person."""

    remedy: Remedy
    outcome: BinaryOutcome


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
        log_odds, cuts = np.zeros((2, len(test)))
        for rows, own in self._in_each_fold(choice, remedy):
            part = test.take(rows)
            log_odds[rows] += own.log_odds(part) / len(self.repeats)
            cuts[rows] += own.cuts_for(part).clip(-_SUREST, _SUREST) / len(self.repeats)
        threshold = float(expit(remedy.cuts[0])) if len(remedy.cuts) == 1 else None
        model = Predictions(
            test.outcome, expit(log_odds), threshold, log_odds >= cuts, probability=True
        )
        return Tried(remedy, BinaryOutcome(test.case, model, self.criterion))

    def _in_each_fold(self, choice: Choice, exported: Remedy) -> Iterator[tuple[Bools, Remedy]]:
        if not self.patients.cross_validated:
            yield self.patients.test.testing, exported
            return
        for rows, base in zip(self._folds, self._bases, strict=True):
            maker = replace(
                self.maker(choice.attribute), training=self.patients.take(~rows), base=base
            )
            try:
                yield rows, maker.make(choice.name)
            except InputError:  # On these rows the same steps would have led to no remedy.
                yield rows, maker.none()

    @cached_property
    def _folds(self) -> list[Bools]:
        return [folds == fold for folds in self.repeats for fold in np.unique(folds)]

    @cached_property
    def _bases(self) -> list[Trained]:
        def without(rows: Bools) -> Trained:
            return train(self.recipe, self.patients.take(~rows))

        # A user's estimator spreads its own fits over processes.
        if self.recipe.learner.estimator is not None:
            return list(map(without, self._folds))
        return parallel_map(without, self._folds, "Validating")
