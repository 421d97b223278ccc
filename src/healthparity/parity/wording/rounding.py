"""Numbers as they are written in findings and reports."""

import math
from collections.abc import Callable


def number(value: float, digits: int = 3) -> str:
    """To about so many significant figures, with an exponent only for a minute number."""
    if abs(value) >= 10**digits - 0.5:
        return f"{value:,.0f}"
    if 0.01 <= abs(value) < 1:
        return f"{value:.{digits}f}"
    if 1e-7 <= abs(value) < 1e-4:
        return f"{value:.{digits - 1 - math.floor(math.log10(abs(value)))}f}"
    return f"{value:#.{digits}g}".rstrip(".") if value else "0"


def alike(*values: float | None) -> Callable[[float], str]:
    """A format that gives these numbers the same decimals, as suits the largest."""
    largest = max(abs(value or 0) for value in values)
    if largest < 1e-4:
        return number
    decimals = max(2 - math.floor(math.log10(largest)) - (largest < 0.1), 0)
    return lambda value: f"{value:,.{decimals}f}"


def plural(count: int, noun: str, nouns: str = "") -> str:
    """A count with its noun."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def p_value(value: float | None) -> str:
    """To three decimals."""
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def interval(low: float | None, high: float | None, text: Callable[[float], str] = number) -> str:
    """In brackets, to follow an estimate."""
    if low is None or high is None:
        return "(with no interval)"
    return f"(95% interval {text(low)} to {text(high)})"


def points(difference: float) -> str:
    """A difference of shares, in percentage points."""
    size = 100 * difference
    return f"{size:.0f}" if abs(size) >= 9.95 else f"{size:.1f}"


def ratio_text(ratio: float | None) -> str:
    """To two decimals, or two figures if it is far from 1."""
    if ratio is None:
        return ""
    return f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio, 2)


def rounded_down(value: float, decimals: int) -> float:
    """The floor at so many decimals. A value that is already round stays as it is."""
    return round(math.floor(value * 10.0**decimals + 1e-9) / 10.0**decimals, decimals)
