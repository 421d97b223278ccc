"""The short summary for a terminal."""

import re

from healthparity.parity.findings import Finding
from healthparity.parity.result import Result

MARKS = {
    "exceeds": "▲",
    "differs": "◆",
    "inconclusive": "?",
    "within": "✓",
    "below": "▼",
    "meets": "✓",
    "warning": "!",
    "note": "·",
}
_MOST_FINDINGS = 8
# Control characters, and those that reorder text. A terminal would act on them.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With anything that a terminal would act on spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def leading_findings(result: Result) -> tuple[list[Finding], int]:
    """The findings to show, and the number of the rest."""
    return result.findings[:_MOST_FINDINGS], max(len(result.findings) - _MOST_FINDINGS, 0)


def as_text(result: Result) -> str:
    """As Python prints a result."""
    findings, more = leading_findings(result)
    lines = [
        result.title,
        result.summary,
        *(f"  [{finding.verdict}] {finding}" for finding in findings),
    ]
    if more:
        lines.append(f"  ... and {more} more in .findings")
    lines.append(f"Tables: {', '.join(result.tables)}")
    return printable("\n".join(lines))
