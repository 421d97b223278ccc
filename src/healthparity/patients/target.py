"""`--prevalence`: how common each disease is where the model will be used."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.audit import Analysis, Audit, WriteUp
from healthparity.parity.findings import Finding, caveats_of, note, warning
from healthparity.parity.measurement import Figure, Measurement
from healthparity.parity.metrics.decisions import (
    NET_BENEFIT_TARGET,
    NPV_TARGET,
    NUMBER_NEEDED_TO_SCREEN,
    PPV_TARGET,
)
from healthparity.parity.verdicts import Margins
from healthparity.parity.wording.rounding import interval
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.predictions import Predictions
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.record import assume
from healthparity.stats.prevalence import Prevalence
from healthparity.tables.text import folded


def prevalences(given: Sequence[str], outcomes: Sequence[str]) -> dict[str, Prevalence]:
    """By outcome. A value that names none is for the only one."""
    by_key, found = {folded(outcome): outcome for outcome in outcomes}, {}
    for text in given:
        name, _, value = text.rpartition("=")
        if not name and len(outcomes) > 1:
            raise InputError(
                f"--prevalence {quoted(text)} does not say which of {listing(outcomes)} it is for.",
                f"Write it as {outcomes[0]}={value}.",
            )
        if name and folded(name) not in by_key:
            raise InputError(
                f"--prevalence names {quoted(name)}, which is no outcome.",
                suggestion(name, outcomes, "outcomes"),
            )
        outcome = by_key[folded(name)] if name else outcomes[0]
        if outcome in found:
            raise InputError(f"--prevalence is given twice for {quoted(outcome)}.", "Give it once.")
        found[outcome] = _parsed(value.strip())
    return found


def restated(
    measurements: Sequence[Measurement], prevalence: Prevalence, risk: float | None
) -> list[Measurement]:
    """PPV, NPV and the number needed to screen at another prevalence, where there are decisions.

    With `risk`, the threshold as a risk at that prevalence, net benefit too.
    """
    assume(
        "At the target, every group has the prevalence given, and its sensitivity and "
        "specificity stay as they are here."
    )
    at_target = []
    for one in measurements:
        if "sensitivity" in (rates := {values.metric: values for values in one.estimates}):
            estimates = [
                metric.estimate(prevalence, rates["sensitivity"], rates["specificity"])
                for metric in (PPV_TARGET, NPV_TARGET, NUMBER_NEEDED_TO_SCREEN)
            ]
            if risk is not None:
                estimates.append(
                    NET_BENEFIT_TARGET.estimate(
                        prevalence, rates["sensitivity"], rates["specificity"], risk
                    )
                )
            at_target.append(Measurement(one.grouping, estimates, keys=one.keys))
    return at_target


def target_analysis(at_target: Sequence[Measurement], key: str, share: float) -> Analysis:
    """A finding for each model, whose name is under `key`."""
    findings = [
        finding
        for one in at_target
        if one.of_everyone
        for finding in _findings(one.by_metric(), str(one.keys[key]), share)
    ]
    return Analysis.untested(WriteUp(findings=findings, caveats=caveats_of(findings)))


def _findings(overall: dict[str, Figure], name: str, share: float) -> list[Finding]:
    """What a positive result would mean where the model is to be used."""
    ppv, screened = overall["ppv_target"], overall["number_needed_to_screen"]
    if ppv.low is None or screened.low is None:
        return []
    lead = (
        f"At a prevalence of {share:.3g}, {ppv.estimate:.0%} of those whom {quoted(name)} flags "
        f"would be cases {interval(ppv.low, ppv.high, '{:.0%}'.format)}, and "
        f"{screened.estimate:,.0f} people would be screened for each case found."
    )
    parts = {"ppv": ppv.estimate, "number_needed_to_screen": screened.estimate}
    findings = [note("at-target", lead, **ppv.keys, prevalence=share, **parts)]
    if (benefit := overall.get("net_benefit_target")) and benefit.shown_below(0):
        lead = (
            f"At a prevalence of {share:.3g}, and with false alarms weighed as its threshold "
            f"implies, {quoted(name)} would do more harm than good: its net benefit is "
            f"{shown(benefit.metric, benefit.estimate)} {interval(benefit.low, benefit.high)}."
        )
        rest = "Its risks and its threshold need to be set for that population."
        findings.append(warning("net-harm", lead, rest, **benefit.keys, estimate=benefit.estimate))
    return findings


def with_target(audit: Audit, models: Sequence[Predictions], prevalence: Prevalence) -> Audit:
    """A classifier audit, with what its decisions come to at that prevalence."""
    at_target = [
        one
        for model in models
        for one in restated(
            [m for m in audit.measurements if m.keys["model"] == model.name],
            prevalence,
            model.risk_threshold,
        )
    ]
    if not at_target:
        raise InputError(
            "--prevalence restates what decisions come to, and there are none yet.",
            "Add --threshold.",
        )
    analysis = target_analysis(at_target, "model", prevalence.share)
    return audit.also_measuring(at_target).also_with(analysis)


def _parsed(text: str) -> Prevalence:
    cases, slash, among = text.partition("/")
    try:
        if slash:
            prevalence = Prevalence(int(cases) / int(among), int(among))
        else:
            prevalence = Prevalence(float(text[:-1]) / 100 if text.endswith("%") else float(text))
    except (ValueError, ZeroDivisionError, OverflowError):
        prevalence = Prevalence(0)
    if not 0 < prevalence.share < 1 or (slash and int(among) < 0):
        raise InputError(
            f"--prevalence cannot be {quoted(text)}.",
            "Give a share between 0 and 1, such as 0.08, or a count, such as 16/200.",
        )
    return prevalence


def for_this_sample(model: Predictions, case: Bools, sample: Sample, target: float) -> Predictions:
    """Risks that fit the target, and not the sample, are right: the sample was drawn by outcome.

    `model` is of all the table's rows.
    """
    design = sample.design
    share = float(np.average(case, weights=design.weights))
    if not model.probability or model.score is None or not 0 < share < 1:
        return model
    shifted = replace(model, odds_factor=share / (1 - share) / (target / (1 - target)))
    score = model.score[sample.rows]

    def fits(one: Predictions) -> bool:
        expected = float(np.average(one.risk_at(score), weights=design.weights))
        return share / Margins.ratio <= expected <= share * Margins.ratio

    if fits(model) or not fits(shifted):
        return model
    assume(
        f"The risks of {quoted(model.name)} fit a prevalence of {target:.3g} and not the sample's "
        f"{share:.3g}, as in a case-control study. For calibration, they were restated at the "
        "sample's."
    )
    return shifted
