"""What a monitor says: what changed, for whom, since when and why, and what it cannot see."""

from collections.abc import Sequence

import numpy as np

from healthparity.parity.audit import Headline, WriteUp
from healthparity.parity.findings import SIGNAL, Finding, doubt, note, unjudged, warning
from healthparity.parity.groups import OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.wording.gaps import the_group
from healthparity.parity.wording.rounding import plural, ratio_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.monitor.changes import Change, changes_table
from healthparity.patients.monitor.charts import CALIBRATION, FLAGGED, FOUND, Charts, Tuning
from healthparity.patients.monitor.lapses import lapses
from healthparity.patients.monitor.stream import Stream
from healthparity.runtime.errors import listing

_MEASURES = {CALIBRATION: "calibration", FOUND: "sensitivity", FLAGGED: "the share flagged"}
_GRAVITY = [
    (CALIBRATION, "up"),
    (FOUND, "down"),
    (FLAGGED, "down"),
    (CALIBRATION, "down"),
    (FLAGGED, "up"),
    (FOUND, "up"),
]
_CAUSES = {
    "model": (
        "The same score now means another risk, so a change in who is seen is not all of it."
    ),
    "patients": "The scores still mean what they did, so the patients changed, and not the model.",
    "unclear": "The outcomes so far do not show whether the model or the patients changed.",
}
_STEPS = {
    "model": (
        "Find what changed at about that time: an input, a coding, the model's version, or care. "
        "Mend that first, and recalibrate only if the change is real and lasting."
    ),
    "patients": (
        "Check that the threshold and the workload still suit the patients who are now seen."
    ),
    "unclear": "Check the model's inputs at about that time now. Do not wait for the outcomes.",
}
_LONGEST_WAIT = 183  # Days.
_NEW_BASELINE = (
    "A signal stays until the baseline moves. Once it is dealt with, keep only the rows "
    "since then, and set a later --baseline-until."
)


def write_up(stream: Stream, charts: Charts, changes: Sequence[Change], tuning: Tuning) -> WriteUp:
    """The gravest change leads."""
    ordered = sorted(changes, key=lambda one: _order(one, changes, charts))
    told = [_change(one, stream) for one in ordered]
    limits = [*_pending(stream), *_unwatched(charts), *_past_the_span(stream, tuning)]
    unseen = lapses(stream.calendar, stream.dated, stream.unscored)
    steps = [*(one.rest for one in unseen), *(_STEPS[one.cause] for one in ordered)]
    if told:
        lines = [told[0].lead, _CAUSES[ordered[0].cause], *_others(ordered)]
    else:
        told = [_no_signal(stream, charts, tuning)]
        lines = [] if unseen else [told[0].lead]
    # That nothing is signalled means little if the rows are not there to signal.
    told, lines = [*unseen, *told], [*(one.lead for one in unseen[:1]), *lines]
    warnings = [one for one in (*told, *limits) if one.verdict == "warning"]
    return WriteUp(
        {**charts.tables(stream), "changes": changes_table(ordered, stream)},
        [*told, *limits],
        leading=told,
        caveats=[one.lead for one in warnings],
        headline=Headline([*lines, *(one.lead for one in limits[:1])], {}),
        if_failed=["A signal fails any --require."] * any(one.code == SIGNAL for one in told),
        next_steps=[*steps, _NEW_BASELINE] if steps else [],
    )


def _order(change: Change, changes: Sequence[Change], charts: Charts) -> tuple[object, ...]:
    """Missed cases come first. A group's change shows in everyone's chart too, so everyone leads
    only if most groups have it.
    """
    chart, kind = change.signal.chart, _kind(change)
    same = sum(_kind(one) == kind and one.signal.chart.attribute != OVERALL for one in changes)
    general = 2 * same > sum(
        one.metric == chart.metric and one.attribute != OVERALL for one in charts.each
    )
    last = (chart.attribute == OVERALL) != general
    return not change.is_fault, _GRAVITY.index(kind), last, change.signal.look


def _kind(change: Change) -> tuple[str, str]:
    return change.signal.chart.metric, change.signal.direction


def _who(change: Change) -> str:
    return the_group(change.signal.chart.attribute, change.signal.chart.group)


