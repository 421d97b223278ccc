"""What a mean over sites can hide, and what the sites left out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations

import polars as pl

from healthparity.parity.audit import Sentences, WriteUp
from healthparity.parity.findings import (
    FAULTS,
    MOST_TOLD,
    Finding,
    caveats_of,
    doubt,
    note,
    unjudged,
    warning,
)
from healthparity.parity.floors import Floor
from healthparity.parity.groups import MISSING, OVERALL
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import metric
from healthparity.parity.pooling.figures import subject_of
from healthparity.parity.pooling.gaps import SITE
from healthparity.parity.pooling.sites import Sites
from healthparity.parity.result import Result
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import DO_NOT_SIGN, gravity, group_text, margin_text, parts_of
from healthparity.parity.wording.rounding import number, plural, points, ratio_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.runtime.errors import listing, quoted
from healthparity.runtime.record import current_record

_FEW_SITES = 5
# Under this many cases, a site can fail to show that a useful model is useful.
_SMALL_SITE = 50
_OF_SKILL = ("no-skill", "one-sided", "one-class")
_CHANCE = {"auc": 0.5, "mcc": 0.0, "kappa": 0.0, "r_squared": 0.0}
# The pool judges floors afresh, and what one site could not judge for want of groups.
_AFRESH = (
    *("untestable", "one-group", "never-compared", "no-groups"),
    *("gap-over-all-levels", "floor-below"),
)
# A site can be shown to miss the truth, by a standard that these options set.
_WRONG, _ITS_OPTIONS = "miscalibrated", ("criterion", "ratio_margin")


def floor_ranges(metrics: pl.DataFrame, floors: Sequence[Floor]) -> Iterator[Finding]:
    """A mean that reaches a floor is no promise for any one site."""
    for floor in floors:
        least, most = floor.allowed
        met = (pl.col("low") >= least) & (pl.col("high") <= most)
        short = (pl.col("predicted_low") < least) | (pl.col("predicted_high") > most)
        for row in metrics.filter(met, short, metric=floor.metric).tail(1).to_dicts():
            who = group_text(row["attribute"], row["group"])
            span = (shown(floor.metric, row[end]) for end in ("predicted_low", "predicted_high"))
            lead = (
                f"{metric(floor.metric).label} for {who} reaches the floor only on average: at a "
                f"new site it could be {' to '.join(span)}."
            )
            yield warning("sites-differ", lead, metric=floor.metric, group=row["group"])


def write_up(
    audits: Mapping[str, Result],
    sites: Sites,
    measured: Sequence[Measurement],
    judged_at_sites: Collection[str],
    gaps: Sequence[Gap],
    at_sites: Sequence[Gap],
    describe: Callable[[Gap], Sentences],
    of_floors: Iterable[Finding],
) -> WriteUp:
    """`gaps` are the pooled ones, and `at_sites` each site's own."""
    beyond = sorted((gap for gap in at_sites if gap.verdict == "exceeds"), key=gravity)
    failing = any(gap.verdict == "exceeds" for gap in (*gaps, *at_sites))
    findings = [_at_one_site(gap, describe) for gap in beyond[:MOST_TOLD]]
    findings += [*_ranges(gaps), *of_floors, *_spellings(sites), *_lacking(sites)]
    findings += _from_sites(audits, _skill_is_shown(sites), told=failing)
    pooled = {values.metric for one in measured for values in one.estimates}
    for label in (metric(name).label for name in judged_at_sites if name not in pooled):
        lead = f"The sites judged {label}, and saved no figures from which to pool it."
        findings.append(unjudged("not-pooled", lead, "Read their own reports for it."))
    unsettled = [gap for gap in gaps if gap.verdict in ("differs", "inconclusive")]
    if unsettled and len(sites.audit_of) < _FEW_SITES:
        lead = (
            f"{len(sites.audit_of)} sites say little of how much sites differ, so a pooled "
            "interval can be wider than a site's own."
        )
        findings.append(note("few-sites", lead, "More sites would help more than more patients."))
    steps = []
    if failing or any(finding.code in FAULTS for finding in findings):
        steps += [
            DO_NOT_SIGN,
            "For the cause of a gap, read the reports of the sites that show it.",
        ]
    steps += ["Add sites, or data at these, where a gap is unsettled."] if unsettled else []
    steps += ["Audit the model at each new site before it is used there."]
    return WriteUp(findings=findings, caveats=caveats_of(findings), next_steps=steps)


def _at_one_site(gap: Gap, describe: Callable[[Gap], Sentences]) -> Finding:
    lead, rest = describe(gap)
    lead = f"at site {quoted(gap.keys[SITE])}, {lead}"
    return Finding("site-gap", lead, rest, "exceeds", True, parts_of(gap))


def _ranges(gaps: Sequence[Gap]) -> list[Finding]:
    """A mean that is within the margin is no promise for any one site."""
    found = []
    for gap in (gap for gap in gaps if gap.verdict == "within"):
        assert gap.spread
        low, high = gap.spread.predicted_low, gap.spread.predicted_high
        assert low is not None and high is not None
        if gap.margin_low <= low and high <= gap.margin_high:
            continue
        if gap.measure == "ratio":
            span = f"a ratio of {ratio_text(low)} to {ratio_text(high)}"
        elif metric(gap.metric).percent:
            span = f"{points(low)} to {points(high)} points"
        else:
            span = f"{number(low)} to {number(high)}"
        lead = (
            f"the gap in {metric(gap.metric).label} for {gap.attribute} {gap.group} is within "
            f"{margin_text(gap)} only on average: at a new site it could be {span}."
        )
        finding = warning("sites-differ", lead, **parts_of(gap))
        found.append((-max(map(gap.in_margins, (low, high))), finding))
    return [finding for _, finding in sorted(found)[:MOST_TOLD]]


