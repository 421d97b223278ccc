"""Which gaps the decision of a correction audit rests on, and what to do about them."""

from collections.abc import Sequence

from healthparity.parity.audit import Ground
from healthparity.parity.metrics.forecasts import PINBALL_TRUTH
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gravity


def ground_of(judged: Sequence[Gap]) -> Ground | None:
    """It names the series that has the gaps. With a truth, no self-scored figure is quoted."""
    beyond = _beyond(judged)
    if not (gaps := beyond or [gap for gap in judged if gap.verdict == "differs"]):
        return None
    count = "One gap is" if len(gaps) == 1 else f"{len(gaps):,} gaps are"
    clause = f"{count} {'beyond' if beyond else 'real, and may be beyond'} the margin"
    quotable = gaps
    if any(gap.metric == PINBALL_TRUTH.name for gap in judged):
        quotable = [gap for gap in gaps if gap.metric == PINBALL_TRUTH.name]
    reported, corrected = (
        {_whose(gap) for gap in gaps if gap.keys["series"] == series}
        for series in ("reported", "corrected")
    )
    if not corrected:
        clause += ", in the reported cases, which is no verdict on the correction"
    elif corrected <= reported:
        clause += ", in the reported cases as well as the corrected"
    elif not reported:
        clause += ", in the corrected cases only"
    if not quotable:
        clause += "; that is in predictability, not against the truth"
    example = min(
        quotable, key=lambda gap: (gap.keys["series"] != "corrected", gravity(gap)), default=None
    )
    return Ground(clause, example)


def steps_for(judged: Sequence[Gap]) -> list[str]:
    """What to do about the gaps that are beyond the margin."""
    if not _beyond(judged):
        return []
    return [
        "Read each gap's finding. If its ratio per case is near 1, it comes from incidence or "
        "reporting. If its ratio relative to persistence is far from 1, try another --forecaster."
    ]


def _beyond(gaps: Sequence[Gap]) -> list[Gap]:
    return [gap for gap in gaps if gap.verdict == "exceeds"]


def _whose(gap: Gap) -> tuple[object, ...]:
    return gap.keys["method"], gap.metric, gap.attribute, gap.group, (gap.estimate or 0) > 1
