"""The sections that test a finding about regions in other ways."""

import polars as pl

from healthparity.parity.wording.rounding import ratio_text
from healthparity.report.grids import (
    split,
)
from healthparity.report.page import Page
from healthparity.report.parts import Section


def robustness(table: pl.DataFrame, page: Page) -> Section:
    """Each finding's ratio under every check, marked where it flips or weakens."""
    keys = [*(key for key in page.result.keys if key in table), "finding", "attribute", "group"]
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
    raw = ""
    if "expected" in table["result"]:
        raw = "Raw counts follow a region's size, so a flip there is expected. "
    return Section(
        "Robustness",
        "Each ratio, and each change of a ratio, worked out in other reasonable ways. A finding "
        "that flips to the other side of 1 is fragile. One that weakens stays on its side, with an "
        f"interval that includes 1. {raw}"
        "Noise per person falls with population, so groups of small "
        "regions have higher errors for that reason alone; compare regions of like size.",
        grids=[
            page.grid(page.titled(f"each {which['finding']}, by check", {}), part, columns)
            for which, part in split(
                wide.sort(pl.col("finding") == "ratio", maintain_order=True), "finding"
            )
        ],
        folded=True,
    )


def regression(table: pl.DataFrame, page: Page) -> Section:
    """A table of how regions' errors vary with their demographic shares."""
    return Section(
        "Error against demographic shares",
        "This needs no labels. Each estimate is the factor by which a region's mean error changes "
        "with the term, when the other terms are held fixed. It is an association between regions, "
        "and says nothing of individuals.",
        grids=[page.plain_grid("Regression of error", table)],
        folded=True,
    )
