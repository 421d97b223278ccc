"""What a correction does to each group's own error, and how good the forecaster is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from healthparity.parity.measurement import Figure, Measurement, metrics_table
from healthparity.parity.metrics.forecasts import COVERAGE, RELATIVE_LOSS
from healthparity.regions.corrections.backtest.records import Backtest, Scored
from healthparity.regions.over_time import ratios_by_date
from healthparity.regions.panel import Panel
from healthparity.runtime.arrays import Bools, Floats

# What a corrected series is set against: true infections, or else itself.
TRUTH, ITSELF = "the truth", "itself"


def error_changes(test: Backtest) -> list[Measurement]:
    """Each group's error after the correction over its error before, at all horizons together.

    A trend is set against the logged reports, since its error is not in cases.
    """
    after, before = (
        _series(test, name)
        for name in ("corrected", "control" if test.method.trend else "reported")
    )
    pairs = {ITSELF: [[s.losses for s in side] for side in (after, before)]}
    if after[0].truth_losses is not None:
        truths = [[s.truth_losses for s in side] for side in (after, before)]
        pairs = {TRUTH: [[x for x in side if x is not None] for side in truths], **pairs}
    panel = _panel(test, after)
    return [
        Measurement(
            grouping,
            [panel.estimate(RELATIVE_LOSS, grouping, *(_parts(test, side) for side in sides))],
            keys={"method": test.method.name, "against": against},
            of_people=False,
        )
        for against, sides in pairs.items()
        for grouping in test.cohort.with_overall
    ]


def error_changes_table(measurements: Sequence[Measurement]) -> pl.DataFrame:
    """A row for each group of `error_changes`."""
    return metrics_table(measurements).drop("metric", "se").filter(pl.col("n") > 0)


def cases_change(test: Backtest, regions: Bools | slice = slice(None)) -> float | None:
    """Corrected over reported cases, on the dates scored and with regions weighed as errors are."""
    totals = [
        sum(
            float(np.nanmean(s.cases[regions], axis=1).sum())
            for s in _series(test, name)
            if s.cases is not None
        )
        for name in ("corrected", "reported")
    ]
    return totals[0] / totals[1] if all(totals) else None


def skill(test: Backtest, series: str) -> Iterator[tuple[Figure, Figure]]:
    """Error over persistence's, and coverage, at all horizons: overall, and then by group."""
    own = _series(test, series)
    panel, covered = _panel(test, own), [s.covered for s in own if s.covered is not None]
    losses = _parts(test, [s.losses for s in own]), _parts(test, [s.baseline_losses for s in own])
    for grouping in test.cohort.with_overall:
        relative = panel.estimate(RELATIVE_LOSS, grouping, *losses)
        coverage = panel.estimate(COVERAGE[90], grouping, _parts(test, covered))
        figures = list(Measurement(grouping, [relative, coverage], of_people=False).figures())
        yield from zip(figures[::2], figures[1::2], strict=True)


def ratios_over_time(test: Backtest, scored: Scored) -> pl.DataFrame:
    """Each group's error over the reference's at each origin: as it is, and in two fairer forms."""
    history = test.history
    days = history.counts.timeline.starts(history.window.start + scored.forecasts.origins)
    paired = scored.losses, scored.baseline_losses
    return ratios_by_date(test.cohort.groupings, days, scored.losses, scored.cases, paired)


def _series(test: Backtest, name: str) -> list[Scored]:
    return [scored for scored in test.scores if scored.series == name]


def _parts(test: Backtest, horizons: Sequence[Floats]) -> Floats:
    return np.asarray(np.mean([test.parts(scores) for scores in horizons], axis=0))


def _panel(test: Backtest, horizons: Sequence[Scored]) -> Panel:
    panels = [test.panel(scored) for scored in horizons]
    return replace(panels[0], shares=np.mean([panel.shares for panel in panels], axis=0))
