"""What an audit of alerts says beside its gaps: the burden, and what could mislead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.findings import Finding, caveats_of, doubt, note, warning
from healthparity.parity.groups import BY, OVERALL, Keys
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.alerts import MEAN_LEAD_TIME, SCORES_PER_CASE, SCORES_PER_NON_CASE
from healthparity.parity.verdicts import Gap, Margins
from healthparity.parity.wording.gaps import (
    data_steps,
    parts_of,
    sign_off_steps,
    the_group,
)
from healthparity.parity.wording.rounding import number, plural
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.alerts.alarm import Alarm
from healthparity.patients.outcomes.alerts import AlertOutcome
from healthparity.runtime.errors import listing, quoted

# For each count of scores: what it is a chance of, and the gaps that it bears on.
_CHANCES = {
    SCORES_PER_NON_CASE.name: ("a false alarm", ("specificity", "auc")),
    SCORES_PER_CASE.name: ("an early alert", ("sensitivity", "auc", MEAN_LEAD_TIME.name)),
}
_UNEQUAL = 1.1


def unit_of(column: str, in_hours: bool) -> str:
    """What follows a length of time. For numbers, only a heading can say what they count."""
    named = "hour" if in_hours else column.lower().removesuffix("s")
    return f"{named}s" if named in ("minute", "hour", "day") else f"units of {quoted(column)}"


@dataclass(frozen=True)
class Account:
    """What was read, and what the alarm did with it.

    Attributes:
        alarm: Its settings.
        outcome: The encounters that are used.
        unit: That of times, to follow a number.
        longest: The longest time that any encounter's rows span.
        n_rows: The rows that were read.
        unused: Those that did not count, by reason.
        changes: For each column that changes within an encounter, in how many it does.
    """

    alarm: Alarm
    outcome: AlertOutcome
    unit: str
    longest: float
    n_rows: int
    unused: Mapping[str, int]
    changes: Mapping[str, int]

    def added_to(self, audit: Audit) -> Audit:
        """With its findings, and the rules that were applied."""
        overall, alarm = audit.measurements[0].by_metric(), self.alarm

        def write_up(verdicts: Verdicts) -> WriteUp:
            own = [*_unequal_chances(verdicts.of[audit.families[0]]), *self._cautions(overall)]
            steps = sign_off_steps(verdicts.counted)
            steps.append(
                "Ask the ward whether it can answer this many alerts. The explorer shows what "
                "another threshold would cost, and --silence what a pause after each would save."
            )
            return WriteUp(
                findings=[*own, *_never_ahead(audit)],
                leading=self._burden(overall),
                caveats=caveats_of(own),
                next_steps=steps + data_steps(verdicts.counted),
            )

        silence = "none: every score that reaches the threshold is an alert"
        if alarm.silence:
            silence = f"{self._span(alarm.silence)} after each alert; a silenced one warns nobody"
        return audit.also_with(
            Analysis(write_up),
            Model=self.outcome.model.described(),
            Window=f"an alert is in time from {self._span(alarm.window)} before onset up to onset",
            Silence=silence,
            Criterion="the same sensitivity, specificity, AUC and mean lead time in every group",
        )

    def _span(self, time: float) -> str:
        return f"{time:,.12g} {self.unit.replace('s', '', time == 1)}"

    def _burden(self, overall: Mapping[str, Figure]) -> list[Finding]:
        names = ("sensitivity", "specificity", "prevalence", "lead_time", "alerts_per_100")
        parts = {name: overall[name].estimate for name in names}
        found, cleared, prevalence, lead, alerts = parts.values()
        if found is None or cleared is None or not prevalence or not alerts:
            return []
        ahead = "" if lead is None else f", a median of {self._span(float(f'{lead:.3g}'))} ahead"
        each = (
            f" ({number(alerts / (100 * prevalence * found), 2)} for each case found)"
            if found
            else ""
        )
        text = (
            f"{quoted(self.alarm.score)} warns of {shown('sensitivity', found)} of cases{ahead}, "
            f"and raises {number(alerts, 2)} alerts per 100 encounters{each}, with a false alarm "
            f"in {shown('specificity', 1 - cleared)} of non-cases."
        )
        return [note("burden", text, **parts)]

    def _cautions(self, overall: Mapping[str, Figure]) -> Iterator[Finding]:
        """One that touches more than a margin's worth of the data goes into the summary."""

        def counted(
            code: str, count: int | np.integer, total: int, text: str, rest: str
        ) -> list[Finding]:
            kind = warning if count > Margins.difference * total else note
            lead = f"{count:,} of {total:,} {text}."
            return [kind(code, lead, rest, count=int(count))] if count else []

        own, window = self.outcome, self._span(self.alarm.window)
        check = f"Check that you meant a --window of {window}."
        if self.alarm.window > self.longest:
            lead = f"The window of {window} is longer than any encounter, so no alert is too early."
            yield warning("long-window", lead, check)
        if overall["lead_time"].estimate == 0 and overall[MEAN_LEAD_TIME.name].estimate:
            yield warning(
                "no-lead", "Most cases that are found get no alert before onset itself.", check
            )
        yield from counted(
            "unscored-cases",
            np.count_nonzero(own.case & (own.scores == 0)),
            cases := int(own.case.sum()),
            "cases have no score in their window, and count as missed",
            "If the alarm is not meant for an onset that comes before its first score, remove "
            f"those encounters. {check}",
        )
        yield from counted(
            "silenced-cases",
            np.count_nonzero(own.case & (own.high > 0) & ~own.flagged[0]),
            cases,
            "cases count as missed because an earlier alert silenced the one in their window",
            "The AUC takes no account of silence.",
        )
        found = own.case & own.flagged[0]
        if hidden := int((found & ~own.timed).sum()):
            lead = (
                f"The lead times of {plural(hidden, 'case')} are left out of every mean and "
                "median, as a subtraction would give them away."
            )
            yield note("lead-times-withheld", lead, count=hidden)
        for column, count in self.changes.items():
            text = f"encounters change their {quoted(column)}, and were given its earliest value"
            rest = "Check that --encounter names one stay of one patient."
            yield from counted("changing-column", count, len(own.case), text, rest)
        reasons = listing(f"{reason} ({count:,})" for reason, count in self.unused.items())
        if left := sum(self.unused.values()):
            lead = f"{left:,} of {plural(self.n_rows, 'row')} could raise no alert: {reasons}."
            many = self.unused.get("no time", 0) > Margins.difference * self.n_rows
            yield (warning if many else note)("unused-rows", lead, **self.unused)


