"""Reasons why a model's forecasts cannot pass a gate, however equal its errors are."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from healthparity.parity.exclusions import reasons_text
from healthparity.parity.findings import MOST_TOLD, Finding, doubt, unjudged
from healthparity.parity.groups import FEWEST, OVERALL
from healthparity.parity.wording.rounding import number, ratio_text
from healthparity.regions.forecasts.averages import rounds_of
from healthparity.regions.forecasts.hub import SERIES, TOTAL, Series
from healthparity.regions.forecasts.measures import (
    IN_TARGET_UNITS,
    MEANS,
    ON_LOG_SCALE,
    Scores,
    series_in,
)
from healthparity.regions.geography import NATION, REGION
from healthparity.regions.skill import no_skill, no_skill_in_bins
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import quoted
from healthparity.stats.losses import log_score, ranked_probability_scores

# A day set against a week is off by seven.
_OFF_SCALE = 4


def forecasts_of(series: Series) -> str:
    """One model's forecasts of one target, as a sentence names them."""
    model, target, geography = series
    return f"the {level_of(geography)}forecasts of {quoted(target)} by {model}"


def level_of(geography: object) -> str:
    """As in "county ", to stand before a noun. Regions of no known level need no word."""
    return (
        ""
        if geography in (None, REGION)
        else "national "
        if geography == NATION
        else f"{geography} "
    )


def unscored(
    forecasts: pl.DataFrame, series: Sequence[Scores], excluded: pl.DataFrame
) -> list[Finding]:
    """A model that cannot be scored, or not in some group, is not thereby fair."""
    scored = {scores.series for scores in series}
    meant = (pl.col("geography") == NATION) | (pl.col("reason") == TOTAL)
    totals = excluded.filter(~meant, attribute=OVERALL)
    lost = {k: part for k, part in totals.group_by(SERIES, maintain_order=True) if k not in scored}
    # Where no model has a score, the want is the truth's, and is no sign of a fault in any of them.
    bare = sorted({target for _, target, _ in lost} - {target for _, target, _ in scored})
    lost = {labels: part for labels, part in lost.items() if labels[1] not in bare}
    doubts = [
        unjudged(
            "unscored-target",
            f"No forecast of {quoted(target)} can be scored: "
            f"{reasons_text(totals.filter(target=target))}.",
            "Check --truth, or choose the others with --target.",
            target=target,
        )
        for target in bare[:MOST_TOLD]
    ]
    for i, ((model, target, geography), reasons) in enumerate(list(lost.items())[:MOST_TOLD], 1):
        labels = {"model": model, "target": target, "geography": geography}
        ends = forecasts.filter(**labels)["end"].drop_nulls()
        span = f", for {ends.min()!s} to {ends.max()!s}," if len(ends) else ""
        lead = (
            f"None of {forecasts_of((model, target, geography))}{span} can be scored: "
            f"{reasons_text(reasons)}."
        )
        rest = "Check --truth, or leave them out."
        if i == MOST_TOLD < len(lost):
            rest += f" The same holds for {len(lost) - MOST_TOLD:,} more, listed as excluded."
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
    return doubts + thin[:MOST_TOLD]


def off_scale(series: Sequence[Scores]) -> list[Finding]:
    """Against the wrong truth, the errors are all of its size, and alike in every group."""
    doubts = []
    for scores in series:
        _, medians, observed = _medians(scores)
        errors, truth = medians - observed, observed.sum()
        ratio = float(1 + errors.sum() / truth) if truth > 0 else 1
        agreeing, erring = np.count_nonzero(errors * (ratio - 1) > 0), np.count_nonzero(errors)
        if not 1 / _OFF_SCALE < ratio < _OFF_SCALE and agreeing > 0.9 * erring >= FEWEST:
            lead = (
                f"{forecasts_of(scores.series)} add up to {ratio:.2g} times the truth, and nearly "
                "all err the same way."
            )
            rest = "Check that --truth counts the same thing, over as many days."
            doubts.append(doubt("off-scale", lead, rest, **scores.labels, ratio=ratio))
    return doubts[:MOST_TOLD]


