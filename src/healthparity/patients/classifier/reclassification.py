"""Who gets another decision when a model replaces the first, which is taken to be in use."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.findings import Finding, note, unjudged
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import Figure, Measurement, metrics_table
from healthparity.parity.metrics.decisions import NEWLY_FLAGGED, NO_LONGER_FLAGGED, SELECTION_RATE
from healthparity.parity.verdicts import Family, Gap
from healthparity.parity.wording.gaps import gap_size, in_level, parts_of, the_group
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.classifier.cases_lost import CASES_LOST, NOT_FOR_EQUALITY, cases_lost
from healthparity.patients.outcomes.interface import Measured, Outcome
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.patients.walk import audit_people
from healthparity.runtime.arrays import Bools, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design

_MOVES = {NEWLY_FLAGGED.name: "newly flag", NO_LONGER_FLAGGED.name: "no longer flag"}
_EVERYONE, _MOST_TOLD = "people", 3


def reclassification_analysis(
    models: Sequence[Predictions], case: Bools | None, sample: Sample
) -> Analysis:
    """The table `reclassification`. With no outcome, it is the audit's answer."""
    old, *others = models
    among: dict[str, Bools | slice] = {_EVERYONE: slice(None)}
    among |= {} if case is None else {"cases": case, "non-cases": ~case}
    measurements = []
    for noun, rows in among.items():
        part = sample if isinstance(rows, slice) else sample.take(rows)
        for new in others:
            if old.flagged is None or new.flagged is None:
                continue
            before, after = old.flagged[rows], new.flagged[rows]
            for level in part.levels():
                keys = {"model": new.name, "against": old.name, "among": noun, **level.keys}
                design = part.design.take(level.rows)
                for grouping in level.groupings:
                    groups = grouping.under(design)
                    moves = Confusion.of(before[level.rows], after[level.rows], *groups)
                    estimates = [one.estimate(moves) for one in (NEWLY_FLAGGED, NO_LONGER_FLAGGED)]
                    measurements.append(Measurement(grouping, estimates, list(_MOVES), keys))
    family = Family(measurements, margin="none")

    def write_up(verdicts: Verdicts) -> WriteUp:
        if not measurements:
            return WriteUp()
        overall = {
            (one.keys["model"], one.keys["among"]): one for one in measurements if one.of_everyone
        }
        moved = [
            _over_everyone(one, overall.get((name, "cases")))
            for (name, noun), one in overall.items()
            if noun == _EVERYONE
        ]
        # Cases who lose their flag are the harm, so they come first.
        gaps = dict.fromkeys([*verdicts.over_all_levels[family], *verdicts.of[family]])
        real = sorted(
            (gap for gap in gaps if gap.real),
            key=lambda gap: (
                (gap.keys["among"], gap.metric) != CASES_LOST,
                gap.keys["among"] != _EVERYONE,
                -abs(gap.estimate or 0),
            ),
        )
        uneven = [_uneven(gap, sample.by) for gap in real[:_MOST_TOLD]]
        tables = {"reclassification": metrics_table(measurements)}
        if case is not None:
            lost = cases_lost(measurements, sample.by)
            # A gap that closes as cases are lost must not be read as a fix.
            levelled = any("group" in one.parts for one in lost)
            beyond = any(gap.verdict == "exceeds" for gap in verdicts.counted)
            return WriteUp(
                tables,
                [*lost, *moved, *uneven],
                leading=lost[:1] if levelled or beyond else [],
                caveats=[one.lead for one in lost[:1]],
                next_steps=[NOT_FOR_EQUALITY] if levelled else [],
            )
        return WriteUp(tables, leading=[*moved, *uneven], caveats=[one.lead for one in uneven[:2]])

    return Analysis(write_up, [family])


def _over_everyone(people: Measurement, cases: Measurement | None) -> Finding:
    def moves(measured: Measurement) -> str:
        figures, noun = measured.by_metric(), measured.keys["among"]
        return " and ".join(
            f"{verb} {shown(name, figures[name].estimate)}{'' if i else f' of {noun}'}"
            for i, (name, verb) in enumerate(_MOVES.items())
        )

    keys = people.keys
    lead = f"In place of {quoted(keys['against'])}, {quoted(keys['model'])} would {moves(people)}."
    known = cases and cases.by_metric()[NEWLY_FLAGGED.name].estimate is not None
    rest = f"It would {moves(cases)}." if cases and known else ""
    return note("reclassified", lead, rest, **keys)


def _uneven(gap: Gap, by: Grouping | None) -> Finding:
    where = in_level(by.attribute, gap.keys) if by else ""
    own, theirs = (shown(gap.metric, value) for value in (gap.group_value, gap.reference_value))
    lead = (
        f"{where}{quoted(gap.keys['model'])} would {_MOVES[gap.metric]} {own} of "
        f"{gap.keys['among']} in {the_group(gap.attribute, gap.group)} and {theirs} in "
        f"{the_group(gap.attribute, gap.reference)}: {gap_size(gap)}."
    )
    return note("reclassified-unevenly", lead, **parts_of(gap))


@dataclass(frozen=True)
class _Decisions(Outcome):
    """Who is flagged, where nothing says who should be."""

    flagged: Bools
    judges_parity: bool

    def take(self, rows: Ints | slice) -> Self:
        return replace(self, flagged=self.flagged[rows])

    def measure(self, groupings: Sequence[Grouping], design: Design) -> Iterator[Measured]:
        for grouping in groupings:
            counts = Confusion.of(self.flagged, self.flagged, *grouping.under(design))
            yield Measured([SELECTION_RATE.estimate(counts)])

    def judged(self) -> Collection[str]:
        return [SELECTION_RATE.name] if self.judges_parity else []

    def doubts(self, subject: str, overall: Mapping[str, Figure]) -> list[Finding]:
        return []


def audit_without_outcome(
    models: Sequence[Predictions], sample: Sample, criterion: str | None
) -> Audit:
    """It can never be clear, since nothing shows that either model is right."""
    if criterion not in (None, "demographic-parity"):
        raise InputError(f"--criterion {criterion} needs an outcome.", "Add --outcome.")
    decisions = {
        one.name: _Decisions(one.flagged, criterion is not None)
        for one in models
        if one.flagged is not None
    }
    if len(decisions) < len(models):
        raise InputError("With no outcome, only decisions can be compared.", "Add --threshold.")
    lead = "With no outcome, nothing shows which model is right for any group."
    step = "Add --outcome, to see whether those who move are cases."
    old, *new = decisions
    return audit_people(f"From {old} to {listing(new)}", decisions, sample).also_with(
        reclassification_analysis(models, None, sample),
        Analysis.untested(
            WriteUp(findings=[unjudged("no-outcome", lead, step)], next_steps=[step])
        ),
        Model="; ".join(model.described() for model in models),
    )
