"""What the refits show, in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from healthparity.parity.findings import Finding, note, warning
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gap_size, parts_of
from healthparity.parity.wording.rounding import ratio_text
from healthparity.patients.study.bias.calibration import with_half
from healthparity.patients.study.bias.experiment import SHARES, Experiment
from healthparity.runtime.errors import listing

# An interquartile range that grows by this factor, and by this much, is worth a remark.
_LESS_STABLE, _NOTICEABLE = 1.5, 0.005


class Conclusion(NamedTuple):
    """A row of the table `conclusions`."""

    outcome: str
    attribute: str
    conclusion: str
    note: str | None
    # Ranking, calibration or both, where there is bias.
    shown_in: str | None = None


def not_tested(one: Conclusion) -> Finding:
    """Why the experiment could not be run."""
    lead = f"Bias in {one.outcome} by {one.attribute} could not be tested: {one.note}."
    return warning("bias-not-tested", lead, outcome=one.outcome, attribute=one.attribute)


def left_out(one: Experiment) -> str | None:
    """The groups that were too small for it, if any."""
    return f"too few cases or non-cases to test {listing(one.left_out)}" if one.left_out else None


def bias_found(
    one: Experiment, found: Sequence[Gap], tests: Sequence[Gap], *, mended: bool
) -> list[Finding]:
    """The clearest test of each kind and metric, among those that found a gap."""
    findings: dict[object, Finding] = {}
    skipped = f" There were {left_out(one)}." if one.left_out else ""
    for test in sorted(found, key=lambda test: test.p or 0):
        kind, group, reference = str(test.keys["test"]), test.group, test.reference
        if test.metric != "auc":
            figures = (
                f"{group} has {ratio_text(test.group_value)} times the cases that are predicted "
                f"and {reference} has {ratio_text(test.reference_value)}, {gap_size(test)}"
            )
            if kind == "sampling":
                figures += f"; with half it is {ratio_text(with_half(test, tests).estimate)}"
        elif kind == "systematic":
            figures = f"{group} has an AUC {gap_size(test)} than {reference}"
        else:
            figures = f"their AUC against {reference}'s is {gap_size(test)} than with half"
        if kind == "systematic":
            given = "even with half of the training rows"
            rest = "More of their data alone would not mend it."
            if test.metric != "auc":
                rest += " A measurement may read differently in that group, or a cause be missing."
        else:
            given = f"with no {group} rows in training"
            rest = "The make-up of the training data matters."
        when = ", before the remedy" if mended else ""
        lead = f"{kind.capitalize()} bias in {_subject(one)}{when}: {given}, {figures}."
        finding = Finding(f"{kind}-bias", lead, rest + skipped, "differs", parts=parts_of(test))
        findings.setdefault((kind, test.metric), finding)
    return list(findings.values())


def instability(one: Experiment) -> list[Finding]:
    """The groups whose results grow less steady as they thin out in training."""
    findings = []
    for group in dict.fromkeys(group for group, _ in one.refits):
        first, last = (
            float(np.ptp(np.quantile(one.refits[group, share].areas[:, group], [0.25, 0.75])))
            for share in (SHARES[0], SHARES[-1])
        )
        if last > max(_LESS_STABLE * first, first + _NOTICEABLE):
            name = one.grouping.names[group]
            lead = (
                f"For {_subject(one)}, results for {name} grow less stable as that group thins out "
                f"in training: the interquartile range of its AUC goes from {first:.3f} to "
                f"{last:.3f}."
            )
            findings.append(note("less-stable", lead, group=name, first=first, last=last))
    return findings


def none_found(clear: Sequence[Conclusion]) -> list[Finding]:
    """One finding for all the experiments that showed nothing."""
    if not clear:
        return []
    named = listing(
        f"{one.outcome} by {one.attribute}{f' ({one.note})' if one.note else ''}" for one in clear
    )
    lead = f"The refits show no bias in ranking or calibration for {named}."
    return [
        Finding("no-bias-found", lead, "That does not prove that there is none.", "inconclusive")
    ]


def _subject(one: Experiment) -> str:
    return f"{one.test.outcome} by {one.grouping.attribute}"
