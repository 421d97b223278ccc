"""A control chart for each group and measure, and the signals that they give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from healthparity.parity.groups import FEWEST, Grouping, smallest_group
from healthparity.parity.metrics.decisions import SELECTION_RATE, SENSITIVITY
from healthparity.parity.metrics.scores import OBSERVED_EXPECTED
from healthparity.patients.monitor.stream import BASELINE, Stream, closing_looks
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.stats.blocks import members_of
from healthparity.stats.cusum import Baseline, Cusum, limit_for
from healthparity.stats.recalibration import log_odds, wants_logs

CALIBRATION, FOUND, FLAGGED = OBSERVED_EXPECTED.name, SENSITIVITY.name, SELECTION_RATE.name
DIRECTIONS = ("up", "down")
_SUREST = 1e-6
_LABELS = {**dict.fromkeys(("attribute", "group", "metric"), pl.String), "date": pl.Date}


@dataclass(frozen=True)
class Tuning:
    """The options of the same names."""

    odds_ratio: float
    span: int
    limit: float | None


@dataclass(frozen=True)
class Chart:
    """One measure in one group.

    Attributes:
        attribute: What the groups go by.
        group: Its name.
        metric: The measure's name.
        rows: The group's rows of the stream.
        baseline: Its steady state.
        cusum: At each of `looks`.
        looks: Those at which it had anyone.
        shown: The looks at which it can be shown, each with enough people since the last.
        at_least: For calibration while outcomes are pending: the chart with blanks as non-cases.
    """

    attribute: str
    group: str
    metric: str
    rows: Ints
    baseline: Baseline
    cusum: Cusum
    looks: Ints
    shown: Ints
    at_least: "Chart | None" = None

    def points(self) -> Iterator[tuple[int, float]]:
        """At each look shown, the strongest evidence since the last. A fall is negative."""
        ends = np.searchsorted(self.looks, self.shown, "right")
        for look, part in zip(
            self.shown.tolist(), np.split(self.cusum.evidence, ends, 1), strict=False
        ):
            up, down = part.max(axis=1, initial=0).tolist()
            yield look, round(up if up >= down else -down, 2)

    def signals(self, limit: float) -> Iterator["Signal"]:
        """Blanks that prove to be cases only add to a rise, so one that shows already is sure."""
        settled = list(self._signals(limit))
        yield from settled
        if self.at_least and not any(one.direction == "up" and not one.ended for one in settled):
            known = {one.look for one in settled}
            for one in self.at_least._signals(limit):
                if one.direction == "up" and one.look not in known:
                    yield replace(one, chart=self, ended=None, early=True)

    def _signals(self, limit: float) -> Iterator["Signal"]:
        """A date that stood for a few people would tell their outcomes, so each is a point's."""
        points = np.searchsorted(self.shown, self.looks)
        for side, place in self.cusum.alarms(limit):
            if points[place] < len(self.shown):
                began = self.looks[points == points[self.cusum.began[side, place]]][0]
                peak = self.cusum.peak_if_over(side, place)
                ended = (
                    None
                    if peak is None
                    else int(self.shown[min(points[peak], len(self.shown) - 1)])
                )
                yield Signal(
                    self, DIRECTIONS[side], int(self.shown[points[place]]), int(began), ended
                )


@dataclass(frozen=True)
class Signal:
    """One alarm, with its look, and those at which the change probably began and ended."""

    chart: Chart
    direction: str
    look: int
    began: int
    ended: int | None
    # Whether it comes from periods that are pending.
    early: bool = False


