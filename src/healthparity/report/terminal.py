"""The short summary for a terminal."""

from healthparity.parity.findings import Finding
from healthparity.parity.result import Result
from healthparity.runtime.printable import printable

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
