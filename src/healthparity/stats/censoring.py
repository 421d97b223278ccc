"""Follow-up that ends early, as a sampling design: those whose fate is known stand for the rest.

Each is weighted by the inverse of their probability of staying uncensored (Robins and Rotnitzky,
1992), from Kaplan and Meier's estimate in their stratum. At a tie, events come first. The weighted
share with an event is then Aalen and Johansen's (1978) estimate. This assumes that, within a
stratum, those who are censored have the same future as those who stay.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import getitem
from typing import Any, Self

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import counted, mapped, spans
from healthparity.stats.design import Design, ratio
from healthparity.stats.sorting import in_order

# For the variance alone, neighbouring times are merged to keep its tables about this small.
_TABLE_SIZE, _FEWEST_STEPS = 1 << 12, 16


@dataclass(frozen=True)
class Censoring:
    """How a whole cohort left follow-up.

    Attributes:
        cohort: Its sampling design.
        censored: Whether each row was, before the horizon.
        strata: Each row's stratum.
        staying: Each row's probability of staying uncensored for as long as it did.
        slots: Each row's place in `ended`, flattened.
        ended: The weight by stratum, by the times of censoring survived, and by whether censored.
    """

    cohort: Design
    censored: Bools
    strata: Ints
    staying: Floats
    slots: Ints
    ended: Floats

    @classmethod
    def of(
        cls, time: Floats, censored: Bools, strata: Ints, n_groups: int, cohort: Design
    ) -> "Censoring":
        """The strata make up at most `n_groups` groups."""
        n_strata = int(strata.max()) + 1
        width = max(
            min(_TABLE_SIZE // (n_strata * n_groups), int(censored.sum()) + 1), _FEWEST_STEPS
        )
        # Those who stay past the last censoring are alike in each stratum, and need no sorting.
        late = time > time.compress(censored).max(initial=-np.inf)
        beyond, early = cohort.totals(strata, n_strata, late), np.flatnonzero(~late)
        order, ordered = in_order(time.take(early), of_early := strata.take(early))
        early = early.take(order)
        left, own = censored.take(early), cohort.take(early)
        fits = [
            _of_stratum(ordered[span], left[span], own.take(span), rest, width)
            for span, rest in zip(spans(counted(of_early, n_strata)), beyond, strict=True)
        ]
        staying, slots, ended = zip(*fits, strict=True)

        def by_row(parts: Sequence[Any], dtype: type) -> Any:
            found = mapped(np.array([one[-1] for one in parts]).take, strata, dtype=dtype)
            found[early] = np.concatenate([one[:-1] for one in parts])
            return found

        places = by_row(slots, np.int16 if n_strata * width * 2 < 2**15 else np.int32)
        places += strata * places.dtype.type(width * 2)
        return cls(cohort, censored, strata, by_row(staying, float), places, np.array(ended))

    @property
    def staying_to_the_end(self) -> Floats:
        """Each stratum's probability of staying uncensored up to the horizon."""
        return np.asarray(ratio(*_risk_sets(self.ended), 1).prod(axis=1))

    def design(self, rows: Ints) -> "CensoredDesign":
        """Of these rows, whose fate is known."""
        own, units = self.cohort.take(rows), self.cohort.units_in_stratum
        return CensoredDesign(
            own.weighted(1 / self.staying[rows]),
            own.clusters,
            own.strata,
            np.array([len(self.slots)]) if units is None else units,
            censoring=self,
            chosen=(rows.astype(np.int32),),
            slots=self.slots[rows],
        )

    def shifts(self, totals: Floats) -> Floats:
        """How far each cell's total moves, through the weights of others, for a row in each slot.

        `totals` are by slot and cell. This is the exact derivative (the infinitesimal jackknife):
        a censored row hands its weight on to those who stay, and each who stays dilutes that.
        """
        per_survivor, per_one_at_risk = self._shares
        later = totals.reshape(*self.ended.shape, -1)[:, ::-1, 0].cumsum(axis=1)[:, ::-1]
        handed_on = later * per_one_at_risk
        diluted = (handed_on - later * per_survivor).cumsum(axis=1)
        shifts = np.stack([diluted, diluted], axis=2)
        shifts[:, :-1, 1] += handed_on[:, 1:]
        return shifts.reshape(totals.shape)

    @cached_property
    def _shares(self) -> list[Floats]:
        return [ratio(1.0, weight, 0)[..., None] for weight in _risk_sets(self.ended)]

    @cached_property
    def units(self) -> tuple[Ints, Any, Ints]:
        """Each row's sampling unit, each unit's weight in each slot, and each unit's stratum."""
        from scipy.sparse import csr_array

        cohort, n = self.cohort, len(self.slots)
        units = np.arange(n) if cohort.clusters is None else cohort.clusters
        shape = (int(units.max()) + 1, self.ended.size)
        weights = np.ones(n) if cohort.weights is None else cohort.weights
        strata = np.zeros(shape[0], dtype=np.intp)
        strata[units] = 0 if cohort.strata is None else cohort.strata
        return units, csr_array((weights, (units, self.slots)), shape=shape), strata


