"""Every command that gives a `Result`, by its name on the command line."""

from collections.abc import Callable
from typing import Any

from healthparity.patients.alerts.command import audit_alerts
from healthparity.patients.classifier.command import audit_classifier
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
from healthparity.workflows.pool import pool

_FUNCTIONS: list[Any] = [
    audit_classifier,
    audit_regression,
    audit_alerts,
    audit_multiclass,
    audit_forecasts,
    audit_corrections,
    correct,
    choose_thresholds,
    recalibrate,
    pool,
    study,
    monitor,
    reproduce,
]
COMMANDS: dict[str, Callable[..., Any]] = {
    function.command_name: function for function in _FUNCTIONS
}
