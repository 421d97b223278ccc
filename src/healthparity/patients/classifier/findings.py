"""What a classifier audit says besides its gaps."""

from collections.abc import Mapping, Sequence

from healthparity.parity.findings import Finding, doubt, note, unjudged
from healthparity.parity.groups import OVERALL, smallest_group
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics import metric
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import (
    for_whom,
    gap_size,
    parts_of,
    the_group,
    verdict_sentence,
)
from healthparity.parity.wording.rounding import interval, number, plural, points
from healthparity.parity.wording.vocabulary import shown
from healthparity.patients.classifier.diagnosis import Diagnosis
from healthparity.patients.criteria import Criterion
from healthparity.patients.predictions import Predictions
from healthparity.runtime.command_line import command_line
from healthparity.runtime.errors import listing, quoted

RECALIBRATE = "Recalibrate the score."
_SAME_DATA = (
    *("outcome", "positive", "negative", "lower_is_positive", "weight", "cluster", "strata"),
    *("time", "horizon", "competing", "sheet", "missing", "decimal"),
)
WRONG_FOR_ALL = (
    "Recalibrate the risks for the place where they will be used, before anyone reads them."
)
CHOOSE = (
    "Choose what matters for this use, and name it: --criterion calibration if people at the same "
    "risk should get the same decision, or --criterion equalized-odds if each group should bear "
    "the same share of errors."
)


def cannot_judge(models: Sequence[Predictions], criterion: Criterion) -> list[Finding]:
    """Each model that lacks what the criterion is about."""
    if criterion.is_calibration:
        lacking = [model.name for model in models if not model.probability]
        code, need = "not-a-risk", "is not a probability"
        remedy = "Give a predicted risk, or choose another --criterion."
    else:
        lacking = [model.name for model in models if model.flagged is None]
        code, need, remedy = "no-threshold", "has no threshold", "Add --threshold."
    return [
        unjudged(
            code,
            f"{quoted(name)} {need}, so {criterion.name} cannot be judged.",
            remedy,
            model=name,
        )
        for name in lacking
    ]


def like_percentages(models: Sequence[Predictions]) -> list[Finding]:
    """The scores that may be risks out of 100, which the default criterion cannot check."""
    return [
        note(
            "not-taken-as-risk",
            f"The score {quoted(model.name)} goes above 1, so it was not taken as a risk, and its "
            "calibration was not judged.",
            "If it is a percentage, divide it and the threshold by 100.",
            model=model.name,
        )
        for model in models
        if model.like_percentages
    ]


def nearly_risks(models: Sequence[Predictions]) -> list[Finding]:
    """One slip of the keyboard must not switch calibration off, and so pass a gate."""
    return [
        unjudged(
            "nearly-a-risk",
            f"The score {quoted(model.name)} lies between 0 and 1 in all but "
            f"{plural(outside, 'row')}, so its calibration cannot be judged.",
            "If it is a risk, add --probability to find those rows. If not, add --no-probability.",
            model=model.name,
        )
        for model in models
        if model.score is not None
        for given in [model.as_given(model.score)]
        if 0 < (outside := int(((given < 0) | (given > 1)).sum())) <= max(len(given) / 100, 1)
        and ((given > 0) & (given < 1)).any()
    ]


def wrong_risks(truth: Sequence[Gap], key: str, subjects: Mapping[str, str]) -> list[Finding]:
    """Groups can agree with each other, and all be given the wrong risks.

    Each model and metric is told once: over everyone if it is wrong there, or else in the worst
    group, where a risk that is understated comes first.
    """
    wrong = [gap for gap in truth if gap.verdict == "exceeds"]
    wrong.sort(key=lambda g: (g.attribute != OVERALL, g.side < 0, -g.in_margins(g.estimate)))
    findings: dict[tuple[object, str], Finding] = {}
    for gap in wrong:
        about = metric(gap.metric)
        assert about.faults
        fault = about.faults[gap.side > 0] if (gap.estimate or 0) > 0 else "they run the wrong way"
        lead = (
            f"{for_whom(gap)}, the risks of {subjects[str(gap.keys[key])]} cannot be taken at "
            f"their word: {about.label} is {shown(gap.metric, gap.estimate)} "
            f"{interval(gap.low, gap.high)} and should be 1, so {fault}."
        )
        rest = "With --criterion calibration, each group is judged against the truth too."
        findings.setdefault(
            (gap.keys[key], gap.metric), note("wrong-risks", lead, rest, **parts_of(gap))
        )
    return list(findings.values())


