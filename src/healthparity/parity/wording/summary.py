"""The answer in a few sentences."""

from collections.abc import Sequence

from healthparity.parity.audit import Headline, WriteUp
from healthparity.parity.findings import FAULTS, Finding, capitalised
from healthparity.parity.gate import Decision, Standing
from healthparity.parity.groups import OVERALL
from healthparity.parity.metrics.decisions import SENSITIVITY
from healthparity.parity.wording.conclusions import Writer
from healthparity.parity.wording.gaps import gravity, margin_text, parts_of, verdict_sentence
from healthparity.runtime.errors import listing

_MOST_SENTENCES, _MOST_WORDS = 5, 120


def summary(
    decision: Decision,
    standing: Standing,
    writer: Writer,
    write_ups: Sequence[WriteUp],
    findings: Sequence[Finding],
    caveats: Sequence[str],
) -> str:
    """The decision, what it rests on, and then whatever else there is room for."""
    if ungrouped := [one for one in standing.obstacles if one.code == "no-groups"]:
        return _over_everyone(decision, write_ups, findings, ungrouped[0])
    warning = caveats[0] if decision == "clear" and caveats else ""
    opening = (
        "Clear on what was judged, with a warning." if warning else f"{decision.capitalize()}."
    )
    doubt = [finding.lead for finding in standing.doubts[:1]]
    if doubt and not standing.beyond:
        doubt.append("Until that is mended, equal figures are no evidence of fairness.")
    # A cause can be told only of a model that works, and its story says how well.
    story = [] if doubt else [line for write_up in write_ups for line in write_up.story]
    grounds = _grounds(standing, writer, findings, story) or (
        [] if doubt else ["No gap between groups was judged."]
    )
    if headline := next((one.headline for one in write_ups if one.headline), None):
        lines = _with_headline(headline, standing, writer, warning, (doubt + grounds)[0])
        return f"{opening} " + "\n".join(dict.fromkeys(lines))
    leading = (finding for write_up in write_ups for finding in write_up.leading)
    answer = [finding.lead for finding in leading if finding.code != "diagnosis"][:1]
    # A doubt makes the figures over everyone unsafe, and a story has told them already.
    overviews = [] if doubt or story else [one.overview for one in write_ups if one.overview]
    return _as_many_as_fit(opening, [*doubt, *answer, *grounds, *caveats], overviews)


def _with_headline(
    headline: Headline, standing: Standing, writer: Writer, warning: str, usual_ground: str
) -> list[str]:
    """Its sentences, and one more: a doubt about its subject, a warning, or the ground."""
    for doubt in standing.doubts:
        if headline.subject.items() <= doubt.parts.items():
            return [doubt.lead, *headline.sentences]
    if warning:
        return [*(line for line in headline.sentences if line != warning), f"Warning: {warning}"]
    ground = _one_ground(standing, writer, headline) or usual_ground
    if headline.ground and standing.beyond:
        return [ground, *headline.sentences]
    return [*headline.sentences, ground]


def _as_many_as_fit(opening: str, sentences: Sequence[str], overviews: Sequence[str]) -> str:
    """The first sentence always does. One model's overview alone would mislead, so all or none."""
    kept = [opening]
    for more in (*([one] for one in dict.fromkeys(sentences)), overviews):
        longer = [*kept, *more]
        too_long = len(longer) > _MOST_SENTENCES or len(" ".join(longer).split()) > _MOST_WORDS
        if too_long and len(kept) > 1:
            break
        kept = longer
    return " ".join(kept)


def _over_everyone(
    decision: Decision,
    write_ups: Sequence[WriteUp],
    findings: Sequence[Finding],
    ungrouped: Finding,
) -> str:
    """A validation with no groups: any fault, how good the model is, and what was not asked."""
    faults = [one.lead for one in findings if one.blocks and one != ungrouped][:2]
    answer = [one.lead for write_up in write_ups for one in write_up.leading][:1]
    overviews = [write_up.overview for write_up in write_ups if write_up.overview]
    story = [line for write_up in write_ups for line in write_up.story]
    caveats = [caveat for write_up in write_ups for caveat in write_up.caveats]
    floors = [one.lead for one in findings if one.code in ("floor-inconclusive", "floor-meets")]
    # With several models, one's figures alone would mislead.
    room = _MOST_SENTENCES - 2
    overviews = overviews if len(faults + answer + overviews) <= room else []
    told = [*faults, *answer, *overviews, *caveats, *story, *floors][:room]
    return " ".join([f"{decision.capitalize()}.", *told, ungrouped.lead])


