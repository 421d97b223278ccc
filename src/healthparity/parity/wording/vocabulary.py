"""The words that findings and reports share: for verdicts, margins, units and figures."""

from collections.abc import Sequence

from healthparity.parity.measurement import PER_PERSON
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


def unit_factor(unit: str | None) -> int:
    """What a table's values are multiplied by to be read. Those per person are too small."""
    return 100_000 if unit == PER_PERSON else 1


def unit_text(unit: str | None) -> str:
    """The unit that values are read in, after `unit_factor`."""
    return "per 100,000" if unit == PER_PERSON else unit or ""


def with_unit(text: str, unit: str | None) -> str:
    """A figure that is ready to be read, and then its unit if it has one."""
    return f"{text} {unit_text(unit)}" if unit else text


def shown(name: str, value: float | None, unit: str | None = None) -> str:
    """A value of the metric, rounded for reading. Its `unit_text` must stand near it."""
    if value is None:
        return ""
    if not metric(name).percent:
        return number(value * unit_factor(unit))
    # Rounding must not turn "nearly all" into "all".
    return f"{value:.0%}" if 0.02 < value < 0.98 or value in (0, 1) else f"{value:.1%}"


def figure_text(name: str, value: float | None, unit: str | None = None) -> str:
    """A value of a metric. A bias says which way the predictions are wrong."""
    if name == BIAS.name and value:
        return f"{shown(name, abs(value), unit)} too {'high' if value > 0 else 'low'}"
    return shown(name, value, unit)