def backwards(subject: str, gap: Gap, area: Figure) -> Finding:
    """For a group whose AUC is shown to be under a half."""
    lead = (
        f"{subject} ranks {the_group(gap.attribute, area.group)} backwards: its AUC there is "
        f"{shown('auc', area.estimate)} {interval(area.low, area.high)}, against 0.5 for guessing."
    )
    parts = {**gap.keys, "attribute": gap.attribute, "group": area.group}
    return doubt("backwards-in-group", lead, "Do not use it for that group.", **parts)


def certain_risks(name: str, sure: int, rows: int, wrong: int, *, blocks: bool) -> Finding:
    """How many risks are exactly 0 or 1, and how many of those the outcome contradicts."""

    def count(people: int) -> str:
        return f"fewer than {smallest_group()}" if 0 < people < smallest_group() else f"{people:,}"

    lead = f"{count(sure)} of the {rows:,} risks of {quoted(name)} are exactly 0 or 1"
    lead += (
        f", and {count(wrong) if wrong else 'none'} of those were wrong."
        if sure >= smallest_group()
        else "."
    )
    rest = "They have no log odds, so the calibration slope and intercept leave them out."
    return (doubt if blocks else note)("certain-risks", lead, rest, model=name)


def unequal_prevalence(gaps: Sequence[Gap]) -> list[Finding]:
    """One note, if prevalence is shown to differ by any attribute."""
    if not (attributes := listing(dict.fromkeys(gap.attribute for gap in gaps if gap.real))):
        return []
    lead = (
        f"Prevalence differs by {attributes}, so a model short of perfect cannot have both equal "
        "error rates and right risks in every group: the criterion is a choice."
    )
    return [note("unequal-prevalence", lead, attributes=attributes)]


def choice(gaps: Sequence[Gap], unequal: Sequence[Finding]) -> list[str]:
    """For a gate that fails under the default criterion, which judges a risk in two ways."""
    calibration = [gap for gap in gaps if gap.metric == "observed_expected"]
    if calibration and unequal:
        return [unequal[0].lead, CHOOSE]
    if any(gap.verdict != "within" for gap in calibration):
        return [
            "With no --criterion, a risk is judged on calibration as well as on equalized odds. "
            "Name a --criterion to judge by that one alone."
        ]
    return []


def steps_by_cause(
    diagnoses: Sequence[Diagnosis],
    faults: Sequence[Gap],
    instead: Mapping[str, Sequence[str]],
    by: str,
) -> list[str]:
    """What helps depends on the cause: other cut-offs do harm where the risks are right.

    `instead` has a command's own steps for some causes.
    """
    causes = {one.gap: one.cause for one in diagnoses}
    found = dict.fromkeys(
        causes.get(gap, "miscalibration" if gap.against_ideal else "unclear")
        for gap in (*causes, *faults)
    )
    of_base_rates = [one for one in diagnoses if one.cause == "base-rate"]
    if any(one.tests.risks_wrong or one.tests.level_off for one in of_base_rates):
        found["miscalibration"] = None
    steps = {
        "miscalibration": [_recalibrate(diagnoses, by)],
        "ranking": [
            "Look for features or data that tell cases apart in the group with the lower AUC."
        ],
        "base-rate": [CHOOSE],
        "unclear": [],
        **instead,
    }
    return [step for cause in found for step in steps[cause]]


