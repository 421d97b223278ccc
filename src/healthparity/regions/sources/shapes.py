"""The outlines of regions, for the map."""

import json
from typing import Any

import numpy as np

from healthparity.regions.places import Places
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import FilePath
from healthparity.runtime.record import assume
from healthparity.tables.codes import code_key
from healthparity.tables.files import file_bytes


def shapes_for(places: Places, source: FilePath | None, key: str | None = None) -> dict[str, Any]:
    """The `shapes` artifact: the name of a built-in map, or outlines whose ids are region codes."""
    if source is None:
        return {"shapes": places.census} if places.census else {}
    try:
        features = [f for f in json.loads(file_bytes(source))["features"] if f.get("geometry")]
        fields = [{"(id)": f.get("id"), **(f.get("properties") or {})} for f in features]
        outlines = [_polygons(feature["geometry"]) for feature in features]
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{source} is not a GeoJSON FeatureCollection of polygons.",
            "Export it again as GeoJSON.",
        ) from None
    code_of = dict(zip(places.keys, places.labels["region"], strict=True))
    matches = {
        name: [code_of.get(code_key(own.get(name))) for own in fields]
        for name in (fields[0] if fields else ())
    }
    field = max(matches, key=lambda name: len(set(filter(None, matches[name]))), default="")
    if not any(matches.get(field, ())):
        raise InputError(
            f"No feature in {source} has a region's code as its id or as a property.",
            f"Add a property with codes such as {places.labels['region'][0]}.",
        )
    if lacking := len(places) - len(set(filter(None, matches[field]))):
        assume(f"{lacking:,} region(s) have no outline, and are not on the map.")
    return {
        "shapes": {"type": "FeatureCollection", "features": _flattened(outlines, matches[field])}
    }


def _polygons(geometry: dict[str, Any]) -> list[list[Any]]:
    given = geometry["coordinates"]
    polygons = {"Polygon": [given], "MultiPolygon": given}[geometry["type"]]
    rings = [[np.array(ring, dtype=float)[:, [0, 1]] for ring in polygon] for polygon in polygons]
    if not all(np.isfinite(ring).all() for polygon in rings for ring in polygon):
        raise ValueError
    return rings


def _flattened(outlines: list[list[list[Any]]], codes: list[str | None]) -> list[dict[str, Any]]:
    """On a page 1,000 units wide, with degrees of longitude shortened to their length there."""
    points = np.concatenate(
        [ring for outline in outlines for polygon in outline for ring in polygon]
        or [np.zeros((1, 2))]
    )
    low, high = points.min(axis=0), points.max(axis=0)
    in_degrees = np.abs(points[:, 1]).max() <= 90
    stretch = np.array([np.cos(np.radians(points[:, 1].mean())) if in_degrees else 1, -1])
    stretch *= 1000 / max(np.abs((high - low) * stretch).max(), 1e-12)
    return [
        {
            "type": "Feature",
            "id": code,
            "geometry": {
                "type": "MultiPolygon",
                "coordinates": [
                    [((ring - low) * stretch).round(1).tolist() for ring in polygon]
                    for polygon in outline
                ],
            },
        }
        for outline, code in zip(outlines, codes, strict=True)
    ]
