"""A site that serves all its groups badly has no gap, and a mean over sites would hide it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from scipy.special import ndtri

from healthparity.parity.findings import SITE_BELOW, Finding, doubt, warning
from healthparity.parity.floors import Floor
from healthparity.parity.groups import BY, OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.result import Result
from healthparity.parity.verdicts import Margins
from healthparity.parity.wording.gaps import group_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.runtime.errors import quoted
from healthparity.stats.intervals import ALPHA

# In margins: how far a site's sensitivity must fall below the mean of all for it to be named.
_FAR_BELOW = 2


def singly_short(
    audits: Mapping[str, Result], floors: Sequence[Floor], pooled: pl.DataFrame
) -> Iterator[Finding]:
    """The sites that miss a floor, whose risks are wrong, or that find far fewer cases."""
    figures = pl.concat(
        (_figures(name, audit, alone=len(audits) == 1) for name, audit in audits.items()),
        how="diagonal_relaxed",
    )
    if "model" in figures and figures["model"].n_unique() == 1:  # It then needs no naming.
        figures = figures.drop("model")
    for floor in floors:
        if found := _outside(figures.filter(metric=floor.metric), *floor.allowed):
            lead = f"{_told(found)}, which misses the floor of {shown(floor.metric, floor.value)}."
            yield doubt(SITE_BELOW, lead, **_parts(found))
    everyone = figures.filter(attribute=OVERALL)
    ratios = everyone.filter(metric="observed_expected")
    if found := _outside(ratios, 1 / Margins.ratio, Margins.ratio):
        yield warning("site-miscalibrated", f"{_told(found)}, and should be 1.", **_parts(found))
    usual = pooled.filter(attribute=OVERALL, metric="sensitivity")["estimate"].drop_nulls()
    if len(usual) == 1:  # With several models or classes there is no one mean.
        least = usual[0] - _FAR_BELOW * Margins.difference
        if found := _outside(everyone.filter(metric="sensitivity"), least, 1):
            lead = f"{_told(found)}, against a mean of {shown('sensitivity', usual[0])}."
            yield warning("site-finds-fewer", lead, **_parts(found))


def _figures(name: str, audit: Result, *, alone: bool) -> pl.DataFrame:
    table, site = audit.tables["metrics"], pl.lit(name)
    if BY in table:
        site = pl.col(BY) if alone else site + ": " + pl.col(BY)
    return table.with_columns(site=site)


def _outside(figures: pl.DataFrame, least: float, most: float) -> list[dict[str, Any]]:
    """With each interval's arm stretched to allow for their number. The surest come first."""
    value, known = pl.col("estimate"), figures.drop_nulls("low")
    arms = pl.max_horizontal(
        pl.when(value < least).then((least - value) / (pl.col("high") - value)),
        pl.when(value > most).then((value - most) / (value - pl.col("low"))),
    )
    needed = ndtri(ALPHA / 2 / max(len(known), 1)) / ndtri(ALPHA / 2)
    return known.filter(arms > needed).sort(arms, descending=True).to_dicts()


def _told(found: Sequence[Mapping[str, Any]]) -> str:
    row, others = found[0], len({one["site"] for one in found}) - 1
    who = group_text(row["attribute"], row["group"])
    which = f" of {quoted(row['model'])}" if row.get("model") else ""
    which += "".join(f" in {key} {row[key]}" for key in ("class", "outcome") if row.get(key))
    value, low, high = (shown(row["metric"], row[end]) for end in ("estimate", "low", "high"))
    more = f" (and likewise at {others:,} more)" if others else ""
    return (
        f"at site {quoted(row['site'])}{more}, the {metric(row['metric']).label}{which} for {who} "
        f"is {value} (95% interval {low} to {high})"
    )


def _parts(found: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: found[0][key] for key in ("site", "attribute", "group", "metric", "estimate")}
