"""The findings that every audit shares: its gaps, its floors, and what the verdicts leave out."""

from collections.abc import Sequence

from healthparity.parity.audit import Audit, Sentences
from healthparity.parity.findings import MOST_TOLD, Finding, Part, note, warning
from healthparity.parity.floors import FloorCheck
from healthparity.parity.groups import BY, OVERALL, Keys
from healthparity.parity.measurement import Keyed
from healthparity.parity.metrics import metric
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gap_size, gravity, margin_text, parts_of
from healthparity.parity.wording.rounding import interval, number, plural, points, ratio_text
from healthparity.parity.wording.vocabulary import shown, unit_factor, with_unit
from healthparity.runtime.errors import listing

# The same gap at several horizons is told once, at the one where it is widest.
_HORIZON = "horizon"


class Writer:
    """Words the judged gaps of one audit."""

    def __init__(self, audit: Audit, gaps: Sequence[Gap]) -> None:
        self._audit, self._gaps = audit, gaps
        self._by = audit.by.attribute if audit.by else ""
        keys = dict.fromkeys(key for gap in gaps for key in gap.keys if key not in (BY, _HORIZON))
        self._varying = [key for key in keys if len({gap.keys.get(key) for gap in gaps}) > 1]

    def describe(self, gap: Gap) -> Sentences | None:
        """In the audit's own words, if it has any, with the level of `--by` in front."""
        if self._audit.describe is None:
            return None
        lead, rest = self._audit.describe(gap)
        return Sentences(self._where(gap.keys) + lead, rest)

    def has(self, gap: Gap) -> bool:
        """Whether it is between the groups that the user named, and not one that a search found."""
        return gap in self._gaps

    def name(self, record: Keyed, measure: str) -> str:
        """As in "sensitivity for sex female", with whatever else tells it from others."""
        who = "everyone" if record.attribute == OVERALL else f"{record.attribute} {record.group}"
        return f"{metric(measure).label} for {who}{self._which(record.keys)}"

    def gaps(self) -> list[Finding]:
        """One finding for each gap of concern, one for the inconclusive, and one for the rest."""
        if self._audit.describe is None:
            return []
        worst: dict[tuple[object, ...], Finding] = {}
        for verdict in ("exceeds", "differs"):
            for gap in sorted(self._with(verdict), key=gravity):
                if _identity(gap) not in worst and (words := self.describe(gap)):
                    code = "miscalibrated" if gap.against_ideal else "gap"
                    blocks = verdict == "exceeds"
                    worst[_identity(gap)] = Finding(code, *words, verdict, blocks, parts_of(gap))
        findings = list(worst.values())
        if unsettled := self._with("inconclusive"):
            findings.append(self._unsettled(unsettled))
        if within := self._with("within"):
            lead = f"{self._share(within)} within the margin: {self._names(within)}."
            findings.append(Finding("gaps-within", lead, "", "within", parts={"gaps": len(within)}))
        return findings

    def floors(self, checks: Sequence[FloorCheck]) -> list[Finding]:
        """One finding for each group that misses a floor, and one for each other verdict."""
        below = [check for check in checks if check.verdict == "below"]
        below.sort(key=lambda check: -abs((check.estimate or 0) / (check.floor or 1) - 1))
        findings = [self._below(check) for check in below]
        for verdict, outcome in (
            ("inconclusive", "may or may not be met, for want of data"),
            ("meets", "is shown to be met"),
        ):
            if same := [check for check in checks if check.verdict == verdict]:
                names = listing((self.name(check, check.metric) for check in same), MOST_TOLD)
                lead = f"In {len(same):,} of {plural(len(checks), 'check')}, the floor {outcome}: "
                parts = {"checks": len(same)}
                findings.append(
                    Finding(f"floor-{verdict}", f"{lead}{names}.", "", verdict, parts=parts)
                )
        return findings

    def pairs(self, pairs: Sequence[Gap]) -> list[Finding]:
        """A warning where no gap from the reference has told of it already."""
        failing = {gap.question for gap in self._with("exceeds")}
        findings: dict[tuple[object, ...], Finding] = {}
        for gap in sorted(pairs, key=lambda gap: -gap.in_margins(gap.estimate)):
            own, theirs = (
                shown(gap.metric, value, gap.unit)
                for value in (gap.group_value, gap.reference_value)
            )
            lead = (
                f"the widest pair by {gap.attribute} is {gap.group} and {gap.reference}, whose "
                f"{metric(gap.metric).label}{self._which(gap.keys)} is {own} against "
                f"{with_unit(theirs, gap.unit)}: {gap_size(gap)}, which is beyond "
                f"{margin_text(gap)}."
            )
            rest = (
                "Neither is the reference, so this gap has no verdict. To judge it, make one of "
                "them the reference."
            )
            kind = note if gap.question in failing else warning
            finding = kind("widest-pair", lead, rest, **parts_of(gap))
            findings.setdefault((*gap.question, gap.keys.get(BY)), finding)
        return sorted(findings.values(), key=lambda one: one.verdict != "warning")[:MOST_TOLD]

    def pooled(self, gaps: Sequence[Gap], counted: Sequence[Gap]) -> list[Finding]:
        """The real gaps, of those that are pooled over the levels."""
        findings = []
        for gap in sorted((gap for gap in gaps if gap.of_concern), key=gravity):
            if gap.verdict and gap.spread and (words := self.describe(gap)):
                lead = f"pooled over {gap.spread.sites:,} levels of {self._by}, {words.lead}"
                told = (lead, words.rest, gap.verdict, gap in counted, parts_of(gap))
                findings.append(Finding("pooled-gap", *told))
        return sorted(findings, key=lambda finding: not finding.blocks)[:MOST_TOLD]

    def over_all_levels(
        self, gaps: Sequence[Gap], counted: Sequence[Gap], pooled: Sequence[Gap]
    ) -> list[Finding]:
        """The gaps among all the rows that are beyond the margin, when those in no level are."""
        beyond = (gap for gap in (*self._gaps, *pooled) if gap.verdict == "exceeds")
        failing = {(*gap.question, gap.group) for gap in beyond}
        findings = []
        for gap in sorted((gap for gap in gaps if gap.verdict == "exceeds"), key=gravity):
            if (*gap.question, gap.group) in failing or not (words := self.describe(gap)):
                continue
            lead = f"with all levels of {self._by} together, {words.lead}"
            why = (
                "The levels are too small, or too unlike in their groups, to show otherwise."
                if gap in counted
                else "Compared inside the levels, the groups are within the margin, so it comes "
                "from the levels that each group is in."
            )
            verdict, rest = (
                "exceeds" if gap in counted else "warning",
                f"That is beyond {margin_text(gap)}. {why}",
            )
            findings.append(
                Finding("gap-over-all-levels", lead, rest, verdict, gap in counted, parts_of(gap))
            )
        return sorted(findings, key=lambda finding: not finding.blocks)[:MOST_TOLD]

    def could_be_missed(self) -> list[Finding]:
        """The widest gap that fits the data, for a reader who takes no news for good news."""
        tested = [gap for gap in self._gaps if gap.low is not None and gap.high is not None]
        untested = [gap for gap in self._gaps if gap.low is None or gap.high is None]
        unknown = f"could be of any size, for want of data: {self._names(untested)}"
        if untested and all(gap.verdict == "within" for gap in tested):
            return [note("could-be-missed", f"{plural(len(untested), 'gap')} {unknown}.")]
        if not tested:
            return []
        ends = [(gap, end) for gap in tested for end in (gap.low, gap.high) if end is not None]
        gap, end = max(ends, key=lambda one: one[0].in_margins(one[1]))
        if gap.measure == "ratio":
            size = (
                f"a ratio as far from 1 as {ratio_text(end)}" if 0.01 < end < 100 else "any ratio"
            )
        elif metric(gap.metric).percent:
            size = f"a gap as large as {points(abs(end))} points"
        else:
            size = f"a gap as large as {number(abs(end))}"
        lead = f"{size} could have been missed, in {self.name(gap, gap.metric)}"
        if untested:
            lead += f", and {plural(len(untested), 'gap')} with too few data could be of any size"
        return [note("could-be-missed", f"{lead}.", **parts_of(gap), largest=end)]

    def _with(self, verdict: str) -> list[Gap]:
        return [gap for gap in self._gaps if gap.verdict == verdict]

    def _share(self, gaps: Sequence[Gap]) -> str:
        verb = "is" if len(gaps) == 1 else "are"
        return f"{len(gaps):,} of {plural(len(self._gaps), 'judged gap')} {verb}"

    def _names(self, gaps: Sequence[Gap]) -> str:
        return listing(dict.fromkeys(self.name(gap, gap.metric) for gap in gaps), MOST_TOLD)

    def _where(self, keys: Keys) -> str:
        return f"where {self._by} is {keys[BY]}, " if BY in keys else ""

    def _which(self, keys: Keys) -> str:
        which = [str(keys[key]) for key in self._varying if keys.get(key) is not None]
        if BY in keys:
            which.append(f"{self._by} {keys[BY]}")
        return f" ({', '.join(which)})" if which else ""

    def _unsettled(self, gaps: Sequence[Gap]) -> Finding:
        lead = (
            f"{self._share(gaps)} inconclusive: there are too few data to say either way, which is "
            "not evidence of fairness."
        )
        tested = [gap for gap in gaps if not gap.note]
        tested = [gap for gap in tested if not gap.one_sided] or tested
        tested = [gap for gap in tested if gap.keys.get(_HORIZON) is None] or tested
        if tested and (words := self.describe(min(tested, key=gravity))):
            rest = f"The one to watch: {words.lead} {words.rest}"
        else:
            rest = f"None can be tested: {self._names(gaps)}."
        return Finding("gaps-inconclusive", lead, rest, "inconclusive", parts={"gaps": len(gaps)})

    def _below(self, check: FloorCheck) -> Finding:
        def text(value: float | None) -> str:
            return shown(check.metric, value, check.unit)

        about = metric(check.metric)
        floor = with_unit(f"{check.floor * unit_factor(check.unit):.12g}", check.unit)
        floor = f"{100 * check.floor:.12g}%" if about.percent else floor
        side = "over the limit" if about.better == "lower" else "under the floor"
        lead = (
            f"the {self.name(check, check.metric)} is {text(check.estimate)} "
            f"{interval(check.low, check.high, text)}, which is {side} of {floor}."
        )
        names = ("attribute", "group", "metric", "estimate", "low", "high", "floor")
        parts: dict[str, Part] = {**check.keys, **{name: getattr(check, name) for name in names}}
        return Finding("floor-below", lead, "", "below", True, parts)


def _identity(gap: Gap) -> tuple[object, ...]:
    if gap.one_sided:  # A shortfall is mostly common to all groups, and is told where it is worst.
        return (*gap.keys.values(), gap.metric)
    return (*gap.question, gap.keys.get(BY), gap.group)
