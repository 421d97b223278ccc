"""The sentences that findings about regions share."""

import math

import polars as pl

from healthparity.parity.audit import Sentences
from healthparity.parity.contrasts import Contrast
from healthparity.parity.groups import BY, MISSING, Keys
from healthparity.parity.specs import quantile_cut
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import needed_sentence, verdict_sentence
from healthparity.parity.wording.rounding import interval, ratio_text
from healthparity.regions.robustness import LIKE_SIZE
from healthparity.runtime.errors import listing

_MOST_REGIONS = 1000


def regions_of(attribute: str, group: str, *, of_strata: bool = False) -> str:
    """A group of regions, or a stratum within each, as a sentence names it."""
    if of_strata:
        return f"{attribute.replace('_', ' ')} {group}"
    if group == MISSING:
        return f"regions with no known {attribute}"
    if attribute in ("majority", "plurality"):
        return (
            "regions with no majority" if group == "No majority" else f"{attribute}-{group} regions"
        )
    if (cut := quantile_cut(attribute)) and group.startswith("Q"):
        column, last = cut
        if column == "population" and last in ("Q2", "Q3"):
            size = {"Q1": "small", last: "large"}.get(group, "mid-sized")
            return f"{size} regions ({group} of population)"
        end = {"Q1": " (the lowest)", last: " (the highest)"}.get(group, "")
        return f"regions in {group}{end} of {column}"
    return f"regions with {attribute} {group}"


def ratio_sentences(
    gap: Gap, opening: str, error: str, *checks: str, of_strata: bool = False
) -> Sentences:
    """They say higher or lower error, never better or worse served: the two can differ."""
    own, theirs = (
        regions_of(gap.attribute, name, of_strata=of_strata) for name in (gap.group, gap.reference)
    )
    wanted = (gap.needed or 0) + (gap.needed_reference or 0)
    more = (
        needed_sentence(gap, "regions", ", if there are as many")
        if wanted <= (0 if gap.keys.get("geography") == "state" else _MOST_REGIONS)
        else "No likely number of regions would settle it."
    )
    more = "" if of_strata else more
    return Sentences(
        f"{opening}, {error} in {own} is {ratio_text(gap.estimate)} times that in {theirs} "
        f"{interval(gap.low, gap.high, ratio_text)}.",
        " ".join(filter(None, [verdict_sentence(gap), *checks, more])),
    )


def error_sentences(
    gap: Gap,
    opening: str,
    error: str,
    per_case: Contrast | None,
    relative: Contrast | None,
    baseline: str | None,
    *checks: str,
) -> Sentences:
    """An error ratio, with what incidence explains of it and what the forecaster adds."""
    lead, rest = ratio_sentences(
        gap, opening, error, _incidence(gap, per_case), _added(relative, baseline), *checks
    )
    forms = {"per case": per_case, f"relative to {baseline}": relative}
    if told := [f"{ratio_text(one.estimate)} {form}" for form, one in forms.items() if one]:
        lead = f"{lead[:-1]}; it is {listing(told)}."
    return Sentences(lead, rest)


def _incidence(gap: Gap, per_case: Contrast | None) -> str:
    """The ratio per person is the ratio of incidence times the ratio per case."""
    if not (per_case and per_case.estimate and gap.estimate):
        return ""
    incidence = gap.estimate / per_case.estimate
    explained = math.log(incidence) / (math.log(gap.estimate) or math.inf)
    share = "most" if explained > 2 / 3 else "part" if explained > 1 / 3 else "little"
    return (
        f"{'Cases per person were' if gap.unit else 'The truth was'} {ratio_text(incidence)} times "
        f"the reference's, which explains {share if explained > 0 else 'none'} of it: per case the "
        f"ratio is {ratio_text(per_case.estimate)} "
        f"{interval(per_case.low, per_case.high, ratio_text)}."
    )


def _added(relative: Contrast | None, baseline: str | None) -> str:
    """A baseline meets the same waves and the same noise, so what is left is the forecaster's."""
    if relative is None:
        return ""
    adds = {
        1: "adds more error",
        -1: "adds less error",
        0: "is not shown to add more or less error",
    }
    return (
        f"Set against {baseline}, the forecaster {adds[relative.side]} there: a ratio of "
        f"{ratio_text(relative.estimate)} {interval(relative.low, relative.high, ratio_text)}."
    )


def checks_sentence(robustness: pl.DataFrame | None, gap: Gap, finding: str) -> str:
    """The ratio among regions of like size, and whether another analysis reverses the finding.

    The checks are of all the regions, so a gap within one level has none.
    """
    if robustness is None or BY in gap.keys:
        return ""
    wanted: Keys = {**gap.keys, "finding": finding, "attribute": gap.attribute, "group": gap.group}
    checks = robustness.filter(pl.col(key).eq_missing(value) for key, value in wanted.items())
    sentences = [
        f"Among regions of like size it is {ratio_text(like)}."
        for like in checks.filter(check=LIKE_SIZE)["estimate"].drop_nulls()
    ]
    if gap.verdict != "inconclusive":  # Or nothing was found that could be fragile.
        if flips := checks.filter(result="flips")["check"].to_list():
            sentences.append(
                f"This is fragile: it reverses when taken {listing(flips, word='or')}."
            )
        elif weak := checks.filter(result="weakens")["check"].to_list():
            sentences.append(f"It could be chance when taken {listing(weak, word='or')}.")
    return " ".join(sentences)
