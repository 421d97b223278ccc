"""What each metric, criterion and verdict means, in the words that findings and reports use."""

from dataclasses import dataclass
from typing import Literal

from healthparity.parity.rounding import number


@dataclass(frozen=True)
class Metric:
    label: str
    meaning: str
    # What its denominator counts.
    unit: str = "people"
    # Which way is good: up, down, towards its ideal, or neither.
    better: Literal["higher", "lower", "zero", "one"] | None = "higher"
    percent: bool = False
    # How a finding starts, given the two values and the two groups.
    sentence: str = "{label} is {own} for {group} and {theirs} for {reference}"


def _rate(label: str, meaning: str, unit: str, verb: str, *, good: bool = True) -> Metric:
    sentence = verb + " for {group} and {theirs} for {reference}"
    return Metric(label, meaning, unit, "higher" if good else None, True, sentence)


def _error(label: str, meaning: str, unit: str) -> Metric:
    return Metric(label, meaning, unit, "lower")


METRICS = {
    "prevalence": _rate(
        "prevalence", "the share of people who are cases", "people", "{own} are cases", good=False
    ),
    "selection_rate": _rate(
        "selection rate",
        "the share of people who are flagged",
        "people",
        "{subject} flags {own} of people",
        good=False,
    ),
    "sensitivity": _rate(
        "sensitivity",
        "the share of cases that are found",
        "cases",
        "{subject} finds {own} of cases",
    ),
    "specificity": _rate(
        "specificity",
        "the share of non-cases that are cleared",
        "non-cases",
        "{subject} clears {own} of non-cases",
    ),
    "ppv": _rate(
        "PPV",
        "the share of flagged people who are cases",
        "flagged people",
        "{own} of those whom {subject} flags are cases",
    ),
    "npv": _rate(
        "NPV",
        "the share of cleared people who are not cases",
        "cleared people",
        "{own} of those whom {subject} clears are not cases",
    ),
    "accuracy": _rate(
        "accuracy", "the share of decisions that are right", "people", "{subject} is right in {own}"
    ),
    "f1": Metric("F1", "the harmonic mean of sensitivity and PPV", "cases or flagged people"),
    "mcc": Metric("MCC", "the correlation between the decision and the outcome"),
    "auc": Metric(
        "AUC",
        "the chance that a case scores above a non-case; 0.5 is guessing and 1 is perfect",
        sentence="{subject} ranks cases above non-cases with an AUC of {own} for {group} and "
        "{theirs} for {reference}",
    ),
    "brier": _error("Brier score", "the mean squared error of the predicted risk", "people"),
    "observed_expected": Metric(
        "observed over expected",
        "the cases seen for each case predicted; above 1, risk is understated",
        better="one",
        sentence="for each case that {subject} predicts, {own} occur for {group} and {theirs} "
        "for {reference}",
    ),
    "calibration_slope": Metric(
        "calibration slope", "under 1, predicted risks are too extreme", better="one"
    ),
    "net_benefit": Metric(
        "net benefit", "cases found per person, less false alarms weighed at the threshold's odds"
    ),
    "ppv_target": Metric(
        "PPV at the target", "PPV at the target population's prevalence", percent=True
    ),
    "npv_target": Metric(
        "NPV at the target", "NPV at the target population's prevalence", percent=True
    ),
    "number_needed_to_screen": Metric(
        "number needed to screen", "people to screen in the target population for each case found"
    ),
    "consistency": Metric(
        "consistency",
        "how often people get the same decision as those most like them",
        percent=True,
    ),
    "pinball": _error("forecast error", "the pinball loss of the forecast quantiles", "regions"),
    "wis": _error(
        "WIS",
        "the weighted interval score: the error of all a forecast's quantiles together",
        "regions",
    ),
    "dispersion": _error(
        "dispersion", "the part of WIS that is the width of the intervals", "regions"
    ),
    "overprediction": _error(
        "overprediction", "the part of WIS from forecasts that were too high", "regions"
    ),
    "underprediction": _error(
        "underprediction", "the part of WIS from forecasts that were too low", "regions"
    ),
    **{
        f"coverage_{width}": Metric(
            f"{width}% coverage",
            f"how often the {width}% interval held the truth",
            "regions",
            None,
            True,
        )
        for width in (50, 80, 90, 95)
    },
    "completeness": Metric(
        "completeness",
        "the share of the model's own dates and horizons for which a region has a forecast",
        "regions",
        percent=True,
    ),
    "mae": _error("mean absolute error", "how far off a prediction is, on average", "people"),
    "rmse": _error(
        "root mean squared error",
        "like the mean absolute error, with large errors counting more",
        "people",
    ),
    "bias": Metric(
        "bias",
        "the mean of the prediction less the outcome; under 0, predictions are too low",
        better="zero",
    ),
    "need": Metric(
        "need at the same prediction",
        "a group with more need at the same prediction gets too little of whatever the "
        "prediction allots",
        better="lower",
        sentence="at the same prediction from {subject}, mean need is {own} for {group} "
        "and {theirs} "
        "for {reference}",
    ),
    "pinball_truth": _error(
        "error against the truth", "the pinball loss against true infections", "regions"
    ),
    "relative_loss": _error(
        "error over the baseline's", "under 1, the forecast beats the baseline forecast", "regions"
    ),
}

CRITERIA = {
    "equalized-odds": ("sensitivity", "specificity"),
    "equal-opportunity": ("sensitivity",),
    "demographic-parity": ("selection_rate",),
    "predictive-parity": ("ppv",),
    "calibration": ("observed_expected",),
}

TERMS = {
    "gap": "A group's figure against the reference group's, as a difference or a ratio.",
    "points": "Percentage points: 70% is 10 points fewer than 80%.",
    "margin": "The largest gap that counts as tolerable.",
    "95% interval": "The range of gaps that fit the data. The wider it is, the less sure we are.",
}

VERDICTS = {
    "exceeds": "The gap is shown to be larger than the margin.",
    "differs": "There is a gap, but the data cannot say whether it is larger than the margin.",
    "inconclusive": "There are too few data to say either way. This is not evidence of fairness.",
    "within": "The whole 95% interval lies inside the margin.",
}


def metric(name: str) -> Metric:
    return METRICS.get(name) or Metric(name.replace("_", " "), "", better=None)


def criterion_text(criterion: str) -> str:
    equal = " and ".join(metric(name).label for name in CRITERIA[criterion])
    return f"{criterion.replace('-', ' ')}: the same {equal} in every group"


def shown(name: str, value: float | None) -> str:
    """A value of the metric, rounded for reading."""
    if value is None:
        return ""
    if not metric(name).percent:
        return number(value)
    # Rounding must not turn "nearly all" into "all".
    return f"{value:.0%}" if 0.02 < value < 0.98 or value in (0, 1) else f"{value:.1%}"
