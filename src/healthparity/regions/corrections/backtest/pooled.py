"""One quantile regression for all regions, of each one's growth on its own and its state's."""

from dataclasses import dataclass

import numpy as np

from healthparity.regions.places import Places
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.design import ratio

# A fit learns from this many weeks or months. With fewer, or few examples, it is trusted less.
_LEARNS_FROM, _ENOUGH_EXAMPLES = 26, 200
_MOST_EXAMPLES = 8000
# A backlog that is reported at once is no sign of such growth to come.
_STEEPEST = 1.0
# What all regions share is the wave, which turns sooner than its past suggests.
_DAMPING = 0.5
# With no case so far, the rule of three bounds a period's count.
_MOST_AFTER_NONE = 3


@dataclass(frozen=True)
class Peers:
    """What a forecaster may know of the regions besides their series."""

    population: Floats
    states: Ints
    # Whether the series is already a logarithm, and so has no count and no level.
    on_logs: bool

    @classmethod
    def of(cls, places: Places, *, on_logs: bool) -> "Peers":
        """With no states, or one for each region, all the regions are one state."""
        states = places.states
        if states is None or states.max() + 1 == len(places):
            states = np.zeros(len(places), dtype=int)
        return cls(places.population, states, on_logs)

    def take(self, rows: Ints | slice) -> "Peers":
        """Some of the regions."""
        return Peers(self.population[rows], self.states[rows], self.on_logs)

    def state_totals(self, values: Floats) -> Floats:
        """For each region and column, the sum over its state, of those that are known."""
        totals = [np.bincount(self.states, column) for column in np.nan_to_num(values).T]
        return np.array(totals, dtype=float).T[self.states]


def pooled_quantiles(
    series: Floats, ahead: int, stride: int, peers: Peers, levels: Floats, fallback: Floats
) -> Floats:
    """Each row's quantiles, `ahead` columns after its last. A row may start with NaN.

    `stride` is 7 for 7-day means, which are read a week apart as weekly counts, and otherwise 1.
    `fallback` is the persistence forecast, which takes over where there is little to learn from.
    """
    from healthparity.solvers.quantile import fit_quantiles

    def logged(values: Floats) -> Floats:
        return values if peers.on_logs else np.log1p(stride * np.maximum(values, 0))

    last = series.shape[1] - 1
    times = np.append(last, np.arange(last - ahead, 2 * stride - 1, -stride)[:_LEARNS_FROM])
    if len(times) == 1:
        return fallback
    # A region that has had no case may not be in the file yet, so it must not bear on the others.
    active = np.nan_to_num(series) != 0
    begun = active.any(axis=1, keepdims=True) & (active.argmax(axis=1)[:, None] <= times)
    lags = [logged(series[:, times - back * stride]) for back in range(3)]
    features = _features(lags, begun, peers, series)
    growth = logged(series[:, times[1:] + ahead]) - lags[0][:, 1:]
    usable = begun[:, 1:] & np.isfinite(growth + features[:, 1:].sum(axis=2))
    if not (examples := int(usable.sum())):
        return fallback
    chosen = np.linspace(0, examples - 1, min(examples, _MOST_EXAMPLES)).astype(int)
    known, outcomes = features[:, 1:][usable][chosen], growth[usable][chosen]
    (fit,) = fit_quantiles(known[None], outcomes[None], levels.tolist())

    forecast = np.sort(fit[:, 0] + np.einsum("rk,qk->rq", features[:, 0], fit[:, 1:]), axis=1)
    forecast -= _DAMPING * np.median(forecast[begun[:, 0], len(levels) // 2])
    forecast = lags[0][:, :1] + forecast.clip(outcomes.min(), outcomes.max())
    if not peers.on_logs:  # The fit never saw such a region, and would pull it to its state.
        none = ~begun[:, 0]
        forecast[none] = np.minimum(forecast[none], np.log1p(_MOST_AFTER_NONE * (levels > 0.5)))
    trust = min((len(times) - 1) / _LEARNS_FROM, examples / _ENOUGH_EXAMPLES, 1)
    steady = logged(fallback)
    blend = trust * np.where(np.isnan(forecast), steady, forecast) + (1 - trust) * steady
    return np.asarray(blend if peers.on_logs else np.maximum(np.expm1(blend), 0) / stride)


def _features(lags: list[Floats], begun: Bools, peers: Peers, series: Floats) -> Floats:
    """By region, time and feature. `lags` are the logs of the last three counts, latest first."""
    own = [lags[0] - lags[1], lags[1] - lags[2]]
    counted = begun & np.isfinite(own[0] + own[1])
    if peers.on_logs:
        members = peers.state_totals(counted * 1.0)
        theirs = [ratio(peers.state_totals(one * counted), members, 0) for one in own]
        return np.stack([*own, *theirs], axis=2).clip(-_STEEPEST, _STEEPEST)
    state = [np.log1p(peers.state_totals(np.expm1(one) * counted)) for one in lags]
    growths = np.clip([*own, state[0] - state[1], state[1] - state[2]], -_STEEPEST, _STEEPEST)
    size = peers.population
    if np.isnan(size).all():
        size = np.nanmean(np.abs(series), axis=1)
    share = ratio(size[:, None], peers.state_totals(size[:, None] * counted), 0)
    level = lags[0] - np.log1p(np.expm1(state[0]) * share)
    return np.stack([*growths, level, np.exp(-lags[0] / 2)], axis=2)
