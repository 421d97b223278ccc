"""Every metric, defined once: its estimator, scale, direction, wording and source."""

from healthparity.parity.metrics import alerts, classes, continuous, decisions, forecasts, scores
from healthparity.parity.metrics.definition import METRICS, Metric, define, metric

__all__ = [
    "METRICS",
    "Metric",
    "alerts",
    "classes",
    "continuous",
    "decisions",
    "define",
    "forecasts",
    "metric",
    "scores",
]