def _of_stratum(
    time: Floats, censored: Bools, design: Design, beyond: float, width: int
) -> tuple[Floats, Ints, Floats]:
    """`staying`, `slots` and `ended`, for rows in order of time, and then one more row for the
    weight that stays `beyond` them all.
    """
    ranks = np.cumsum(np.diff(time, prepend=-np.inf) > 0)
    of_censoring = np.zeros(len(time) + 1, dtype=bool)
    of_censoring[ranks.compress(censored)] = True
    survived = np.cumsum(of_censoring, dtype=np.int32)
    last = int(survived[-1])
    exact = np.append(survived.take(ranks - 1) * 2 + censored, 2 * last)
    ended = design.totals(exact[:-1], 2 * last + 2)
    ended[2 * last] += beyond
    staying = np.cumprod(ratio(*_risk_sets(ended.reshape(1, -1, 2)), 1))
    step, times = max(-(-last // (width - 1)), 1), np.arange(last + 1, dtype=np.int32)
    slots = np.column_stack([(times + step - 1) // step * 2, times // step * 2 + 1]).ravel()
    merged = Design(ended).totals(slots, 2 * width).reshape(width, 2)
    return staying.take(exact >> 1), slots.take(exact), merged


def _risk_sets(ended: Floats) -> tuple[Floats, Floats]:
    """In each stratum, the weight that survives each time of censoring, and that is at risk."""
    survived = (ended[..., 0] + ended[..., 1])[:, ::-1].cumsum(axis=1)[:, ::-1]
    return survived, survived + np.pad(ended[:, :-1, 1], ((0, 0), (1, 0)))


@dataclass(frozen=True, kw_only=True)
class CensoredDesign(Design):
    """Any estimator that takes a design takes this, and its variance allows for the weights
    having been estimated. `chosen` are some rows of the cohort, then some of those, and so on.
    """

    censoring: Censoring
    chosen: tuple[Any, ...]
    slots: Ints

    @cached_property
    def rows(self) -> Ints:
        """These rows' places in the cohort. Most estimators never ask."""
        return np.asarray(reduce(getitem, self.chosen))

    def take(self, rows: Ints | Bools | slice) -> Self:
        """The weights stay those of the whole cohort."""
        return replace(super().take(rows), chosen=(*self.chosen, rows), slots=self.slots[rows])

    def covariance(self, cells: Ints, n_cells: int, values: Floats | None = None) -> Floats:
        """A unit's totals are its own rows', and what it adds to the weights of all others."""
        censoring = self.censoring
        size = censoring.ended.size * n_cells
        places = self.slots * np.min_scalar_type(-size).type(n_cells) + cells
        own, plain = self.weighted(values), Design()
        totals = plain.totals(places, size, own).reshape(-1, n_cells)
        shifts = censoring.shifts(totals)
        if (counts := censoring.cohort.units_in_stratum) is None:
            crossed, squares = totals.T @ shifts, (shifts.T * censoring.ended.ravel()) @ shifts
            return np.asarray(plain.products(cells, n_cells, own) + crossed + crossed.T + squares)
        from scipy.sparse import csr_array, diags_array

        units, in_slots, strata = censoring.units
        by_unit = csr_array((own, (units[self.rows], cells)), shape=(len(strata), n_cells))
        counts = np.maximum(counts, 2)
        scale = diags_array(np.sqrt(counts / (counts - 1))[strata])
        by_unit = scale @ (by_unit + in_slots @ csr_array(shifts))
        members = (strata, np.arange(len(strata)))
        sums = csr_array((np.ones(len(strata)), members), (len(counts), len(strata))) @ by_unit
        return np.asarray((by_unit.T @ by_unit - sums.T @ diags_array(1 / counts) @ sums).toarray())

    def spread(self, values: Floats) -> Floats:
        """A pseudo-value for every row of the cohort. In each stratum they have the weighted total
        of `values`, and under the cohort's own design they have its variance.
        """
        censoring = self.censoring
        shifts = censoring.shifts(self.totals(self.slots, censoring.ended.size, values))
        found = mapped(shifts.take, censoring.slots)
        np.add.at(found, self.rows, values / censoring.staying.take(self.rows))
        return found

    def whole_groups(
        self, groups: Ints, n_groups: int
    ) -> tuple[Bools | slice, tuple[Ints, int, Design]]:
        """The cohort's rows that these stand for, with their groups and their own design."""
        censoring = self.censoring
        of_slot = np.full(censoring.ended.size, -1, dtype=groups.dtype)
        of_slot[self.slots] = groups
        of_stratum = of_slot.reshape(len(censoring.ended), -1).max(axis=1)
        codes = mapped(of_stratum.take, censoring.strata, dtype=groups.dtype.type)
        rows = slice(None) if of_stratum.min() >= 0 else codes >= 0
        return rows, (codes[rows], n_groups, censoring.cohort.take(rows))
