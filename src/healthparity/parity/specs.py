"""What `--group` can say: a column, an intersection, or a number cut at points or quantiles."""

import math
import re
from collections.abc import Sequence
from decimal import ROUND_DOWN, Context
from functools import reduce
from itertools import pairwise

import numpy as np
import polars as pl

from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.tables.labels import Labels, label_key, labels
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table
from healthparity.tables.text import EXACT, without_case_rule

# How many of its own smallest steps arithmetic can move a number. 1 - 0.99 is 5 from 0.01.
_LAST_DIGITS = [step for step in range(-64, 65) if step]
MOST_GROUPS = 500


def columns_named(specs: Sequence[str]) -> list[str]:
    """Every column that the specifications could mean. A header may itself hold + or :."""
    pieces = [piece for spec in specs for piece in (spec, *spec.split("+"))]
    names = (name for piece in pieces for name in (piece, piece.rpartition(":")[0]))
    return list(dict.fromkeys(filter(None, names)))


def labels_of(table: Table, spec: str, *, ask: bool = True) -> Labels:
    """Each row's group under one `--group`. A column of exactly that name comes first.

    Without `ask`, spellings that differ in letter case are merged even if that leaves one group.
    """
    if table.has(spec):
        return labels(table, spec, 4 * MOST_GROUPS, ask=ask)
    if len(parts := spec.split("+")) > 1 and all(parts):
        return reduce(crossed, (labels_of(table, part, ask=ask) for part in parts))
    column, colon, cuts = spec.rpartition(":")
    if not colon or spec != without_case_rule(spec):
        return labels(table, spec)
    values, points = numbers(table, column), cut_points_of(spec, cuts)
    if isinstance(points, int):
        return quantile_groups(spec, values, points)
    return _cut(with_ties(values, points), points, range_names(points))


def group_key(spec: str, name: str) -> str:
    """Equal for the spellings of one of the groups that a specification makes."""
    columns, parts = spec.split("+"), name.split(" + ")
    if len(columns) != len(parts):
        return label_key(EXACT if EXACT in spec else spec, name)
    return " + ".join(map(label_key, columns, parts))


def with_ties(values: Floats, cuts: Sequence[float]) -> Floats:
    """Put back on a cut the values that left it by rounding error.

    0.19 comes out of single precision as 0.1899999976158142, or as text such as 0.189999997, and
    1 - 0.8 is 0.19999999999999996.
    """
    near = {cut + step * math.ulp(cut): cut for cut in cuts if cut for step in _LAST_DIGITS}
    return _tied(values, near | _single_precision_ties(cuts))


def _single_precision_ties(cuts: Sequence[float]) -> dict[float, float]:
    return {value: cut for cut in cuts for value in _in_single_precision(cut) if value != cut}


def _tied(values: Floats, ties: dict[float, float]) -> Floats:
    cells = pl.Series(values)
    if not ties or not cells.filter(cells.is_between(min(ties), max(ties))).is_in(list(ties)).any():
        return values
    assume("Values that rounding error had moved off a cut-off were read as equal to it.")
    return cells.replace(ties).to_numpy()


def rounded_again(values: Floats) -> Floats:
    """Undo single precision in a column of rounded scores, any of which may become a cut-off."""
    first = values[:50]
    rounded = np.array([float(f"{value:.4g}") for value in first])
    if np.array_equal(first, rounded, equal_nan=True) or not np.allclose(
        first, rounded, rtol=1e-7, atol=0, equal_nan=True
    ):
        return values
    cuts = pl.Series(values).round_sig_figs(4).unique()
    return _tied(values, _single_precision_ties([float(f"{cut:.4g}") for cut in cuts]))


def _in_single_precision(cut: float) -> set[float]:
    if not abs(cut) < 2**24:
        return set()
    short, wide = float(str(np.float32(cut))), float(np.float32(cut))
    forms = {short, wide}
    # A longer cut is as close to its real neighbours as to these.
    if short == float(f"{short:.6g}"):
        forms |= {float(f"{wide:.{digits}g}") for digits in range(8, 17)}
        forms |= {float(Context(n, ROUND_DOWN).create_decimal(wide)) for n in range(9, 17)}
    return forms if cut in forms else set()


def cut_points_of(spec: str, cuts: str) -> list[float] | int:
    """The points in `40,65`, or the number of quantiles in `q4`."""
    if quantiles := re.fullmatch(r"[qQ]([2-9]|[1-9]\d)", cuts.strip()):
        return int(quantiles[1])
    try:
        points = sorted({float(point) for point in cuts.split(",")})
    except ValueError:
        points = [np.nan]
    if not np.isfinite(points).all():
        raise InputError(
            f"{quoted(spec)} is no column, and has no cut points that can be read.",
            "Give numbers, as in age:40,65, or a number of quantiles, as in age:q4.",
        )
    return points


def quantile_cut(spec: str) -> tuple[str, str] | None:
    """The column and the last group's name, if this is one column cut as in `income:q4`."""
    found = re.fullmatch(r"([^+]*):\s*[qQ](\d+)\s*", spec)
    return (found[1], f"Q{found[2]}") if found else None


def range_names(points: Sequence[float]) -> list[str]:
    """A name for each range between and beyond the points. A point is in the range above it."""
    texts = [f"{point:.12g}" for point in points]
    middle = [f"{low} to under {high}" for low, high in pairwise(texts)]
    return [f"under {texts[0]}", *middle, f"{texts[-1]} and over"]


def quantile_groups(spec: str, values: Floats, count: int) -> Labels:
    """Cut into `count` groups, with Q1 lowest, and note the cuts as an assumption."""
    known = values[~np.isnan(values)]
    if not len(known):
        return Labels([], np.full(len(values), -1))
    points = np.quantile(known, np.arange(1, count) / count).tolist()
    assume(f"{spec} is cut at {listing((_rounded(point) for point in points), 20)}; Q1 is lowest.")
    return _cut(values, points, [f"Q{i + 1}" for i in range(count)])


def _rounded(point: float) -> str:
    """To four figures, or to a whole number if it has more."""
    return f"{point:,.0f}" if abs(point) >= 1000 else f"{point:.4g}"


def _cut(values: Floats, points: Sequence[float], names: Sequence[str]) -> Labels:
    codes = np.where(np.isnan(values), -1, np.searchsorted(points, values, "right"))
    return present(names, codes)


def crossed(first: Labels, second: Labels) -> Labels:
    """The pairs of groups that occur. A row that lacks either label has no group."""
    if len(first.names) * len(second.names) > MOST_GROUPS**2:
        raise InputError("That intersection has far too many groups.", "Cross fewer attributes.")
    known = (first.codes >= 0) & (second.codes >= 0)
    codes = np.where(known, first.codes.astype(np.int32) * len(second.names) + second.codes, -1)
    return present([f"{a} + {b}" for a in first.names for b in second.names], codes)


def present(names: Sequence[str], codes: Ints) -> Labels:
    """Without the names that no row has."""
    found = Labels(names, codes)
    return found.only((found.counts() > 0).tolist())