def _spellings(sites: Sites) -> Iterator[Finding]:
    """Two groups that never meet, and between them are in most audits, may be one."""
    for attribute, groups in sites.people.items():
        where = {name: set(map(sites.audit_of.get, each)) for name, each in groups.items()}
        audits = set().union(*where.values())
        pairs = [
            (one, other)
            for one, other in combinations((name for name in where if name != MISSING), 2)
            if not where[one] & where[other] and 2 * len(where[one] | where[other]) > len(audits)
        ]
        pairs.sort(key=lambda pair: pair[0][:1].casefold() != pair[1][:1].casefold())
        if pairs:
            lead = (
                f"No site has both {attribute} {quoted(pairs[0][0])} and {quoted(pairs[0][1])}, so "
                "they may be one group under two names, and were kept apart."
            )
            rest = f"The groups are {listing(map(quoted, groups), 20)}. Have sites name them alike."
            yield warning("groups-never-meet", lead, rest, attribute=attribute)


def _lacking(sites: Sites) -> Iterator[Finding]:
    """The sites that have no figures for an attribute, or for a group."""

    def counted(names: Sequence[str]) -> str:
        return f"{plural(len(names), 'site')} ({listing(map(quoted, names), MOST_TOLD)})"

    for attribute, groups in sites.people.items():
        having = {site for each in groups.values() for site in each}
        if without := [site for site in sites.audit_of if site not in having]:
            lead = f"The gaps by {attribute} leave out {counted(without)}, with no such attribute."
            yield warning("attribute-lacking", lead, attribute=attribute, sites=len(without))
        for group, each in groups.items():
            absent = [site for site in sites.audit_of if site in having and site not in each]
            withheld = [site for site, count in each.items() if count is None]
            ways = {"absent": absent * (group != MISSING), "withheld": withheld}
            if how := [f"{way} at {counted(names)}" for way, names in ways.items() if names]:
                who = "every figure" if attribute == OVERALL else f"{attribute} {group}"
                lead = f"Of {len(having):,} sites, {who} is {listing(how)}."
                counts = {way: len(names) for way, names in ways.items()}
                most = 2 * len(withheld) > len(each)
                rest = "Small sites can be audited together, as one." if most else ""
                kind = warning if most else note
                yield kind("group-lacking", lead, rest, attribute=attribute, group=group, **counts)


def _skill_is_shown(sites: Sites) -> bool:
    """Whether each model beats chance at these sites together, whatever it may do at others."""
    beats = []
    for keys in (keys for (_, attribute), keys in sites.keys.items() if attribute == OVERALL):
        for name, chance in _CHANCE.items():
            figure = sites.figures.shown(subject_of(keys, OVERALL), name, "all")
            if figure and (found := figure.pooled()):
                beats.append(found[0].estimate - 1.96 * found[0].se > chance)
    return bool(beats) and all(beats)


def _from_sites(audits: Mapping[str, Result], useful: bool, *, told: bool) -> Iterator[Finding]:
    """The sites' own doubts and warnings, once for each kind. None is averaged away.

    `told` is whether the pool has itself found a gap beyond the margin.
    """
    kinds: dict[tuple[str, Callable[..., Finding]], dict[str, Finding]] = {}
    for name, audit in audits.items():
        for finding in (one for one in audit.findings if one.code not in _AFRESH):
            if told and finding.code == "widest-pair":
                continue
            if finding.code in _OF_SKILL and useful and _small(audit):
                kind = unjudged
            elif finding.verdict in ("warning", "inconclusive") and finding.blocks:
                kind = doubt if finding.verdict == "warning" else unjudged
            elif finding.code == _WRONG and finding.blocks:
                kind = unjudged if _same_standard(audit) else warning
            elif finding.verdict == "warning" or (finding.blocks and not told):
                kind = warning
            else:
                continue
            kinds.setdefault((finding.code, kind), {}).setdefault(name, finding)
    for (code, kind), each in kinds.items():
        # One site in many can miss a standard by chance, and half of them cannot.
        common = code == _WRONG and kind is unjudged and 2 * len(each) >= len(audits)
        (name, finding), *others = each.items()
        more = f" (and likewise at {len(others):,} more)" if others else ""
        own = finding.lead[0].lower() + finding.lead[1:]
        lead = f"the audit at {quoted(name)}{more} says that {own}"
        make = doubt if common else kind
        yield make(f"at-site-{code}", lead, finding.rest, site=name, sites=len(each))


def _same_standard(audit: Result) -> bool:
    """Whether the pool leaves these options as the site had them."""
    ours, theirs = current_record().settings, audit.record.settings
    return all(ours[option] == theirs.get(option) for option in _ITS_OPTIONS if option in ours)


def _small(audit: Result) -> bool:
    """By its cases or non-cases, or else its people."""
    table = audit.tables["metrics"].filter(attribute=OVERALL)
    counts = {name: (n or 0, value) for name, n, value in table["metric", "n", "estimate"].rows()}
    n, share = counts.get("prevalence") or (max(n for n, _ in counts.values()), None)
    return bool((n if share is None else n * min(share, 1 - share)) < _SMALL_SITE)
