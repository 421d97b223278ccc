"""For each disease: is there bias, of which kind, why, and which remedy."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from healthparity.parity.audit import Analysis, Verdicts, WriteUp
from healthparity.parity.findings import note
from healthparity.parity.wording.gaps import the_group
from healthparity.patients.classifier.diagnosis import Diagnosis
from healthparity.patients.study.bias.assessment import BiasAssessment
from healthparity.patients.study.bias.findings import Conclusion
from healthparity.patients.study.remedies.advice import Advice
from healthparity.patients.study.remedies.comparison import RemedyComparison
from healthparity.runtime.errors import listing

_KINDS = {"systematic": "systematic", "sampling": "sampling", "both": "systematic and sampling"}
_CAUSES = {
    "miscalibration": "comes from wrong risks",
    "ranking": "comes from poorer ranking in one of them",
    "base-rate": "comes from their base rates",
    "unclear": "has no cause that these data show",
}


class Answer(NamedTuple):
    """A row of the table `answers`."""

    outcome: str
    bias: str
    why: str
    remedy: str


def answers_analysis(bias: BiasAssessment, remedies: RemedyComparison) -> Analysis:
    """Its finding opens the summary, so that no disease is passed over there."""

    def write_up(verdicts: Verdicts) -> WriteUp:
        advice, conclusions = remedies.advice(verdicts), bias.conclusions(verdicts)
        own = {name: [one for one in conclusions if one.outcome == name] for name in advice}
        answers = [
            Answer(name, _bias(own[name], one), _why(one.diagnosis), _remedy(one))
            for name, one in advice.items()
        ]
        table = pl.DataFrame(answers, list(Answer._fields), orient="row")
        parts = (_in_brief(own[name], one, alone=len(own) == 1) for name, one in advice.items())
        lead = f"For {'; for '.join(parts)}."
        if harms := [finding.lead for one in advice.values() for finding in one.harms]:
            lead = f"{lead} {harms[0]}"
        return WriteUp({"answers": table}, leading=[note("answers", lead)])

    return Analysis(write_up)


def _kinds(conclusions: Sequence[Conclusion], advice: Advice, *, detailed: bool) -> str:
    """The refits can miss a gap that the audit of everyone shows, and must not deny it."""
    found = {
        one.attribute: f"{_KINDS[one.conclusion]}{f', in {one.shown_in}' if detailed else ''}"
        for one in conclusions
        if one.conclusion in _KINDS
    }
    for attribute in advice.faulty:
        found.setdefault(attribute, "of a kind that the refits cannot tell")
    if found:
        return f"bias {listing(f'by {attribute} ({kind})' for attribute, kind in found.items())}"
    tested = any(one.conclusion != "not tested" for one in conclusions)
    return "no bias that the refits show" if tested else "no test of bias"


def _bias(conclusions: Sequence[Conclusion], advice: Advice) -> str:
    untested = listing(one.attribute for one in conclusions if one.conclusion == "not tested")
    text = f"With no remedy, there is {_kinds(conclusions, advice, detailed=True)}."
    return f"{text} The groups by {untested} are too small to test." if untested else text


def _why(diagnosis: Diagnosis | None) -> str:
    if diagnosis is None:
        return "No gap is shown that needs explaining."
    gap = diagnosis.gap
    groups = (the_group(gap.attribute, name) for name in (gap.group, gap.reference))
    return f"The gravest gap, between {' and '.join(groups)}, {_CAUSES[diagnosis.cause]}."


def _remedy(advice: Advice) -> str:
    sentences = [advice.recommended.lead, *map(str, advice.harms)]
    if advice.applied:
        sentences.append(f"The model that is judged and exported has {advice.applied}.")
    return " ".join(sentences)


def _in_brief(conclusions: Sequence[Conclusion], advice: Advice, *, alone: bool) -> str:
    bias = _kinds(conclusions, advice, detailed=alone)
    remedy = advice.in_words if alone else f"{advice.recommended.remedy} by {advice.attribute}"
    if not advice.applied:
        advised = f"the remedy advised is {remedy}" if advice.in_words else "no remedy is advised"
        return f"{advice.outcome} there is {bias}, and {advised}"
    advised = "as advised" if advice.followed else "which is not what is advised"
    return (
        f"{advice.outcome} there was {bias}, and what follows is after {advice.applied}, {advised}"
    )
