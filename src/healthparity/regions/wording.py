"""The sentences that findings about regions share."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from healthparity.parity.findings import Gap, needed_sentence, verdict_sentence
from healthparity.parity.rounding import interval, ratio_text
from healthparity.parity.specs import quantile_cut
from healthparity.regions.robustness import LIKE_SIZE
from healthparity.runtime.errors import listing

_MOST_REGIONS = 1000


def regions_of(attribute: str, group: str) -> str:
    if attribute in ("majority", "plurality"):
        return (
            "regions with no majority" if group == "No majority" else f"{attribute}-{group} regions"
        )
    if (cut := quantile_cut(attribute)) and group.startswith("Q"):
        column, last = cut
        end = {"Q1": " (the lowest)", last: " (the highest)"}.get(group, "")
        return f"regions in {group}{end} of {column}"
    return f"regions with {attribute} {group}"


def ratio_sentence(gap: Gap, opening: str, error: str, checks: str) -> str:
    """It says higher or lower error, never better or worse served: the two can differ."""
    own, theirs = (regions_of(gap["attribute"], gap[side]) for side in ("group", "reference"))
    wanted = (gap["needed"] or 0) + (gap["needed_reference"] or 0)
    more = (
        needed_sentence(gap, "regions").replace("settle it", "settle it, if there are as many")
        if wanted <= (0 if gap.get("geography") == "state" else _MOST_REGIONS)
        else " No likely number of regions would settle it."
    )
    return (
        f"{opening}, {error} in {own} is {ratio_text(gap['estimate'])} times that in {theirs} "
        f"{interval(gap['low'], gap['high'], ratio_text)}. {verdict_sentence(gap)}{checks}{more}"
    )


def checks_sentence(robustness: pl.DataFrame | None, row: Mapping[str, Any], **which: Any) -> str:
    """The ratio among regions of like size, and whether another analysis reverses the finding."""
    if robustness is None:
        return ""
    keys = robustness.columns[: robustness.columns.index("check")]
    wanted = {key: row.get(key) for key in keys} | which
    checks = robustness.filter(pl.col(key).eq_missing(value) for key, value in wanted.items())
    sentence = ""
    for like in checks.filter(check=LIKE_SIZE)["estimate"].drop_nulls():
        sentence += f" Among regions of like size it is {ratio_text(like)}."
    if row.get("verdict") == "inconclusive":  # Nothing was found that could be fragile.
        return sentence
    if flips := checks.filter(result="flips")["check"].to_list():
        sentence += f" This is fragile: it reverses when taken {listing(flips, word='or')}."
    elif weak := checks.filter(result="weakens")["check"].to_list():
        sentence += f" It could be chance when taken {listing(weak, word='or')}."
    return sentence
