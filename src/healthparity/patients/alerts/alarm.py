"""Runs the alarm over each encounter's scores."""

from dataclasses import dataclass

import numpy as np

from healthparity.patients.alerts.rows import DECIMALS, Rows
from healthparity.patients.curves import preferred_cuts
from healthparity.patients.outcomes.alerts import AlertOutcome
from healthparity.patients.predictions import Predictions
from healthparity.runtime.arrays import Bools, Floats, Ints

# Under any real score, and finite, so that an encounter with none still has a rank.
_NO_SCORE = -1e300
_MOST_CUTS = 30


@dataclass(frozen=True)
class Alarm:
    """When a score raises an alert, and when an alert is in time."""

    score: str
    threshold: float
    lower_is_positive: bool
    window: float
    silence: float | None


def run_alarm(alarm: Alarm, rows: Rows) -> tuple[AlertOutcome, dict[str, int]]:
    """What it did in each encounter, and how many rows did not count, by reason."""
    sign = -1.0 if alarm.lower_is_positive else 1.0
    ahead = (rows.onset[rows.encounter] - rows.time).round(DECIMALS)
    score, unused = _counted_scores(rows, sign * rows.score, ahead)
    watched = ~(ahead > alarm.window) & (score > _NO_SCORE)

    def count(chosen: Bools) -> Ints:
        return np.add.reduceat(chosen, rows.starts, dtype=np.int32)

    def alerts(cut: float) -> Bools:
        if not alarm.silence:
            return score >= cut
        from healthparity.solvers.silence import delivered  # Loading numba takes a second.

        return delivered(score >= cut, rows.encounter, rows.time, alarm.silence - 10.0**-DECIMALS)

    highest = np.maximum.reduceat(np.where(watched, score, _NO_SCORE), rows.starts)
    cuts = _cuts(highest[highest > _NO_SCORE], threshold := sign * alarm.threshold)
    sent = np.empty((len(cuts), len(highest)), dtype=np.int32)
    flagged = np.empty(sent.shape, dtype=bool)
    for i, cut in enumerate(cuts):
        sent[i] = count(raised := alerts(cut))
        flagged[i] = np.logical_or.reduceat(raised & watched, rows.starts)
    lead = np.fmax.reduceat(np.where(alerts(threshold) & watched, ahead, np.nan), rows.starts)
    model = Predictions(alarm.score, highest, threshold, flagged[0], alarm.lower_is_positive)
    case, high = ~np.isnan(rows.onset), count(watched & (score >= threshold))
    shown = case & flagged[0], np.ones_like(case)
    own = (count(watched), high, lead, alarm.window, cuts, sent, flagged)
    return AlertOutcome(case, model, *own, *shown), unused


def _counted_scores(rows: Rows, score: Floats, ahead: Floats) -> tuple[Floats, dict[str, int]]:
    """Scores of one moment become their highest, so that a repeated row is no second alert."""
    unused, kept = {}, np.ones(len(score), dtype=bool)
    for reason, applies in {
        "no score": np.isnan(score),
        "no time": np.isnan(rows.time),
        "after onset": ahead < 0,
    }.items():
        unused[reason] = int(np.count_nonzero(kept & applies))
        kept &= ~applies
    score[~kept] = _NO_SCORE
    new = np.append(True, rows.time[1:] != rows.time[:-1])
    new[rows.starts] = True
    if not new.all():
        score[new] = np.maximum.reduceat(score, np.flatnonzero(new))
        score[~new] = _NO_SCORE
        unused["repeats a time"] = int(kept.sum() - np.count_nonzero(score > _NO_SCORE))
    return score, {reason: count for reason, count in unused.items() if count}


def _cuts(highest: Floats, threshold: float) -> Floats:
    """The one in use, and round ones. Each costs a pass, so of many only the roundest are kept."""
    rounds = preferred_cuts(Predictions("", highest)) if len(highest) else []
    rounds = rounds if len(rounds) <= _MOST_CUTS else rounds[: -(-len(rounds) // 5)]
    return np.array(list(dict.fromkeys([threshold, *rounds])))
