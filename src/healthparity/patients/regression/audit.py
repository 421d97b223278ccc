"""The measures of a continuous prediction, and what they come to in words."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.compare import Margins, compare
from healthparity.parity.exclusions import exclusion_findings
from healthparity.parity.findings import (
    IS_REAL,
    Gap,
    by_gravity,
    data_steps,
    gap_findings,
    gap_sentence,
)
from healthparity.parity.gate import gate
from healthparity.parity.groups import Grouping
from healthparity.parity.measurement import FEWEST, Measurement, labelled, metrics_table
from healthparity.parity.metrics.continuous import BIAS, MAE, NEED, RMSE
from healthparity.parity.result import Result
from healthparity.patients.classifier.curves import steps_of
from healthparity.patients.sample import Sample
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.stats.design import Design

# About what five points are to a rate, whose standard deviation is near a half.
_MARGIN_IN_SDS = 0.1
_BINS = 10


def regression_result(
    outcome: tuple[str, Floats],
    predictions: Mapping[str, Floats],
    need: tuple[str, Floats] | None,
    sample: Sample,
    margin: float | None,
    ratio_margin: float | None,
    require: str | None,
) -> Result:
    (outcome_name, observed), design = outcome, sample.design
    if need and np.isnan(need[1]).all():
        raise InputError(
            f"{quoted(need[0])} has no value in the rows that are used.", "Choose another --need."
        )
    if need and (lacking := np.isnan(need[1]).sum()):
        assume(
            f"{lacking:,} rows have no {quoted(need[0])}, and are left out of the comparison "
            "of need alone."
        )
    margins = replace(
        Margins.of(margin or _default_margin(observed, design), ratio_margin),
        own_difference=bool(margin),
    )
    measured: list[Measurement] = []
    of_need: list[Measurement] = []
    curves = []
    for name, predicted in predictions.items():
        measured += _errors(name, predicted - observed, sample)
        columns = {"prediction": predicted, "outcome": observed}
        curves += [
            labelled(_binned(columns, grouping, design), model=name)
            for grouping in sample.groupings
        ]
        if need:
            known, subset = ~np.isnan(need[1]), sample.take(~np.isnan(need[1]))
            of_need += _need(name, predicted[known], need[1][known], subset)
            columns = {"prediction": predicted[known], "need": need[1][known]}
            curves += [
                labelled(_binned(columns, grouping, subset.design), model=name)
                for grouping in subset.groupings
            ]
    gaps = compare(measured + of_need, margins)

    def describe(gap: Gap) -> str:
        return gap_sentence(gap, quoted(gap["model"]) if len(predictions) > 1 else "the model")

    lost = sample.doubts()
    about = {
        **sample.about,
        "Model": listing(map(quoted, predictions)),
        "Margin": margins.described(gaps),
    }
    if need:
        about["Need"] = (
            f"{quoted(need[0])}, where higher is more need, with a margin of "
            f"a tenth of its standard deviation"
        )
    return Result(
        title=f"Audit of {listing(predictions)} for {outcome_name}",
        findings=by_gravity(gap_findings(gaps, describe) + lost)
        + exclusion_findings(sample.excluded, sample.n_rows, "rows"),
        tables={
            "metrics": metrics_table(measured),
            "gaps": gaps,
            "binned": pl.concat(curves, how="diagonal"),
            "excluded": sample.excluded,
        },
        about=about,
        next_steps=_next_steps(gaps),
        passed=gate(gaps, require, lost),
    )


def _next_steps(gaps: pl.DataFrame) -> list[str]:
    real, steps = gaps.filter(IS_REAL)["metric"], []
    if "need" in real:
        steps.append(
            "Ask whether the outcome is a fair stand-in for need. If not, train on need itself."
        )
    if (real != "need").any():
        steps.append(
            "Recalibrate by group, or find what the model lacks for the group that is worse off."
        )
    return steps + data_steps(gaps)


def _default_margin(values: Floats, design: Design) -> float:
    centred = values - np.average(values, weights=design.weights)
    return (
        float(f"{_MARGIN_IN_SDS * np.sqrt(np.average(centred**2, weights=design.weights)):.2g}")
        or _MARGIN_IN_SDS
    )


def _errors(name: str, error: Floats, sample: Sample) -> Iterator[Measurement]:
    for grouping in sample.with_overall:
        groups = (grouping.codes, grouping.n_groups, sample.design)
        estimates = [one.estimate(error, *groups) for one in (MAE, RMSE, BIAS)]
        yield Measurement(grouping, estimates, ("mae", "rmse", "bias"), {"model": name})


def _need(name: str, predicted: Floats, need: Floats, sample: Sample) -> Iterator[Measurement]:
    """Each group beside the reference, over the predictions that both have."""
    margin = _default_margin(need, sample.design)
    for grouping in sample.groupings:
        if not (theirs := grouping.codes == grouping.reference).any():
            continue
        for group in (
            group
            for group in grouping.named
            if group != grouping.reference and grouping.counts[group]
        ):
            own = grouping.codes == group
            low = max(predicted[own].min(), predicted[theirs].min())
            high = min(predicted[own].max(), predicted[theirs].max())
            rows, pair = grouping.beside_reference(group, (predicted >= low) & (predicted <= high))
            estimates = NEED.estimate(
                need[rows], predicted[rows], pair.codes, sample.design.take(rows)
            )
            yield Measurement(pair, [estimates], ["need"], {"model": name}, margin=margin)


def _binned(columns: Mapping[str, Floats], grouping: Grouping, design: Design) -> pl.DataFrame:
    """Means in up to ten bins of the prediction, of at least ten people each."""
    frames = [
        pl.DataFrame(
            schema={
                "attribute": pl.String,
                "group": pl.String,
                "n": pl.Int64,
                **dict.fromkeys(columns, pl.Float64),
            }
        )
    ]
    for group in np.flatnonzero(grouping.people >= FEWEST).tolist():
        rows = np.flatnonzero(grouping.codes == group)
        ordered = np.sort(predicted := columns["prediction"][rows])
        cuts = ordered[np.arange(1, _BINS) * len(rows) // _BINS]
        below = np.array([0, *np.searchsorted(ordered, cuts), len(rows)], dtype=float)
        bins = np.searchsorted(cuts[steps_of(below, FEWEST)[1:-1] - 1], predicted, "right")
        own, size = design.take(rows), int(bins.max()) + 1
        means = {
            name: own.totals(bins, size, values[rows]) / own.totals(bins, size)
            for name, values in columns.items()
        }
        frames.append(
            labelled(
                pl.DataFrame({"n": np.bincount(bins), **means}),
                attribute=grouping.attribute,
                group=grouping.names[group],
            )
        )
    return pl.concat(frames)
