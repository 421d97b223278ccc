"""Whether risks can be taken at their word, and why each real gap is there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import Finding
from healthparity.parity.groups import BY, FEWEST, OVERALL
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Family, Gap, Margins
from healthparity.parity.wording.gaps import data_steps, sign_off_steps
from healthparity.patients.classifier import findings as words
from healthparity.patients.classifier.diagnosis import (
    Diagnosis,
    Tests,
    diagnose,
    diagnosis_table,
    people_of,
)
from healthparity.patients.classifier.evidence import Evidence
from healthparity.patients.classifier.story import diagnosis_findings, in_order, summary_sentences
from healthparity.patients.criteria import CALIBRATED
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.sample import Sample
from healthparity.runtime.errors import listing, quoted


@dataclass(frozen=True)
class Diagnoser:
    """The evidence and the tests from which the gaps of some scores get their causes."""

    main: Family
    truth: Family
    prevalence: Family
    # Each score's own measurements, with what was measured.
    scores: Sequence[tuple[list[Measurement], BinaryOutcome, Sample]]

    @classmethod
    def of(
        cls,
        main: Family,
        key: str,
        outcomes: Mapping[str, BinaryOutcome],
        samples: Mapping[str, Sample],
    ) -> "Diagnoser":
        """`main` measures the scores, and `key` holds each outcome's name."""
        judges_truth = next(iter(outcomes.values())).criterion.ideals()
        return cls(
            main,
            main if judges_truth else Family(_against_truth(main.measurements)),
            Family(_prevalences(main.measurements), margin="none"),
            [
                ([one for one in main.measurements if one.keys[key] == name], own, samples[name])
                for name, own in outcomes.items()
                if own.model.score is not None
            ],
        )

    @property
    def families(self) -> list[Family]:
        """Those that must be judged first."""
        return [self.main, self.truth, self.prevalence]

    def diagnoses(self, gaps: Sequence[Gap], verdicts: Verdicts) -> list[Diagnosis]:
        """Of the real ones among these gaps, the gravest first."""
        if not any(gap.of_concern and not gap.against_ideal for gap in gaps):
            return []
        # Outcomes that may be wrong would show a cause that is not there.
        sound = (score for score in self.scores if not score[2].outcome_in_doubt)
        evidence = [one for score in sound for one in Evidence.each(*score)]
        equal_scores = verdicts.on_demand(
            Family([one.risk_at_equal_scores() for one in evidence], margin="default")
        )
        main, truth, prevalence = (verdicts.of[family] for family in self.families)
        return in_order(list(_diagnoses(gaps, evidence, main, truth, prevalence, equal_scores)))


def risk_analysis(
    main: Family,
    key: str,
    outcomes: Mapping[str, BinaryOutcome],
    samples: Mapping[str, Sample],
    subjects: Mapping[str, str],
    steps_for: Mapping[str, Sequence[str]] | None = None,
) -> Analysis:
    """`main` measures the scores, under the keys of the gaps to explain.

    `key` holds each outcome's name, and `subjects` says how a sentence names its model.
    `steps_for` replaces the usual next steps for some causes.
    """
    criterion = next(iter(outcomes.values())).criterion
    by = next((one.by.attribute for one in samples.values() if one.by), "")
    diagnoser = Diagnoser.of(main, key, outcomes, samples)
    truth, prevalence = diagnoser.truth, diagnoser.prevalence
    certain = [finding for name, one in outcomes.items() for finding in _certainty(name, one)]

    def write_up(verdicts: Verdicts) -> WriteUp:
        diagnoses = diagnoser.diagnoses(verdicts.counted, verdicts)
        excused = {one.gap for one in diagnoses if one.no_fault}
        faults = [gap for gap in verdicts.counted if gap.of_concern and gap not in excused]
        wrong = (
            []
            if truth is main
            else words.wrong_risks(verdicts.over_all_levels[truth], key, subjects)
        )
        unequal = words.unequal_prevalence(verdicts.of[prevalence])
        steps = sign_off_steps(faults)
        steps += words.steps_by_cause(diagnoses, faults, steps_for or {}, by)
        # A fault that has no diagnosis must not give way to a gap that is no fault.
        gravest = [gap for gap in faults if gap.verdict == "exceeds"] or excused
        told = [one for one in diagnoses if one.gap.verdict == "exceeds" and one.gap in gravest]
        story, caveats = [], wrong[:1]
        if told:
            name = str(told[0].gap.keys[key])
            own = [one for one in diagnoses if one.gap.keys[key] == name]
            story = [
                *_whose(verdicts.counted, key, list(subjects)),
                *summary_sentences(own, subjects[name], by),
            ]
            caveats = caveats if told[0].cause == "unclear" else []
        elif not wrong and any(one.goes_with_prevalence for one in diagnoses):
            caveats = unequal  # With too few data to tell, a true risk looks like this too.
        causes = diagnosis_findings(diagnoses, subjects, key, by)
        # With no gap to tell of, risks that are wrong for everyone are the answer.
        for_all = [one for one in wrong[:1] if one.parts["attribute"] == OVERALL and not story]
        steps += [words.WRONG_FOR_ALL] if for_all else []
        advice = [] if criterion.named else words.choice(verdicts.counted, unequal)
        if (advice or steps) and all(one.doubts for one in samples.values()):
            advice, steps = [], sign_off_steps(faults)
        keys = [key, BY] if by else [key]
        return WriteUp(
            {"diagnosis": diagnosis_table(diagnoses, keys)} if diagnoser.scores else {},
            [*causes, *wrong, *certain, *unequal, *_backwards(diagnoses, key, subjects)],
            leading=[*(one for one in causes if one.verdict == "exceeds"), *for_all],
            caveats=[finding.lead for finding in caveats],
            story=story,
            if_failed=advice,
            next_steps=steps + data_steps(verdicts.counted),
            from_base_rates=excused,
        )

    return Analysis(write_up, diagnoser.families)