def _change(change: Change, stream: Stream) -> Finding:
    signal, calendar, who = change.signal, stream.calendar, _who(change)
    name, starts = signal.chart.metric, calendar.starts
    began, date = (starts[look - 1] for look in (signal.began, signal.look))
    if name == CALIBRATION:
        against = (
            f", against {ratio_text(change.baseline)} in the baseline" if calendar.until else ""
        )
        what = (
            f"cases were {'commoner' if signal.direction == 'up' else 'rarer'} at the same "
            f"score for {who}: {'at least ' * signal.early}{ratio_text(change.since)} "
            f"for each that is predicted{against}"
        )
    else:
        verb, noun = ("found", "cases") if name == FOUND else ("flagged", "people")
        what = (
            f"the model {verb} {shown(name, change.since)} of {noun} for {who}, against "
            f"{shown(name, change.baseline)} in the baseline"
        )
    when = f"Since about {calendar.period(began)}"
    if signal.ended:
        when = f"From about {calendar.period(began)} to {calendar.period(starts[signal.ended - 1])}"
    lead = f"{when}, {what} (signalled for {calendar.period(date)})."
    parts = {
        "attribute": signal.chart.attribute,
        "group": signal.chart.group,
        "metric": name,
        "direction": signal.direction,
        "date": str(date),
        "began": str(began),
        "cause": change.cause,
    }
    if change.is_fault:
        return doubt(SIGNAL, lead, _CAUSES[change.cause], **parts)
    return warning("harmless-signal", lead, _CAUSES[change.cause], **parts)


def _others(changes: Sequence[Change]) -> list[str]:
    names = [f"{_MEASURES[one.signal.chart.metric]} for {_who(one)}" for one in changes[1:]]
    return [f"A change is also signalled in {listing(names, 3)}."] if names else []


def _no_signal(stream: Stream, charts: Charts, tuning: Tuning) -> Finding:
    calendar = stream.calendar
    if not any(len(chart.shown) for chart in charts.each):
        return unjudged(
            "nothing-watched",
            "Nothing can be said of any change yet: no group has enough people both in the "
            "baseline and after it.",
            "Check --baseline-until, or run it again when more rows are in.",
        )
    measures = listing(
        dict.fromkeys(_MEASURES[one.metric] for one in charts.each if len(one.shown)), word="or"
    )
    since = f"since {calendar.until}" if calendar.until else "from the risks as given"
    lead = (
        f"In {plural(len(calendar.starts), calendar.every)}, no change {since} is signalled in "
        f"{measures}."
    )
    rest = (
        f"The charts look for odds that are {tuning.odds_ratio:g} times higher or lower. They can "
        "miss a smaller change, and are slow in a small group."
    )
    return note("no-signal", lead, rest, looks=len(calendar.starts))


def _pending(stream: Stream) -> list[Finding]:
    """Outcomes that never come would leave the charts silent for good."""
    if not (count := int(stream.pending.sum())):
        return []
    calendar, looks = stream.calendar, np.unique(stream.looks[stream.pending])
    since = calendar.period(calendar.starts[looks[0] - 1])
    waited = calendar.starts[-1] - calendar.starts[looks[0] - 1]
    lead = (
        f"{plural(count, 'row')} from {since} on are pending, and can show only a change in the "
        "share flagged, or too many cases."
    )
    if waited.days <= _LONGEST_WAIT + calendar.outcome_days:
        return [note("pending", lead, "Their periods still lack outcomes.", rows=count)]
    rest = "Some have long lacked outcomes, so a change in sensitivity cannot show in them."
    return [warning("pending", lead, rest, rows=count)]


def _unwatched(charts: Charts) -> list[Finding]:
    if not charts.unwatched:
        return []
    names = (
        f"{attribute} {group} ({listing(metric(name).label for name in names)})"
        for (attribute, group), names in charts.unwatched.items()
    )
    lead = f"The baseline has too few people or cases to watch {listing(names, 3)}."
    return [warning("unwatched", lead, "Choose a longer baseline.", groups=len(charts.unwatched))]


def _past_the_span(stream: Stream, tuning: Tuning) -> list[Finding]:
    if tuning.limit or (looks := len(stream.calendar.starts)) <= tuning.span:
        return []
    lead = (
        f"False alarms are held to 5% over {plural(tuning.span, stream.calendar.every)}, and this "
        f"is look {looks:,}."
    )
    return [
        warning("past-the-span", lead, "Set a later baseline, or a longer --span.", looks=looks)
    ]
