"""Tune, fit and recalibrate a model, on training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.encoding import Encoding
from healthparity.patients.study.training.learners import Learner, scores_of
from healthparity.patients.study.training.specs import FeatureSpec
from healthparity.patients.study.training.terms import Features, Linear
from healthparity.patients.study.training.tuning import FOLDS, Rows, tuned
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.stats.calibration_line import platt_line


@dataclass(frozen=True)
class Recipe:
    """All that is needed to train the same model again on other rows."""

    specs: Sequence[FeatureSpec]
    learner: Learner
    # What the class weight is tuned for, or None once the learner is tuned.
    tune: str | None = "f1"
    single_disease: bool = False

    def teaching(self, patients: Patients) -> Bools:
        """The rows to learn from: all, or with `single_disease` those with at most one."""
        return (patients.diseases < 2) | (not self.single_disease)


@dataclass(frozen=True)
class Trained:
    """A fitted model, with its encoding, its recalibration and its tuned recipe."""

    recipe: Recipe
    encoding: Encoding
    fit: Any
    # The intercept and slope that turn its scores into log odds at the training prevalence.
    line: tuple[float, float]
    # The log odds of each training row, from models that did not see it.
    cross_validated: Floats

    def log_odds(self, features: Features) -> Floats:
        """The recalibrated score, at the training prevalence."""
        return self.line[0] + self.line[1] * scores_of(
            self.fit, self.recipe.learner.inputs(self.encoding, features)
        )

    def linear(self, shift: float = 0) -> Linear:
        """Our logistic model in its saved form, recalibrated, with `shift` on the intercept."""
        coefficients = self.line[1] * self.fit
        coefficients[0] += self.line[0] + shift
        return self.encoding.linear(coefficients)


def can_train(recipe: Recipe, patients: Patients) -> bool:
    """Whether every fold leaves a few cases and non-cases to learn from."""
    folds = patients.even_folds(FOLDS, recipe.learner.seed)
    cells = (folds * 2 + patients.case)[recipe.teaching(patients)]
    counts = np.bincount(cells, minlength=2 * FOLDS).reshape(FOLDS, 2)
    return bool((counts.sum(axis=0) - counts).min() >= 4 and len(np.unique(folds)) == FOLDS)


def train(recipe: Recipe, patients: Patients, weights: Floats | None = None) -> Trained:
    """Encode, tune if the recipe asks, fit, and recalibrate. Too few rows are refused.

    `weights` multiply the sampling weights in the fit, and not in the recalibration.
    """
    if not can_train(recipe, patients):
        raise InputError(
            f"The training rows for {quoted(patients.outcome)} are too few to cross-validate: "
            f"that takes {FOLDS} cases and {FOLDS} non-cases, in at least {FOLDS} clusters.",
            "Add data, hold fewer rows out, or leave --single-disease out.",
        )
    encoding = Encoding.fitted(recipe.specs, patients.features, patients.diseases == 0)
    if patients.sample.design.weights is not None:
        encoding = encoding.centred(patients.features, patients.weights)
    learner, case = recipe.learner, patients.case
    worth = recipe.teaching(patients) * patients.weights * (1 if weights is None else weights)
    rows = Rows(
        learner.inputs(encoding, patients.features),
        case,
        worth,
        patients.even_folds(FOLDS, learner.seed),
        encoding.categories(),
    )
    if recipe.tune:
        learner = tuned(learner, rows, recipe.tune)
    fit = rows.fit(learner)
    (held_back,) = rows.cross_validated([learner], fit, standardise=True)
    # A penalty shrinks a fold's model more than the whole one, so their scores differ in scale.
    seen = scores_of(fit, rows.x)
    held_back = seen.mean() + seen.std() * held_back
    # Tuning for AUC and weighting the classes both spoil calibration, so it is fitted afresh. A
    # flexible estimator fits its own rows too well to be calibrated on them.
    line = platt_line(held_back if learner.users_own else seen, case, patients.weights)
    intercept, slope = platt_line(held_back, case, patients.weights)
    return Trained(
        replace(recipe, learner=learner, tune=None),
        encoding,
        fit,
        line,
        intercept + slope * held_back,
    )
