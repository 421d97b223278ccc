"""Cases scaled up as a delay-adjusted fatality rate implies (Russell et al., 2020)."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from healthparity.regions.corrections.methods.method import Corrected, History
from healthparity.regions.timeline import WEEK
from healthparity.runtime.arrays import Floats
from healthparity.runtime.record import assume

FATALITY = 0.014
_DELAY_MEAN, _DELAY_MEDIAN, _LONGEST_DELAY = 13.0, 9.1, 365
_WINDOWS = (28, 56, 112, 224, 10**6)
_FEWEST_DEATHS, _FEWEST_EARLIER = 5, 100
NOT_MONTHLY = "it pairs deaths with the cases of about 13 days before, which a month cannot resolve"


def delay_cfr(history: History) -> Corrected:
    """Divide each day's cases by the share of cases that recent deaths imply was reported."""
    counts = history.counts
    before, soon = np.nansum(counts.cases[:, : _WINDOWS[0] + 1], axis=0)[[0, -1]]
    if counts.from_zero:  # Deaths in the very first week come from cases before it.
        ill, died = (np.nansum(one[:, :WEEK][:, -1]) for one in (counts.cases, counts.deaths))
        midway = ill >= _FEWEST_EARLIER and died >= _FEWEST_DEATHS
    else:
        midway = before > max(soon - before, _FEWEST_EARLIER)
        # Running totals from an epidemic's start say all that its daily counts do.
        counts = replace(counts, from_zero=not midway)
    cases = counts.new(counts.cases)
    reports = ~np.isnan(cases[:, 0] + counts.deaths[:, 0])[:, None]
    known = np.where(reports, _known_outcomes(np.nan_to_num(cases), bool(midway)), 0)
    deaths = np.where(reports, counts.new(counts.deaths), 0)

    # The region's own deaths come first, then its state's, then everyone's.
    share = _ascertainment(known[history.rows], deaths[history.rows])
    for pool in (history.places.states, np.zeros(len(cases), dtype=int)):
        if pool is not None:
            members = [pool == one for one in range(pool.max() + 1)]
            sums = (np.array([x[rows].sum(axis=0) for rows in members]) for x in (known, deaths))
            share = np.where(np.isnan(share), _ascertainment(*sums)[pool[history.rows]], share)
    share = np.nan_to_num(share, nan=1)
    if midway:
        assume(
            "The counts start mid-epidemic, so delay-cfr takes earlier cases to be like the first "
            "two weeks', and the first four weeks to share one ascertainment. Add the earlier "
            "counts to avoid this."
        )
        share[:, : _WINDOWS[0]] = share[:, : _WINDOWS[0]][:, -1:]
    steps = np.diff(counts.cases[history.rows], axis=1, prepend=0)
    return Corrected(history.of_totals((steps / share).cumsum(axis=1)))


def _known_outcomes(cases: Floats, midway: bool) -> Floats:
    """How many cases reach their outcome on each day, after a lognormal delay."""
    spread = np.sqrt(2 * np.log(_DELAY_MEAN / _DELAY_MEDIAN))
    by_day = ndtr(np.log(np.arange(1, _LONGEST_DELAY + 1) / _DELAY_MEDIAN) / spread)
    delays = np.diff(by_day, prepend=0)
    earlier = midway * cases[:, :14].mean(axis=1, keepdims=True)
    days = cases.shape[1]
    size = 2 ** (days + min(days, _LONGEST_DELAY)).bit_length()
    known = np.fft.irfft(np.fft.rfft(cases - earlier, size) * np.fft.rfft(delays[:days], size))
    return np.asarray(known[:, :days] + earlier)


def _ascertainment(known: Floats, deaths: Floats) -> Floats:
    """Over the shortest trailing window that has enough deaths. NaN where none has."""
    running, share = np.array([known, deaths]).cumsum(axis=2), np.full(known.shape, np.nan)
    for window in _WINDOWS:
        outcomes, died = recent = running.copy()
        recent[:, :, window:] -= running[:, :, :-window]
        usable = np.isnan(share) & (died >= _FEWEST_DEATHS) & (outcomes >= died)
        share[usable] = np.minimum(1, FATALITY * outcomes[usable] / died[usable])
    return share
