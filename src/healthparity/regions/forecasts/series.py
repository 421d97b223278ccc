"""A hub's scored forecasts, parted by model, target and geography, and set beside a baseline."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from healthparity.parity.exclusions import reasons_text
from healthparity.parity.groups import Keys
from healthparity.parity.measurement import Measurement
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.accounting import excluded_table
from healthparity.regions.forecasts.hub import ROUND, SERIES, Series
from healthparity.regions.forecasts.measures import (
    IN_TARGET_UNITS,
    MEANS,
    Scores,
    completeness,
    loss_of,
)
from healthparity.regions.forecasts.scoring import SCORES
from healthparity.runtime.errors import InputError


@dataclass(frozen=True)
class Baseline:
    """The model that is the baseline, if any, and the name of what stands in for it."""

    model: str | None
    built_in: str


def series_of(
    forecasts: pl.DataFrame,
    cohorts: Mapping[str, Cohort],
    units: Mapping[str, str | None],
    baseline: Baseline,
) -> tuple[list[Scores], list[Measurement]]:
    """Each series' usable forecasts, and how complete each series is. `units` goes by target."""
    parts = (
        forecasts.lazy()
        .drop_nulls("row")
        .select(*SERIES, "row", *ROUND, "origin", "observed", "levels", "problem", *SCORES)
        .collect()
    )
    usable: dict[Series, pl.DataFrame] = {}
    complete: list[Measurement] = []
    for labels, part in sorted(parts.partition_by(SERIES, as_dict=True, include_key=False).items()):
        complete += completeness(_keys(labels), part, cohorts[labels[2]])
        # In one order, so that sums do not depend on the order of files or rows.
        if len(used := part.filter(pl.col("problem").is_null()).sort("row", *ROUND)):
            usable[labels] = used
    if not usable:
        raise InputError(
            f"No forecast can be scored: {reasons_text(excluded_table(forecasts, cohorts))}.",
            "Mend the forecasts, or check that --truth covers the forecasts' dates and targets, "
            "and --regions their locations.",
        )
    series = []
    for labels, used in usable.items():
        (_, target, geography), loss = labels, loss_of(used)
        compared, name = _with_baseline(labels, usable, baseline)
        unit = units[target] if loss in IN_TARGET_UNITS else None
        series.append(Scores(_keys(labels), compared, cohorts[geography], unit, loss, name))
    return series, complete


def _keys(labels: Series) -> Keys:
    return {**dict(zip(SERIES, labels, strict=True)), "horizon": None}


def _with_baseline(
    labels: Series, usable: Mapping[Series, pl.DataFrame], baseline: Baseline
) -> tuple[pl.DataFrame, str | None]:
    own = usable[labels]
    loss = MEANS[loss_of(own)]
    rivals = {series[0]: frame for series, frame in usable.items() if series[1:] == labels[1:]}
    if baseline.model not in rivals or len(rivals) == 1:
        return own.with_columns(own=loss, baseline="persistence"), baseline.built_in
    if labels[0] == baseline.model:
        return own.with_columns(own=loss, baseline=pl.lit(None, pl.Float64)), None
    return beside(own, rivals[baseline.model]), baseline.model


def beside(own: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """One model's forecasts, with its loss as `own` and another model's as `baseline`.

    Losses are compared only on the same levels. Otherwise the errors of the medians are.
    """
    loss = MEANS[loss_of(own) if theirs["levels"][0] == own["levels"][0] else "mae"]
    theirs = theirs.select("row", *ROUND, baseline=loss)
    joined = own.join(theirs, on=["row", *ROUND], how="left", maintain_order="left")
    return joined.with_columns(own=loss)
