"""Which remedy a study recommends. It follows from the cause of the gap."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from healthparity.parity.audit import WriteUp
from healthparity.parity.findings import Finding, warning
from healthparity.parity.groups import smallest_group
from healthparity.parity.measurement import labelled
from healthparity.parity.recommendation import NONE, Recommendation
from healthparity.parity.wording.gaps import the_group
from healthparity.patients.classifier.diagnosis import Diagnosis
from healthparity.patients.recalibrate.choose import Candidates
from healthparity.patients.splits import split_seeds
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.choice import Choice
from healthparity.patients.study.remedies.makers import Remedies, Remedy
from healthparity.patients.study.training.fit import train
from healthparity.patients.study.validation import Tried, Validation
from healthparity.patients.thresholds.cost import errors_moved
from healthparity.patients.thresholds.recommend import Comparison, needing
from healthparity.patients.thresholds.trials import Trial, Trials, has_gap_to_mend
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, typed
from healthparity.stats.design import ratio

_SPLITS, _HELD_OUT = 5, 0.3
_RECALIBRATE = "recalibrate"
# A fall in one group's sensitivity that the summary must tell of.
_GRAVE_LOSS = 0.2
# The simplest first. Those that need the group are last.
_IN_WORDS = {
    "shared": "a new cut-off for everyone",
    "reweighing": "reweighted training rows",
    "drop-proxy": "a model without the feature that best tells the groups apart",
    "penalty": "a penalty on gaps in training",
    "model-per-cause": "a model for each level of the leading cause",
    _RECALIBRATE: "risks recalibrated for each group",
    "per-group": "a cut-off for each group",
    "model-per-group": "a model for each group",
}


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
    """Wrong risks are recalibrated and right ones left alone, unless equal rates are asked for."""
    test, maker, criterion = (
        validation.patients.test,
        validation.maker(attribute),
        validation.criterion,
    )
    name, start = maker.grouping.attribute, tried[NONE].outcome.model
    own = [one for one in diagnoses if one.gap.attribute == name]
    goal = replace(maker.goal, risk_threshold=start.risk_threshold)
    in_words = {
        remedy: f"{words} {needing(needs)}"
        if (needs := tried[remedy].remedy.needs(test.sample))
        else words
        for remedy, words in _IN_WORDS.items()
        if remedy in tried
    }
    first = {key: _trial(_flagged(one), test, maker) for key, one in tried.items()}
    keep, adopt = (
        f"Apply no remedy to the {test.outcome} model",
        f"For the {test.outcome} model, use",
    )
    of_rates, splits = criterion.named and not criterion.is_calibration, [first]
    causes = {one.cause for one in own}
    if not of_rates and "miscalibration" in causes and _mends_risks(tried, test):
        recommended = _recalibration(f"{adopt} {in_words[_RECALIBRATE]}", first)
    elif not of_rates and causes == {"base-rate"}:
        lead = (
            f"{keep}: its gaps by {name} come from base rates, and closing them would treat people "
            "at the same risk differently."
        )
        recommended = Recommendation(
            NONE, lead, f"For one that does, add --criterion {goal.criterion}."
        )
    elif not of_rates and "ranking" in causes and not (in_words := _no_worse(in_words, first)):
        lead = (
            f"{keep}: it ranks some groups by {name} less well, and each remedy only levels down."
        )
        recommended = Recommendation(NONE, lead, "That takes better features or data.")
    elif criterion.is_calibration:
        recommended = Recommendation(NONE, f"{keep}: recalibrating by {name} is not shown to help.")
    else:
        groups = test.sample.groupings[attribute], test.sample.design
        real = has_gap_to_mend(
            _flagged(tried[NONE]), test.case, *groups, goal.criterion, maker.margin
        )
        if real and (
            hopeful := [key for key in in_words if first[key].improves_on(first[NONE], goal)]
        ):
            splits += _further_splits(maker, hopeful)
        comparison = Comparison(Trials(splits, NONE, goal), in_words, name, maker.margin)
        recommended = comparison.recommend(gap_to_mend=real, keep=keep, adopt=adopt)
    remedy, attributes = recommended.remedy, [one.attribute for one in test.sample.groupings]
    advised = Choice() if remedy == NONE else Choice(remedy, attribute)
    followed = advised == chosen or remedy == chosen.name == NONE
    flag = advised.flag(test.outcome, attributes)
    return Advice(
        test.outcome,
        name,
        next(iter([*own, *diagnoses]), None),
        recommended,
        in_words.get(remedy, ""),
        [
            *([] if followed else [f"To export what is recommended, run again with {flag}"]),
            *_further_steps(test.outcome, diagnoses, site),
        ],
        ""
        if chosen.name == NONE
        else f"the remedy {chosen.name} by {attributes[chosen.attribute]}",
        followed,
        [
            d.gap.attribute
            for d in diagnoses
            if d.gap.verdict == "exceeds" and d.cause != "base-rate"
        ],
        labelled(Trials(splits, NONE, goal).table("remedy"), outcome=test.outcome),
        _harms(tried[NONE], tried[remedy], test, attribute),
    )


def _further_steps(outcome: str, diagnoses: Sequence[Diagnosis], site: str | None) -> list[str]:
    """For wrong risks that a remedy for one attribute would leave."""
    grave = (one for one in diagnoses if one.gap.verdict == "exceeds")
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
        ratio(design.totals(*groups, _flagged(one)[test.case]), design.totals(*groups), 0)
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


def _no_worse(remedies: Mapping[str, str], trials: Mapping[str, Trial]) -> dict[str, str]:
    """Where one group is ranked less well, serving the others worse would narrow the gap."""
    start = trials[NONE].balanced_accuracy
    return {
        name: words for name, words in remedies.items() if trials[name].balanced_accuracy >= start
    }


def _mends_risks(tried: Mapping[str, Tried], test: Patients) -> bool:
    """By the test of `healthparity recalibrate`."""
    models = {name: tried[name].outcome.model for name in (NONE, _RECALIBRATE)}
    risks = {name: one.score for name, one in models.items() if one.score is not None}
    candidates = Candidates(test.case, test.sample, models[NONE].risk_threshold, risks, {})
    return candidates.simplest_as_good() == _RECALIBRATE


def _recalibration(opening: str, trials: Mapping[str, Trial]) -> Recommendation:
    before, after = trials[NONE], trials[_RECALIBRATE]
    errors = errors_moved(after.missed - before.missed, after.false_alarms - before.false_alarms)
    rest = "People at the same risk then get the same decision. Gaps from base rates will remain."
    return Recommendation(_RECALIBRATE, f"{opening}: on new rows that means {errors}.", rest)


def _further_splits(maker: Remedies, names: Iterable[str]) -> list[dict[str, Trial]]:
    """A remedy that cannot be made on a split is left out, which counts against it."""
    whole, splits = maker.training, []
    splitter = whole.splitter(maker.attribute)
    for seed in split_seeds(maker.base.recipe.learner.seed, len(whole), _SPLITS, 3)[1:]:
        held = splitter.held_out(_HELD_OUT, seed)
        training, test, trials = whole.take(~held), whole.take(held), {}
        with suppress(InputError):
            again = replace(maker, training=training, base=train(maker.base.recipe, training))
            for name in (NONE, *names):
                with suppress(InputError):
                    trials[name] = _trial(_decisions(again.make(name), test), test, maker)
        splits.append(trials)
    return splits


def _flagged(tried: Tried) -> Bools:
    assert tried.outcome.model.flagged is not None
    return tried.outcome.model.flagged


def _decisions(remedy: Remedy, patients: Patients) -> Bools:
    return remedy.log_odds(patients) >= remedy.cuts_for(patients)


def _trial(flagged: Bools, test: Patients, maker: Remedies) -> Trial:
    groups = test.sample.groupings[maker.attribute], test.sample.design
    return Trial.of(flagged, test.case, *groups, maker.goal.criterion)
