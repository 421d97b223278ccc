"""The cut points at which each group's curve may be shown, so that none tells of too few people.

Each step of a curve holds the smallest group. That is not enough where curves add up: everyone's,
less those of all groups but one, gives the last group's. So where a subtraction would tell of too
few people, one more curve leaves that cut point out.
"""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from healthparity.parity.groups import OVERALL, Grouping, smallest_group
from healthparity.runtime.arrays import Bools, Floats, Ints


def steps_of(people: Floats, fewest: float, keep: Iterable[int] = (), *fixed: int) -> Ints:
    """The places in a running count between which there are at least `fewest` people.

    Each place in `keep` is among them if that can be, the earlier ones first. They also stay that
    far from any place in `fixed`, whether or not it can be one of them.
    """
    counts, last = people.tolist(), len(people) - 1
    steps = [0, last]

    def fits(place: int, among: list[int]) -> bool:
        after = bisect(among, place, hi=len(among) - 1)
        before, beyond = counts[among[after - 1]], counts[among[after]]
        return bool(min(counts[place] - before, beyond - counts[place]) >= fewest)

    unfit = {place for place in fixed if not fits(place, steps)} - {0, last}
    steps = sorted({*steps, *fixed})
    for place in (*keep, *range(1, last)):
        if fits(place, steps):
            steps.insert(bisect(steps, place), place)
    return np.array([place for place in steps if place not in unfit])


def shown_steps(
    groupings: Sequence[Grouping],
    people: Sequence[Floats],
    preferred: Sequence[int] = (),
    fixed: Sequence[int] = (),
) -> list[dict[int, Ints]]:
    """For each attribute, the steps of each group that has a curve.

    Args:
        groupings: Every attribute whose curves are shown for these rows.
        people: For each, a running count for every group over the same cut points.
        preferred: The places to take first.
        fixed: The places at which other tables give every group's figures.
    """
    counts, fewest = np.vstack(people), smallest_group()
    large = np.concatenate([one.people >= fewest for one in groupings])
    # All keep to one grid, or two curves cut a few people apart could be subtracted as if alike.
    grid = sorted({*steps_of(people[0].sum(axis=0), fewest, preferred, *fixed).tolist(), *fixed})
    first = [grid.index(place) for place in preferred if place in grid]
    shown = np.zeros(counts.shape, dtype=bool)
    for curve in np.flatnonzero(large):
        own = steps_of(counts[curve, grid], fewest, first, *map(grid.index, fixed))
        shown[curve, np.take(grid, own)] = True

    known = np.isin(np.arange(counts.shape[1]), [0, counts.shape[1] - 1, *fixed])
    starts = np.cumsum([0, *(one.n_groups for one in groupings)])
    sums = [_Sum(sides, known.copy()) for sides in _equal_sums(groupings, starts)]
    everyone = np.repeat([one.attribute == OVERALL for one in groupings], np.diff(starts))
    is_preferred = np.isin(np.arange(len(known)), preferred)
    for place in dict.fromkeys([*preferred, *grid]):
        while telling := next((s for s in sums if s.tells(place, counts, shown, fewest)), None):
            curves = np.concatenate(telling.sides)
            curves = curves[shown[curves, place]]
            # Groups are compared at the preferred places, so there everyone's curve gives way.
            # Otherwise the curve with the most points does, and no one group bears the loss.
            points = shown[curves][:, is_preferred == is_preferred[place]].sum(axis=1)
            yields = everyone[curves] & is_preferred[place]
            shown[curves[np.lexsort([counts[curves, -1], points, yields])[-1]], place] = False
        for one in sums:
            one.known[place] = one.known[place] or one.subtracts(place, shown)
    return [
        {g: np.flatnonzero(shown[start + g]) for g in range(one.n_groups) if large[start + g]}
        for one, start in zip(groupings, starts, strict=False)
    ]


@dataclass(frozen=True)
class _Sum:
    """Two sets of curves that hold the same people, and the places at which they were compared."""

    sides: tuple[Ints, Ints]
    known: Bools

    def subtracts(self, place: int, shown: Bools) -> bool:
        """Whether both sides show something here."""
        return all(shown[side, place].any() for side in self.sides)

    def tells(self, place: int, counts: Floats, shown: Bools, fewest: int) -> bool:
        """Whether the curves not shown here are within a few people of figures that are known."""
        missing = np.count_nonzero(~shown[np.concatenate(self.sides), place])
        if self.known[place] or not missing or not self.subtracts(place, shown):
            return False
        if missing == 1:
            return True  # It follows from the rest, and so hides nothing in any other sum.
        unknown = []
        for side in self.sides:
            if len(hidden := side[~shown[side, place]]):
                apart = np.abs(counts[hidden] - counts[hidden, place, None])
                where = shown[hidden] | self.known
                unknown.append(apart.min(axis=1, where=where, initial=np.inf).sum())
        return bool(max(unknown, default=fewest) < fewest)


def _equal_sums(groupings: Sequence[Grouping], starts: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Such as all the sexes and all the sites, or `female` and the female groups of `sex+site`."""
    for (one, start), (other, other_start) in combinations(zip(groupings, starts, strict=False), 2):
        if one.n_groups == 1:
            meet = other.counts[None, :] > 0
        else:
            pairs = one.codes.astype(np.int32) * other.n_groups + other.codes
            meet = np.bincount(pairs, minlength=one.n_groups * other.n_groups) > 0
            meet = meet.reshape(one.n_groups, other.n_groups)
        linked = meet @ meet.T
        while not np.array_equal(linked, wider := linked @ linked):
            linked = wider
        for own in np.unique(linked[linked.any(axis=1)], axis=0):
            yield start + np.flatnonzero(own), other_start + np.flatnonzero(own @ meet)
