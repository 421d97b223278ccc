"""The answer in a few sentences, and the steps that follow from the decision."""

from collections.abc import Sequence

from healthparity.parity.audit import WriteUp
from healthparity.parity.findings import Finding
from healthparity.parity.gate import Decision, Standing
from healthparity.parity.groups import OVERALL
from healthparity.parity.wording.conclusions import Writer
from healthparity.parity.wording.gaps import gravity, margin_text
from healthparity.parity.wording.rounding import plural
from healthparity.runtime.errors import listing

_MOST_SENTENCES, _MOST_WORDS = 5, 120


def summary(
    decision: Decision,
    standing: Standing,
    writer: Writer,
    write_ups: Sequence[WriteUp],
    unseen: Sequence[Finding],
) -> str:
    """The decision, what it rests on, and then whatever else there is room for."""
    floors = [finding.lead for finding in writer.floors(standing.floors)]
    grounds = [finding.lead for finding in standing.doubts[:1]]
    grounds += floors[:1] if standing.below else []
    if standing.beyond:
        grounds += _beyond(standing, writer, write_ups)
    elif standing.doubts:
        grounds.append("Until that is mended, equal figures are no evidence of fairness.")
    elif standing.obstacles:
        grounds.append(standing.obstacles[0].lead)
    if not standing.beyond and not standing.doubts and standing.gaps:
        grounds += _none_beyond(standing, writer)
    if not standing.below and any(check.verdict == "inconclusive" for check in standing.floors):
        grounds.append(floors[0])
    answers = [finding.lead for write_up in write_ups for finding in write_up.leading][:1]
    grounds = grounds or ["No gap between groups was judged."]
    sentences = [
        f"{decision.capitalize()}.",
        *([*grounds[:1], *answers, *grounds[1:]] if standing.doubts else [*answers, *grounds]),
        *[finding.lead for finding in unseen if finding.verdict == "warning"][:1],
        *(caveat for write_up in write_ups for caveat in write_up.caveats),
        *(write_up.overview for write_up in write_ups if write_up.overview and not standing.doubts),
    ]
    kept = sentences[:2]
    for sentence in sentences[2:]:
        if len(kept) == _MOST_SENTENCES or len(" ".join([*kept, sentence]).split()) > _MOST_WORDS:
            break
        kept.append(sentence)
    return " ".join(kept)


def _beyond(standing: Standing, writer: Writer, write_ups: Sequence[WriteUp]) -> list[str]:
    """The gravest gap in full, and whom the others concern."""
    named = [gap for gap in standing.beyond if writer.has(gap)]
    hidden = [one.lead for each in write_ups for one in each.findings if one.verdict == "exceeds"]
    if not named:
        return [*hidden[:1], f"That is beyond {margin_text(standing.beyond[0])}."]
    worst, *others = sorted(named, key=lambda gap: (gap in standing.from_base_rates, gravity(gap)))
    if (words := writer.describe(worst)) is None:
        return [f"{len(named):,} of {len(standing.gaps):,} gaps are beyond the margin."]
    verdict = f"That is beyond {margin_text(worst)}"
    if others:
        whom = dict.fromkeys("everyone" if g.attribute == OVERALL else g.group for g in others)
        more = "is 1 more gap" if len(others) == 1 else f"are {len(others):,} more gaps"
        verdict += f", and there {more} beyond a margin, for {listing(whom, 4)}"
    return [words.lead[:1].upper() + words.lead[1:], f"{verdict}.", *hidden[:1]]


def _none_beyond(standing: Standing, writer: Writer) -> list[str]:
    gaps = standing.gaps
    attributes = listing(dict.fromkeys(g.attribute for g in gaps if g.attribute != OVERALL), 4)
    if not (unsettled := [gap for gap in gaps if gap.verdict != "within"]):
        which = "The one judged gap" if len(gaps) == 1 else f"Each of the {len(gaps):,} judged gaps"
        return [f"{which} by {attributes} is shown to be inside the margin."]
    sentence = (
        f"No gap by {attributes} is shown to be beyond the margin, but {len(unsettled):,} of "
        f"{plural(len(gaps), 'judged gap')} could be"
    )
    if real := sum(gap.verdict == "differs" for gap in unsettled):
        sentence += f", and {real:,} of those {'is' if real == 1 else 'are'} real"
    return [f"{sentence}.", *(finding.lead for finding in writer.could_be_missed())]


def opening_steps(standing: Standing) -> list[str]:
    """What must be done before anything else."""
    steps = []
    if standing.doubts:
        steps.append("Mend what the warnings name before you trust any other figure.")
    if standing.below:
        steps.append("Do not sign the model off until every group reaches the floor.")
    return steps


def closing_steps(decision: Decision) -> list[str]:
    """What is left to do after a clear result."""
    if decision == "clear":
        return [
            "Record the criterion and the margin with this result, and audit again on new data."
        ]
    return []