@dataclass(frozen=True)
class Charts:
    """All of them. Their limit follows from the baseline alone, or else from the first look.

    Attributes:
        each: Everyone's, and then each group's.
        unwatched: The attribute and name of each group whose baseline is too small for a measure.
        limit: At which a chart signals.
        x: Each row's score, on the scale of the baseline's line.
    """

    each: Sequence[Chart]
    unwatched: dict[tuple[str, str], list[str]]
    limit: float
    x: Floats

    @classmethod
    def of(cls, stream: Stream, tuning: Tuning) -> "Charts":
        """With no baseline, the limit allows for the groups that the first look has."""
        model, x = stream.model, _scale(stream)
        unwatched: dict[tuple[str, str], list[str]] = {}
        flat, everyone = np.zeros(len(x)), np.ones(len(x), dtype=bool)
        measures = {} if model.score is None else {CALIBRATION: (stream.settled, stream.case, x)}
        if model.flagged is not None and stream.calendar.until:
            measures[FOUND] = (stream.settled & stream.case, model.flagged, flat)
            measures[FLAGGED] = (everyone, model.flagged, flat)
        each = []
        for grouping in stream.everyone.with_overall:
            for group, rows in enumerate(members_of(grouping.codes, grouping.n_groups)):
                for name, (among, yes, own_x) in measures.items():
                    chart = _chart(stream, grouping, group, rows, name, among, yes, own_x, tuning)
                    if chart:
                        each.append(chart)
                    elif len(rows) >= smallest_group():
                        unwatched.setdefault(
                            (grouping.attribute, grouping.names[group]), []
                        ).append(name)
        first = stream.looks.min()
        at_first = sum(stream.looks[one.rows].min() == first for one in each)
        return cls(each, unwatched, tuning.limit or limit_for(at_first, tuning.span), x)

    def signals(self) -> list[Signal]:
        """In order of time."""
        found = [signal for chart in self.each for signal in chart.signals(self.limit)]
        return sorted(found, key=lambda signal: signal.look)

    def tables(self, stream: Stream) -> dict[str, pl.DataFrame]:
        """`signals` and `cusum`. A date is the first day of its period."""
        day = dict(enumerate(stream.calendar.starts, 1))

        def labels(chart: Chart, look: int) -> tuple[object, ...]:
            return chart.attribute, chart.group, chart.metric, day[look]

        signals = [
            (*labels(one.chart, one.look), one.direction, day[one.began]) for one in self.signals()
        ]
        points = [
            (*labels(chart, look), value, self.limit)
            for chart in self.each
            for look, value in chart.points()
        ]
        return {
            "signals": pl.DataFrame(
                signals, {**_LABELS, "direction": pl.String, "began": pl.Date}, orient="row"
            ),
            "cusum": pl.DataFrame(
                points, {**_LABELS, "evidence": pl.Float64, "limit": pl.Float64}, orient="row"
            ),
        }


def _scale(stream: Stream) -> Floats:
    """A risk's log odds. Another score is taken in logs if the baseline's are skewed."""
    model = stream.model
    if stream.calendar.until is None and not (model.probability and stream.everyone.design.simple):
        why = "the score is no risk" if not model.probability else "rows are weighted or clustered"
        raise InputError(
            f"A baseline is needed, as {why}.", "Add --baseline-until with its last day."
        )
    if model.score is None:
        return np.zeros(len(stream.looks))
    if model.probability:
        return log_odds(model.risk_at(model.score), _SUREST)
    before = model.score[stream.looks == BASELINE]
    return np.log(model.score.clip(before.min() / 2)) if wants_logs(before) else model.score


def _chart(
    stream: Stream,
    grouping: Grouping,
    group: int,
    rows: Ints,
    metric: str,
    among: Bools,
    yes: Bools,
    x: Floats,
    tuning: Tuning,
) -> Chart | None:
    """None if the baseline has too few of the people whom the measure is about."""
    own, design = rows[among[rows]], stream.everyone.design
    early = stream.looks[own] == BASELINE
    before, after = own[early], own[~early]
    if stream.calendar.until is None:
        baseline = Baseline.as_given()
    else:
        hits = np.count_nonzero(yes[before])
        fewest = min(hits, len(before) - hits) if metric == CALIBRATION else len(before)
        if fewest < FEWEST or len(before) < smallest_group():
            return None
        baseline = Baseline.fitted(yes[before], x[before], design.take(before))
    if not len(rows):
        return None

    def charted(watched: Ints, people: Ints) -> Chart:
        counts = np.bincount(stream.looks[watched])
        places = (np.cumsum(counts > 0) - 1)[stream.looks[watched]]
        seen = (yes[watched], x[watched], places, design.take(watched))
        cusum = Cusum.of(*seen, baseline, tuning.odds_ratio)
        shown = closing_looks(np.bincount(stream.looks[people]), smallest_group())
        labels = (grouping.attribute, grouping.names[group], metric)
        return Chart(*labels, rows, baseline, cusum, np.flatnonzero(counts), shown)

    chart = charted(after, rows if metric == FLAGGED else rows[stream.settled[rows]])
    if metric == CALIBRATION and stream.pending[rows].any():
        every = rows[(stream.settled | stream.pending)[rows] & (stream.looks[rows] != BASELINE)]
        return replace(chart, at_least=charted(every, every))
    return chart
