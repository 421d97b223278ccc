"""A correction audit in plain words. A lower error is never called an improvement."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields

import polars as pl

from healthparity.parity.audit import Sentences
from healthparity.parity.contrasts import Contrast
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import Finding, Part, note
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import Figure
from healthparity.parity.metrics.forecasts import LOSS_PER_CASE, RELATIVE_LOSS
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import parts_of
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.regions.corrections.reasons import FIT_FAILED
from healthparity.regions.panel import Periods
from healthparity.regions.places import IMPLAUSIBLE
from healthparity.regions.wording import (
    checks_sentence,
    error_sentences,
    ratio_sentences,
    regions_of,
)
from healthparity.runtime.errors import listing
from healthparity.tables.periods import Step

Tables = Mapping[str, pl.DataFrame]
_WAYS = {"farther": "farther from 1", "closer": "closer to 1"}


@dataclass(frozen=True)
class _BeforeAndAfter:
    """Some columns of a row of `changes`."""

    ratio_reported: float
    ratio_corrected: float
    ratio_control: float | None
    loss_reported: float
    loss_corrected: float
    reference_loss_reported: float
    reference_loss_corrected: float
    direction: str
    crossed: bool

    @property
    def both_rose(self) -> bool:
        """Whether the group's error and the reference's did. A trend's are in other units."""
        return (
            self.ratio_control is None
            and self.loss_corrected > self.loss_reported
            and self.reference_loss_corrected > self.reference_loss_reported
        )


@dataclass(frozen=True)
class Describer:
    """Words each group's error ratio, for one series and horizon.

    Attributes:
        periods: Those of the origins. The paper's protocol has none, and gets the ratio alone.
        shown: The ratios that are not judged, among which are those per case.
    """

    robustness: pl.DataFrame | None
    step: Step
    periods: Periods | None
    shown: Callable[[], Sequence[Contrast]]

    def __call__(self, gap: Gap) -> Sentences:
        """The ratio per person, and then what is left of it when incidence is set aside."""
        reported = gap.keys["series"] == "reported"
        cases = "reported cases" if reported else f"cases corrected by {gap.keys['method']}"
        opening = f"{_when(self.periods)}with {cases}, {_ahead(gap, self.step)}"
        if gap.metric == "pinball_truth":
            return ratio_sentences(gap, opening, "error against the true infections")
        if gap.metric == RELATIVE_LOSS.name:
            return ratio_sentences(gap, opening, "forecast error relative to persistence")
        checks = checks_sentence(self.robustness, gap, "ratio")
        if self.periods is None:
            return ratio_sentences(gap, opening, "forecast error", checks)
        others = {
            one.metric: one
            for one in self.shown()
            if (one.keys, one.attribute, one.group) == (gap.keys, gap.attribute, gap.group)
            and one.estimate
        }
        per_case, relative = others.get(LOSS_PER_CASE.name), others.get(RELATIVE_LOSS.name)
        error = "forecast error per person" if gap.unit else "forecast error"
        return error_sentences(gap, opening, error, per_case, relative, "persistence", checks)


def _when(periods: Periods | None) -> str:
    return periods.opening if periods else ""


def size_findings(tables: Tables) -> list[Finding]:
    """What each method did to the counts as a whole, and which regions it left out."""
    findings = []
    sizes = tables.get("correction_size")
    for size in [] if sizes is None else sizes.filter(attribute=OVERALL).to_dicts():
        method, regions = size["method"], plural(size["n"], "region")
        if (multiplier := size["multiplier"]) is not None:
            lead = (
                f"Over {regions}, from {size['start']} to {size['end']}, {method} multiplies "
                f"reported cases by {ratio_text(multiplier)}."
            )
            findings.append(note("correction-size", lead, method=method, multiplier=multiplier))
        elif (change := size["detection_change"]) is not None:
            lead = f"Over {regions}, {method} gives a trend, not a count."
            rest = (
                "In the median region, the share of infections detected ends at "
                f"{ratio_text(change)} times its first value."
            )
            findings.append(
                note("correction-size", lead, rest, method=method, detection_change=change)
            )
        findings += exclusion_findings(
            tables["excluded"].filter(method=method), size["n"], f"regions for {method}"
        )
    return findings + failed_fits(tables) + _implausible(tables)


