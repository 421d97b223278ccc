"""What the command line prints. Users' text is never read as markup."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

from healthparity.runtime.printable import printable

if TYPE_CHECKING:
    from healthparity.parity.result import Result
    from healthparity.report.glance import Glance

T = TypeVar("T")
_STYLES = {"exceeds": "bold red", "warning": "bold red", "differs": "yellow", "within": "green"}
_STYLES |= {"below": "bold red", "meets": "green"}


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


class Progress:
    """Shows progress on standard error, where that is a terminal."""

    def __init__(self) -> None:
        self._console = _console(stderr=True)
        self._busy = False
        self._said: set[str] = set()

    def track(self, steps: Iterable[T], label: str, total: int) -> Iterator[T]:
        """With one bar at a time."""
        if self._busy or total < 2 or not self._console.is_terminal:
            yield from steps
            return
        from rich.markup import escape
        from rich.progress import track

        self._busy = True
        try:
            yield from track(steps, escape(label), total, console=self._console, transient=True)
        finally:
            self._busy = False

    def say(self, message: str) -> None:
        """Each message once."""
        if message not in self._said:
            self._said.add(message)
            self._console.print(message, style="dim", soft_wrap=True)


def show_summary(result: "Result") -> None:
    """The answer, the groups at a glance, any other warning, and how the gate went."""
    from healthparity.report.glance import glance
    from healthparity.report.page import Page
    from healthparity.report.terminal import untold_findings

    console = _console()
    console.print(Text(printable(result.title), "bold"))
    # A log or a pipe gets whole sentences on one line, which can be searched.
    console.print(Text(printable(result.summary)), soft_wrap=not console.is_terminal)
    if groups := glance(Page(result)):
        _show_groups(console, groups)
    for finding in untold_findings(result, drawn=groups is not None):
        line = Text.assemble((finding.verdict, _STYLES.get(finding.verdict, "dim")), ": ")
        console.print(line + printable(finding), soft_wrap=not console.is_terminal)
    rest = {"finding": len(result.findings), "assumption": len(result.record.assumptions)}
    if counts := [
        f"{count} {noun}{'s' if count > 1 else ''}" for noun, count in rest.items() if count
    ]:
        console.print(f"The report has {' and '.join(counts)}.")
    if result.passed is not None:
        met = "met" if result.passed else f"NOT met{_failing(result)}"
        console.print(
            f"--require {result.record.settings['require']}: {met}.", style="bold", soft_wrap=True
        )
        for sentence in result.gate_notes:
            console.print(Text(printable(sentence)), soft_wrap=not console.is_terminal)
    closing = (
        f"Report: {result.reports[-1]}"
        if result.reports
        else "Add --out FOLDER to write the report."
    )
    console.print(printable(closing), soft_wrap=True)


def _show_groups(console: Console, groups: "Glance") -> None:
    from healthparity.report.terminal import MARKS

    table = Table(box=None, pad_edge=False)
    for heading in ("", *groups.columns):
        table.add_column(Text(printable(heading)), overflow="fold")
    for heading, lines in groups.blocks:
        table.add_row(Text(printable(heading), "bold"))
        for line in lines:
            cells = (
                Text(f"{mark.text} {MARKS.get(verdict, '')}", _STYLES.get(verdict, ""))
                if mark
                else Text()
                for mark in line.marks
                for verdict in [(mark and mark.verdict) or ""]
            )
            name = f"  {line.group}{' (reference)' if line.is_reference else ''}"
            table.add_row(Text(printable(name)), *cells)
    console.print(table)
    key = [f"{MARKS[verdict]} {verdict}" for verdict in groups.key]
    if others := sum(groups.other_groups.values()):
        key.append(f"({others:,} more in the report)")
    console.print("  ".join(key), style="dim")


def _failing(result: "Result") -> str:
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
