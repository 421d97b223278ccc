"""Faults of a model's forecasts that no verdict covers, and that a reader must still hear of."""

from collections.abc import Mapping, Sequence

import polars as pl

from healthparity.parity.findings import MOST_TOLD, Finding, unjudged, warning
from healthparity.parity.metrics.forecasts import RELATIVE_LOSS
from healthparity.parity.wording.rounding import interval, ratio_text
from healthparity.regions.cohort import UNMATCHED
from healthparity.regions.forecasts.doubts import forecasts_of
from healthparity.regions.forecasts.findings import Overall
from healthparity.regions.forecasts.hub import SERIES, Series
from healthparity.regions.forecasts.measures import series_in
from healthparity.regions.forecasts.worst import Worst

# A model with this many times the baseline's error is told of, even if one wave could explain it.
_BEATEN = 1.1
# The share of a model's forecasts from which a flaw is more than a stray.
_MANY = 0.05


def unplaced(forecasts: pl.DataFrame) -> list[Finding]:
    """Forecasts that have their truth and no row in the table of regions may be a whole group."""
    if not forecasts["row"].has_nulls():
        return []
    lost = (pl.col("problem") == UNMATCHED) & pl.col("observed").is_not_null()
    counts = forecasts.group_by(SERIES).agg(lost=lost.sum(), used=pl.col("problem").null_count())
    counts = counts.filter(pl.col("used") > 0, pl.col("lost") > _MANY * pl.col("used"))
    findings = []
    for row in counts.sort(-pl.col("lost").cast(int), *SERIES).head(1).to_dicts():
        lead = (
            f"{row['lost']:,} of {forecasts_of(series_in(row))} are for places that the table of "
            f"regions lacks, against {row['used']:,} that were scored."
        )
        rest = "Add those places to --regions. If they are not meant, choose with --where location."
        findings.append(unjudged("unplaced", lead, rest, **{key: row[key] for key in SERIES}))
    return findings


def in_few_regions(worst: Mapping[Series, Worst]) -> list[Finding]:
    """A group with too few regions for a verdict can still be served far the worst."""
    return [
        warning(
            "few-regions-worst",
            f"The error of {forecasts_of(series)} is highest in {few.sentence}.",
            **dict(zip(SERIES, series, strict=True)),
            attribute=few.attribute,
            group=few.group,
        )
        for series, one in worst.items()
        if (few := one.few)
    ][:MOST_TOLD]


def worse_than_baseline(overall: Sequence[Overall]) -> list[Finding]:
    """Equal errors are little credit to a model that a baseline beats."""
    return [
        warning(
            "worse-than-baseline",
            f"{forecasts_of(one.scores.series)} did worse than {one.scores.baseline}, with "
            f"{ratio_text(skill.estimate)} times its error "
            f"{interval(skill.low, skill.high, ratio_text)}.",
            **one.scores.labels,
        )
        for one in overall
        if (skill := one.figures.get(RELATIVE_LOSS.name))
        if skill.shown_above(1) or (skill.estimate or 0) > _BEATEN
    ][:MOST_TOLD]


def often_ruled_out(forecasts: pl.DataFrame, overall: Sequence[Overall]) -> list[Finding]:
    """Categories have no intervals to cover, so this is how too sure a model of them shows."""
    used = forecasts.lazy().filter(pl.col("problem").is_null()).group_by(SERIES)
    capped = {row[:-1]: row[-1] for row in used.agg(pl.mean("capped")).collect().rows()}
    shares = ((one.scores, capped[one.scores.series]) for one in overall)
    return [
        warning(
            "too-sure",
            f"In {share:.0%} of {forecasts_of(scores.series)}, what happened had been given next "
            "to no chance.",
            "Do not take their probabilities at their word.",
            **scores.labels,
        )
        for scores, share in shares
        if share > _MANY and scores.baseline
    ][:MOST_TOLD]
