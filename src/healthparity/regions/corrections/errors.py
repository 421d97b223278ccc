"""Each group's forecast error, for every method, series and horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics import Metric
from healthparity.parity.metrics.forecasts import (
    COVERAGE,
    LOSS_PER_CASE,
    PINBALL,
    PINBALL_TRUTH,
    RELATIVE_LOSS,
)
from healthparity.parity.verdicts import Family
from healthparity.regions.corrections.backtest.records import Backtest, Scored
from healthparity.runtime.arrays import Floats


def errors_family(tests: Sequence[Backtest], **keys: str) -> Family:
    """Each group's error against the reference's. `keys` come before each one's own."""
    measurements = [
        replace(measured, keys={**keys, **measured.keys})
        for test in tests
        for scored in test.scores
        for measured in _measurements(test, scored)
    ]
    return Family(measurements, "always")


def _measurements(test: Backtest, scored: Scored) -> Iterator[Measurement]:
    # Errors in cases grow with a region's size. Only against a baseline can they be compared.
    judged = ["pinball", "pinball_truth"] if test.cohort.places.populated else [RELATIVE_LOSS.name]
    judged = [] if scored.series == "control" else judged
    units = dict.fromkeys([PINBALL.name, PINBALL_TRUTH.name], scored.unit) if scored.unit else {}
    scores: list[tuple[Metric[Any], list[Floats | None]]] = [
        (PINBALL, [scored.losses]),
        (PINBALL_TRUTH, [scored.truth_losses]),
        (RELATIVE_LOSS, [scored.losses, scored.baseline_losses]),
        (LOSS_PER_CASE, [scored.losses, scored.cases]),
        (COVERAGE[90], [scored.covered]),
    ]
    measured = [
        (metric, [test.parts(one) for one in arrays if one is not None])
        for metric, arrays in scores
        if arrays[-1] is not None
    ]
    everywhere = test.panel(scored)
    for level in test.cohort.levels():
        panel, keys = everywhere.take(level.rows), {**test.keys(scored), **level.keys}
        for grouping in level.groupings:
            estimates = [
                panel.estimate(metric, grouping, *(one[level.rows] for one in parts))
                for metric, parts in measured
            ]
            yield Measurement(grouping, estimates, judged, keys, of_people=False, units=units)
