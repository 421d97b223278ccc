"""The outlines of regions, for the map, and which region each belongs to."""

import gzip
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from typing import Any

from healthparity.regions.outlines import flattened, polygons_of
from healthparity.regions.places import Places
from healthparity.regions.sources.new_york import NEW_YORK_CITY
from healthparity.runtime.errors import InputError, listing, quoted, suggestion, typed
from healthparity.runtime.options import FilePath
from healthparity.runtime.record import assume
from healthparity.tables.codes import code_key
from healthparity.tables.files import as_utf8, file_bytes

# What GIS programs call the numbers that they give to rows. Those are no codes, but by chance.
_ROW_NUMBERS = ("fid", "ogc_fid", "objectid", "gid", "cartodb_id")
_OWN_ID = "(id)"


def built_in() -> dict[str, Any]:
    """US counties and states, as TopoJSON."""
    packed = files("healthparity") / "report" / "shapes" / "counties-albers-10m.json.gz"
    return dict(json.loads(gzip.decompress(packed.read_bytes())))


def shapes_for(places: Places, source: FilePath | None, key: str | None = None) -> dict[str, Any]:
    """The `shapes` artifact: the name of a built-in map, or outlines whose ids are region codes."""
    if source is None:
        if key is not None:
            raise InputError("--shapes-key goes with --shapes.", "Add --shapes with the GeoJSON.")
        if not places.us_codes:
            return {}
        layers = built_in()["objects"].values()
        drawn = {code_key(one.get("id")) for layer in layers for one in layer["geometries"]}
        _name_those_without(places, drawn | {"us", NEW_YORK_CITY})  # Its boroughs draw the city.
        return {"shapes": places.census or "us-states"}
    try:
        collection = json.loads(as_utf8(str(source), file_bytes(source)))
        features = [one for one in collection["features"] if one.get("geometry")]
        fields = [{_OWN_ID: one.get("id"), **(one.get("properties") or {})} for one in features]
        outlines = [polygons_of(one["geometry"]) for one in features]
        if not any(outlines):
            raise ValueError
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{source} is not a GeoJSON FeatureCollection of polygons.",
            "Export it again as GeoJSON.",
        ) from None
    matches = _matches(fields, places)
    key = _chosen(str(source), matches, key, places)
    assume(f"The outlines were matched to regions by their property {quoted(key)}.")
    codes = matches[key]
    drawn = {code_key(code) for code, outline in zip(codes, outlines, strict=True) if outline}
    _name_those_without(places, drawn)
    features = [
        {"type": "Feature", "id": code, "geometry": {"type": "MultiPolygon", "coordinates": own}}
        for own, code in zip(flattened(outlines), codes, strict=True)
        if own
    ]
    return {"shapes": {"type": "FeatureCollection", "features": features}}


def _plain(name: object) -> str:
    """Without accents, spaces or punctuation, in which two sources seldom agree."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", str(name)).casefold())


def _matches(fields: Sequence[Mapping[str, Any]], places: Places) -> dict[str, list[str | None]]:
    """For each property, the region that each feature would be: by its code, or else its name."""
    codes = places.labels["region"].to_list()
    by_code = dict(zip(places.keys, codes, strict=True))
    names = {
        (_plain(n), c) for c, name in places.labels["region", "name"].rows() for n in (c, name)
    }
    uses = Counter(name for name, _ in names)
    by_name = {name: code for name, code in names if uses[name] == 1 and not name.isdecimal()}

    def region(value: object) -> str | None:
        return None if value is None else by_code.get(code_key(value), by_name.get(_plain(value)))

    properties = dict.fromkeys(name for own in fields for name in own)
    return {name: [region(own.get(name)) for own in fields] for name in properties}


def _chosen(
    source: str, matches: Mapping[str, list[str | None]], key: str | None, places: Places
) -> str:
    """The property that finds the most regions. No other that fits may contradict it."""
    if key is not None and key not in matches:
        raise InputError(
            f"No feature in {source} has the property {quoted(key)}.",
            suggestion(key, matches, "properties"),
        )
    found = {name: len(set(matches[name]) - {None}) for name in ([key] if key else matches)}
    best = max(found, key=lambda name: (found[name], name.lower() not in _ROW_NUMBERS))
    if not found[best]:
        where = f"as {quoted(key)}" if key else "as its id or as a property"
        raise InputError(
            f"No feature in {source} has a region's code or name {where}.",
            f"Add a property with codes such as {places.labels['region'][0]}.",
        )
    rivals = [
        name
        for name in found
        if 2 * found[name] > found[best]
        and any(a and b and a != b for a, b in zip(matches[name], matches[best], strict=True))
    ]
    if rivals:
        names = [best, *rivals]
        raise InputError(
            f"{source}: the properties {listing(map(quoted, names))} all fit the regions, and "
            "would draw them in different places.",
            f"Add {listing((f'--shapes-key {typed(name)}' for name in names), word='or')}.",
        )
    if key is None and best.lower() in _ROW_NUMBERS:
        raise InputError(
            f"{source}: only {quoted(best)} fits the regions' codes, and it may just number rows.",
            f"If it holds the codes, add --shapes-key {typed(best)}. If not, add a property that "
            "does.",
        )
    return best


def _name_those_without(places: Places, drawn: Collection[str]) -> None:
    if names := [name for key, name in places.labels["key", "name"].rows() if key not in drawn]:
        assume(
            f"{len(names):,} region(s) have no outline, and are not on the map: "
            f"{listing(map(quoted, names), 12)}."
        )
