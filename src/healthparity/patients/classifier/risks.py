"""Whether risks can be taken at their word, and what follows for the gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import Finding
from healthparity.parity.groups import FEWEST
from healthparity.parity.measurement import Measurement
from healthparity.parity.verdicts import Family, Margins
from healthparity.parity.wording.gaps import DO_NOT_SIGN, data_steps
from healthparity.patients.classifier import findings as words
from healthparity.patients.classifier.base_rates import (
    WITH_PREVALENCE,
    like_base_rates,
    people_of,
    survives_recalibration,
)
from healthparity.patients.criteria import CALIBRATED
from healthparity.patients.outcomes.binary import BinaryOutcome
from healthparity.patients.sample import Sample


def risk_analysis(
    main: Family,
    key: str,
    outcomes: Mapping[str, BinaryOutcome],
    samples: Mapping[str, Sample],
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
        candidates = like_base_rates(
            [gap for gap in concerns if gap.keys[key] in one_threshold],
            verdicts.counted,
            verdicts.of[truth],
            verdicts.of[prevalence],
        )
        explained = [
            gap
            for gap in candidates
            if survives_recalibration(gap, outcomes[name := str(gap.keys[key])], samples[name])
        ]
        own = [gap for gap in concerns if gap not in explained]
        wrong = [] if truth is main else words.wrong_risks(verdicts.over_all_levels[truth], key)
        unequal = words.unequal_prevalence(verdicts.of[prevalence])
        trade = words.base_rates([gap for gap in explained if gap.verdict == "exceeds"])
        steps = [DO_NOT_SIGN] if any(gap.verdict == "exceeds" for gap in own) else []
        if any(gap.metric in CALIBRATED for gap in own):
            steps.append("Recalibrate the risks for the groups in which they are wrong.")
        steps += for_any_gap if own else []
        steps += for_a_rate if any(gap.metric in WITH_PREVALENCE for gap in own) else []
        steps += [words.CHOOSE] if trade else []
        # With too few data to tell, a true risk looks like this too.
        rates_alone = bool(own) and all(gap.metric in WITH_PREVALENCE for gap in own)
        perhaps = unequal if rates_alone and not wrong else []
        return WriteUp(
            findings=[*trade, *wrong, *certain, *unequal],
            caveats=[finding.lead for finding in (*trade, *wrong[:1], *perhaps)],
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
        once.setdefault(people_of(one.keys, one.grouping.attribute), _only(one, ["prevalence"]))
    return list(once.values())
