"""The sections that test a finding about regions in other ways."""

import polars as pl

from healthparity.parity.result import Result
from healthparity.parity.wording.rounding import ratio_text
from healthparity.report.grids import (
    grid,
    plain_grid,
    split,
    titled,
)
from healthparity.report.parts import Section
from healthparity.report.style import Palette


def robustness(table: pl.DataFrame, result: Result, palette: Palette) -> Section:
    keys = table.columns[: table.columns.index("check")]
    marks = {"flips": " flips", "weakens": " weakens"}
    texts = [
        "" if estimate is None else ratio_text(estimate) + marks.get(outcome, "")
        for estimate, outcome in table.select("estimate", "result").rows()
    ]
    wide = table.with_columns(text=pl.Series(texts)).pivot(
        "check", index=[*keys, "fragile"], values="text"
    )
    columns = {
        name.capitalize(): name
        for name in wide.columns
        if name in ("finding", "attribute", "group")
    }
    columns |= {
        name.capitalize(): name for name in (*table["check"].unique(maintain_order=True), "fragile")
    }
    return Section(
        "Robustness",
        "Each ratio, and each change of a ratio, worked out in other reasonable ways. A finding "
        "that flips to the other side of 1 is fragile. One that weakens stays on its side, with an "
        "interval that includes 1. Noise per person falls with population, so groups of small "
        "regions have higher errors for that reason alone; compare regions of like size.",
        grids=[
            grid(titled(f"each {which['finding']}, by check", {}), part, columns)
            for which, part in split(
                wide.sort(pl.col("finding") == "ratio", maintain_order=True), "finding"
            )
        ],
        folded=True,
    )


def regression(table: pl.DataFrame, result: Result, palette: Palette) -> Section:
    return Section(
        "Error against demographic shares",
        "This needs no labels. Each estimate is the factor by which a region's mean error changes "
        "with the term, when the other terms are held fixed. It is an association between regions, "
        "and says nothing of individuals.",
        grids=[plain_grid("Regression of error", table)],
        folded=True,
    )