def _never_ahead(audit: Audit) -> list[Finding]:
    """A mean lead time of 0 has no ratio to test, yet it is the widest gap that there can be."""
    figures = (one for measured in audit.measurements for one in measured.figures())
    leads = [one for one in figures if one.metric == MEAN_LEAD_TIME.name]
    if leads[0].estimate == 0:
        lead = "No case that is found gets an alert before onset itself, so nobody is warned."
        return [doubt("no-lead", lead, "Check --window, and that --onset is when the event began.")]
    return [
        doubt(
            "no-lead",
            f"In {the_group(one.attribute, one.group)}{_where(one.keys)}, no case that is found "
            "gets an alert before onset itself, as others do.",
            attribute=one.attribute,
            group=one.group,
        )
        for one in leads
        if one.estimate == 0 and leads[0].estimate and one.attribute != OVERALL
    ]


def _where(keys: Keys) -> str:
    return f" at the level {keys[BY]}" if BY in keys else ""


def _unequal_chances(gaps: Sequence[Gap]) -> Iterator[Finding]:
    """A warning if that could be behind one of the group's gaps, and otherwise a note."""
    real = {(g.keys.get(BY), g.attribute, g.group, g.metric) for g in gaps if g.of_concern}
    for gap in (gap for gap in gaps if gap.metric in _CHANCES and gap.side and not gap.note):
        assert gap.estimate and gap.group_value and gap.reference_value
        if max(gap.estimate, 1 / gap.estimate) < _UNEQUAL:
            continue
        (chance, metrics), level = _CHANCES[gap.metric], gap.keys.get(BY)
        behind = any((level, gap.attribute, gap.group, name) in real for name in metrics)
        lead = (
            f"{the_group(gap.attribute, gap.group)}{_where(gap.keys)} "
            f"has {number(gap.group_value, 2)} {metric(gap.metric).label} against "
            f"{number(gap.reference_value, 2)} for {gap.reference}, and so "
            f"{'more' if gap.side > 0 else 'fewer'} chances of {chance}."
        )
        rest = "Stays of unequal length, or unequal scoring, can make a gap or hide one."
        yield (warning if behind else note)("unequal-stays", lead, rest, **parts_of(gap))
