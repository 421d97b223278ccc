"""A diagnosis in plain words: who is harmed and how, why, and what would mend it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from healthparity.parity.findings import Finding, capitalised
from healthparity.parity.metrics import metric
from healthparity.parity.metrics.decisions import RATES
from healthparity.parity.wording.gaps import (
    gap_size,
    gravity,
    in_level,
    parts_of,
    the_group,
    worse_off,
)
from healthparity.parity.wording.rounding import number, points, ratio_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.classifier.diagnosis import ABOUT_RIGHT, Diagnosis
from healthparity.patients.criteria import CALIBRATED
from healthparity.runtime.errors import listing

_MOST_TOLD, _MOST_FINDINGS = 2, 20
_CAUSES = {
    "miscalibration": "wrong risks",
    "ranking": "poorer ranking",
    "base-rate": "base rates",
    "unclear": "cause unclear",
}


class Story(NamedTuple):
    """`why` follows the model's name as its verb. The others are sentences, or empty."""

    why: str
    harm: str
    remedy: str


def in_order(diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
    """The gravest first: faults before base rates, and missed cases before the rest."""
    return sorted(
        diagnoses,
        key=lambda one: (
            one.gap.verdict != "exceeds",
            one.no_fault,
            one.gap.metric != one.harm,
            gravity(one.gap),
        ),
    )


def summary_sentences(diagnoses: Sequence[Diagnosis], subject: str, by: str) -> list[str]:
    """The story of the gravest gap beyond the margin, and which other groups have one."""
    first, *others = (one for one in in_order(diagnoses) if one.gap.verdict == "exceeds")
    story, area = _Teller(first, by).story(), first.evidence.overall.by_metric()["auc"].estimate
    opening = f"{in_level(by, first.gap.keys)}{subject} beats chance, with an AUC of {area:.2f}"
    sound = first.no_fault and not first.tests.level_off
    sentences = [
        f"{capitalised(opening)}, {'and' if sound else 'but'} it {story.why}.",
        story.harm,
        story.remedy,
    ]
    causes = {(one.gap.attribute, one.gap.group): _in_brief(one) for one in reversed(others)}
    pairs = dict.fromkeys((one.gap.attribute, one.gap.group) for one in others)
    pairs.pop((first.gap.attribute, first.gap.group), None)
    if names := [f"{the_group(*pair)} ({causes[pair]})" for pair in pairs]:
        sentences.append(f"Gaps are also beyond the margin for {listing(names, _MOST_TOLD)}.")
    return [sentence for sentence in sentences if sentence]


def diagnosis_findings(
    diagnoses: Sequence[Diagnosis], subjects: Mapping[str, str], key: str, by: str
) -> list[Finding]:
    """One for each group that a gap goes against, about its gravest."""
    findings: dict[tuple[object, ...], Finding] = {}
    compared = set()
    for one in in_order(diagnoses):
        gap = one.gap
        assert gap.verdict
        harmed = (*gap.keys.values(), gap.attribute, worse_off(gap) or gap.group)
        pair = (*harmed[:-1], gap.group)
        if harmed not in findings and pair not in compared and len(findings) < _MOST_FINDINGS:
            compared.add(pair)
            story = _Teller(one, by).story()
            findings[harmed] = Finding(
                "diagnosis",
                f"{in_level(by, gap.keys)}{subjects[str(gap.keys[key])]} {story.why}.",
                f"{story.harm} {story.remedy}",
                gap.verdict,
                parts={**parts_of(gap), "cause": one.cause},
            )
    return list(findings.values())


def _in_brief(one: Diagnosis) -> str:
    own = [gap for gap in one.tests.truth if gap.group == one.gap.group]
    if one.cause == "miscalibration" and own and not any(gap.side for gap in own):
        return "its reference's risks"
    return _CAUSES[one.cause]


class _Teller:
    """Tells one diagnosis from the side of the group that its gap goes against."""

    def __init__(self, diagnosis: Diagnosis, by: str) -> None:
        self._by = by
        self._of, self._evidence, gap = diagnosis, diagnosis.evidence, diagnosis.gap
        flipped = worse_off(gap) == gap.reference
        self._own, self._other = (gap.group, gap.reference)[:: -1 if flipped else 1]

    def story(self) -> Story:
        tell = {
            "miscalibration": self._miscalibration,
            "ranking": self._ranking,
            "base-rate": self._base_rate,
            "unclear": self._unclear,
        }
        return tell[self._of.cause]()

    def _miscalibration(self) -> Story:
        gap, evidence, ratio = self._of.gap, self._evidence, self._of.tests.equal_scores.estimate
        if self._of.tests.risks_wrong and self._of.tests.equal_scores.verdict == "within":
            why = f"gives wrong risks for {self._both}, {self._levels}"
        elif gap.metric in CALIBRATED or self._wrong_on_the_whole():
            own, other = (
                evidence.value("observed_expected", name) for name in (self._own, self._other)
            )
            sides = [(self._own, own), (self._other, other)]
            # The harmed group's own risks can be right, and the other's wrong.
            (wrong, value), (rest, theirs) = sides[
                :: -1 if 1 / ABOUT_RIGHT < own < ABOUT_RIGHT else 1
            ]
            why = (
                f"{'understates' if value > 1 else 'overstates'} risk for {self._name(wrong)}, "
                f"which has {ratio_text(value)} times the cases that it predicts, against "
                f"{ratio_text(theirs)} for {self._name(rest)}"
            )
        else:
            why = (
                f"gives the same score to people at different risk: near the threshold, "
                f"{self._name(gap.group)} has {ratio_text(ratio)} times the risk of "
                f"{self._name(gap.reference)}"
            )
        mend = f"Recalibrating by {gap.attribute.split(':')[0]}"
        mend += f" and {self._by}" if self._by else ""
        if evidence.model.threshold is None:
            return Story(why, "", f"{mend} would mend that.")
        alarms = gap.metric == "specificity"
        own, other = (
            evidence.rates_after_recalibration(name)[alarms] for name in (self._own, self._other)
        )
        now, (found, cleared) = evidence.overall.by_metric(), evidence.rates_after_recalibration()
        effect = f"make that about {own:.0%} and {other:.0%}"
        if gap.metric not in ("sensitivity", "specificity"):
            effect = f"find about {own:.0%} and {other:.0%} of their cases"
        remedy = (
            f"{mend} would {effect}; over everyone, it would find {found:.0%} of cases (now "
            f"{now['sensitivity'].estimate:.0%}) and clear {cleared:.0%} of non-cases (now "
            f"{now['specificity'].estimate:.0%})."
        )
        opening = "For that reason and base rates," if self._of.partly_base_rates else "So"
        return Story(why, self._harm(opening), remedy)

    def _wrong_on_the_whole(self) -> bool:
        """Whether observed over expected tells the same story as the risks near the threshold."""
        gap, value = self._of.gap, self._evidence.value
        if not self._evidence.model.probability:
            return False
        own, theirs = (value("observed_expected", name) for name in (gap.group, gap.reference))
        lower, higher = (theirs, own)[:: self._of.tests.equal_scores.side or 1]
        return higher > ABOUT_RIGHT * lower

    def _ranking(self) -> Story:
        value = self._evidence.value
        worse, better = sorted((self._own, self._other), key=lambda name: value("auc", name))
        why = (
            f"tells cases from non-cases less well in {self._name(worse)}: its AUC is "
            f"{value('auc', worse):.2f} there and {value('auc', better):.2f} in "
            f"{self._name(better)}"
        )
        price = ""
        if self._evidence.model.threshold is not None:
            cleared = self._evidence.specificity_at(worse, value("sensitivity", better))
            price = (
                f" (at equal sensitivity, it would clear {cleared:.0%} of non-cases against "
                f"{value('specificity', better):.0%})"
            )
        remedy = (
            f"No cut-off mends that{price}: it takes better features or data, unless that group's "
            "members are simply more alike."
        )
        return Story(why, self._harm("So"), remedy)

    def _base_rate(self) -> Story:
        tests, after = self._of.tests, self._of.after
        assert after and after.estimate is not None
        if self._of.no_fault and not tests.level_off:
            right = "gives right risks for" if tests.truth else "means the same risk for"
            why = f"{right} {self._both}, of whom {self._prevalences} are cases"
            return Story(why, self._harm("For that reason alone,"), self._price())
        why = f"treats {self._both} differently, mainly as {self._prevalences} of them are cases"
        if tests.risks_wrong or tests.level_off:
            fault = f"Its risks are also off for these groups, {self._levels}"
        elif tests.auc.of_concern:
            fault = "The groups' AUCs differ too"
        elif tests.truth:
            fault = "Its risks are not shown to be right"
        else:
            fault = "Its scores are not shown to mean the same in both"
        remedy = (
            f"{fault}; recalibrating would leave a gap of {points(abs(after.estimate))} points."
        )
        return Story(why, self._harm("So"), remedy)

    @property
    def _both(self) -> str:
        return f"{self._name(self._own)} and {self._name(self._other)}"

    @property
    def _prevalences(self) -> str:
        shares = (self._evidence.value("prevalence", name) for name in (self._own, self._other))
        return " and ".join(shown("prevalence", share) for share in shares)

    @property
    def _levels(self) -> str:
        own, other = (
            ratio_text(self._evidence.value("observed_expected", name))
            for name in (self._own, self._other)
        )
        return f"which have {own} and {other} times the cases that it predicts"

    def _price(self) -> str:
        """Of finding as many cases in the group at lower risk."""
        value, model = self._evidence.value, self._evidence.model
        low, high = sorted((self._own, self._other), key=lambda name: value("sensitivity", name))
        share, wanted = value("prevalence", low), value("sensitivity", high)
        found = share * (wanted - value("sensitivity", low))
        alarms = (1 - share) * (
            value("specificity", low) - self._evidence.specificity_at(low, wanted)
        )
        price = "Closing the gap means treating people at the same risk differently"
        if min(found, alarms) > 0:
            each = number(alarms / found * model.odds_factor, 2)
            price += (
                f": a lower cut-off for {self._name(low)} would cost {each} "
                "false alarms for each further case found"
            )
            if risk := model.risk_threshold:
                price += f", where the threshold allows {number((1 - risk) / risk, 2)}"
        return f"{price}."

    def _unclear(self) -> Story:
        why = f"does not serve {self._name(self._own)} as it does {self._name(self._other)}"
        remedy = "These data do not show why."
        if self._of.goes_with_prevalence:
            remedy = (
                f"Their prevalences of {self._prevalences} would open such a gap even if the "
                "model were sound, but these data do not show that it is."
            )
        return Story(why, self._harm(""), remedy)

    def _harm(self, opening: str) -> str:
        gap, value = self._of.gap, self._evidence.value
        if gap.metric not in RATES:
            return ""
        figures = metric(gap.metric).sentence.format(
            subject="it",
            own=shown(gap.metric, value(gap.metric, self._own)),
            theirs=shown(gap.metric, value(gap.metric, self._other)),
            group=self._name(self._own),
            reference=self._name(self._other),
        )
        text = f"{opening} {figures}: {gap_size(gap, flipped=self._own != gap.group)}.".strip()
        return capitalised(text)

    def _name(self, group: str) -> str:
        return the_group(self._of.gap.attribute, group)
