"""What the surveys say of a correction, in plain words."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

import numpy as np

from healthparity.parity.findings import Finding, Part, note, warning
from healthparity.parity.wording.rounding import interval, plural, ratio_text
from healthparity.regions.corrections.surveys.check import MARGIN, Check, GroupCheck
from healthparity.regions.wording import regions_of

Verdict = Literal["contradicted", "supported", "unsettled"]
# A rank correlation counts as good from this share of what the true infections would reach.
_GOOD_RANK = 0.8
# A smaller loss of rank correlation than this is no matter, even if it is real.
_LEAST_LOSS = 0.05


def verdict_on(check: Check, groups: Sequence[GroupCheck]) -> Verdict:
    """Contradicted needs proof of a fault, and supported needs a right level and a good order."""
    if _faults(check, groups):
        return "contradicted"
    right = 1 / MARGIN <= check.level <= MARGIN
    precise = check.level_low >= 1 / MARGIN**2 and check.level_high <= MARGIN**2
    ordered = check.rank_correlation >= _GOOD_RANK * np.nan_to_num(check.rank_ceiling, nan=1)
    informative = check.rank_low > 0
    return "supported" if right and precise and ordered and informative else "unsettled"


def _faults(check: Check, groups: Sequence[GroupCheck]) -> list[str]:
    faults = []
    if check.level_high < 1 / MARGIN or check.level_low > MARGIN or check.level == 0:
        faults.append(f"it gives {ratio_text(check.level)} times their infections")
    if check.rank_change_high < 0 and check.rank_change < -_LEAST_LOSS:
        before = check.rank_correlation - check.rank_change
        faults.append(
            "it orders places worse than the reported cases do (rank correlation "
            f"{check.rank_correlation:.2f} against {before:.2f})"
        )
    elif check.rank_high < _GOOD_RANK * check.rank_ceiling:
        faults.append(f"it orders places badly (rank correlation {check.rank_correlation:.2f})")
    if uneven := [one for one in groups if one.uneven]:
        faults.append(_uneven(max(uneven, key=lambda one: abs(np.log(one.relative)))))
    return faults


def _uneven(one: GroupCheck) -> str:
    own, theirs = (_sites_of(one.attribute, name) for name in (one.group, one.reference))
    return f"its level in {own} is {ratio_text(one.relative)} times that in {theirs}"


def _sites_of(attribute: str, group: str) -> str:
    if attribute.endswith(" share") and group.endswith(" average"):
        return (
            f"places with {'an' if group[0] == 'a' else 'a'} {group.replace(' ', '-')} {attribute}"
        )
    return regions_of(attribute, group)


def survey_finding(check: Check, groups: Sequence[GroupCheck], *, unseen: bool) -> Finding:
    """`unseen` says that the method learns from surveys, and was checked on others."""
    verdict, faults = verdict_on(check, groups), _faults(check, groups)
    surveys = "Surveys that it did not see" if unseen else "The surveys"
    figures = f"it gives {ratio_text(check.level)} times their infections"
    if np.isfinite(check.rank_correlation):
        figures += f", with a rank correlation of {check.rank_correlation:.2f}"
    lead = {
        "contradicted": f"{surveys} contradict {check.method}: {', and '.join(faults[:2])}.",
        "supported": f"{surveys} support {check.method}: {figures}.",
        "unsettled": f"{surveys} neither support nor contradict {check.method}: {figures}.",
    }[verdict]
    rest = " ".join([*(f"Also, {fault}." for fault in faults[2:]), _figures(check)])
    parts: dict[str, Part] = {"method": check.method, "level": check.level}
    return (warning if faults else note)(f"survey-{verdict}", lead, rest, **parts)


def could_lack_earlier(check: Check, groups: Sequence[GroupCheck]) -> bool:
    """Whether it is contradicted, and is so low that infections before the counts could be why."""
    return bool(_faults(check, groups)) and check.level < 1 / MARGIN


def late_start(check: Check, start: date) -> Finding:
    """In place of a contradiction that may be no fault of the correction."""
    lead = (
        f"The surveys cannot check the level of {check.method} ({ratio_text(check.level)} times "
        f"their infections), as some may predate the counts: add counts or a survey from before "
        f"{start}, or a second round."
    )
    return note("survey-unsettled", lead, _figures(check), method=check.method, level=check.level)


def reported_finding(check: Check, groups: Sequence[GroupCheck]) -> Finding:
    """How much there is to correct."""
    lead = (
        f"Reported cases are {ratio_text(check.level)} times the infections in "
        f"{plural(check.estimates, 'survey estimate')} of {plural(check.sites, 'place')}."
    )
    uneven = [f"The series is uneven: {_uneven(one)}." for one in groups if one.uneven][:1]
    rest = " ".join([*uneven, _figures(check)])
    return note("survey-reported", lead, rest, level=check.level)


def _figures(check: Check) -> str:
    level = f"The level is {ratio_text(check.level)} {_interval(check.level_low, check.level_high)}"
    if np.isnan(check.rank_correlation):
        return f"{level}. No round has enough places to check their order."
    rank = f"{check.rank_correlation:.2f} {_interval(check.rank_low, check.rank_high)}"
    return f"{level}, and the rank correlation is {rank}."


def _interval(low: float, high: float) -> str:
    return interval(low if np.isfinite(low) else None, high, "{:.2f}".format)