def failed_fits(tables: Tables) -> list[Finding]:
    """The regions, by name, in which a method found no fit."""
    failed = tables["excluded_regions"].filter(reason=FIT_FAILED)["name"].to_list()
    lead = f"The fit failed in {listing(failed)}."
    return [note("fit-failed", lead, regions=len(failed))] if failed else []


def _implausible(tables: Tables) -> list[Finding]:
    names = (
        tables["excluded_regions"].filter(reason=IMPLAUSIBLE)["name"].unique(maintain_order=True)
    )
    lead = f"Left out for a population far below every other: {listing(names)}."
    rest = "Errors are per person, so correct those populations and run this again."
    return [note("implausible-population", lead, rest, regions=len(names))] if len(names) else []


def against_persistence(forecaster: str, relative: Figure) -> Finding:
    """How good the forecasts of reported cases are, over all regions and horizons."""
    lead = f"Persistence makes no error here, so the {forecaster} cannot be set against it."
    if relative.estimate is not None:
        lead = (
            f"Over all regions, the {forecaster} has {ratio_text(relative.estimate)} times the "
            f"error of repeating the last count "
            f"{interval(relative.low, relative.high, ratio_text)}."
        )
    return note("against-persistence", lead, ratio=relative.estimate)


def unscored(lacking: int, made: int, step: Step) -> Finding:
    """How many forecasts had no count to be scored against."""
    lead = f"{lacking:,} of {made:,} forecasts are not scored, since their {step} has no count."
    rest = f"If a {step} with no row had no case, as in many DHIS2 exports, add --line-list sum."
    return note("unscored", lead, rest, unscored=lacking)


def no_populations() -> Finding:
    """What is compared where errors cannot be taken per person."""
    lead = (
        "With no populations, groups are compared by their error relative to persistence, which "
        "says nothing of error per person."
    )
    return note("no-populations", lead, "Add --regions with populations to compare that.")


def predictability(*, has_truth: bool, surveyed: bool, realtime: bool) -> Finding:
    """What an error means when there is no truth in it."""
    lead = "Scored against itself, a series shows how predictable it is, not how accurate."
    if has_truth:
        advice = "Trust the findings against the true infections."
    elif surveyed:
        advice = "The check against the surveys measures accuracy."
    elif realtime:
        advice = "To measure accuracy, add --survey (serology) or --truth (true counts)."
    else:
        advice = "Add --truth to measure accuracy."
    rest = f"A group whose cases stay under-counted can get a lower error. {advice}"
    return note("predictability", lead, rest)


