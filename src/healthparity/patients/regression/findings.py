"""What an audit of a device says: the events that it hides come first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from healthparity.parity.audit import Headline, Sentences, Verdicts, WriteUp
from healthparity.parity.findings import Finding, capitalised, caveats_of, note, warning
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics.decisions import SENSITIVITY, SPECIFICITY
from healthparity.parity.verdicts import Family, Gap, gaps_table
from healthparity.parity.wording.gaps import (
    data_steps,
    gap_sentences,
    gap_size,
    gravity,
    in_level,
    needed_sentence,
    parts_of,
    the_group,
    verdict_sentence,
)
from healthparity.parity.wording.vocabulary import VERDICTS, shown
from healthparity.patients.walk import Walk
from healthparity.runtime.errors import quoted

# A device that hides this share of events in everyone is not plainly clear, however evenly.
_MANY_HIDDEN = 0.25


@dataclass(frozen=True)
class DeviceWords:
    """Given what an `event` is, whether there are `several` devices, and the column of `--by`."""

    event: str
    several: bool
    by: str

    def sentences(self, gap: Gap, aside: str = "") -> Sentences:
        """Sensitivity is told as hidden events."""
        subject = self._subject(gap.keys["model"])
        if gap.metric != SENSITIVITY.name:
            return gap_sentences(gap, subject)
        own, theirs = _rest(gap.group_value), _rest(gap.reference_value)
        lead = (
            f"by {gap.attribute}, {subject} hides {own} of true events ({self.event}) in "
            f"{the_group(gap.attribute, gap.group)} against {theirs} in "
            f"{the_group(gap.attribute, gap.reference)}{aside or ':'} "
            f"{gap_size(gap, flipped=True)}."
        )
        return Sentences(lead, f"{verdict_sentence(gap)} {needed_sentence(gap)}")

    def write_up(self, walks: Mapping[str, Walk], depth: Family, verdicts: Verdicts) -> WriteUp:
        """The gravest gap in hidden events leads, with its false alarms and its likely cause."""
        hidden = [
            gap
            for gap in verdicts.counted
            if gap.metric == SENSITIVITY.name and gap.low is not None
        ]
        order = list(VERDICTS)
        hidden.sort(key=lambda gap: (not gap.tested, order.index(str(gap.verdict)), gravity(gap)))
        depths = {gap: one for gap in hidden if (one := self._depth(gap, verdicts.of[depth]))}
        doubts = [
            doubt
            for name, walk in walks.items()
            for doubt in walk.analysis(quoted(name)).write_up(verdicts).findings
            if doubt.blocks
        ]
        overall = [self._overall(name, walk.overall) for name, walk in walks.items()]
        written = WriteUp(
            {"depth_gaps": gaps_table(verdicts.of[depth])} if depth.measurements else {},
            [*doubts, *depths.values()],
            leading=overall,
            caveats=caveats_of([*overall, *depths.values()])[:1],
            next_steps=_steps(verdicts.counted),
        )
        if not hidden:
            return written
        worst, aside = hidden[0], ""
        every = [gap for gaps in verdicts.of.values() for gap in gaps]
        if (alarms := _same(worst, every, SPECIFICITY.name)) and alarms.low is not None:
            own, theirs = _rest(alarms.group_value), _rest(alarms.reference_value)
            # The verdict that follows is not about these, so they must not come last.
            aside = f" (false alarms: {own} against {theirs}), so it hides"
        lead = in_level(self.by, worst.keys) + self.sentences(worst, aside).lead
        lines = [capitalised(lead), verdict_sentence(worst)]
        if worst.of_concern and worst.side > 0:
            harmed = the_group(worst.attribute, worst.reference)
            lines.insert(0, f"More true events are hidden in {harmed}, which is the reference.")
        lines += [depths[worst].lead] if worst in depths else []
        return replace(written, headline=Headline(lines, {}, [worst]))

    def _depth(self, gap: Gap, adjusted: Sequence[Gap]) -> Finding | None:
        """Unequal depth can open a gap for a fair device, or cover one for an unfair device."""
        alike = _same(gap, adjusted, gap.metric)
        if not alike or alike.note or not (gap.of_concern or alike.of_concern):
            return None
        kind, meaning = note, "which leaves open whether depth explains the gap"
        if alike.of_concern and gap.of_concern and alike.side == gap.side:
            meaning = "so depth alone does not explain the gap"
        elif alike.of_concern:
            kind, meaning = warning, "which the plain shares do not show"
        elif alike.verdict == "within" or 2 * abs(alike.estimate or 0) < abs(gap.estimate or 0):
            meaning = "so the gap may come from how deep each group's events are"
        lead = (
            f"{in_level(self.by, gap.keys)}among events of the same depth, the share that "
            f"{self._subject(gap.keys['model'])} hides in {the_group(gap.attribute, gap.group)} "
            f"is {gap_size(alike, flipped=True)}, {meaning}."
        )
        return kind("same-depth", lead, **parts_of(alike))

    def _overall(self, name: str, figures: Mapping[str, Figure]) -> Finding:
        found, cleared = figures[SENSITIVITY.name], figures[SPECIFICITY.name]
        lead = (
            f"over everyone, {self._subject(name)} hides {_rest(found.estimate)} of true events "
            f"({self.event}; 95% interval {_rest(found.high)} to {_rest(found.low)}), and gives a "
            f"false alarm in {_rest(cleared.estimate)} of non-events."
        )
        kind = warning if found.shown_below(1 - _MANY_HIDDEN) else note
        return kind("hidden-events", lead, model=name, sensitivity=found.estimate)

    def _subject(self, name: object) -> str:
        return quoted(name) if self.several else "the device"


def _rest(rate: float | None) -> str:
    return "unknown" if rate is None else shown(SENSITIVITY.name, 1 - rate)


def _same(gap: Gap, among: Sequence[Gap], metric: str) -> Gap | None:
    which = (gap.keys, gap.attribute, gap.group, metric)
    return next((g for g in among if (g.keys, g.attribute, g.group, g.metric) == which), None)


def _steps(gaps: Sequence[Gap]) -> list[str]:
    real, steps = {gap.metric for gap in gaps if gap.of_concern}, []
    if SENSITIVITY.name in real:
        steps.append(
            "Where more events are hidden, do not rule one out on the device alone: confirm "
            "readings near the threshold with the reference method."
        )
    if real:
        steps.append(
            "Check that both measurements were taken together, and in the same way in each group. "
            "If a gap stands at the same true value, tell the maker and test another device."
        )
    steps.append(
        "Decide how many hidden events are tolerable in any group: equal shares can all be too "
        "high. --floor sensitivity=0.9 allows 10%."
    )
    return steps + data_steps(gaps)