def _one_ground(standing: Standing, writer: Writer, headline: Headline) -> str:
    """What the gaps come to, in one sentence, unless the decision rests on something else."""
    if standing.below:
        return writer.floors(standing.floors)[0].lead
    real = [gap for gap in standing.gaps if gap.verdict == "differs"]
    if not standing.beyond and standing.doubts:
        return ""
    if ground := headline.ground:
        quoted = ground.example and writer.describe(ground.example)
        return f"{ground.clause}: {quoted.lead}" if quoted else f"{ground.clause}."
    if not (gaps := standing.beyond or real):
        between = (gap for gap in standing.gaps if gap.tested and not gap.against_ideal)
        open_gaps = any(gap.verdict != "within" for gap in between)
        return _none_beyond(standing, writer)[0] if open_gaps else ""
    own = [gap for gap in gaps if headline.subject.items() <= gap.keys.items()]
    worst = min(gaps, key=lambda gap: (gap in headline.told, gap not in own, gravity(gap)))
    if worst in headline.told or not (words := writer.describe(worst)):
        return verdict_sentence(worst)
    what = "beyond the margin" if standing.beyond else "real, and may be beyond the margin"
    if len(gaps) == 1:
        return f"One gap is {what}: {words.lead}"
    whose = f" ({len(own) or 'none'} of them its own)" if len(own) < len(gaps) else ""
    return f"{len(gaps):,} gaps are {what}{whose}, such as this: {words.lead}"


def _grounds(
    standing: Standing, writer: Writer, findings: Sequence[Finding], story: Sequence[str]
) -> list[str]:
    floors = [finding.lead for finding in writer.floors(standing.floors)][:1]
    grounds = floors if standing.below else []
    grounds += [finding.lead for finding in standing.obstacles if finding.code in FAULTS][:1]
    if standing.beyond:
        return grounds + _beyond(standing, writer, findings, story)
    if standing.doubts or standing.faulted:
        return grounds
    grounds = grounds + [finding.lead for finding in standing.obstacles[:1]]
    grounds += _none_beyond(standing, writer) if standing.gaps else []
    if not standing.below and any(check.verdict == "inconclusive" for check in standing.floors):
        grounds += floors
    return grounds


def _beyond(
    standing: Standing, writer: Writer, findings: Sequence[Finding], story: Sequence[str]
) -> list[str]:
    """The gravest gap in full, and whom the others concern. Missed cases come first."""
    named = [gap for gap in standing.beyond if writer.has(gap)]
    unnamed = [gap for gap in standing.beyond if gap not in named]
    told = [(one.lead, gap) for one in findings for gap in unnamed if one.parts == parts_of(gap)]
    found = told[:1]
    if found and all(gap in standing.from_base_rates for gap in named):
        lead, gap = found[0]
        return [lead, f"That is beyond {margin_text(gap)}."]
    if story or not named:
        return [*story, *(lead for lead, _ in found)]
    worst, *others = sorted(
        named,
        key=lambda gap: (
            gap in standing.from_base_rates,
            gap.metric != SENSITIVITY.name,
            gravity(gap),
        ),
    )
    if (words := writer.describe(worst)) is None:
        return [f"{len(named):,} of {len(standing.gaps):,} gaps are beyond the margin."]
    verdict = f"That is beyond {margin_text(worst)}"
    if others:
        more = "is 1 more gap" if len(others) == 1 else f"are {len(others):,} more gaps"
        verdict += f", and there {more} beyond a margin"
        references = {gap.reference for gap in others}
        if len(references) == 1 and not others[0].against_ideal:
            groups = listing(dict.fromkeys(gap.group for gap in others), 4)
            verdict += f", for {groups} against {references.pop()}"
    return [capitalised(words.lead), f"{verdict}.", *(lead for lead, _ in found)]


def _none_beyond(standing: Standing, writer: Writer) -> list[str]:
    gaps = standing.gaps
    attributes = listing(dict.fromkeys(g.attribute for g in gaps if g.attribute != OVERALL), 4)
    if not (unsettled := [gap for gap in gaps if gap.verdict != "within"]):
        which = "The one judged gap" if len(gaps) == 1 else f"Each of the {len(gaps):,} judged gaps"
        return [f"{which} by {attributes} is shown to be inside the margin."]
    sentence = (
        f"No judged gap by {attributes} is shown to be beyond the margin, but "
        f"{len(unsettled):,} of {len(gaps):,} could be"
    )
    if real := sum(gap.verdict == "differs" for gap in unsettled):
        sentence += f", and {real:,} of those {'is' if real == 1 else 'are'} real"
    return [f"{sentence}.", *(finding.lead for finding in writer.could_be_missed())]
