"""Forecasts of a series from its recent past or its earlier years, at three quantiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from healthparity.regions.corrections.backtest.pooled import Peers, pooled_quantiles
from healthparity.regions.seasons import seasonal_forecast, seasonal_lags
from healthparity.regions.timeline import WEEK, YEAR, periods_in
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.estimators import seeded_clone
from healthparity.runtime.parallel import batches, parallel_map
from healthparity.stats.losses import persistence_quantiles
from healthparity.tables.periods import Step

LEVELS = np.array([0.05, 0.5, 0.95])
MEDIAN = 1
LAGS = 3


@dataclass(frozen=True)
class Task:
    """Learn C[d + lead] from C[d - 1], C[d - 2] and C[d - 3] in the periods `train`, by row."""

    series: Floats
    lead: int
    train: range
    predict: range
    step: Step = "day"
    peers: Peers | None = None

    def lags(self, of: range) -> Floats:
        """The `LAGS` values before each period, by row, period and lag, latest first."""
        shifted = [self.series[:, of.start - lag : of.stop - lag] for lag in range(1, LAGS + 1)]
        return np.stack(shifted, axis=2)

    @property
    def targets(self) -> Floats:
        """What each training period should predict: the value `lead` periods after it."""
        return self.series[:, self.train.start + self.lead : self.train.stop + self.lead]

    @property
    def moves(self) -> Floats:
        """How far each training target lay from the last value known."""
        return self.targets - self.series[:, self.train.start - 1 : self.train.stop - 1]


@dataclass(frozen=True)
class Forecaster:
    """A named way to forecast quantiles, either built in or the user's estimator."""

    name: str
    # Gives quantiles by row, period and level.
    forecast: Callable[[Task], Floats]
    users_code: bool = False
    # The days of history without which it has no forecast.
    looks_back: float = 0
    # Whether it learns from all the rows at once.
    pooled: bool = False

    def run(self, tasks: Sequence[Task], label: str) -> list[Floats]:
        """One array of quantiles for each task, worked out in parallel batches of rows."""
        size = 25 if self.users_code else 512
        cuts = [[slice(None)] if self.pooled else batches(len(task.series), size) for task in tasks]
        pieces = [
            replace(task, series=task.series[rows])
            for task, rows_of_task in zip(tasks, cuts, strict=True)
            for rows in rows_of_task
        ]
        done = iter(parallel_map(self.forecast, pieces, label, users_code=self.users_code))
        return [np.concatenate([next(done) for _ in rows_of_task]) for rows_of_task in cuts]


def quantile_regression(task: Task) -> Floats:
    """Fit each row's quantiles as linear in its lags, and forecast by row, period and level."""
    from healthparity.solvers.quantile import fit_quantiles

    fits = fit_quantiles(task.lags(task.train), np.ascontiguousarray(task.targets), LEVELS.tolist())
    lags = task.lags(task.predict)
    quantiles = fits[:, None, :, 0] + np.einsum("rdk,rqk->rdq", lags, fits[:, :, 1:])
    if task.step == "day":
        return np.asarray(quantiles)
    # Weeks and months give so few examples that a fit can run wild, to more cases than people.
    last, largest = lags[:, :, :1], np.abs(task.moves).max(axis=1)[:, None, None]
    return np.sort(np.clip(quantiles, last - largest, last + largest), axis=2)


def persistence(task: Task) -> Floats:
    """The last value, give or take the changes that were seen over the same lead."""
    spread = persistence_quantiles(np.zeros(len(task.series)), task.moves, LEVELS)
    return np.asarray(task.lags(task.predict)[:, :, :1] + spread[:, None, :])


def pooled(task: Task) -> Floats:
    """One regression of growth for all the rows, for the period after the series ends."""
    assert task.peers is not None
    stride, fallback = periods_in(WEEK, task.step), persistence(task)[:, 0]
    quantiles = pooled_quantiles(task.series, task.lead + 1, stride, task.peers, LEVELS, fallback)
    return quantiles[:, None]


def seasonal(task: Task) -> Floats:
    """The median of the same time in earlier years, give or take the values around those times."""
    origins, lags = np.array(task.predict)[:, None, None], seasonal_lags(task.step)
    past = origins + task.lead - lags
    known = (past >= 0) & (past < origins)
    if not known[:, :, 0].any(axis=1).all():
        raise InputError(
            "The seasonal forecaster needs a year of counts before each forecast.",
            "Give earlier counts, raise --train-days, or choose another --forecaster.",
        )
    values = np.where(known, task.series[:, np.where(known, past, 0)], np.nan)
    quantiles = persistence_quantiles(*seasonal_forecast(values.reshape(-1, *lags.shape)), LEVELS)
    # Counts cannot be negative. A trend can, and then it has been before.
    least = np.minimum(np.nanmin(values, axis=(2, 3)), 0)[:, :, None]
    return np.asarray(np.maximum(quantiles.reshape(*values.shape[:2], -1), least))


PERSISTENCE = Forecaster("persistence", persistence)
_BUILT_IN = {
    "pooled": Forecaster("pooled forecaster", pooled, pooled=True),
    "quantile-regression": Forecaster("quantile regression", quantile_regression),
    "persistence": PERSISTENCE,
    "seasonal": Forecaster("seasonal baseline", seasonal, looks_back=YEAR),
}


def choose_forecaster(given: Any, *, realtime: bool = False) -> Forecaster:
    """The built-in forecaster of that name, or a wrapper around the user's estimator."""
    if given is None:
        given = "pooled" if realtime else "quantile-regression"
    if not isinstance(given, str):
        forecast = partial(_with_estimator, given, _quantile_parameter(given))
        return Forecaster(type(given).__name__, forecast, users_code=True)
    if given not in _BUILT_IN:
        raise InputError(
            f"There is no forecaster {quoted(given)}.", suggestion(given, _BUILT_IN, "forecasters")
        )
    if _BUILT_IN[given].pooled and not realtime:
        raise InputError(
            "The pooled forecaster is fitted again at each origin, which the paper's protocol "
            "does not do.",
            "Leave out --protocol paper, or choose another --forecaster.",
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
