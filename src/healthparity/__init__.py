"""Does a health model serve every group equally well, and if not, what would fix it?

Each command of the `healthparity` program is one function here, and returns a `Result`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from healthparity.patients.alerts.command import audit_alerts
from healthparity.patients.classifier.command import audit_classifier
from healthparity.patients.load import load_model
from healthparity.patients.monitor.command import monitor
from healthparity.patients.multiclass.command import audit_multiclass
from healthparity.patients.recalibrate.command import recalibrate
from healthparity.patients.regression.command import audit_regression
from healthparity.patients.study.command import study
from healthparity.patients.thresholds.command import choose_thresholds
from healthparity.regions.corrections.command import audit_corrections
from healthparity.regions.corrections.correct import correct
from healthparity.regions.forecasts.command import audit_forecasts
from healthparity.regions.paper.command import reproduce
from healthparity.runtime.errors import HealthparityError, InputError
from healthparity.runtime.version import VERSION
from healthparity.workflows.pool import pool
from healthparity.workflows.run import run

if TYPE_CHECKING:
    from healthparity.parity.result import Result
    from healthparity.patients.scikit_learn.estimators import PrevalenceShift, ThresholdClassifier
    from healthparity.patients.scikit_learn.scorer import fairness_scorer
    from healthparity.regions.simulate import simulate_epidemic
    from healthparity.report.loading import load_result

__version__ = VERSION
__all__ = [
    "HealthparityError",
    "InputError",
    "PrevalenceShift",
    "Result",
    "ThresholdClassifier",
    "audit_alerts",
    "audit_classifier",
    "audit_corrections",
    "audit_forecasts",
    "audit_multiclass",
    "audit_regression",
    "choose_thresholds",
    "correct",
    "fairness_scorer",
    "load_model",
    "load_result",
    "monitor",
    "pool",
    "recalibrate",
    "reproduce",
    "run",
    "simulate_epidemic",
    "study",
]

# These need polars or scikit-learn, which the command line should not wait for.
_ON_FIRST_USE = {
    "PrevalenceShift": "patients.scikit_learn.estimators",
    "Result": "parity.result",
    "ThresholdClassifier": "patients.scikit_learn.estimators",
    "fairness_scorer": "patients.scikit_learn.scorer",
    "load_result": "report.loading",
    "simulate_epidemic": "regions.simulate",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
