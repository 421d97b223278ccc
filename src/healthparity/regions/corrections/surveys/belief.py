"""Whether each correction can be believed, as tables, findings and a sentence for the summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, WriteUp
from healthparity.parity.findings import Finding, note, warning
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections.apply import apply_correction
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.counts import Counts
from healthparity.regions.sources.surveys import Surveys


@dataclass(frozen=True)
class Belief:
    """What speaks for and against the corrections.

    Attributes:
        sentence: For the summary, on all the methods. It is empty if none corrects.
        against: The warnings that a method cannot be believed. They lead the findings.
    """

    sentence: str = ""
    against: Sequence[Finding] = ()
    notes: Sequence[Finding] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    next_steps: Sequence[str] = ()

    @property
    def analysis(self) -> Analysis:
        """To go first among an audit's analyses."""
        caveats = [self.sentence] if self.against else []
        return Analysis.untested(
            WriteUp(self.tables, self.notes, self.against, caveats, next_steps=self.next_steps)
        )


def belief_in(
    methods: Sequence[Method],
    cohort: Cohort,
    counts: Counts,
    window: slice,
    surveys: Surveys | None,
) -> Belief:
    """Judges each method in hindsight, in every region that it can correct."""
    findings = []
    for method in methods:
        if not method.corrects or method.trend:
            continue
        applied = apply_correction(method, cohort, counts, [], window, "cumulative")
        values = applied.corrected.values
        last = np.arange(len(values)), -1 - np.isfinite(values)[:, ::-1].argmax(axis=1)
        fewer = int((values[last] < 0.9 * applied.history.reported[last]).sum())
        lead = (
            f"The correction {method.name} leaves {fewer:,} of {len(values):,} regions with "
            "fewer cases than were reported."
        )
        kind = warning if 10 * fewer > len(values) else note
        findings.append(kind("implausible-correction", lead, method=method.name))
    against = [one for one in findings if one.verdict == "warning"]
    return Belief((against + findings)[0].lead if findings else "", against)
