"""Cross-validation within the training rows, and the settings that it chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from healthparity.patients.study.training.learners import Learner, rows_of, scores_of
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.parallel import parallel_map
from healthparity.stats.auc import overall_auc
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design

FOLDS = 5
# Above 1, AUC gains nothing, and a level with few patients can get an absurd coefficient.
_C_GRID = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
# Powers of the weight that would balance the classes.
_WEIGHT_GRID = (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True)
class Rows:
    """All that a fit needs, so that it can be sent to another process."""

    x: Any
    case: Bools
    weights: Floats
    folds: Ints
    categories: Sequence[Sequence[int]]

    def fit(self, learner: Learner, without_fold: int = -1) -> Any:
        """To the rows that have any weight."""
        rows = np.flatnonzero((self.folds != without_fold) & (self.weights > 0))
        x = self.x if len(rows) == len(self.case) else rows_of(self.x, rows)
        return learner.fit(x, self.case[rows], self.weights[rows], self.categories)

    def cross_validated(
        self, learners: Sequence[Learner], near: Any = None, *, standardise: bool = False
    ) -> list[Floats]:
        """Each learner's scores. `near` is a fit to all the rows, if there is one.

        With `standardise`, a fold's scores are in units of its model's training scores.
        """
        held = [self.folds == fold for fold in range(FOLDS)]
        if learners[0].users_own or learners[0].resamples:
            tasks = [(learner, fold) for learner in learners for fold in range(FOLDS)]
            score, own = partial(self._fit_and_score, standardise), learners[0].users_own
            parts = parallel_map(score, tasks, "Cross-validating", users_code=own)
        else:
            parts, weights = [], self.weights * ~np.array(held)
            for learner in learners:
                fits = learner.coefficients(self.x, self.case, weights, start=near)
                parts += map(partial(self._held_back, standardise=standardise), fits, held)
                near = fits.mean(axis=0)
        scores = np.empty((len(learners), len(self.case)))
        for i, part in enumerate(parts):
            scores[i // FOLDS][held[i % FOLDS]] = part
        return list(scores)

    def _fit_and_score(self, standardise: bool, task: tuple[Learner, int]) -> Floats:
        return self._held_back(self.fit(*task), self.folds == task[1], standardise=standardise)

    def _held_back(self, fit: Any, held: Bools, *, standardise: bool) -> Floats:
        if standardise or isinstance(fit, np.ndarray):
            scores = scores_of(fit, self.x)
            seen = scores[~held]
            return (scores[held] - seen.mean()) / (seen.std() or 1) if standardise else scores[held]
        return scores_of(fit, rows_of(self.x, np.flatnonzero(held)))


def tuned(learner: Learner, rows: Rows, target: str) -> Learner:
    """C by cross-validated AUC, and then the class weight by F1 or MCC."""
    balanced = learner.balanced(rows.case)
    if not learner.users_own:
        # Resampling takes far longer than a fit, and balanced weights ask for about the same C.
        grid = [replace(balanced if learner.resamples else learner, c=c) for c in _C_GRID]
        areas = [_mean_auc(scores, rows) for scores in rows.cross_validated(grid)]
        learner = replace(learner, c=_C_GRID[int(np.argmax(areas))])
    if learner.imbalance != "class-weight":
        return learner
    grid = [replace(learner, case_weight=balanced.case_weight**power) for power in _WEIGHT_GRID]
    everyone = np.zeros(len(rows.case), dtype=np.int16)
    counts = (
        Confusion.of(rows.case, scores >= 0, everyone, 1, Design(rows.weights))
        for scores in rows.cross_validated(grid)
    )
    values = [(one.f1() if target == "f1" else one.mcc()).estimate[0] for one in counts]
    return grid[int(np.argmax(np.nan_to_num(values)))]


def _mean_auc(scores: Floats, rows: Rows) -> float:
    held = (rows.folds == fold for fold in range(FOLDS))
    areas = [overall_auc(scores[own], rows.case[own]) for own in held]
    return float(np.nan_to_num(areas, nan=0.5).mean())
