"""What each criterion and verdict means, in the words that findings and reports use."""

from healthparity.parity.metrics import metric
from healthparity.parity.rounding import number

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
