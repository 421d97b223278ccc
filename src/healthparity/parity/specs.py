"""What `--group` can say: a column, an intersection, or a number cut at points or quantiles."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.tables.labels import Labels, labels
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table

MOST_GROUPS = 500


def columns_named(specs: Sequence[str]) -> list[str]:
    """Every column that the specifications could mean. A header may itself hold + or :."""
    pieces = [piece for spec in specs for piece in (spec, *spec.split("+"))]
    names = (name for piece in pieces for name in (piece, piece.rpartition(":")[0]))
    return list(dict.fromkeys(filter(None, names)))


def labels_of(table: Table, spec: str) -> Labels:
    """Each row's group under one `--group`. A column of exactly that name comes first."""
    if table.has(spec):
        return labels(table, spec, 4 * MOST_GROUPS)
    if len(parts := spec.split("+")) > 1 and all(parts):
        return reduce(crossed, (labels_of(table, part) for part in parts))
    column, colon, cuts = spec.rpartition(":")
    if not colon:
        return labels(table, spec)
    values, points = numbers(table, column), cut_points_of(spec, cuts)
    if isinstance(points, int):
        return quantile_groups(spec, values, points)
    return _cut(values, points, range_names(points))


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
    assume(f"{spec} is cut at {listing((f'{point:.4g}' for point in points), 20)}; Q1 is lowest.")
    return _cut(values, points, [f"Q{i + 1}" for i in range(count)])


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