def change_findings(
    table: pl.DataFrame,
    gaps: Sequence[Gap],
    tables: Tables,
    step: Step,
    periods: Periods | None,
    *,
    truth: bool,
) -> list[Finding]:
    """For each method, how many ratios it moved, and then each group's clearest change."""
    scored = "against the true infections" if truth else "with each series scored against itself"
    findings = []
    for method in dict.fromkeys(str(gap.keys["method"]) for gap in gaps):
        own = [gap for gap in gaps if gap.keys["method"] == method and gap.verdict]
        moved = {gap: _before_and_after(table, gap) for gap in own if gap.real}
        ratios = plural(sum(not gap.note for gap in own), "testable error ratio")
        parts: dict[str, Part] = {"method": method, "moved": len(moved), "against_truth": truth}
        subject = f"{_when(periods)}the correction {method}"
        if not moved:
            lead = f"{subject} is not shown to move a ratio ({ratios}, {scored})."
            rest = "That is no proof that it moves none; the intervals say how much is possible."
            findings.append(Finding("no-ratio-moved", lead, rest, "inconclusive", parts=parts))
            continue
        counts = Counter(row.direction for row in moved.values())
        ways = listing(f"{counts[way]} {words}" for way, words in _WAYS.items() if counts[way])
        if crossed := sum(row.crossed for row in moved.values()):
            ways += f"; {crossed} crossed 1"
        if periods and all(row.both_rose for row in moved.values()):
            ways += ", while the errors on both sides rose"
        lead = f"{subject} moves {len(moved)} of {ratios} by more than chance, {scored}: {ways}."
        findings.append(Finding("ratios-moved", lead, "", "differs", parts=parts))
        clearest: dict[tuple[str, str], Gap] = {}
        for gap in sorted(moved, key=lambda gap: gap.p or 0):
            clearest.setdefault((gap.attribute, gap.group), gap)
        findings += [
            _change(gap, moved[gap], tables, step, _when(periods), truth)
            for gap in clearest.values()
        ]
    return findings


def next_steps(*, realtime: bool, moved: bool, checked: bool) -> list[str]:
    """`moved` says whether any ratio did, and `checked` whether there is a truth or a survey."""
    steps = []
    if not realtime:
        steps.append(
            "The paper's protocol sees the future. Use --protocol realtime before relying on this."
        )
    if moved:
        steps.append("See how much each group was corrected: errors grow with the counts.")
        steps.append("Check each finding under Robustness before you act on it.")
    if not checked:
        steps.append(
            "If a survey has measured infections in these regions or states, add --survey."
        )
    return steps


def _ahead(gap: Gap, step: Step) -> str:
    return f"{plural(int(gap.keys['horizon'] or 0), step)} ahead"


def _before_and_after(table: pl.DataFrame, gap: Gap) -> _BeforeAndAfter:
    row = table.filter(**gap.keys, attribute=gap.attribute, group=gap.group)
    return _BeforeAndAfter(*row.select(one.name for one in fields(_BeforeAndAfter)).row(0))


def _change(
    gap: Gap, row: _BeforeAndAfter, tables: Tables, step: Step, when: str, truth: bool
) -> Finding:
    own, theirs = (regions_of(gap.attribute, name) for name in (gap.group, gap.reference))
    error = "error against the true infections" if truth else "forecast error"
    way = _WAYS.get(row.direction, "as far from 1") + (", and across it" if row.crossed else "")
    lead = (
        f"{when}with {gap.keys['method']}, {_ahead(gap, step)}, {error} in {own} goes from "
        f"{ratio_text(row.ratio_reported)} to {ratio_text(row.ratio_corrected)} times that in "
        f"{theirs}: {way}."
    )
    rest = [
        f"The ratio is multiplied by {ratio_text(gap.estimate)} "
        f"{interval(gap.low, gap.high, ratio_text)}.",
        checks_sentence(
            tables.get("robustness"), gap, "change against the truth" if truth else "change"
        ),
    ]
    sizes = tables["correction_size"].filter(method=gap.keys["method"], attribute=gap.attribute)
    cases = [sizes.filter(group=name)["multiplier"][0] for name in (gap.group, gap.reference)]
    if row.ratio_control is not None:
        rest.append(
            f"Only taking logs of the reported cases gives {ratio_text(row.ratio_control)}."
        )
    elif None not in cases and row.loss_reported and row.reference_loss_reported:
        rest.append(
            f"On the {step}s scored, cases are multiplied by {ratio_text(cases[0])} there and "
            f"{ratio_text(cases[1])} in the reference; errors by "
            f"{ratio_text(row.loss_corrected / row.loss_reported)} and "
            f"{ratio_text(row.reference_loss_corrected / row.reference_loss_reported)}."
        )
    return Finding(
        "ratio-moved", lead, " ".join(filter(None, rest)), "differs", parts=parts_of(gap)
    )
