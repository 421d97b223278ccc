"""What each verdict and decision means, in the words that findings and reports use."""

from collections.abc import Sequence

from healthparity.parity.metrics import metric
from healthparity.parity.metrics.continuous import BIAS
from healthparity.parity.verdicts import Gap, Margins
from healthparity.parity.wording.rounding import number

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


DECISIONS = {
    "problem": "A gap is beyond the margin, a floor is missed, or the model or data are in doubt.",
    "trade-off": "The risks are right in each group, and gaps come only from unequal prevalence.",
    "unsettled": "Nothing is shown to be beyond the margin, and not all is shown to be inside it.",
    "clear": "Every judged gap is inside the margin.",
}


def margins_text(margins: Margins, gaps: Sequence[Gap]) -> str:
    """The margins that these gaps were judged by, and who chose them."""
    measures = {gap.measure for gap in gaps}
    whose = {True: "chosen for this audit", False: "the default"}
    parts = []
    if "difference" in measures or not measures:
        parts.append(
            f"a difference of {margins.difference:,.12g} ({whose[margins.own_difference]})"
        )
    if "ratio" in measures:
        span = f"{1 / margins.ratio:.3g} to {margins.ratio:.3g}"
        parts.append(f"a ratio of {span} ({whose[margins.own_ratio]})")
    return "; ".join(parts)


def shown(name: str, value: float | None) -> str:
    """A value of the metric, rounded for reading."""
    if value is None:
        return ""
    if not metric(name).percent:
        return number(value)
    # Rounding must not turn "nearly all" into "all".
    return f"{value:.0%}" if 0.02 < value < 0.98 or value in (0, 1) else f"{value:.1%}"


def figure_text(name: str, value: float | None) -> str:
    """A value of a metric. A bias says which way the predictions are wrong."""
    if name == BIAS.name and value:
        return f"{shown(name, abs(value))} too {'high' if value > 0 else 'low'}"
    return shown(name, value)
