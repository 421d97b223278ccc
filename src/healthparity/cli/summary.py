"""A result, as the command line prints it. Users' text is never read as markup."""

from collections import Counter

from rich.console import Console
from rich.table import Table
from rich.text import Text

from healthparity.parity.result import Result
from healthparity.parity.wording.rounding import plural
from healthparity.report.glance import Glance, glance
from healthparity.report.glance.strips import Mark
from healthparity.report.page import Page
from healthparity.report.terminal import MARKS, untold_findings
from healthparity.runtime.printable import printable

_STYLES = {"exceeds": "bold red", "warning": "bold red", "differs": "yellow", "within": "green"}
_STYLES |= {"below": "bold red", "meets": "green"}


def show_summary(result: Result) -> None:
    """The answer, the groups at a glance, any other warning, and how the gate went."""
    console = Console(markup=False, emoji=False, highlight=False)
    # A log or a pipe gets whole sentences on one line, which can be searched.
    one_line = not console.is_terminal
    console.print(Text(printable(result.title), "bold"))
    console.print(Text(printable(result.summary)), soft_wrap=one_line)
    if groups := glance(Page(result)):
        _show_groups(console, groups)
    for finding in untold_findings(result, drawn=groups is not None):
        line = Text.assemble((finding.verdict, _STYLES.get(finding.verdict, "dim")), ": ")
        console.print(line + printable(finding), soft_wrap=one_line)
    rest = {"finding": len(result.findings), "assumption": len(result.record.assumptions)}
    if counts := [plural(count, noun) for noun, count in rest.items() if count]:
        console.print(f"The report has {' and '.join(counts)}.")
    if result.passed is not None:
        met = "met" if result.passed else f"NOT met{_failing(result)}"
        console.print(
            f"--require {result.record.settings['require']}: {met}.", style="bold", soft_wrap=True
        )
        for sentence in result.gate_notes:
            console.print(Text(printable(sentence)), soft_wrap=one_line)
    closing = (
        f"Report: {result.reports[-1]}"
        if result.reports
        else "Add --out FOLDER to write the report."
    )
    console.print(printable(closing), soft_wrap=True)


def _show_groups(console: Console, groups: Glance) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in ("", *groups.columns):
        table.add_column(Text(printable(heading)), overflow="fold")
    for heading, lines in groups.blocks:
        table.add_row(Text(printable(heading), "bold"))
        for line in lines:
            name = f"  {line.group}{' (reference)' if line.is_reference else ''}"
            table.add_row(Text(printable(name)), *map(_cell, line.marks))
    console.print(table)
    key = [f"{MARKS[verdict]} {verdict}" for verdict in groups.key]
    if others := sum(groups.other_groups.values()):
        key.append(f"({others:,} more in the report)")
    console.print("  ".join(key), style="dim")


def _cell(mark: Mark | None) -> Text:
    if mark is None:
        return Text()
    verdict = mark.verdict or ""
    return Text(f"{mark.text} {MARKS.get(verdict, '')}", _STYLES.get(verdict, ""))


def _failing(result: Result) -> str:
    verdicts = result.verdicts()
    failing = ["exceeds"]
    if result.record.settings["require"] == "within":
        failing += ["differs", "inconclusive"]
    counts = ", ".join(f"{verdict} {verdicts[verdict]}" for verdict in failing if verdicts[verdict])
    parts = [f"of {verdicts.total()} judged gaps: {counts}"] if counts else []
    if (floors := result.tables.get("floors")) is not None:
        missed = Counter(floors.filter(floors["verdict"].is_in(["below", *failing]))["verdict"])
        if counts := ", ".join(f"{verdict} {count}" for verdict, count in missed.items()):
            parts.append(f"of {len(floors)} checks of a floor: {counts}")
    return f" ({'; '.join(parts)})" if parts else ""
