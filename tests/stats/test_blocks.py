"""Work in blocks gives what one pass over the whole array would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from healthparity.stats.blocks import (
    centred,
    counted,
    in_cell_order,
    mapped,
    members_of,
    power_sums,
    repeated,
    summed,
)

LENGTHS = [0, 5, 2**16, 2**17 + 3]


@pytest.mark.parametrize("n", LENGTHS)
def test_every_row_is_mapped_and_summed_once(n):
    a, b = np.random.default_rng(0).random((2, n))
    assert_array_equal(mapped(lambda x, y, z: x * y if z is None else 0, a, b, None), a * b)
    assert_allclose(summed(np.dot, a, b), a @ b, rtol=1e-12)


@pytest.mark.parametrize("n", LENGTHS)
@pytest.mark.parametrize("size", [4, 5, 17])
def test_cells_are_counted_and_listed_with_the_last_one_empty(n, size):
    cells = np.random.default_rng(0).integers(0, size - 1, n, dtype=np.int16)
    assert_array_equal(counted(cells, size), np.bincount(cells, minlength=size))
    assert_array_equal(in_cell_order(cells, size), np.lexsort([np.arange(n), cells]))
    values = np.arange(n) / 7
    assert_array_equal(in_cell_order(cells, size, values), values[np.lexsort([values, cells])])
    for cell, rows in zip(range(size), members_of(cells, size), strict=True):
        assert_array_equal(rows, np.flatnonzero(cells == cell))


@pytest.mark.parametrize(
    "runs",
    [
        [0],
        [9000],
        [1, 9000],
        [2000, 1, 8000, 5, 300],
        [1023, 1, 3000],
        [1100, *[1] * 8000],
        [2**16, 2**16 + 1, 70_000, 1024, 1025],
    ],
)
@pytest.mark.parametrize("kinds", [2, 6])
def test_runs_of_one_cell_give_what_scattered_cells_do(runs, kinds):
    cells = np.repeat(np.arange(len(runs)) % kinds, runs).astype(np.int16)
    random = np.random.default_rng(0)
    a, b = random.random((2, len(cells)))
    flags, small = a < 0.5, random.integers(100, 127, len(cells), dtype=np.int8)
    for factors, values in [
        ((None, None), np.ones(len(cells))),
        ((a, None), a),
        ((a, b), a * b),
        ((flags, None), flags * 1.0),
        ((flags, b), flags * b),
        ((small, None), small * 1.0),
    ]:
        expected = [np.bincount(cells, values**power, 7) for power in (1, 2, 3)]
        assert_allclose(power_sums(cells, 7, factors, 1, 2, 3), expected, rtol=1e-12)
    means, scales = random.random((2, 7))
    assert_array_equal(centred(a, cells, means, scales), (a - means[cells]) * scales[cells])


@pytest.mark.parametrize("n", LENGTHS[1:])
@pytest.mark.parametrize("rows", [1, 1000, 2**18])
def test_values_are_repeated_between_their_edges(n, rows):
    random = np.random.default_rng(0)
    values, edges = random.random(n + 1), np.sort(random.integers(0, rows + 1, n))
    expected = values[edges.searchsorted(np.arange(rows), "right")]
    assert_array_equal(repeated(values, edges, np.full(rows, np.nan)), expected)
