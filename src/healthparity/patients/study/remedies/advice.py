"""What a study advises for one outcome: the remedy, how to follow it, and whom it would harm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from healthparity.parity.audit import WriteUp
from healthparity.parity.findings import Finding, warning
from healthparity.parity.groups import smallest_group
from healthparity.parity.measurement import labelled
from healthparity.parity.recommendation import NONE, Recommendation
from healthparity.parity.wording.gaps import the_group
from healthparity.patients.classifier.diagnosis import Diagnosis
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.recommend import Adviser
from healthparity.patients.study.validation import Tried, Validation
from healthparity.runtime.errors import typed
from healthparity.stats.design import ratio

# A fall in one group's sensitivity that the summary must tell of.
_GRAVE_LOSS = 0.2


@dataclass(frozen=True)
class Advice:
    """For one outcome.

    Attributes:
        outcome: Its name.
        attribute: The one that the remedies were made for.
        diagnosis: That of its gravest real gap before any remedy.
        recommended: The remedy, with its gain and its price.
        in_words: The remedy in a phrase, or nothing if there is none.
        next_steps: How to follow it.
        applied: The remedy that the exported model has, in words, or nothing.
        followed: Whether that is the one recommended.
        faulty: The attributes with a gap beyond the margin that is not from base rates.
        steadiness: The table of that name.
        harms: A warning, if some group would have far fewer of its cases found.
    """

    outcome: str
    attribute: str
    diagnosis: Diagnosis | None
    recommended: Recommendation
    in_words: str
    next_steps: Sequence[str]
    applied: str
    followed: bool
    faulty: Sequence[str]
    steadiness: pl.DataFrame
    harms: Sequence[Finding]

    def write_up(self) -> WriteUp:
        """Its tables and its finding."""
        own = self.recommended.write_up(self.steadiness, outcome=self.outcome)
        return replace(own, leading=[*own.leading, *self.harms])


def advise(
    validation: Validation,
    attribute: int,
    tried: Mapping[str, Tried],
    diagnoses: Sequence[Diagnosis],
    chosen: Choice,
    site: str | None,
) -> Advice:
    """The remedy that is recommended, set against the one that was `chosen`."""
    test, adviser = validation.patients.test, Adviser(validation, attribute, tried)
    attributes = [one.attribute for one in test.sample.groupings]
    own = [one for one in diagnoses if one.gap.attribute == attributes[attribute]]
    recommended, trials = adviser.recommend({one.cause for one in own})
    remedy = recommended.remedy
    advised = Choice() if remedy == NONE else Choice(remedy, attribute)
    followed = advised == chosen or remedy == chosen.name == NONE
    again = (
        f"To export what is recommended, run again with {advised.flag(test.outcome, attributes)}"
    )
    applied = f"the remedy {chosen.name} by {attributes[chosen.attribute]}"
    grave = [one for one in diagnoses if one.gap.verdict == "exceeds"]
    return Advice(
        outcome=test.outcome,
        attribute=attributes[attribute],
        diagnosis=next(iter([*own, *diagnoses]), None),
        recommended=recommended,
        in_words=adviser.in_words.get(remedy, ""),
        next_steps=[*([] if followed else [again]), *_further_steps(test.outcome, grave, site)],
        applied="" if chosen.name == NONE else applied,
        followed=followed,
        faulty=[one.gap.attribute for one in grave if one.cause != "base-rate"],
        steadiness=labelled(trials.table("remedy"), outcome=test.outcome),
        harms=_harms(tried[NONE], tried[remedy], test, attribute),
    )


def _further_steps(outcome: str, grave: Sequence[Diagnosis], site: str | None) -> list[str]:
    """For wrong risks that a remedy for one attribute would leave."""
    wrong = list(dict.fromkeys(d.gap.attribute for d in grave if d.cause == "miscalibration"))
    steps = []
    if site is not None and site in wrong:
        wrong.remove(site)
        steps.append(
            f"The risks of {outcome} differ by site, and no remedy can be made for a site that is "
            "left out. At each new site, check them and use healthparity recalibrate."
        )
    if len(wrong) > 1 and not any("+" in name for name in wrong):
        both = "+".join(wrong[:2])
        steps.append(
            f"The risks of {outcome} are wrong by more than one attribute. To mend two at once, "
            f"add --group {typed(both)} --remedy {typed(f'{outcome}=recalibrate:{both}')}"
        )
    return steps


def _harms(before: Tried, after: Tried, test: Patients, attribute: int) -> list[Finding]:
    cases = test.take(test.case)
    grouping, design = cases.sample.groupings[attribute], cases.sample.design
    groups = grouping.codes, grouping.n_groups
    now, then = (
        ratio(design.totals(*groups, one.flagged[test.case]), design.totals(*groups), 0)
        for one in (before, after)
    )
    lost = (now - then) * (grouping.people >= smallest_group())
    if lost[worst := int(lost.argmax())] < _GRAVE_LOSS:
        return []
    lead = (
        f"With the remedy advised, the {test.outcome} model would find {then[worst]:.0%} of cases "
        f"in {the_group(grouping.attribute, grouping.names[worst])}, against {now[worst]:.0%} now."
    )
    rest = "If that group's cases more often go unrecorded, the remedy would build that in."
    return [warning("remedy-harms", lead, rest, outcome=test.outcome, group=grouping.names[worst])]
