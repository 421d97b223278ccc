"""Forecasts as they would be made in live use: at each origin, from what was known by then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from healthparity.parity.wording.rounding import plural
from healthparity.regions.corrections import reasons as why
from healthparity.regions.corrections.backtest.forecasters import (
    LAGS,
    LEVELS,
    PERSISTENCE,
    Forecaster,
    Task,
)
from healthparity.regions.corrections.backtest.pooled import Peers
from healthparity.regions.corrections.backtest.protocols import (
    FEWEST_DEATHS,
    FEWEST_EXAMPLES,
    Forecasts,
    Plan,
    bridged,
    level_between,
)
from healthparity.regions.corrections.methods.method import History, Method
from healthparity.regions.timeline import periods_in
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.runtime.progress import listening, track


@dataclass(frozen=True)
class Replay:
    """Goes through the origins in order. Every array has a row for each region of the history.

    A pooled forecast learns from all the regions that were known at its origin, even those that
    later turn out to be of no use. Otherwise later data would decide what it learned from.

    Attributes:
        history: With the `rows` that have counts.
        wanted: The regions that may be scored.
        skipped: By reason, the regions and origins with no forecast. It is filled in on the way.
    """

    history: History
    plan: Plan
    origins: Ints
    forecaster: Forecaster
    wanted: Bools
    skipped: dict[str, Bools] = field(default_factory=dict)

    def as_reported(self, series: Floats) -> Iterator[Floats]:
        """The vintages of a series that is never revised, given for the history's rows."""
        everywhere = self.placed(series, self.history.rows)
        return (everywhere[:, :origin] for origin in self.origins)

    def as_corrected(self, method: Method) -> Iterator[Floats]:
        """The method, run again at each origin on the regions that it could take by then."""
        counts, rows = self.history.counts, self.history.rows
        if method.needs_deaths:
            rows = rows[~np.isnan(counts.deaths[rows, 0])]
        for i, origin in enumerate(self.origins):
            known = counts.before(self.plan.window.start + int(origin))
            few = method.trend & (known.deaths[rows, -1] < FEWEST_DEATHS)
            self._skip(why.FEW_BY_ORIGIN, rows[few], i)
            vintage = np.full((len(self.wanted), origin), np.nan)
            if len(own := rows[~few]):
                found = method.correct(
                    replace(self.history, counts=known, rows=own, hindsight=False)
                )
                vintage[own] = found.values
                for reason, applies in found.failures().items():
                    self._skip(reason, own[applies], i)
                    vintage[own[applies]] = np.nan
            yield vintage

    def placed(self, values: Floats, rows: Ints) -> Floats:
        """With a row for every region, which is NaN for those that are not in `rows`."""
        everywhere = np.full((len(self.wanted), values.shape[1]), np.nan)
        everywhere[rows] = values
        return everywhere

    def forecasts(
        self, vintages: Iterator[Floats], label: str, trend: Floats | None
    ) -> list[tuple[Forecasts, Forecasts]]:
        """The forecaster's and persistence's, by horizon. `trend` is a log series in hindsight."""
        plan, origins = self.plan, self.origins
        peers = Peers.of(self.history.places, on_logs=trend is not None)
        lacking = self.history.counts.unknown[:, plan.window]
        shape = (2, len(plan.horizons), len(self.wanted), len(origins), len(LEVELS))
        quantiles, offsets = np.full(shape, np.nan), np.zeros(shape[2:4])
        for i in track(range(len(origins)), label, len(origins)):
            with listening(None):  # One bar for all the origins, and none for each.
                vintage = next(vintages)
                series = bridged(lacking, vintage)
                ready = self._ready(series, lacking, i)
                for made, forecaster in zip(quantiles, (self.forecaster, PERSISTENCE), strict=True):
                    rows = np.flatnonzero(ready & (self.wanted | forecaster.pooled))
                    made[:, rows, i] = _at_origin(series[rows], peers.take(rows), plan, forecaster)
            if trend is not None:
                offsets[:, i] = level_between(trend, vintage, origins[i], plan.step)
        return [
            (Forecasts(*about, own, offsets), Forecasts(*about, baseline, offsets))
            for horizon, own, baseline in zip(plan.horizons, *quantiles, strict=True)
            for about in [(horizon, origins, origins + plan.lead(horizon))]
        ]

    def _ready(self, series: Floats, lacking: Bools, i: int) -> Bools:
        """The regions with enough history at this origin. Periods not yet known add to the lead."""
        plan, origin = self.plan, series.shape[1]
        known = np.isfinite(series)
        counted = np.count_nonzero(known & ~lacking[:, :origin], axis=1)
        lead = plan.lead(max(plan.horizons)) + known[:, ::-1].argmax(axis=1)
        short = np.where(known.any(axis=1), LAGS + FEWEST_EXAMPLES + lead - counted, np.inf)
        if 0 < short[best := short.argmin()] < np.inf and not lacking[best, :origin].any():
            raise InputError(
                f"At the first origins only {counted[best]} {plan.step}s are known, too few to "
                f"learn a forecast that must reach {plural(lead[best] + 1, plan.step)} past them.",
                f"Raise --train-days by {plan.days(int(short[best]))}, give earlier counts, or "
                "lower --horizon.",
            )
        # If no region is old enough for the forecaster, it says so itself.
        span = known.sum(axis=1)
        young = span < min(periods_in(self.forecaster.looks_back, plan.step), span.max())
        ready = (short <= 0) & ~young
        self._skip(why.FEW_COUNTS, np.flatnonzero(~ready), i)
        return np.asarray(ready)

    def _skip(self, reason: str, rows: Ints, i: int) -> None:
        none = np.zeros((len(self.wanted), len(self.origins)), dtype=bool)
        self.skipped.setdefault(reason, none)[rows, i] = True


def _at_origin(series: Floats, peers: Peers, plan: Plan, forecaster: Forecaster) -> Floats:
    """Quantiles by horizon, row and level, from a series that stops before the origin."""
    tasks, places = [], []
    for rows, known in _by_known_span(series, any_start=forecaster.pooled):
        n, own = known.stop - known.start, series[rows, known]
        for h, horizon in enumerate(plan.horizons):
            lead = series.shape[1] + plan.lead(horizon) - known.stop
            train, predict = range(LAGS, n - lead), range(n, n + 1)
            tasks.append(Task(own, lead, train, predict, plan.step, peers.take(rows)))
            places.append((h, rows))
    quantiles = np.empty((len(plan.horizons), len(series), len(LEVELS)))
    for place, forecast in zip(places, forecaster.run(tasks, "Fitting"), strict=True):
        quantiles[place] = forecast[:, 0]
    return quantiles


def _by_known_span(series: Floats, *, any_start: bool) -> Sequence[tuple[Ints, slice]]:
    known = np.isfinite(series)
    starts = np.zeros(len(known), dtype=int) if any_start else known.argmax(axis=1)
    stops = known.shape[1] - known[:, ::-1].argmax(axis=1)
    spans = sorted(set(zip(starts.tolist(), stops.tolist(), strict=True)))
    return [(np.flatnonzero((starts == a) & (stops == b)), slice(a, b)) for a, b in spans]
