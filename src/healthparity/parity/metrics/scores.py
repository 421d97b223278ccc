"""The metrics of a score, and of a score that is a predicted risk."""

from healthparity.parity.metrics.definition import Metric, define
from healthparity.stats.auc import auc
from healthparity.stats.calibration import (
    brier_score,
    observed_over_expected,
)
from healthparity.stats.calibration_curve import integrated_calibration_index
from healthparity.stats.calibration_line import calibration_intercept, calibration_slope
from healthparity.stats.precision import average_precision

_CALIBRATION = "Van Calster et al. (2019), Calibration: the Achilles heel, BMC Medicine"

AUC = define(
    Metric(
        "auc",
        "AUC",
        "the chance that a case scores above a non-case; 0.5 is guessing and 1 is perfect",
        auc,
        "difference",
        "higher",
        "DeLong, DeLong and Clarke-Pearson (1988), Biometrics",
        sentence="{subject} ranks cases above non-cases with an AUC of {own} for {group} and "
        "{theirs} for {reference}",
    )
)
AVERAGE_PRECISION = define(
    Metric(
        "average_precision",
        "average precision",
        "the mean PPV over the thresholds at which cases are found; guessing gives the prevalence, "
        "so it is higher in a group with more cases",
        average_precision,
        "difference",
        "higher",
        "Boyd, Eng and Page (2013), Area under the precision-recall curve, ECML PKDD",
    )
)
BRIER = define(
    Metric(
        "brier",
        "Brier score",
        "the mean squared error of the predicted risk",
        brier_score,
        "ratio",
        "lower",
        "Brier (1950), Monthly Weather Review",
    )
)
OBSERVED_EXPECTED = define(
    Metric(
        "observed_expected",
        "observed over expected",
        "the cases seen for each case predicted; above 1, risk is understated",
        observed_over_expected,
        "ratio",
        "one",
        _CALIBRATION,
        sentence="for each case that {subject} predicts, {own} occur for {group} and {theirs} "
        "for {reference}",
        faults=("risk is overstated", "risk is understated"),
    )
)
CALIBRATION_SLOPE = define(
    Metric(
        "calibration_slope",
        "calibration slope",
        "under 1, predicted risks are too extreme",
        calibration_slope,
        "difference",
        "one",
        _CALIBRATION,
        faults=("risks are too extreme", "risks vary too little"),
    )
)
CALIBRATION_INTERCEPT = define(
    Metric(
        "calibration_intercept",
        "calibration intercept",
        "the shift in log odds that makes risks right on average; above 0, risk is understated",
        calibration_intercept,
        "difference",
        "zero",
        _CALIBRATION,
    )
)
ICI = define(
    Metric(
        "ici",
        "ICI",
        "the mean distance of the smooth calibration curve from the predicted risk; chance alone "
        "raises it, more so in a smaller group, so it has no interval and groups are not compared",
        integrated_calibration_index,
        "difference",
        "lower",
        "Austin and Steyerberg (2019), The integrated calibration index, Statistics in Medicine",
    )
)
RISK_METRICS = (BRIER, OBSERVED_EXPECTED)
LOG_ODDS_METRICS = (CALIBRATION_INTERCEPT, CALIBRATION_SLOPE, ICI)
