"""A result in plain text: the mark of each verdict, and the findings that are printed."""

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
    "match": "✓",
    "mismatch": "✗",
}
_MOST_FINDINGS, _MOST_UNTOLD = 8, 4


def untold_findings(result: Result, *, drawn: bool) -> list[Finding]:
    """The first findings that the summary does not tell, nor a table of groups if `drawn`."""
    return [
        finding
        for finding in result.findings
        if finding.lead not in result.summary
        and (not drawn or finding.verdict == "warning" or _blocks_unseen(finding))
    ][:_MOST_UNTOLD]


def _blocks_unseen(finding: Finding) -> bool:
    return finding.blocks and finding.code not in ("gap", "miscalibrated", "floor-below")


def as_text(result: Result) -> str:
    """As Python prints a result."""
    findings, more = result.findings[:_MOST_FINDINGS], len(result.findings) - _MOST_FINDINGS
    lines = [
        result.title,
        result.summary,
        *(f"  [{finding.verdict}] {finding}" for finding in findings),
    ]
    if more > 0:
        lines.append(f"  ... and {more} more in .findings")
    lines.append(f"Tables: {', '.join(result.tables)}")
    return printable("\n".join(lines))
