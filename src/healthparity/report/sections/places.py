"""The map of errors, and a view of one region's series."""

from typing import Any

import polars as pl
import polars.selectors as cs

from healthparity.parity.wording.vocabulary import unit_factor, unit_text
from healthparity.regions.sources.new_york import BOROUGHS, NEW_YORK_CITY
from healthparity.regions.sources.shapes import built_in
from healthparity.report.grids import split
from healthparity.report.page import Page
from healthparity.report.parts import Section, Widget

_MOST_POINTS = 50


def places(table: pl.DataFrame, page: Page) -> Section | None:
    """A widget for looking up a region, or None if there is neither a map nor a series."""
    codes = table.select("region")
    shapes, losses = _shapes(page.result.artifacts.get("shapes")), page.result.tables.get("losses")
    data = {
        "codes": table["region"].to_list(),
        "names": table["name"].to_list(),
        "shapes": shapes,
        "populations": table["population"].round().to_list(),
        # The counts report New York City as one place, and the map draws its boroughs.
        "parts": [
            {"code": code, "name": f"{name}, New York", "whole": NEW_YORK_CITY}
            for code, name in BOROUGHS.items()
            if code not in table["region"]
        ],
        "layers": _layers(page, losses, codes) if shapes and losses is not None else [],
        "series": _series(page.result.tables["corrected"], codes)
        if "method" in page.result.keys
        else [],
    }
    if not data["layers"] and not data["series"]:
        return None
    title = "Map, and one region at a time" if data["layers"] else "One region at a time"
    explanation = (
        "Type a region's name or code"
        + (", or click it on the map. Grey regions were not used." if data["layers"] else ".")
        + " The numbers here are rounded, and long series are thinned; the CSV files have them all."
    )
    return Section(title, explanation, widget=Widget("places", data))


def _shapes(given: Any) -> dict[str, Any] | None:
    if not isinstance(given, str):
        return given and {"values": given, "type": "json"}
    return {"values": built_in(), "type": "topojson"}


def _rounded(values: pl.Expr) -> pl.Expr:
    # Through text, so that the page holds 0.000123 and not its seventeen-digit neighbour.
    return pl.when(values.is_finite()).then(
        values.round_sig_figs(3).cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    )


def _layers(page: Page, losses: pl.DataFrame, codes: pl.DataFrame) -> list[dict[str, Any]]:
    def layer(
        title: str, part: pl.DataFrame, values: pl.Expr, *, change: bool = False
    ) -> dict[str, Any]:
        placed = codes.join(part, on="region", how="left", maintain_order="left")
        unit = None if change or "unit" not in part else part["unit"][0]
        states = (part["region"].str.len_chars() <= 2).all()
        return {
            "title": f"{title}, {unit_text(unit)}" if unit else title,
            "feature": "states" if states else "counties",
            "change": change,
            "values": placed.select(_rounded(values * unit_factor(unit))).to_series().to_list(),
        }

    layers = []
    # A negative horizon looks back, and is not what a reader wants to see first.
    losses = losses.sort(pl.col("horizon") < 0, maintain_order=True)
    for which, part in split(losses, *(key for key in page.keys_of(losses) if key != "series")):
        if "series" not in page.result.keys:
            layers.append(layer(page.titled("error", which), part, pl.col("loss")))
            continue
        wide = part.pivot(
            "series", index=cs.by_name("region", "unit", require_all=False), values="loss"
        )
        if "corrected" not in wide:
            layers.append(layer(page.titled("error", which), wide, pl.col("reported")))
            continue
        change = pl.col("corrected") / pl.col("reported")
        layers.append(
            layer(
                page.titled("corrected error over reported error", which), wide, change, change=True
            )
        )
        layers += [
            layer(page.titled(f"error, {name} cases", which), wide, pl.col(name))
            for name in ("reported", "corrected")
        ]
    return layers


def _series(corrected: pl.DataFrame, codes: pl.DataFrame) -> list[dict[str, Any]]:
    series = []
    for which, part in split(corrected, "method"):
        days = part["date"].unique().sort()
        days = days.gather_every(-(-len(days) // _MOST_POINTS))
        thinned = part.filter(pl.col("date").is_in(days.implode()))
        lists = thinned.group_by("region").agg(
            **{name: _rounded(pl.col(name)) for name in ("reported", "corrected")}
        )
        placed = codes.join(lists, on="region", how="left", maintain_order="left").drop("region")
        series.append(
            {
                **which,
                "unit": part["unit"][0],
                "dates": days.to_list(),
                **placed.to_dict(as_series=False),
            }
        )
    return series
