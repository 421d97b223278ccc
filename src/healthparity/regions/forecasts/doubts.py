"""Reasons why a model's forecasts cannot pass a gate, however equal its errors are."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.exclusions import reasons_text
from healthparity.parity.findings import Finding, doubt
from healthparity.parity.groups import FEWEST, OVERALL
from healthparity.regions.forecasts.hub import SERIES, Series
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.skill import no_skill
from healthparity.runtime.errors import quoted

_MOST_TOLD = 4
# A day set against a week is off by seven.
_OFF_SCALE = 4


def forecasts_of(series: Series) -> str:
    """One model's forecasts of one target, as a sentence names them."""
    model, target, geography = series
    return f"the {geography} forecasts of {quoted(target)} by {model}"


def unscored(
    forecasts: pl.DataFrame, series: Sequence[Scores], excluded: pl.DataFrame
) -> list[Finding]:
    """A model that cannot be scored, or not in some group, is not thereby fair."""
    scored = {scores.series for scores in series}
    totals = excluded.filter(pl.col("geography") != "nation", attribute=OVERALL)
    lost = {k: part for k, part in totals.group_by(SERIES, maintain_order=True) if k not in scored}
    doubts = []
    for i, ((model, target, geography), reasons) in enumerate(list(lost.items())[:_MOST_TOLD], 1):
        labels = {"model": model, "target": target, "geography": geography}
        ends = forecasts.filter(**labels)["end"].drop_nulls()
        span = f", for {ends.min()!s} to {ends.max()!s}," if len(ends) else ""
        lead = (
            f"None of {forecasts_of((model, target, geography))}{span} can be scored: "
            f"{reasons_text(reasons)}."
        )
        rest = "Check --truth, or leave them out."
        if i == _MOST_TOLD < len(lost):
            rest += f" The same holds for {len(lost) - _MOST_TOLD:,} more, listed as excluded."
        doubts.append(doubt("unscored", lead, rest, **labels))
    thin = [
        finding
        for one in series
        for finding in one.everywhere.thin_groups(
            one.forecasts["row"].to_numpy(),
            excluded.filter(**one.labels),
            f"For {quoted(one.keys['target'])} by {one.keys['model']}",
        )
    ]
    return doubts + thin[:_MOST_TOLD]


def off_scale(series: Sequence[Scores]) -> list[Finding]:
    """Against the wrong truth, the errors are all of its size, and alike in every group."""
    doubts = []
    for scores in series:
        known = scores.forecasts.select("error", "observed").drop_nulls()
        errors, truth = known["error"].to_numpy(), float(known["observed"].sum())
        ratio = float(1 + errors.sum() / truth) if truth > 0 else 1
        agreeing, erring = np.count_nonzero(errors * (ratio - 1) > 0), np.count_nonzero(errors)
        if not 1 / _OFF_SCALE < ratio < _OFF_SCALE and agreeing > 0.9 * erring >= FEWEST:
            lead = (
                f"{forecasts_of(scores.series)} add up to {ratio:.2g} times the truth, and nearly "
                "all err the same way."
            )
            rest = "Check that --truth counts the same thing, over as many days."
            doubts.append(doubt("off-scale", lead, rest, **scores.labels, ratio=ratio))
    return doubts[:_MOST_TOLD]


def useless(series: Sequence[Scores]) -> list[Finding]:
    """The models whose medians are no better than chance."""
    doubts = []
    for scores in series:
        known = scores.forecasts.select("row", "error", "observed").drop_nulls()
        if len(known):
            rows, errors, observed = (column.to_numpy() for column in known)
            people = scores.everywhere.places.population[rows] if scores.per_person else 1
            medians, subject = (observed + errors) / people, forecasts_of(scores.series)
            doubts += no_skill(subject, medians, observed / people, rows, scores.labels)
    return doubts[:_MOST_TOLD]
