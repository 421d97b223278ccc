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
    measurements: Sequence[Measurement], most_severe: str | None, verdicts: Verdicts
) -> WriteUp:
    """Who is under-triaged, the classes that are not found or are too rare, and what to do."""
    gaps, rare = verdicts.counted, [*_absent(measurements), *_rare(measurements)]
    steps = sign_off_steps(gaps)
    if any(gap.of_concern for gap in gaps):
        steps.append("See in the confusion matrices where cases go, and review some of them.")
    missed = list(_mostly_missed(measurements, most_severe))
    findings = [*_under_triaged(gaps, most_severe), *missed, *rare]
    return WriteUp(
        findings=findings,
        caveats=[finding.lead for finding in findings if not finding.blocks],
        next_steps=steps + data_steps(gaps),
    )


def _under_triaged(gaps: Sequence[Gap], most_severe: str | None) -> list[Finding]:
    """The widest gap can be one group's over-triage, which must not hide another's graver harm."""
    groups = dict.fromkeys(
        the_group(gap.attribute, worse)
        for gap in gaps
        if gap.verdict == "exceeds" and (worse := worse_off(gap))
        if gap.metric in (UNDER_TRIAGE.name, FAR_UNDER_TRIAGE.name, BALANCED_UNDER_TRIAGE.name)
        or (gap.metric, gap.keys[CLASS]) == (SENSITIVITY.name, most_severe)
    )
    lead = f"A gap in under-triage goes against {listing(groups, 3)}."
    return [warning("under-triaged", lead)] if groups else []


def _mostly_missed(
    measurements: Sequence[Measurement], most_severe: str | None
) -> Iterator[Finding]:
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
        elif found.shown_below(0.5) and most_severe in (None, one.keys[CLASS]):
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
