"""Whether a model's widest interval holds the truth as often as it says, in every group."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from healthparity.parity.groups import FEWEST
from healthparity.parity.measurement import Measurement
from healthparity.parity.metrics.forecasts import COVERAGE
from healthparity.regions.forecasts.measures import Scores
from healthparity.stats.coverage import shortfall, with_bursts

# Each metric of coverage, and the share of truths that its interval should hold.
NOMINAL = {one.name: width / 100 for width, one in COVERAGE.items()}


def widest(scores: Scores) -> str | None:
    """The metric of the widest interval that all these forecasts have."""
    return max(NOMINAL.keys() & scores.units.by_run, key=NOMINAL.__getitem__, default=None)


def with_coverage_judged(scores: Scores, measured: Sequence[Measurement]) -> Iterator[Measurement]:
    """Its `measurements`, with coverage judged between groups and against the nominal level.

    With few runs of dates, a sound model that missed one wave cannot be told from one that is too
    sure, so the second is left out.
    """
    if (name := widest(scores)) is None or scores.baseline is None:
        yield from measured
        return
    for one in measured:
        estimates = [with_bursts(v) if v.metric == name else v for v in one.estimates]
        shares = next(values for values in estimates if values.metric == name)
        short = shortfall(shares, one.grouping.reference, NOMINAL[name])
        judged = [*one.judged, name]
        yield replace(one, estimates=estimates, judged=judged, second_tests={name: short})
        if scores.units.runs.enough and len(scores.units.rows) >= FEWEST:
            ideals = {name: NOMINAL[name]}
            yield replace(
                one, estimates=[shares], judged=(), ideals=ideals, compared=False, listed=False
            )