def useless(series: Sequence[Scores]) -> list[Finding]:
    """The models that are no better than chance. A baseline is not meant to be better."""
    doubts = []
    for scores in (scores for scores in series if scores.baseline):
        forecasts, subject = scores.forecasts, forecasts_of(scores.series)
        units = forecasts["row"].to_numpy().astype(int)
        if scores.everywhere.by_round or len(scores.regions.rows) < FEWEST:
            units = rounds_of(forecasts)
        if len(np.unique(units)) < FEWEST:
            continue  # Nothing can be shown of so few, and no gap among them can be tested.
        if scores.loss not in IN_TARGET_UNITS:
            losses = forecasts.select(MEANS[scores.loss]).to_series().to_numpy()
            constant = _loss_of_overall_shares(forecasts["bin"].to_numpy().astype(int), scores.loss)
            doubts += no_skill_in_bins(subject, losses, constant, units, scores.labels)
        elif not forecasts["error"].has_nulls():
            rows, medians, observed = _medians(scores)
            both = [values / scores.divisor(rows) for values in (medians, observed)]
            if scores.unit == ON_LOG_SCALE:
                # A forecast of a count has no skill for knowing which regions are large.
                people = scores.everywhere.places.population[rows] ** scores.of_counts
                both = [np.log1p(values) - np.log(people) for values in (medians, observed)]
            doubts += no_skill(subject, both[0], both[1], units, scores.labels)
    return doubts[:MOST_TOLD]


def _medians(scores: Scores) -> tuple[Ints, Floats, Floats]:
    """The cohort's row, the median and the truth of each forecast that has one, untransformed."""
    known = scores.forecasts.select("row", "error", "observed").drop_nulls()
    rows, errors, observed = (column.to_numpy() for column in known)
    if scores.unit != ON_LOG_SCALE:
        return rows, observed + errors, observed
    observed = observed.clip(0)
    return rows, np.expm1(np.log1p(observed) + errors), observed


def _loss_of_overall_shares(bins: Ints, loss: str) -> Floats:
    shares = np.bincount(bins) / len(bins)
    outcomes, forecasts = np.arange(len(shares)), np.tile(shares, (len(shares), 1))
    if loss == "log_score":
        return log_score(forecasts, outcomes)[bins]
    return sum(ranked_probability_scores(forecasts, outcomes).values(), np.zeros(1))[bins]


def absurd_forecasts(absurd: pl.DataFrame) -> list[Finding]:
    """Names each model's worst. A model must not pass a gate because they were set aside."""
    doubts = []
    for _, rows in absurd.group_by(SERIES, maintain_order=True) if len(absurd) else ():
        worst, several = rows.row(0, named=True), len(rows) > 1
        labels = {key: worst[key] for key in SERIES}
        where = " ".join(filter(None, [worst["name"], worst.get("stratum")]))
        figure = f"a score of {number(worst['loss_raw'])}"
        if worst["median"] is not None and 2 * abs(worst["median"]) > worst["loss_raw"]:
            figure = number(worst["median"])
        lead = (
            f"{f'{len(rows):,}' if several else 'One'} of {forecasts_of(series_in(labels))} "
            f"{'are absurd, such as' if several else 'is absurd:'} {figure} for {where} on "
            f"{worst['target_end_date']}, against a truth of {worst['observed']:,.6g}, so all "
            f"figures are without {'them' if several else 'it'}."
        )
        rest = (
            f"With {'them' if several else 'it'}, the model's mean error would be "
            f"{ratio_text(worst['effect'])} times as large. Mend the forecasts of "
            f"{worst['origin']}, or tell the model's makers."
        )
        parts = {"region": worst["region"], "forecasts": len(rows), "effect": worst["effect"]}
        doubts.append(doubt("absurd", lead, rest, **labels, **parts))
    return doubts[:MOST_TOLD]


def strata_without_baseline(series: Sequence[Scores]) -> list[Finding]:
    """Errors between strata are judged against a baseline, so without one they are not judged."""
    return [
        unjudged(
            "no-baseline",
            f"The errors of {forecasts_of(scores.series)} cannot be judged by {stratum}, as there "
            "is no baseline to compare them with.",
            "Give truth from before the forecasts, or name a --baseline.",
            **scores.labels,
        )
        for scores in series
        if (stratum := scores.everywhere.stratum)
        and scores.loss in IN_TARGET_UNITS
        and scores.baseline
        and scores.paired.is_empty()
    ][:MOST_TOLD]
