"""Whether a model's widest interval holds the truth as often as it says, in every group."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from healthparity.parity.groups import FEWEST
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.forecasts import COVERAGE
from healthparity.regions.forecasts.averages import Rounds
from healthparity.regions.forecasts.measures import Scores
from healthparity.stats.rounds import (
    lasting_shortfall,
    less_certain,
    periods_of,
    share_over_periods,
)

# With fewer, a sound model that missed one wave cannot be told from one that is too sure.
FEWEST_PERIODS = 5
# Each metric of coverage, and the share of truths that its interval should hold.
NOMINAL = {one.name: width / 100 for width, one in COVERAGE.items()}


def widest(scores: Scores) -> str | None:
    """The metric of the widest interval that all these forecasts have."""
    return max(NOMINAL.keys() & scores.units.means, key=NOMINAL.__getitem__, default=None)


def with_coverage_judged(scores: Scores, measured: Sequence[Measurement]) -> Iterator[Measurement]:
    """Its `measurements`, with coverage judged between groups and against the nominal level.

    An interval of small counts holds the truth more often than it says, as its ends count. And one
    missed wave can hit groups unequally. So a gap is real only if the group with less is shown to
    fall short and, where there are enough periods, to have less from one to the next.
    """
    if (name := widest(scores)) is None or scores.baseline is None:
        yield from measured
        return
    rounds, rows = Rounds.of_forecasts(scores.forecasts), scores.forecasts["row"].to_numpy()
    # A miss spoils few of the forecasts that overlap it at their ends, so half the overlap serves.
    periods = periods_of(rounds.of, max(rounds.overlap // 2, 1))
    n_periods = int(periods.max()) + 1
    in_time = n_periods >= FEWEST_PERIODS and len(scores.units.rows) >= FEWEST
    cells, size = rows.astype(np.intp) * n_periods + periods, len(scores.everywhere) * n_periods
    hits, trials = (
        np.bincount(cells, weights, size).reshape(-1, n_periods)[scores.units.rows].astype(float)
        for weights in (scores.forecasts[name].to_numpy(), None)
    )
    for part, one in zip(scores.units.parts(), measured, strict=True):
        shares = next(values for values in one.estimates if values.metric == name)
        grouping, by_period = part.grouping, None
        if in_time and not scores.everywhere.by_round:
            own = (hits[part.units], trials[part.units], grouping.codes, grouping.n_groups)
            by_period = share_over_periods(*own)
        short = lasting_shortfall(shares, by_period, grouping.reference, NOMINAL[name])
        yield replace(one, judged=[*one.judged, name], second_tests={name: short})
        if in_time:
            ideals = {name: NOMINAL[name]}
            shares = less_certain(shares, by_period) if by_period else shares
            yield replace(
                one, estimates=[shares], judged=(), ideals=ideals, compared=False, listed=False
            )
