"""How the rows were sampled, and what that does to the variance of a total."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from healthparity.runtime.arrays import Bools, Floats, Ints
from healthparity.stats.blocks import power_sums


@dataclass(frozen=True)
class Design:
    """Units are drawn with replacement within strata. A unit is a cluster, or else a row.

    With nothing set, rows are a simple random sample.
    """

    weights: Floats | None = None
    clusters: Ints | None = None
    strata: Ints | None = None
    # Counted before any row is left out, so that a subset is a domain of the whole design.
    units_in_stratum: Ints | None = None
    # Weights for censoring are estimated within groups, so a further attribute has its own.
    by_attribute: Mapping[str, "Design"] = field(default_factory=dict)

    @classmethod
    def of(
        cls, weights: Floats | None = None, clusters: Ints | None = None, strata: Ints | None = None
    ) -> "Design":
        """Clusters are nested in strata: cluster 1 of one stratum is not cluster 1 of another."""
        given = [column for column in (weights, clusters, strata) if column is not None]
        if not given:
            return cls()
        if strata is None:
            strata = np.zeros(len(given[0]), dtype=np.int16)
        if clusters is None:
            return cls(weights, None, strata, np.bincount(strata))
        span = int(clusters.max()) + 1
        units, nested = np.unique(strata.astype(np.int64) * span + clusters, return_inverse=True)
        return cls(weights, nested, strata, np.bincount(units // span))

    @property
    def simple(self) -> bool:
        """Whether there are no weights, clusters or strata."""
        return self.units_in_stratum is None

    def take(self, rows: Ints | Bools | slice) -> Self:
        """These rows as a domain: the units that are left out still count in the variance."""
        return replace(
            self,
            weights=None if self.weights is None else self.weights[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            strata=None if self.strata is None else self.strata[rows],
            by_attribute={name: one.take(rows) for name, one in self.by_attribute.items()},
        )

    def within(self, attribute: str) -> "Design":
        """The design under which to compare this attribute's groups."""
        return replace(self.by_attribute.get(attribute, self), by_attribute={})

    def weighted(self, values: Any) -> Floats | None:
        """`values` times the weights. None stands for all ones, both given and returned."""
        return times(values, self.weights)

    def totals(self, cells: Ints, n_cells: int, values: Floats | Bools | None = None) -> Floats:
        """The weighted sum of `values`, or of 1, in each cell."""
        return np.asarray(power_sums(cells, n_cells, (values, self.weights), 1)[0])

    def products(self, cells: Ints, n_cells: int, values: Floats | None = None) -> Floats:
        """The sum over units of the product of their totals, for each pair of cells."""
        return self._products(cells, n_cells, values, self.weights)

    def covariance(self, cells: Ints, n_cells: int, values: Floats | None = None) -> Floats:
        """The covariance of the cells' totals, as Taylor linearisation needs it.

        It is the sum over strata of n / (n - 1) * sum((t - mean t)(t - mean t)'), where t holds the
        totals of one of the stratum's n units (Lumley, 2004). There is no finite population
        correction. A stratum's lone unit is centred at zero. A simple sample gets sum(t t'), so its
        values must already be centred.
        """
        if self.strata is None or self.units_in_stratum is None:
            return self.products(cells, n_cells, values)
        units = np.maximum(self.units_in_stratum, 2)
        scaled = np.sqrt(units / (units - 1))[self.strata]
        if (weighted := self.weighted(values)) is not None:
            scaled *= weighted
        by_stratum = self.strata.astype(np.intp) * n_cells + cells
        sums = np.bincount(by_stratum, scaled, len(units) * n_cells).reshape(-1, n_cells)
        return self._products(cells, n_cells, scaled) - (sums.T / units) @ sums

    def effective_sizes(self, cells: Ints, n_cells: int) -> Floats:
        """How many equal, independent units each cell is worth.

        That is Kish's (1965) effective sample size, sum(w)^2 / sum(w^2), where w is a unit's total
        weight in the cell.
        """
        if self.simple:
            return self.totals(cells, n_cells)
        totals, squares = power_sums(cells, n_cells, [self.weights], 1, 2)
        if self.clusters is not None:
            squares = self.products(cells, n_cells).diagonal()
        return ratio(totals**2, squares, 0)

    def degrees_of_freedom(self, effective_size: Floats) -> Floats:
        """(k - 1) (units - strata) / (units - 1), for a domain of effective size k.

        A whole sample of equal units thus gets the usual number: units less strata.
        """
        if self.units_in_stratum is None:
            return effective_size - 1
        total, strata = self.units_in_stratum.sum(), np.count_nonzero(self.units_in_stratum)
        return np.asarray((effective_size - 1) * (total - strata) / max(total - 1, 1))

    def _products(
        self, cells: Ints, n_cells: int, values: Floats | None, weights: Floats | None = None
    ) -> Floats:
        if self.clusters is None:
            return np.diag(power_sums(cells, n_cells, (values, weights), 2)[0])
        from scipy.sparse import csr_array

        if (filled := times(values, weights)) is None:
            filled = np.ones(len(cells))
        shape = (int(self.clusters.max(initial=0)) + 1, n_cells)
        by_unit = csr_array((filled, (self.clusters, cells)), shape=shape)
        return np.asarray((by_unit.T @ by_unit).toarray())


def times(values: Any, weights: Floats | None) -> Floats | None:
    """None stands for all ones, both given and returned."""
    if values is None:
        return weights
    return np.asarray(values if weights is None else weights * values)


def ratio(top: Floats | Ints | float, bottom: Floats | Ints, otherwise: float = np.nan) -> Floats:
    """Divide, where there is something to divide by."""
    quotient = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=float)
    np.divide(top, bottom, out=quotient, where=bottom > 0)
    return quotient
