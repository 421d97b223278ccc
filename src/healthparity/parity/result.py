"""What every command returns."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import polars as pl

from healthparity.parity.findings import Finding
from healthparity.runtime.options import FilePath
from healthparity.runtime.record import Record, current_record


@dataclass(frozen=True, repr=False)
class Result:
    """The findings of a run, the tables behind them, and how to repeat it.

    Attributes:
        title: What was audited, in a few words.
        findings: Plain sentences, the most important first.
        tables: Every number, as polars frames by name.
        about: Facts about the run, such as the rows used and the margin.
        next_steps: What to do about the findings.
        artifacts: What the run made, such as a model or a threshold rule.
        passed: Whether `require` was met, or None if nothing was required.
        record: The settings, the hashes of the inputs, and every assumption made.
        reports: Where the report has been saved.
    """

    title: str
    findings: list[Finding]
    tables: dict[str, pl.DataFrame]
    about: dict[str, str] = field(default_factory=dict)
    next_steps: list[str] = field(default_factory=list)
    artifacts: dict[str, Any] = field(default_factory=dict)
    passed: bool | None = None
    record: Record = field(default_factory=current_record)
    reports: list[Path] = field(default_factory=list, init=False)

    def verdicts(self) -> Counter[str]:
        """How many judged gaps have each verdict. Of cut-off rules, the saved one counts."""
        gaps = self.tables.get("gaps")
        if gaps is not None and "Saved rule" in self.about:
            gaps = gaps.filter(rule=self.about["Saved rule"])
        return Counter([] if gaps is None else gaps["verdict"].drop_nulls())

    def save(self, folder: FilePath, *, figures: str | None = None) -> Path:
        """Write the report, the tables and the settings, and return the report's path.

        The files appear together or not at all. They replace an earlier result in that folder,
        and nothing else. `figures` is "svg", "png" or "pdf", to write each chart as a file too.
        """
        self.reports.append(_report().save(self, Path(folder).expanduser(), figures))
        return self.reports[-1]

    def __repr__(self) -> str:
        return str(_report().as_text(self))

    def _repr_html_(self) -> str:
        return str(_report().as_notebook_html(self))


def _report() -> ModuleType:
    import healthparity.report

    return healthparity.report
