"""A forecast audit in plain words."""

from collections.abc import Mapping, Sequence

import polars as pl

from healthparity.parity.audit import Sentences
from healthparity.parity.contrasts import Contrast
from healthparity.parity.exclusions import exclusion_findings, reasons_text
from healthparity.parity.findings import Finding, note
from healthparity.parity.groups import BY
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics.forecasts import COMPLETENESS, COVERAGE, RELATIVE_LOSS
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import data_steps, gap_size, parts_of, verdict_sentence
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.regions.forecasts.doubts import forecasts_of
from healthparity.regions.forecasts.hub import SERIES, Series
from healthparity.regions.wording import checks_sentence, ratio_sentences, regions_of
from healthparity.runtime.errors import quoted

_MOST_TOLD = 4


class Describer:
    """Words a gap, with its checks of robustness and its ratio relative to the baseline."""

    def __init__(
        self, robustness: pl.DataFrame | None, skill: Sequence[Contrast], baseline: str
    ) -> None:
        self._robustness, self._baseline = robustness, baseline
        self._skill = {_which(one): one for one in skill if one.low is not None}

    def __call__(self, gap: Gap) -> Sentences:
        """For an error ratio, or a gap in completeness."""
        opening = f"for {forecasts_of(_series(gap))}"
        if gap.metric == COMPLETENESS.name:
            return _completeness(gap, opening)
        if gap.keys["horizon"] is not None:
            opening += f" at horizon {gap.keys['horizon']}"
        checks = checks_sentence(self._robustness, gap, "ratio")
        return ratio_sentences(gap, opening, "error", checks, self._against_baseline(gap))

    def _against_baseline(self, gap: Gap) -> str:
        """Tells regions that are hard to forecast from a model that neglects them."""
        if not (skill := self._skill.get(_which(gap))) or gap.verdict == "inconclusive":
            return ""
        reading = (
            "so the model itself adds to the gap"
            if skill.side == gap.side
            else "so the gap may be only how hard the regions are to forecast"
        )
        return (
            f"Relative to {self._baseline}, the ratio is {ratio_text(skill.estimate)} "
            f"{interval(skill.low, skill.high, ratio_text)}, {reading}."
        )


def nearest_gaps(gaps: Sequence[Gap]) -> list[Finding]:
    """Where a model shows no real gap in error, the group in which it comes nearest to one."""
    errors = [gap for gap in gaps if gap.metric != COMPLETENESS.name]
    told = {_series(gap) for gap in errors if gap.of_concern}
    pooled = [g for g in errors if not g.note and g.keys["horizon"] is None and BY not in g.keys]
    findings = []
    for gap in sorted(pooled, key=lambda gap: -(gap.estimate or 0)):
        if _series(gap) not in told:
            told.add(_series(gap))
            lead = (
                f"Over all horizons, the highest error ratio of {forecasts_of(_series(gap))} is "
                f"{ratio_text(gap.estimate)} {interval(gap.low, gap.high, ratio_text)}, in "
                f"{regions_of(gap.attribute, gap.group)}."
            )
            rest = "Allowing for the number of comparisons, none is shown to be real."
            findings.append(note("highest-ratio", lead, rest, **parts_of(gap)))
    return findings[:_MOST_TOLD]


def overview(series: Series, overall: Mapping[str, Figure], baseline: str) -> Finding | None:
    """How one model does over all regions: against the baseline, and in its widest interval."""
    parts = []
    if (skill := overall.get(RELATIVE_LOSS.name)) and skill.estimate is not None:
        parts.append(f"have {ratio_text(skill.estimate)} times the error of {baseline}")
    for width in sorted(width for width, one in COVERAGE.items() if one.name in overall)[-1:]:
        held = overall[COVERAGE[width].name].estimate
        parts.append(f"have {width}% intervals that hold the truth {held:.0%} of the time")
    lead = f"Over all regions, {forecasts_of(series)} {' and '.join(parts)}."
    return note("overview", lead, **dict(zip(SERIES, series, strict=True))) if parts else None


def ranking_findings(ranking: pl.DataFrame) -> list[Finding]:
    """For each target, the model with the lowest error and the one with the narrowest gap."""
    findings = []
    for (target, geography), rows in (
        ranking.group_by("target", "geography", maintain_order=True) if len(ranking) else ()
    ):
        subject, ranked = f"{geography} forecasts of {quoted(target)}", rows.drop_nulls("rank")
        if ranked.is_empty():
            lead = f"The models' {subject} share no task, so they are not ranked."
            findings.append(note("not-ranked", lead, target=target, geography=geography))
            continue
        best = ranked.row(0, named=True)
        lead = (
            f"On the {plural(best['tasks'], 'task')} in {plural(best['regions'], 'region')} that "
            f"{len(ranked)} models' {subject} share, {best['model']} has the lowest error."
        )
        rest = "The order is not tested, and may be chance."
        for fairest in ranked.filter(gap_rank=1).head(1).to_dicts():
            rest = (
                f"{fairest['model']} has the narrowest worst gap, a ratio of "
                f"{ratio_text(fairest['worst_gap'])}. {rest}"
            )
        findings.append(note("ranking", lead, rest, **{key: best[key] for key in SERIES}))
    return findings


def accounting(excluded: pl.DataFrame, adjusted: pl.DataFrame, used: int) -> list[Finding]:
    """What was left out, and what was repaired."""
    findings = exclusion_findings(excluded, used, "forecasts")
    if len(adjusted):
        findings.append(note("repaired", f"Among the forecasts used: {reasons_text(adjusted)}."))
    return findings


def next_steps(gaps: Sequence[Gap]) -> list[str]:
    """From the judged gaps."""
    real, steps = {gap.metric for gap in gaps if gap.of_concern}, []
    if COMPLETENESS.name in real:
        steps.append("Ask why a model leaves some regions out: no forecast is the worst forecast.")
    if real - {COMPLETENESS.name}:
        steps.append(
            "Check each gap against the baseline and under Robustness before you act on it."
        )
    if any(gap.verdict == "inconclusive" for gap in gaps):
        steps.append(
            "Treat an inconclusive gap as open. Regions are the units here, so more weeks of "
            "forecasts narrow it only a little."
        )
        if len({(*_series(gap), gap.keys["horizon"]) for gap in gaps}) > 1:
            steps.append(
                f"The allowance for chance is shared among {len(gaps):,} gaps. For one question, "
                "chosen beforehand, give one model's folder, a --target or --where horizon=1."
            )
    return steps or data_steps(gaps)


def _completeness(gap: Gap, opening: str) -> Sentences:
    own, theirs = (regions_of(gap.attribute, name) for name in (gap.group, gap.reference))
    lead = (
        f"{opening}, {own} get {gap.group_value:.0%} of the forecasts that they could, and "
        f"{theirs} {gap.reference_value:.0%}: {gap_size(gap)}."
    )
    rest = verdict_sentence(gap)
    if gap.verdict != "inconclusive":
        rest += f" It leaves out more of the {own if gap.side < 0 else theirs}."
    return Sentences(lead, rest)


def _series(gap: Contrast) -> Series:
    model, target, geography = (str(gap.keys[key]) for key in SERIES)
    return model, target, geography


def _which(gap: Contrast) -> tuple[object, ...]:
    return *gap.keys.values(), gap.attribute, gap.group
