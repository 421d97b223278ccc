"""Forecasts of a series from its last three days, at three quantiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.estimators import seeded_clone
from healthparity.runtime.parallel import batches, parallel_map
from healthparity.stats.losses import persistence_quantiles

LEVELS = np.array([0.05, 0.5, 0.95])
MEDIAN = 1
LAGS = 3


@dataclass(frozen=True)
class Task:
    """Learn C[d + lead] from C[d - 1], C[d - 2] and C[d - 3] on the days `train`, for each row."""

    series: Floats
    lead: int
    train: range
    predict: range

    def lags(self, days: range) -> Floats:
        """The values on the `LAGS` days before each day, by row, day and lag, latest first."""
        shifted = [self.series[:, days.start - lag : days.stop - lag] for lag in range(1, LAGS + 1)]
        return np.stack(shifted, axis=2)

    @property
    def targets(self) -> Floats:
        """What each training day should predict: the value `lead` days after it."""
        return self.series[:, self.train.start + self.lead : self.train.stop + self.lead]


@dataclass(frozen=True)
class Forecaster:
    """A named way to forecast quantiles, either built in or the user's estimator."""

    name: str
    # Gives quantiles by row, day and level.
    forecast: Callable[[Task], Floats]
    users_code: bool = False

    def run(self, tasks: Sequence[Task], label: str) -> list[Floats]:
        """One array of quantiles for each task, worked out in parallel batches of rows."""
        size = 25 if self.users_code else 512
        cuts = [batches(len(task.series), size) for task in tasks]
        pieces = [
            Task(task.series[rows], task.lead, task.train, task.predict)
            for task, rows_of_task in zip(tasks, cuts, strict=True)
            for rows in rows_of_task
        ]
        done = iter(parallel_map(self.forecast, pieces, label, users_code=self.users_code))
        return [np.concatenate([next(done) for _ in rows_of_task]) for rows_of_task in cuts]


def quantile_regression(task: Task) -> Floats:
    """Fit each row's quantiles as linear in its lags, and forecast by row, day and level."""
    from healthparity.solvers.quantile import fit_quantiles

    fits = fit_quantiles(task.lags(task.train), np.ascontiguousarray(task.targets), LEVELS.tolist())
    return np.asarray(
        fits[:, None, :, 0] + np.einsum("rdk,rqk->rdq", task.lags(task.predict), fits[:, :, 1:])
    )


def persistence(task: Task) -> Floats:
    """The last value, give or take the changes that were seen over the same lead."""
    moves = task.targets - task.series[:, task.train.start - 1 : task.train.stop - 1]
    spread = persistence_quantiles(np.zeros(len(moves)), moves, LEVELS)
    return np.asarray(task.lags(task.predict)[:, :, :1] + spread[:, None, :])


PERSISTENCE = Forecaster("persistence", persistence)
_BUILT_IN = {
    "quantile-regression": Forecaster("quantile regression", quantile_regression),
    "persistence": PERSISTENCE,
}


def choose_forecaster(given: Any) -> Forecaster:
    """The built-in forecaster of that name, or a wrapper around the user's estimator."""
    if not isinstance(given, str):
        forecast = partial(_with_estimator, given, _quantile_parameter(given))
        return Forecaster(type(given).__name__, forecast, users_code=True)
    if given not in _BUILT_IN:
        raise InputError(
            f"There is no forecaster {quoted(given)}.", suggestion(given, _BUILT_IN, "forecasters")
        )
    return _BUILT_IN[given]


def _quantile_parameter(estimator: Any) -> str:
    """Estimators call it `quantile`, or `alpha` beside a quantile loss, perhaps in a pipeline."""
    settings = (
        estimator.get_params()
        if hasattr(estimator, "get_params") and not isinstance(estimator, type)
        else {}
    )
    for ending in ("quantile", "alpha"):
        for name in settings:
            step = name.removesuffix(ending)
            loss = settings.get(f"{step}loss", settings.get(f"{step}objective", ending))
            if name.rpartition("__")[2] == ending and loss == "quantile":
                return str(name)
    raise InputError(
        f"{type(estimator).__name__} is not set up to predict a quantile.",
        "Use one such as QuantileRegressor(alpha=0) or "
        'HistGradientBoostingRegressor(loss="quantile").',
    )


def _with_estimator(estimator: Any, parameter: str, task: Task) -> Floats:
    rows = zip(task.lags(task.train), task.targets, task.lags(task.predict), strict=True)
    models = [seeded_clone(estimator, 0).set_params(**{parameter: q}) for q in LEVELS.tolist()]
    quantiles = [
        [seeded_clone(model, 0).fit(lags, targets).predict(new) for model in models]
        for lags, targets, new in rows
    ]
    return np.array(quantiles, dtype=float).transpose(0, 2, 1)
