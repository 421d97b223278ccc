"""Tune, fit and recalibrate a model, on training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from healthparity.parity.groups import FEWEST
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.encoding import Encoding
from healthparity.patients.study.training.learners import Learner, rows_of, scores_of
from healthparity.patients.study.training.specs import FeatureSpec
from healthparity.patients.study.training.terms import Features, Linear
from healthparity.patients.thresholds.search import Goal
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.parallel import parallel_map
from healthparity.stats.auc import overall_auc
from healthparity.stats.calibration import platt_line
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design

FOLDS = 5
# Above 1, AUC gains nothing, and a level with few patients can get an absurd coefficient.
_C_GRID = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
# Powers of the weight that would balance the classes.
_WEIGHT_GRID = (0, 0.25, 0.5, 0.75, 1)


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


@dataclass(frozen=True)
class _Rows:
    """All that a fit needs, so that it can be sent to another process."""

    x: Any
    case: Bools
    weights: Floats
    folds: Ints
    categories: Sequence[Sequence[int]]

    def fit(self, learner: Learner, without_fold: int = -1) -> Any:
        rows = np.flatnonzero((self.folds != without_fold) & (self.weights > 0))
        return learner.fit(
            rows_of(self.x, rows), self.case[rows], self.weights[rows], self.categories
        )

    def cross_validated(
        self, learners: Sequence[Learner], *, standardise: bool = False
    ) -> list[Floats]:
        """With `standardise`, a fold's scores are in units of its model's training scores."""
        tasks = [(learner, fold) for learner in learners for fold in range(FOLDS)]
        score, own = partial(_fold_scores, self, standardise), learners[0].estimator is not None
        done = iter(parallel_map(score, tasks, "Cross-validating", users_code=own))
        scores = np.empty((len(learners), len(self.case)))
        for row in scores:
            for fold in range(FOLDS):
                row[self.folds == fold] = next(done)
        return list(scores)


def _fold_scores(rows: _Rows, standardise: bool, task: tuple[Learner, int]) -> Floats:
    fit, held_back = rows.fit(*task), rows.folds == task[1]
    scores = scores_of(fit, rows_of(rows.x, np.flatnonzero(held_back)))
    if not standardise:
        return scores
    seen = scores_of(fit, rows_of(rows.x, np.flatnonzero(~held_back)))
    return np.asarray((scores - seen.mean()) / (seen.std() or 1))


def can_train(recipe: Recipe, patients: Patients) -> bool:
    """Whether every fold leaves a few cases and non-cases to learn from."""
    folds, teaching = (
        patients.splitter().even_folds(FOLDS, recipe.learner.seed),
        recipe.teaching(patients),
    )
    counts = np.bincount((folds * 2 + patients.case)[teaching], minlength=2 * FOLDS).reshape(
        FOLDS, 2
    )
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
    rows = _Rows(
        learner.inputs(encoding, patients.features),
        case,
        worth,
        patients.splitter().even_folds(FOLDS, learner.seed),
        encoding.categories(),
    )
    if recipe.tune:
        learner = _tuned(learner, rows, recipe.tune)
    fit, (held_back,) = rows.fit(learner), rows.cross_validated([learner], standardise=True)
    # A penalty shrinks a fold's model more than the whole one, so their scores differ in scale.
    seen = scores_of(fit, rows.x)
    held_back = seen.mean() + seen.std() * held_back
    # Tuning for AUC and weighting the classes both spoil calibration, so it is fitted afresh. A
    # flexible estimator fits its own rows too well to be calibrated on them.
    line = platt_line(seen if learner.estimator is None else held_back, case, patients.weights)
    intercept, slope = platt_line(held_back, case, patients.weights)
    return Trained(
        replace(recipe, learner=learner, tune=None),
        encoding,
        fit,
        line,
        intercept + slope * held_back,
    )


def _tuned(learner: Learner, rows: _Rows, target: str) -> Learner:
    """C by cross-validated AUC, and then the class weight by F1 or MCC."""
    if learner.estimator is None:
        # Resampling takes far longer than a fit, and balanced weights ask for about the same C.
        plain = (
            learner
            if learner.imbalance in ("none", "class-weight")
            else balanced(learner, rows.case)
        )
        areas = [
            _mean_auc(scores, rows)
            for scores in rows.cross_validated([replace(plain, c=c) for c in _C_GRID])
        ]
        learner = replace(learner, c=_C_GRID[int(np.argmax(areas))])
    if learner.imbalance != "class-weight":
        return learner
    weighted = [
        replace(learner, case_weight=balanced(learner, rows.case).case_weight ** power)
        for power in _WEIGHT_GRID
    ]
    everyone = np.zeros(len(rows.case), dtype=np.int16)
    counts = (
        Confusion.of(rows.case, scores >= 0, everyone, 1, Design(rows.weights))
        for scores in rows.cross_validated(weighted)
    )
    values = [
        (confusion.f1() if target == "f1" else confusion.mcc()).estimate[0] for confusion in counts
    ]
    return weighted[int(np.argmax(np.nan_to_num(values)))]


def balanced(learner: Learner, case: Bools) -> Learner:
    """With weights that balance the classes, in place of any resampling."""
    return replace(learner, imbalance="class-weight", case_weight=float((~case).sum() / case.sum()))


def _mean_auc(scores: Floats, rows: _Rows) -> float:
    areas = [
        overall_auc(scores[rows.folds == fold], rows.case[rows.folds == fold])
        for fold in range(FOLDS)
    ]
    return float(np.nan_to_num(areas, nan=0.5).mean())


def best_cut(log_odds: Floats, patients: Patients, goal: Goal) -> float:
    """One cut-off for all, lowered if need be for a least sensitivity in every group.

    For calibrated risks, balanced accuracy peaks at the prevalence, and the cost of errors is least
    at odds of 1 to the cost of a miss. A search for the peak would only add noise to those.
    """
    cut = float(-np.log(goal.miss_cost) if goal.miss_cost else logit(patients.prevalence))
    for grouping in patients.sample.with_overall if goal.min_sensitivity else ():
        for cases in (patients.case & (grouping.codes == g) for g in range(grouping.n_groups)):
            if cases.sum() >= FEWEST:
                own, weights = -log_odds[cases], patients.weights[cases]
                last = np.quantile(
                    own, goal.min_sensitivity, weights=weights, method="inverted_cdf"
                )
                cut = min(cut, float(np.floor(-100 * last) / 100))  # No patient's own score.
    return cut