def _recalibrate(diagnoses: Sequence[Diagnosis], by: str) -> str:
    """With the command for the gravest gap."""
    if not diagnoses:
        return RECALIBRATE
    first = min(diagnoses, key=lambda one: one.cause != "miscalibration")
    model, attribute = first.evidence.model, first.gap.attribute
    cut = (
        None if model.threshold is None else -model.threshold if model.negated else model.threshold
    )
    group = f"{attribute}+{by}" if by else attribute
    changed = {"score": model.name, "threshold": cut, "group": group, "out": "recalibrated"}
    changed |= {key: first.gap.keys[key] for key in ("outcome",) if key in first.gap.keys}
    line = command_line("recalibrate", _SAME_DATA, changed) or f"hp.recalibrate, by {group}"
    return f"{RECALIBRATE} This measures that on rows that it did not see, and exports it: {line}"


def comparison_findings(differences: Sequence[Gap], of_models: Sequence[Gap]) -> list[Finding]:
    """For each pair of models, what is shown to differ over everyone and in their own gaps."""
    sizes = {(g.keys["model"], g.attribute, g.group, g.metric): g.estimate for g in of_models}
    pairs: dict[tuple[str | int | None, ...], list[Gap]] = {}
    for one in differences:
        pairs.setdefault((one.keys["model"], one.keys["against"]), []).append(one)
    findings = []
    for (model, against), own in pairs.items():
        pair = f"with {quoted(model)} than with {quoted(against)}"
        overall = [one for one in own if one.real and one.attribute == OVERALL]
        for one in overall:
            lead = f"Over everyone, {metric(one.metric).label} is {gap_size(one)} {pair}."
            findings.append(note("models-differ", lead, **parts_of(one)))
        gaps = [one for one in own if not one.against_ideal]
        moved = sorted((one for one in gaps if one.real), key=lambda one: one.p or 0)
        for one in moved[:3]:
            # A gap below zero that closes has gone up, so the change alone would be misread.
            about = metric(one.metric)
            text, unit = (points, " points") if about.percent else (number, "")
            old, new = (
                text(sizes[name, one.attribute, one.group, one.metric] or 0)
                for name in (against, model)
            )
            lead = (
                f"The gap in {about.label} for {one.attribute} {one.group} (the group less its "
                f"reference) is {old}{unit} with {quoted(against)} and {new} with {quoted(model)}: "
                f"a change of {text(one.estimate or 0)} {interval(one.low, one.high, text)}."
            )
            findings.append(note("models-differ", lead, **parts_of(one)))
        if not moved:
            lead = (
                f"{quoted(model)} and {quoted(against)} are not shown to differ in any of "
                f"{plural(len(gaps), 'gap')}{'' if overall else ' or in overall accuracy'}."
            )
            findings.append(note("models-alike", lead, model=str(model), against=str(against)))
    return findings


def subgroup_findings(confirmed: Sequence[Gap], *, several: bool, counts: bool) -> list[Finding]:
    """Each has the verdict that its table gives it."""
    findings, aside = [], "" if counts else " The criterion does not judge that rate."
    for gap in confirmed:
        assert gap.verdict
        model = f" for {quoted(gap.keys['model'])}" if several else ""
        lead = (
            f"A hidden subgroup{model}: where {gap.group}, {metric(gap.metric).label} is "
            f"{shown(gap.metric, gap.group_value)} against "
            f"{shown(gap.metric, gap.reference_value)} for everyone else, {gap_size(gap)}."
        )
        rest = (
            f"{verdict_sentence(gap)}{aside} It was found in half of the rows, and these figures "
            "are from the other half."
        )
        blocks = counts and gap.verdict == "exceeds"
        findings.append(Finding("hidden-subgroup", lead, rest, gap.verdict, blocks, parts_of(gap)))
    lead = "The search confirmed no hidden subgroup."
    return findings or [note("no-hidden-subgroup", lead, "A small one could still exist.")]


def consistency_finding(overall: Figure, lowest: Figure, neighbours: int) -> Finding:
    """Over everyone, and in the group where it is lowest."""
    lead = (
        f"With {quoted(overall.keys['model'])}, people get the same decision as their {neighbours} "
        f"most similar neighbours {overall.estimate:.0%} of the time."
    )
    rest = f"It is lowest for {lowest.attribute} {lowest.group}, at {lowest.estimate:.0%}."
    parts = {**overall.keys, "estimate": overall.estimate}
    return note("consistency", lead, "" if lowest.attribute == OVERALL else rest, **parts)
