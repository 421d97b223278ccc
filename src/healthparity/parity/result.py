"""What every command returns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.gate import Decision
from healthparity.parity.groups import Keys
from healthparity.parity.measurement import Measurement
from healthparity.runtime.arrays import Floats
from healthparity.runtime.options import FilePath
from healthparity.runtime.record import Record, current_record


@dataclass(frozen=True, eq=False)
class GroupEstimates:
    """One metric in the groups of one attribute, with the covariance between the groups.

    Groups that are withheld, or in which the metric has no standard error, are left out. Where
    `log_scale` is set, the covariance is that of the estimates' logarithms.
    """

    keys: Keys
    attribute: str
    metric: str
    groups: list[str]
    estimate: Floats
    covariance: Floats
    df: Floats
    log_scale: bool

    @classmethod
    def of(cls, measured: Measurement) -> Iterator["GroupEstimates"]:
        """One for each metric that has anything to show."""
        grouping, hidden = measured.grouping, measured.withheld
        for values in measured.estimates:
            shown = np.flatnonzero(
                ~hidden
                & np.isfinite(values.estimate + values.sampling.se + values.sampling.variance)
            )
            if len(shown):
                yield cls(
                    measured.keys,
                    grouping.attribute,
                    values.metric,
                    [grouping.names[group] for group in shown.tolist()],
                    values.estimate[shown],
                    values.sampling.covariance[shown][:, shown],
                    values.sampling.df[shown],
                    values.kind == "amount",
                )


@dataclass(frozen=True, repr=False)
class Result:
    """The answer of a run, the findings and tables behind it, and how to repeat it.

    Attributes:
        title: What was audited, in a few words.
        kind: The command that made it, such as "audit classifier".
        keys: The columns that say what a row of a table is about, such as "model".
        decision: "problem", "trade-off", "unsettled" or "clear".
        summary: The answer, in at most five sentences.
        findings: Plain sentences, the most important first.
        tables: Every number, as polars frames by name.
        estimates: The figures of `metrics`, with their covariance between groups.
        tally: How many of the judged gaps have each verdict.
        about: Facts about the run, such as the rows used and the margin.
        next_steps: What to do about the findings.
        artifacts: What the run made, such as a model or a threshold rule.
        passed: Whether `require` was met, or None if nothing was required.
        gate_notes: What a pass could have missed, or what to make of a failure.
        record: The settings, the hashes of the inputs, and every assumption made.
        reports: Where the report has been saved.
    """

    title: str
    kind: str
    keys: list[str]
    decision: Decision
    summary: str
    findings: list[Finding]
    tables: dict[str, pl.DataFrame]
    estimates: list[GroupEstimates] = field(default_factory=list)
    tally: dict[str, int] = field(default_factory=dict)
    about: dict[str, str] = field(default_factory=dict)
    next_steps: list[str] = field(default_factory=list)
    artifacts: dict[str, Any] = field(default_factory=dict)
    passed: bool | None = None
    gate_notes: list[str] = field(default_factory=list)
    record: Record = field(default_factory=current_record)
    reports: list[Path] = field(default_factory=list, init=False)

    def verdicts(self) -> Counter[str]:
        """How many judged gaps have each verdict. Of cut-off rules, the saved one counts."""
        return Counter(self.tally)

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