def _whose(gaps: Sequence[Gap], key: str, names: Sequence[str]) -> list[str]:
    """A story is of one model, and must neither hide nor taint the others."""
    if len(names) < 2:
        return []
    beyond = {gap.keys[key] for gap in gaps if gap.verdict == "exceeds"}
    have, lack = (
        [quoted(one) for one in names if (one in beyond) == side] for side in (True, False)
    )
    others = f", and none is for {listing(lack, 3, word='or')}" if lack else ""
    return [f"Gaps are shown beyond the margin for {listing(have, 3)}{others}."]


def _diagnoses(
    gaps: Sequence[Gap],
    evidence: Sequence[Evidence],
    main: Sequence[Gap],
    truth: Sequence[Gap],
    prevalence: Sequence[Gap],
    equal_scores: Sequence[Gap],
) -> Iterator[Diagnosis]:
    """Of each real gap between two groups' scores, with the tests of those two."""
    shares = {(*people_of(gap.keys, gap.attribute), gap.group): gap for gap in prevalence}
    for one in evidence:
        own = [gap for gap in gaps if one.about(gap) and not gap.against_ideal]
        areas = {gap.group: gap for gap in main if gap.metric == "auc" and one.about(gap)}
        risks = {gap.group: gap for gap in equal_scores if one.about(gap)}
        ideals = [gap for gap in truth if gap.against_ideal and one.about(gap)]
        for gap in (gap for gap in own if gap.of_concern):
            tests = Tests(
                areas[gap.group],
                shares[*people_of(gap.keys, gap.attribute), gap.group],
                risks[gap.group],
                [ideal for ideal in ideals if ideal.group in (gap.group, gap.reference)],
            )
            yield diagnose(gap, one, tests)


def _backwards(
    diagnoses: Sequence[Diagnosis], key: str, subjects: Mapping[str, str]
) -> list[Finding]:
    """A model can beat chance over everyone, and be worse than guessing in one group."""
    found = {}
    for one in (one for one in diagnoses if one.gap.metric == "auc"):
        gap = one.gap
        for area in one.evidence.measured.figures():
            pair = area.metric == "auc" and area.group in (gap.group, gap.reference)
            if pair and area.shown_below(0.5):
                subject = subjects[str(gap.keys[key])]
                found[subject, gap.attribute, area.group] = words.backwards(subject, gap, area)
    return list(found.values())


def _certainty(name: str, outcome: BinaryOutcome) -> list[Finding]:
    """The slope leaves out risks of exactly 0 and 1, so it cannot show that they are wrong."""
    model = outcome.model
    if not model.probability or model.score is None:
        return []
    risk = model.risk_at(model.score)
    if not (sure := np.flatnonzero((risk == 0) | (risk == 1))).size:
        return []
    wrong = int(np.count_nonzero(outcome.case[sure] != risk[sure]))
    often = wrong >= FEWEST and wrong > Margins.difference * len(sure)
    blocks = often and outcome.criterion.is_calibration
    return [words.certain_risks(name, len(sure), len(risk), wrong, blocks=blocks)]


def _only(measured: Measurement, names: Sequence[str]) -> Measurement:
    return replace(measured.only(names), judged=names, ideals={})


def _against_truth(measurements: Sequence[Measurement]) -> list[Measurement]:
    return [
        replace(_only(one, list(CALIBRATED)), ideals=CALIBRATED, compared=False)
        for one in measurements
    ]


def _prevalences(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Models share their people, so each prevalence is tested once."""
    once: dict[tuple[object, ...], Measurement] = {}
    for one in measurements:
        once.setdefault(people_of(one.keys, one.grouping.attribute), _only(one, ["prevalence"]))
    return list(once.values())
