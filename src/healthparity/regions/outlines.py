"""GeoJSON's polygons, laid flat on a page and simplified."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from healthparity.runtime.arrays import Floats

# Polygons, each of which is its outer ring and then its holes.
Outline: TypeAlias = list[list[Floats]]
_WIDTH = 1000


def polygons_of(geometry: Mapping[str, Any]) -> Outline:
    """Those of any geometry. Points and lines have none."""
    if geometry["type"] == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in polygons_of(part)]
    given = geometry["coordinates"]
    polygons = {"Polygon": [given], "MultiPolygon": given}.get(geometry["type"], [])
    outline = [[np.array(ring, float)[:, [0, 1]] for ring in one] for one in polygons if one]
    if not all(np.isfinite(ring).all() for polygon in outline for ring in polygon):
        raise ValueError
    return outline


def flattened(outlines: Sequence[Outline]) -> list[list[list[Any]]]:
    """On a page 1,000 units wide, with north up. Projected coordinates are flat already."""
    points = np.concatenate([ring for one in outlines for polygon in one for ring in polygon])
    in_degrees = bool((np.abs(points) <= [360.001, 90.001]).all())
    # A country that lies across 180 degrees is in one piece once longitudes run from 0 to 360.
    across = in_degrees and np.ptp(points[:, 0] % 360) < np.ptp(points[:, 0]) - 90

    def joined(ring: Floats) -> Floats:
        return np.column_stack([ring[:, 0] % 360, ring[:, 1]]) if across else ring

    low, high = joined(points).min(axis=0), joined(points).max(axis=0)
    stretch = np.array([np.cos(np.radians((low[1] + high[1]) / 2)) if in_degrees else 1, -1.0])
    stretch *= _WIDTH / max(np.abs((high - low) * stretch).max(), 1e-12)
    return [
        _simplified([[(joined(ring) - low) * stretch for ring in polygon] for polygon in outline])
        for outline in outlines
    ]


def _simplified(outline: Outline) -> list[list[Any]]:
    """Snapped to a grid of half units, on which neighbours still share their borders."""
    kept = []
    for polygon in outline:
        outer, *holes = map(_corners, polygon)
        if outer:
            kept.append([outer, *filter(None, holes)])
    if outline and not kept:  # A region too small for the grid is still there to be marked.
        return [[_corners(outline[0][0][0] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]))]]
    return kept


def _corners(ring: Floats) -> list[Any]:
    """A closed ring of the points at which it turns, or nothing if it holds no area."""
    ring = np.round(2 * ring) / 2
    ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    into, out = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    straight = (into[:, 0] * out[:, 1] == into[:, 1] * out[:, 0]) & ((into * out).sum(axis=1) > 0)
    corners = ring[~straight].tolist()
    return [*corners, corners[0]] if len(corners) > 2 else []
