"""The one walk of every audit of people: each outcome, in each level, by each attribute."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.findings import Finding, caveats_of, note
from healthparity.parity.groups import OVERALL, Keys
from healthparity.parity.measurement import Figure, Measurement, labelled
from healthparity.parity.verdicts import Family
from healthparity.parity.wording.gaps import THE_MODEL, gap_sentences, in_level
from healthparity.patients.outcomes.interface import Outcome
from healthparity.patients.sample import Sample
from healthparity.runtime.errors import quoted


@dataclass(frozen=True)
class Walk:
    """One model's measurements and curves."""

    outcome: Outcome
    sample: Sample
    measurements: Sequence[Measurement]
    tables: Mapping[str, pl.DataFrame]

    @classmethod
    def of(cls, outcome: Outcome, sample: Sample, keys: Keys) -> "Walk":
        """Over everyone, and then within each level of `--by`, whose curves replace everyone's."""
        measurements, judged, ideals = [], outcome.judged(), outcome.ideals()
        curves: dict[str, list[pl.DataFrame]] = {}
        for level in sample.levels():
            own = {**keys, **level.keys}
            each = outcome.take(level.rows).measure(level.groupings, sample.design.take(level.rows))
            for grouping, measured in zip(level.groupings, each, strict=True):
                whole = {**keys, **dict.fromkeys(outcome.keys), **level.keys}
                measurements.append(
                    Measurement(grouping, measured.estimates, judged, whole, ideals=ideals)
                )
                measurements += (
                    Measurement(grouping, part.estimates, part.judged, {**whole, **part.keys})
                    for part in measured.parts
                )
                for name, table in measured.tables.items():
                    if len(table) and (level.keys or not sample.by):
                        curves.setdefault(name, []).append(labelled(table, **own))
        tables = {name: pl.concat(parts, how="diagonal") for name, parts in curves.items()}
        return cls(outcome, sample, measurements, tables)

    @property
    def overall(self) -> dict[str, Figure]:
        """Its figures over everyone."""
        return self.measurements[0].by_metric()

    def analysis(self, subject: str, among: str = "over everyone") -> Analysis:
        """Its curves, its figures over everyone, and any doubt about its use."""

        def write_up(verdicts: Verdicts) -> WriteUp:
            overview = self.outcome.overview(f"{among.capitalize()}, {subject}", self.overall)
            doubts = self.outcome.doubts(subject, self.overall)
            findings = doubts or self._doubts_in_levels(subject, verdicts)
            findings = self._named(findings) or self.warnings(subject)
            findings += [note("overview", overview)] if overview else []
            return WriteUp(self.tables, findings, caveats=caveats_of(findings), overview=overview)

        return Analysis(write_up)

    def warnings(self, subject: str) -> list[Finding]:
        """How it serves everyone badly, unless a doubt says more."""
        doubted = self.outcome.doubts(subject, self.overall)
        return [] if doubted else self._named(self.outcome.warnings(subject, self.overall))

    def _named(self, findings: list[Finding]) -> list[Finding]:
        for finding in findings:
            finding.parts = {**self.measurements[0].keys, **finding.parts}
        return findings

    def _doubts_in_levels(self, subject: str, verdicts: Verdicts) -> list[Finding]:
        """A level that is large enough to have a gap within the margin can show its use too."""
        if self.sample.by is None:
            return []
        settled = [gap.keys for gap in verdicts.counted if gap.verdict == "within"]
        return [
            finding
            for one in self.measurements
            if one.grouping.attribute == OVERALL and one.keys in settled
            if all(one.keys[key] is None for key in self.outcome.keys)
            for finding in self.outcome.doubts(
                in_level(self.sample.by.attribute, one.keys) + subject, one.by_metric()
            )
        ]


def audit_people(title: str, outcomes: Mapping[str, Outcome], sample: Sample) -> Audit:
    """The audit of some models, by name, on one sample. It is ready for `conclude`."""
    walks = {name: Walk.of(one, sample, {"model": name}) for name, one in outcomes.items()}
    subjects = {name: quoted(name) if len(walks) > 1 else THE_MODEL for name in walks}
    return audit_of(title, "model", walks, subjects, [sample.analysis()])


def audit_of(
    title: str,
    key: str,
    walks: Mapping[str, Walk],
    subjects: Mapping[str, str],
    samples: Sequence[Analysis],
) -> Audit:
    """Walks whose tests are one family. Each has its name under `key`, and its sentences have
    their subject. `samples` account for the rows.
    """
    first = next(iter(walks.values()))
    called = {name: quoted(name) if one == THE_MODEL else one for name, one in subjects.items()}
    own = [walk.analysis(called[name]) for name, walk in walks.items()]
    # A summary that tells of one model's gaps must not leave a far worse model looking best.
    weak = [one for name, walk in walks.items() for one in walk.warnings(called[name])]
    if weak and len(walks) > 1:
        worst = min(weak, key=lambda one: float(one.parts["rate"] or 0))
        own.insert(0, Analysis.untested(WriteUp(leading=[worst], caveats=[worst.lead])))
    return Audit(
        title,
        list(first.measurements[0].keys),
        [Family([one for walk in walks.values() for one in walk.measurements], "always")],
        lambda gap: gap_sentences(gap, subjects[str(gap.keys[key])]),
        [*samples, *own],
        first.sample.about,
        first.sample.by,
    )
