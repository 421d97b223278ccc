"""The sentences of an audit of several classes."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from healthparity.parity.audit import Sentences, Verdicts, WriteUp
from healthparity.parity.findings import Finding, doubt, note, warning
from healthparity.parity.groups import BY, FEWEST
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.classes import (
    BALANCED_UNDER_TRIAGE,
    CLASS,
    FAR_UNDER_TRIAGE,
    UNDER_TRIAGE,
)
from healthparity.parity.metrics.decisions import SENSITIVITY
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import (
    data_steps,
    sign_off_steps,
    the_group,
    worse_off,
)
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.outcomes.binary import LEAST_RATE
from healthparity.patients.outcomes.classes import ClassOutcome
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import listing, quoted

# Over everyone, a grade is not plainly served if more than this share of it is put so low.
_TOO_OFTEN = {FAR_UNDER_TRIAGE.name: 0.1, UNDER_TRIAGE.name: 0.5}
_HOW_LOW = {UNDER_TRIAGE.name: "lower", FAR_UNDER_TRIAGE.name: "two or more grades lower"}


def class_sentences(
    plain: Callable[[Gap], Sentences],
    outcomes: Mapping[str, ClassOutcome],
    sample: Sample,
    gap: Gap,
) -> Sentences:
    """A gap in one class names it and, if it is real, says where the extra misses went."""
    lead, rest = plain(gap)
    if (name := gap.keys[CLASS]) is None:
        return Sentences(lead, rest)
    if gap.metric == SENSITIVITY.name and gap.of_concern and (worse := worse_off(gap)):
        outcome = outcomes[str(gap.keys["model"])]
        one, better = outcome.names.index(str(name)), ({gap.group, gap.reference} - {worse}).pop()
        own, theirs = (_shares(outcome, one, sample, gap, group) for group in (worse, better))
        went = int((own - theirs).argmax())
        way = f", which is {'under' if went < one else 'over'}-triage" if outcome.graded else ""
        called = quoted(outcome.names[went])
        lead = f"{lead[:-1]}; the extra misses for {worse} are most often called {called}{way}."
    return Sentences(f"in class {quoted(name)}, {lead}", rest)


def _shares(outcome: ClassOutcome, one: int, sample: Sample, gap: Gap, group: str) -> Floats:
    """What a group's cases of one class were called, in the gap's level of `--by`."""
    grouping = next(each for each in sample.groupings if each.attribute == gap.attribute)
    among = (outcome.truth == one) & (grouping.codes == grouping.names.index(group))
    if sample.by and BY in gap.keys:
        among &= sample.by.codes == sample.by.names.index(str(gap.keys[BY]))
    rows = np.flatnonzero(among)
    totals = sample.design.take(rows).totals(outcome.said[rows], len(outcome.names))
    return np.asarray(totals / totals.sum())


def write_up(
    measurements: Sequence[Measurement], grades: Sequence[str], verdicts: Verdicts
) -> WriteUp:
    """Who is under-triaged, the classes that are not found or are too rare, and what to do.

    Any `grades` run from the least severe to the most.
    """
    gaps, rare = verdicts.counted, [*_absent(measurements), *_rare(measurements)]
    steps = sign_off_steps(gaps)
    if any(gap.of_concern for gap in gaps):
        steps.append("See in the confusion matrices where cases go, and review some of them.")
    missed = list(_mostly_missed(measurements, graded=bool(grades)))
    findings = [*_under_triaged(gaps, grades), *missed, *_put_too_low(measurements), *rare]
    return WriteUp(
        findings=findings,
        caveats=[finding.lead for finding in findings if not finding.blocks],
        next_steps=steps + data_steps(gaps),
    )


def _under_triaged(gaps: Sequence[Gap], grades: Sequence[str]) -> list[Finding]:
    """The widest gap can be one group's over-triage, which must not hide another's graver harm."""
    against = {
        gap: worse
        for gap in gaps
        if gap.verdict == "exceeds" and (worse := worse_off(gap))
        if gap.metric in (UNDER_TRIAGE.name, FAR_UNDER_TRIAGE.name, BALANCED_UNDER_TRIAGE.name)
        or (gap.metric == SENSITIVITY.name and gap.keys[CLASS] in grades[-1:])
    }
    if not against:
        return []
    groups = dict.fromkeys(the_group(gap.attribute, worse) for gap, worse in against.items())
    lead = f"A gap in under-triage goes against {listing(groups, 3)}"
    if in_a_class := [gap for gap in against if gap.keys[CLASS] is not None]:
        gap = max(
            in_a_class, key=lambda g: (grades.index(str(g.keys[CLASS])), abs(g.estimate or 0))
        )
        found = gap.metric == SENSITIVITY.name
        shares = (abs(found - (one or 0)) for one in (gap.group_value, gap.reference_value))
        less, more = (shown(gap.metric, share) for share in sorted(shares))
        lead += (
            f": for {against[gap]}, {more} of class {quoted(gap.keys[CLASS])} are put "
            f"{_HOW_LOW.get(gap.metric, 'lower')}, against {less}"
        )
    return [warning("under-triaged", f"{lead}.")]


def _put_too_low(measurements: Sequence[Measurement]) -> list[Finding]:
    """Equal under-triage can be unsafe for everyone. The commonest and farthest comes first."""
    found = []
    for one in (one for one in measurements if one.of_everyone and one.keys[CLASS] is not None):
        often = [
            share
            for name, most in _TOO_OFTEN.items()
            if (share := one.by_metric().get(name))
            if (share.n or 0) >= FEWEST and share.shown_above(most)
        ]
        if share := max(often, key=lambda own: round(own.estimate or 0, 1), default=None):
            lead = (
                f"{quoted(one.keys['model'])} puts {shown(share.metric, share.estimate)} of the "
                f"{share.n:,} cases of {quoted(one.keys[CLASS])} {_HOW_LOW[share.metric]}."
            )
            rest = "Equal rates do not make that safe. --floor sets a limit."
            parts = {**one.keys, share.metric: share.estimate}
            excess = (share.estimate or 0) / _TOO_OFTEN[share.metric]
            found.append((-excess, warning("often-under-triaged", lead, rest, **parts)))
    return [finding for _, finding in sorted(found)]


def _mostly_missed(measurements: Sequence[Measurement], *, graded: bool) -> Iterator[Finding]:
    """A class that is missed in everyone is missed equally in every group."""
    for one in (one for one in measurements if one.of_everyone and one.keys[CLASS] is not None):
        found = one.by_metric()[SENSITIVITY.name]
        if found.estimate is None or (found.n or 0) < FEWEST:
            continue
        lead = (
            f"{quoted(one.keys['model'])} finds {shown(found.metric, found.estimate)} of the "
            f"{found.n:,} cases of {quoted(one.keys[CLASS])}, so equal rates say little for it."
        )
        parts = {**one.keys, "sensitivity": found.estimate}
        if found.estimate < LEAST_RATE:
            rest = "If the model is not meant to find that class, merge it with another."
            yield doubt("class-not-found", lead, rest, **parts)
        elif found.shown_below(0.5) and not graded:  # A grade that is put higher is not missed.
            rest = (
                "Check that each --score or code belongs to its class. --floor sets a least rate."
            )
            yield warning("class-mostly-missed", lead, rest, **parts)


def _absent(measurements: Sequence[Measurement]) -> list[Finding]:
    """No verdict covers a class of which nobody is a case."""
    names = dict.fromkeys(
        quoted(one.keys[CLASS])
        for one in measurements
        if one.of_everyone and one.keys[CLASS] is not None and not one.judged
    )
    lead = f"There are no cases of {listing(names)}, so nothing shows that they would be found."
    return [warning("no-cases", lead)] if names else []


def _rare(measurements: Sequence[Measurement]) -> list[Finding]:
    places = dict.fromkeys(
        f"{quoted(one.keys[CLASS])} for {one.grouping.attribute} {one.grouping.names[group]}"
        for one in measurements
        if BY not in one.keys and not one.of_everyone
        for values in one.estimates
        if values.metric == SENSITIVITY.name and values.metric in one.judged
        for group in one.grouping.definite
        if values.n[group] < FEWEST and not one.withheld[group]
    )
    lead = f"There are under {FEWEST} cases of {listing(places, 3)}, too few to show equal care."
    rest = (
        "Means over the classes, such as balanced accuracy, cannot be tested there either. Add "
        "data, or merge a rare class with one like it."
    )
    return [note("rare-class", lead, rest)] if places else []
