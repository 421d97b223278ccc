"""What an audit of a continuous prediction measures: its errors and, if asked, need."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.levels import Level
from healthparity.parity.measurement import Measurement, labelled
from healthparity.parity.metrics.continuous import LIMITS, NEED
from healthparity.parity.wording.gaps import data_steps
from healthparity.patients.curves import binned_means
from healthparity.patients.losses import loss_family, loss_findings
from healthparity.patients.outcomes.continuous import ContinuousOutcome
from healthparity.patients.sample import Sample
from healthparity.patients.walk import audit_people
from healthparity.runtime.arrays import Floats
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.stats.design import Design

# About what five points are to a rate, whose standard deviation is near a half.
_MARGIN_IN_SDS = 0.1


def default_margin(values: Floats, design: Design) -> float:
    """A tenth of the standard deviation, so that a verdict does not depend on the units."""
    centred = values - np.average(values, weights=design.weights)
    deviation = np.sqrt(np.average(centred**2, weights=design.weights))
    return float(f"{_MARGIN_IN_SDS * deviation:.2g}") or _MARGIN_IN_SDS


def regression_audit(
    outcome: str, outcomes: Mapping[str, ContinuousOutcome], sample: Sample
) -> Audit:
    """`outcomes` are by model. The limits of agreement are shown, and not compared."""
    audit = audit_people(f"Audit of {listing(outcomes)} for {outcome}", outcomes, sample)
    (family,), limits = audit.families, {one.name for one in LIMITS}
    compared = [
        one.only({values.metric for values in one.estimates} - limits)
        for one in family.measurements
    ]
    return (
        replace(audit, families=[replace(family, measurements=compared)])
        .also_measuring([one.only(limits) for one in family.measurements])
        .also_with(Model=listing(map(quoted, outcomes)))
    )


def with_need(
    audit: Audit, column: str, need: Floats, predictions: Mapping[str, Floats], sample: Sample
) -> Audit:
    """With each group's need at the same prediction, in the one family of gaps."""
    if not (known := ~np.isnan(need)).any():
        raise InputError(
            f"{quoted(column)} has no value in the rows that are used.", "Choose another --need."
        )
    if lacking := (~known).sum():
        assume(
            f"{lacking:,} rows have no {quoted(column)}, and are left out of the comparison of "
            "need alone."
        )
    losses = loss_family(sample.levels(), sample.design, known, rows=f"values of {quoted(column)}")
    sample, need = sample.take(known), need[known]
    (family,), margin = audit.families, default_margin(need, sample.design)
    measured, curves = list(family.measurements), []
    for name, predicted in predictions.items():
        for level in sample.levels():
            columns = {"prediction": predicted[known][level.rows], "need": need[level.rows]}
            keys, design = {"model": name, **level.keys}, sample.design.take(level.rows)
            measured += (
                replace(one, keys=keys, margin=margin)
                for one in _need(columns["prediction"], columns["need"], level, design)
            )
            if level.keys or not sample.by:
                bins = binned_means(columns, level.groupings[1:], design)
                curves += [labelled(table, **keys) for table in bins if len(table)]
    return replace(audit, families=[replace(family, measurements=measured)]).also_with(
        Analysis.untested(WriteUp({"binned": pl.concat(curves)} if curves else {})),
        Analysis(lambda verdicts: WriteUp(findings=loss_findings(verdicts.of[losses])), [losses]),
        Need=f"{quoted(column)}, where higher is more need, with a margin of a tenth of its "
        "standard deviation",
    )


def _need(predicted: Floats, need: Floats, level: Level, design: Design) -> Iterator[Measurement]:
    """Each group beside the reference, over the predictions that both have."""
    for grouping in level.groupings[1:]:
        if not (theirs := grouping.codes == grouping.reference).any():
            continue
        for group in grouping.judged:
            if group == grouping.reference or not grouping.counts[group]:
                continue
            own = grouping.codes == group
            low = max(predicted[own].min(), predicted[theirs].min())
            high = min(predicted[own].max(), predicted[theirs].max())
            rows, pair = grouping.beside_reference(group, (predicted >= low) & (predicted <= high))
            estimates = NEED.estimate(need[rows], predicted[rows], pair.codes, design.take(rows))
            yield Measurement(pair, [estimates], [NEED.name], listed=False)


def model_steps(verdicts: Verdicts) -> WriteUp:
    """What to do about a model that can be trained again."""
    real, steps = {gap.metric for gap in verdicts.counted if gap.of_concern}, []
    if NEED.name in real:
        steps.append(
            "Ask whether the outcome is a fair stand-in for need. If not, train on need itself."
        )
    if real - {NEED.name}:
        steps.append(
            "Recalibrate by group, or find what the model lacks for the group that is worse off."
        )
    return WriteUp(next_steps=steps + data_steps(verdicts.counted))
