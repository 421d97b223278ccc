"""Whether risks can be taken at their word, and which gaps come from base rates alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import Finding
from healthparity.parity.groups import BY, FEWEST
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Family, Gap, Margins
from healthparity.parity.wording.gaps import DO_NOT_SIGN, data_steps
from healthparity.patients.classifier import findings as words
from healthparity.patients.criteria import CALIBRATED
from healthparity.patients.outcomes.binary import BinaryOutcome

# With right risks and one threshold, the way each rate goes in a group at higher risk.
_WITH_PREVALENCE = {"sensitivity": 1, "specificity": -1, "selection_rate": 1, "ppv": 1}


def risk_analysis(
    main: Family,
    key: str,
    outcomes: Mapping[str, BinaryOutcome],
    *,
    for_any_gap: Sequence[str] = (),
    for_a_rate: Sequence[str] = (),
) -> Analysis:
    """`key` holds each outcome's name. The steps are for gaps that are the model's own doing."""
    criterion = next(iter(outcomes.values())).criterion
    truth = main if criterion.ideals() else Family(_against_truth(main.measurements))
    prevalence = Family(_prevalences(main.measurements), margin="none")
    one_threshold = [name for name, one in outcomes.items() if one.model.threshold is not None]

    certain = [finding for name, one in outcomes.items() for finding in _certainty(name, one)]

    def write_up(verdicts: Verdicts) -> WriteUp:
        concerns = [gap for gap in verdicts.counted if gap.of_concern]
        explained = _from_base_rates(
            [gap for gap in concerns if gap.keys[key] in one_threshold],
            verdicts.counted,
            verdicts.of[truth],
            verdicts.of[prevalence],
        )
        own = [gap for gap in concerns if gap not in explained]
        wrong = [] if truth is main else words.wrong_risks(verdicts.over_all_levels[truth], key)
        unequal = words.unequal_prevalence(verdicts.of[prevalence])
        trade = words.base_rates([gap for gap in explained if gap.verdict == "exceeds"])
        steps = [DO_NOT_SIGN] if any(gap.verdict == "exceeds" for gap in own) else []
        if any(gap.metric in CALIBRATED for gap in own):
            steps.append("Recalibrate the risks for the groups in which they are wrong.")
        steps += for_any_gap if own else []
        steps += for_a_rate if any(gap.metric in _WITH_PREVALENCE for gap in own) else []
        steps += [words.CHOOSE] if trade else []
        return WriteUp(
            findings=[*trade, *wrong, *certain, *unequal],
            caveats=[finding.lead for finding in (*trade, *wrong[:1])],
            if_failed=[] if criterion.named else words.choice(verdicts.counted, unequal),
            next_steps=steps + data_steps(verdicts.counted),
            from_base_rates=explained,
        )

    return Analysis(write_up, [truth, prevalence])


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
    kept = [values for values in measured.estimates if values.metric in names]
    return replace(measured, estimates=kept, judged=names, ideals={})


def _against_truth(measurements: Sequence[Measurement]) -> list[Measurement]:
    return [
        replace(_only(one, list(CALIBRATED)), ideals=CALIBRATED, compared=False)
        for one in measurements
    ]


def _prevalences(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Models share their people, so each prevalence is tested once."""
    once: dict[tuple[object, ...], Measurement] = {}
    for one in measurements:
        once.setdefault(_people(one.keys, one.grouping.attribute), _only(one, ["prevalence"]))
    return list(once.values())


def _people(keys: Mapping[str, object], attribute: str) -> tuple[object, ...]:
    return keys.get("outcome"), keys.get(BY), attribute


def _from_base_rates(
    concerns: Sequence[Gap], judged: Sequence[Gap], truth: Sequence[Gap], prevalence: Sequence[Gap]
) -> list[Gap]:
    """Only on positive evidence: both groups' risks are shown to be right, their AUCs to agree,
    and their prevalences to differ in the way that would open this gap.
    """
    right = {
        (*gap.keys.values(), gap.attribute, gap.group, gap.metric)
        for gap in (*truth, *judged)
        if gap.verdict == "within" and (gap.against_ideal or gap.metric == "auc")
    }
    higher = {(*_people(g.keys, g.attribute), g.group): g.side for g in prevalence if g.real}
    explained = []
    for gap in (gap for gap in concerns if gap.metric in _WITH_PREVALENCE):
        needed = [(group, name) for group in (gap.group, gap.reference) for name in CALIBRATED]
        sound = all(
            (*gap.keys.values(), gap.attribute, *one) in right
            for one in (*needed, (gap.group, "auc"))
        )
        way = higher.get((*_people(gap.keys, gap.attribute), gap.group))
        if sound and way == gap.side * _WITH_PREVALENCE[gap.metric]:
            explained.append(gap)
    return explained
