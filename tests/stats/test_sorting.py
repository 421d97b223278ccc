"""Packed keys give the order of a plain stable sort."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from healthparity.stats.sorting import in_order

VALUES = {
    "apart": lambda random, n: random.normal(size=n),
    "risks": lambda random, n: random.random(n),
    "all one": lambda random, n: np.full(n, -3.0),
    "tied": lambda random, n: random.integers(-2, 3, n) / 10,
    "all but tied": lambda random, n: random.choice([-1, 1], n) + random.random(n) * 1e-14,
    "some all but tied": lambda random, n: random.integers(-n, n + 1, n) + random.random(n) * 1e-9,
    "extreme": lambda random, n: random.choice(
        [0.0, -0.0, 5e-324, -5e-324, 1.7e308, np.inf, -np.inf], n
    ),
    "zeros": lambda random, n: random.choice([0.0, -0.0], n),
    "single": lambda random, n: random.normal(size=n).astype(np.float32),
}


@pytest.mark.parametrize("n", [0, 1, 5, 2**16, 2**17 + 3])
@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("n_cells", [None, 1, 8, 30_000])
def test_values_are_put_in_order(n, kind, n_cells):
    random = np.random.default_rng(0)
    values = VALUES[kind](random, n)
    cells = n_cells and random.integers(0, n_cells, n, dtype=np.int16)
    rows, ordered = in_order(values, cells)
    assert_array_equal(rows, np.lexsort([values] if cells is None else [values, cells]))
    assert_array_equal(ordered, values[rows])
