"""The exact best cut-offs, shared or one a group, whose gaps from the reference are in a margin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from healthparity.parity.wording.rounding import rounded_down
from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import members_of
from healthparity.stats.design import ratio
from healthparity.stats.sorting import in_order

# Rates that are exactly a margin apart must not be parted by rounding.
_SLACK = 1e-12
_ADDS_NOTHING = 1e-12


@dataclass(frozen=True)
class Goal:
    """Which gaps the search must narrow, the sensitivity it must keep, and what it maximises."""

    criterion: str = "equalized-odds"
    min_sensitivity: float = 0
    # The cost of a missed case, in false alarms. None maximises balanced accuracy.
    miss_cost: float | None = None
    # The threshold in use, if it is a risk. It says what a false alarm is worth.
    risk_threshold: float | None = None


@dataclass(frozen=True)
class Choice:
    """A cut-off for each group, and how it does on the rows that chose it."""

    cuts: Floats
    value: float
    gap: float
    sensitivity: float
    specificity: float


@dataclass(frozen=True)
class _Curve:
    """One group at each of its cut-offs, from flagging nobody to flagging everybody."""

    cuts: Floats
    found: Floats
    false_alarms: Floats
    # The rates that the criterion compares, and the objective, which is -inf where not allowed.
    keys: Floats
    values: Floats
    # The group's place on this curve at each shared cut-off.
    at_shared: Ints

    @cached_property
    def by_key(self) -> tuple[Ints, Floats, Floats]:
        """The usable points, in rising order of their keys. Only PPV needs the sort."""
        points = np.flatnonzero(np.isfinite(self.values) & ~np.isnan(self.keys[:, 0]))
        if (np.diff(self.keys[points, 0]) < 0).any():
            points = points[np.argsort(self.keys[points, 0], kind="stable")]
        return points, self.keys.take(points, axis=0), self.values.take(points)


class Search:
    """Only the groups in `bound` are held to the margin. The others get the best plain cut-off."""

    def __init__(
        self,
        score: Floats,
        case: Bools,
        groups: Ints,
        weights: Floats | None,
        n_groups: int,
        reference: int,
        bound: Sequence[int],
        goal: Goal,
    ) -> None:
        order, rising = in_order(score)
        order, score = order[::-1], rising[::-1]
        case, groups = case[order], groups[order]
        weights = np.ones(len(score)) if weights is None else weights[order]
        self._cases, self._others = weights @ case, weights @ ~case
        if goal.miss_cost is None:
            self._worth = 1 / self._cases, 1 / self._others
        else:
            self._worth = goal.miss_cost / weights.sum(), 1 / weights.sum()
        self._reference = reference
        self._bound = [g for g in bound if g != reference]
        self._goal = goal
        ends = _run_ends(score)
        self._shared_cuts = np.append(np.inf, score[ends])
        place = np.repeat(np.arange(1, len(ends) + 1), np.diff(ends, prepend=-1))
        members = members_of(groups, n_groups)
        self._curves = [self._curve(rows, score, case, weights, place) for rows in members]

        self._shared_values = sum(
            (curve.values.take(curve.at_shared) for curve in self._curves), np.zeros(1)
        )
        self._plain = int(self._shared_values.argmax())

    @cached_property
    def _shared_gaps(self) -> Floats:
        reference, gaps = self._curves[self._reference], np.zeros(len(self._shared_cuts))
        for key, column in enumerate(reference.keys.T):
            theirs = column.take(reference.at_shared)
            for curve in (self._curves[group] for group in self._bound):
                np.maximum(
                    gaps, np.abs(curve.keys[:, key].take(curve.at_shared) - theirs), out=gaps
                )
        return gaps

    def _curve(
        self, rows: Ints, score: Floats, case: Bools, weights: Floats, shared_place: Ints
    ) -> _Curve:
        own, ends = case[rows] * weights[rows], _run_ends(score[rows])
        found = np.append(0, np.cumsum(own)[ends])
        false_alarms = np.append(0, np.cumsum(weights[rows] - own)[ends])
        sensitivity, flagged = ratio(found, found[-1:]), found + false_alarms
        keys = {
            "equalized-odds": lambda: [sensitivity, ratio(false_alarms, false_alarms[-1:])],
            "equal-opportunity": lambda: [sensitivity],
            "demographic-parity": lambda: [ratio(flagged, flagged[-1:])],
            "predictive-parity": lambda: [ratio(found, flagged)],
        }[self._goal.criterion]()
        values = self._worth[0] * found - self._worth[1] * false_alarms
        values[sensitivity < self._goal.min_sensitivity - _SLACK] = -np.inf
        at_shared = np.repeat(
            np.arange(len(ends) + 1, dtype=np.int32),
            np.diff(shared_place[rows[ends]], prepend=0, append=len(self._shared_cuts)),
        )
        return _Curve(
            np.append(np.inf, score[rows[ends]]),
            found,
            false_alarms,
            np.column_stack(keys),
            values,
            at_shared,
        )

    @property
    def plain(self) -> Choice:
        """The best shared cut-off, whatever its gaps."""
        return self._shared_choice(self._plain)

    def gain(self, choice: Choice) -> float:
        """How much better than flagging nobody or everybody. By default this is Youden's index."""
        everybody = float(self._worth[0] * self._cases - self._worth[1] * self._others)
        return choice.value - max(everybody, 0)

    def is_useful(self, choice: Choice | None) -> bool:
        """Whether it beats guessing, and keeps at least half of the plain cut-off's gain."""
        return choice is not None and self.gain(choice) >= max(
            self.gain(self.plain) / 2, _ADDS_NOTHING
        )

    def best(self, rule: str, margin: float) -> Choice | None:
        """The choice of most value whose gaps are within the margin, or None if there is none."""
        if rule == "per-group":
            return self._per_group(margin + _SLACK)
        values = np.where(self._shared_gaps <= margin + _SLACK, self._shared_values, -np.inf)
        return self._shared_choice(int(values.argmax())) if np.isfinite(values.max()) else None

    def nearest(self, rule: str, margin: float) -> Choice:
        """The best rule within the margin if it is useful, or else the useful one nearest to it."""
        if (choice := self.best(rule, margin)) and self.is_useful(choice):
            return choice
        choice, tight = self.plain, margin
        loose = 1.0 if np.isnan(choice.gap) else choice.gap
        while loose - tight > 1e-5:
            middle = (tight + loose) / 2
            if (tried := self.best(rule, middle)) and self.is_useful(tried):
                choice, loose = tried, min(tried.gap, middle)
            else:
                tight = middle
        return (self.best(rule, choice.gap) if choice.gap <= 1 else None) or choice

    def _shared_choice(self, index: int) -> Choice:
        cut = _round_cut(self._shared_cuts, index)
        return self._choice(
            [int(curve.at_shared[index]) for curve in self._curves], np.full(len(self._curves), cut)
        )

    def _per_group(self, margin: float) -> Choice | None:
        """Given the reference's cut-off, each other group's best is a separate, simple search."""
        from healthparity.solvers.windows import best_within

        own_points, centres, totals = self._curves[self._reference].by_key
        picks = {}
        for group in self._bound:
            _, keys, values = self._curves[group].by_key
            picks[group] = best_within(centres, keys, values, margin)
            totals = totals + np.append(values, -np.inf)[picks[group]]
        if not np.isfinite(totals.max(initial=-np.inf)):
            return None
        best = int(totals.argmax())
        chosen = {group: self._curves[group].by_key[0][pick[best]] for group, pick in picks.items()}
        chosen[self._reference] = own_points[best]
        points, cuts = [], self.plain.cuts
        for group, curve in enumerate(self._curves):
            points.append(int(chosen.get(group, curve.at_shared[self._plain])))
            if group in chosen:
                cuts[group] = _round_cut(curve.cuts, points[-1])
        return self._choice(points, cuts)

    def _choice(self, points: Sequence[int], cuts: Floats) -> Choice:
        at = list(zip(self._curves, points, strict=True))
        keys = np.array([curve.keys[point] for curve, point in at])
        return Choice(
            cuts,
            float(sum(curve.values[point] for curve, point in at)),
            float(np.abs(keys[self._bound] - keys[self._reference]).max(initial=0)),
            float(sum(curve.found[point] for curve, point in at) / self._cases),
            float(1 - sum(curve.false_alarms[point] for curve, point in at) / self._others),
        )


def _run_ends(ordered: Floats) -> Ints:
    """The last place of each run of equal scores: a cut-off cannot part a tie."""
    return np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True)[: len(ordered)])


def _round_cut(cuts: Floats, index: int) -> float:
    """The roundest number that flags the same people. It is easy to use, and no patient's score."""
    cut = float(cuts[index])
    if math.isinf(cut):
        return cut
    below = cuts[index + 1] if index + 1 < len(cuts) else cut - abs(cut) / 10 - 1e-9
    for decimals in range(-6, 16):
        rounded = rounded_down(cut, decimals)
        if below < rounded <= cut:
            return rounded
    return cut
