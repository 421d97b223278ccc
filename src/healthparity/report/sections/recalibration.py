"""The sections about recalibrating a risk."""

from collections.abc import Callable

import polars as pl

from healthparity.parity.groups import BY
from healthparity.parity.wording.rounding import ratio_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.report.grids import GROUP, Columns, Row
from healthparity.report.page import Page
from healthparity.report.parts import Section

_PER_1000 = {
    "missed_per_1000": "Cases missed",
    "false_alarms_per_1000": "False alarms",
    "net_benefit": "Net benefit",
}


def recommendation(table: pl.DataFrame, page: Page) -> Section:
    """What is recommended and why, and how each remedy did on rows that it did not see."""

    def change(name: str) -> Callable[[Row], str]:
        def text(row: Row) -> str:
            if row[f"{name}_low"] is None:
                return ""
            centre, low, high = (1000 * row[f"{name}_{end}"] for end in ("change", "low", "high"))
            return f"{centre:+.1f} ({low:.1f} to {high:.1f})"

        return text

    columns: Columns = {
        "Needs the group": "needs_group",
        "Held-out parts": "splits",
        "Better than no change in": "better",
        "Change in log loss, per 1,000": change("log_loss"),
        "Change in net benefit, per 1,000": change("net_benefit"),
    }
    return Section(
        "What we recommend",
        f"{' '.join(table['reason'])} The shared remedy is one curve for everyone. The per-group "
        "one has a curve for each group of the first attribute, and the multi-attribute one goes "
        "by every attribute. Log loss is lower where risks are truer. Changes are from the risks "
        "as given, with 95% intervals.",
        grids=[page.grid("How steady each remedy is", page.result.tables["steadiness"], columns)],
    )


def by_group(table: pl.DataFrame, page: Page) -> Section:
    """Each group's observed over expected, errors and net benefit under each remedy."""
    tables, labels = page.result.tables, ["attribute", "group", "remedy"]
    parts = [tables.get("overall_metrics", tables["metrics"]).drop(BY, strict=False)]
    parts += [tables["costs"]] if "costs" in tables else []
    wide = pl.concat(parts, how="diagonal_relaxed").pivot("metric", index=labels, values="estimate")
    wide = wide.with_row_index().sort(pl.min("index").over("attribute", "group"), "index")
    columns: Columns = {
        **GROUP,
        "Observed over expected": lambda row: ratio_text(row["observed_expected"]),
    }
    if "costs" in tables:
        wide = wide.with_columns(pl.col("net_benefit") * 1000)
        columns = {
            **columns,
            "Cases found": lambda row: shown("sensitivity", row["sensitivity"]),
            **{f"{label} per 1,000": _rounded(name) for name, label in _PER_1000.items()},
        }
    return Section(
        "Each group under each remedy",
        "Every person's risk comes from curves that were fitted without them. Observed over "
        "expected is 1 where the risks are right, and above 1 where they are too low. The "
        "intervals are in the tables below.",
        grids=[page.grid("By group", wide, columns)],
    )


def lines(table: pl.DataFrame, page: Page) -> Section:
    """A table of what is saved."""
    return Section(
        "The saved recalibration",
        "The new log odds are the intercept plus the slope times the old. The first row is the "
        "common line, and each of a person's groups adds to it. These are fitted on all the rows.",
        grids=[page.plain_grid("Lines", table)],
    )


def _rounded(name: str) -> Callable[[Row], str]:
    return lambda row: "" if row[name] is None else f"{row[name]:.1f}"
