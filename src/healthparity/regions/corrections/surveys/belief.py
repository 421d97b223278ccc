"""Whether each correction can be believed, as tables, findings and a sentence for the summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, WriteUp
from healthparity.parity.findings import Finding, doubt, note
from healthparity.regions.cohort import Cohort
from healthparity.regions.corrections.apply import apply_correction
from healthparity.regions.corrections.methods.method import Method
from healthparity.regions.corrections.surveys.against import against_surveys
from healthparity.regions.corrections.surveys.plausibility import (
    faults_of,
    plausibility_finding,
    plausibility_table,
)
from healthparity.regions.counts import Counts
from healthparity.regions.sources.surveys import Surveys
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import listing

# What each kind of finding says of a method, from the gravest.
_STANDINGS = {
    "implausible-correction": "implausible",
    "survey-contradicted": "contradicted by the surveys",
    "survey-unsettled": "neither supported nor contradicted by the surveys",
    "survey-supported": "supported by the surveys",
    "plausible": "plausible on its face",
    "trend-unchecked": "a trend, which cannot be checked",
}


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
    def further(self) -> str:
        """What to say after the first warning: whom it falls on, or what else was found."""
        if not self.against or self.sentence != self.against[0].lead:
            return self.sentence
        return self.against[1].lead if self.against[1:] else self.against[0].rest

    @property
    def doubts(self) -> list[Finding]:
        """The warnings, as findings that make the decision `problem`."""
        return [doubt(one.code, one.lead, one.rest, **one.parts) for one in self.against]

    @property
    def lines(self) -> list[str]:
        """For an audit's summary: the sentence, and a second fault if there is one."""
        return list(filter(None, [self.sentence, self.further if self.against[1:] else ""]))

    def analysis(self, *, deciding: bool) -> Analysis:
        """To go first among an audit's analyses. The paper's protocol only warns."""
        findings = [*self.doubts, *self.notes] if deciding else self.notes
        caveats = [self.sentence] if self.against else []
        return Analysis.untested(
            WriteUp(self.tables, findings, self.against, caveats, next_steps=self.next_steps)
        )


def belief_in(
    methods: Sequence[Method],
    cohort: Cohort,
    counts: Counts,
    window: slice,
    surveys: Surveys | None,
) -> Belief:
    """Judges each method in hindsight, in every region that it can correct."""
    counting = [method for method in methods if method.corrects and not method.trend]
    # A survey counts the infections before the window too.
    span = slice(0 if surveys else max(window.start - 1, 0), window.stop)
    totals = [(method, _totals(method, cohort, counts, span)) for method in counting]
    tables: dict[str, pl.DataFrame] = {}
    findings: list[Finding] = []
    each = []
    for method, own in totals:
        faults = faults_of(own, counts, cohort.places.population, window)
        each.append(plausibility_table(method.name, faults, cohort.with_overall))
        findings.append(plausibility_finding(each[-1]))
    if each:
        tables["plausibility"] = pl.concat(each)
    if surveys:
        checked, told = against_surveys(surveys, totals, cohort, counts, window)
        tables, findings = tables | checked, findings + told
    findings += [_unchecked_trend(method) for method in methods if method.trend]
    against = [finding for finding in findings if finding.verdict == "warning"]
    return Belief(
        _qualified(_sentence(findings, surveyed=surveys is not None), findings),
        against,
        [finding for finding in findings if finding not in against],
        tables,
        _next_steps(against, methods, surveyed=surveys is not None),
    )


def _totals(method: Method, cohort: Cohort, counts: Counts, span: slice) -> Floats:
    """By region and period. They are NaN before `span`, and where the method gives none."""
    everywhere = replace(cohort, groupings=[])
    applied = apply_correction(method, everywhere, counts, [], span, "cumulative")
    totals = np.full((len(cohort), span.stop), np.nan)
    totals[applied.history.rows, span] = applied.corrected.values
    return totals


def _unchecked_trend(method: Method) -> Finding:
    lead = f"As a trend with no level, {method.name} cannot be checked against counts or surveys."
    return note("trend-unchecked", lead, method=method.name)


def _sentence(findings: Sequence[Finding], *, surveyed: bool) -> str:
    """One method's gravest finding, or where each of several stands."""
    gravest: dict[str, Finding] = {}
    for code in _STANDINGS:
        for finding in (one for one in findings if one.code == code):
            gravest.setdefault(str(finding.parts["method"]), finding)
    if len(gravest) > 1:
        by_standing: dict[str, list[str]] = {}
        for method, finding in gravest.items():
            own = (one for one in findings if one.parts.get("method") == method)
            faults = [one for one in own if one.verdict == "warning"] or [finding]
            standing = " and ".join(_STANDINGS[one.code] for one in faults)
            by_standing.setdefault(standing, []).append(method)
        told = "; ".join(
            f"{listing(names)} {'is' if len(names) == 1 else 'are'} {standing}"
            for standing, names in by_standing.items()
        )
        return f"Of the corrections, {told}{'' if surveyed else ' (no survey was given)'}."
    for method, finding in gravest.items():
        if finding.code == "plausible":
            why = "the surveys cannot check it" if surveyed else "no survey has checked it"
            return f"The correction {method} is plausible on its face, but {why}."
        return finding.lead
    return ""


def _qualified(sentence: str, findings: Sequence[Finding]) -> str:
    """Support from surveys never stands without what they cannot show."""
    limits = [finding.parts["limit"] for finding in findings if "limit" in finding.parts]
    supported = {one.parts["method"] for one in findings if one.code == "survey-supported"}
    supported -= {one.parts["method"] for one in findings if one.verdict == "warning"}
    if limits and supported:
        return f"{sentence[:-1]}, though the surveys {listing(limits)}."
    return sentence


def _next_steps(
    against: Sequence[Finding], methods: Sequence[Method], *, surveyed: bool
) -> list[str]:
    if not against:
        return []
    doubted = listing(dict.fromkeys(finding.parts["method"] for finding in against))
    step = f"Do not compare communities on the counts from {doubted}."
    if not any(method.from_surveys for method in methods):
        step += f" Try --method survey-anchored{'' if surveyed else ' with a --survey'}."
    return [step]
