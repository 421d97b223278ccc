"""Our results beside the published ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.findings import Finding
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import labelled
from healthparity.parity.rounding import p_value
from healthparity.regions.corrections.findings import failed_fits
from healthparity.regions.counts import Counts
from healthparity.regions.paper.studies import (
    EXAMPLE_COUNTY,
    STUDIES,
    published_sizes,
    published_tests,
)
from healthparity.runtime.errors import listing

Tables = Mapping[str, pl.DataFrame]
_KEPT = ("changes", "gaps", "metrics", "correction_size", "losses", "excluded", "excluded_regions")


def side_by_side(studies: Sequence[Tables], everywhere: Counts) -> dict[str, pl.DataFrame]:
    def stacked(name: str, keep: pl.Expr | bool = True) -> pl.DataFrame:
        pairs = zip(STUDIES, studies, strict=True)
        parts = [
            labelled(tables[name].filter(keep), table=s.table)
            for s, tables in pairs
            if name in tables
        ]
        return pl.concat(parts, how="diagonal_relaxed") if parts else pl.DataFrame()

    tables = {name: stacked(name) for name in _KEPT}
    group, test = ["table", "attribute", "group"], ["table", "horizon", "attribute", "group"]
    ours = tables["changes"].select(
        *test, "outcome", "p_reported", "p_corrected", "ratio_reported", "ratio_corrected"
    )
    published = published_tests().join(ours, on=test, how="left", maintain_order="left")
    sizes = tables["correction_size"].select(*group, "n")
    return {
        "published": published.select(
            *test,
            "published_outcome",
            "outcome",
            pl.exclude(*test, "published_outcome", "outcome"),
            matches=pl.col("outcome").eq_missing(pl.col("published_outcome")),
        ),
        "cohorts": published_sizes()
        .join(sizes, on=group, how="left", maintain_order="left")
        .fill_null(0),
        "national": _national(everywhere),
        "example": stacked("corrected", pl.col("region") == EXAMPLE_COUNTY),
        **tables,
    }


def _national(counts: Counts) -> pl.DataFrame:
    totals = np.array([np.nansum(counts.cases, axis=0), np.nansum(counts.deaths, axis=0)])
    cases, deaths = counts.weekly_mean(totals)
    days = np.datetime64(counts.start) + np.arange(counts.days)
    series = pl.DataFrame({"date": days, "cases": cases, "deaths": deaths})
    return series.filter(pl.col("date").is_between(STUDIES[0].start, STUDIES[0].end))


def comparison_findings(tables: Tables) -> list[Finding]:
    findings = []
    for study in STUDIES:
        rows = tables["published"].filter(table=study.table)
        ours = tables["correction_size"].filter(table=study.table, attribute=OVERALL)["n"][0]
        theirs = (
            tables["cohorts"].filter(table=study.table, attribute="majority")["published_n"].sum()
        )
        findings.append(
            Finding(
                f"Table {study.table} ({study.method}): {rows['matches'].sum()} of {len(rows)} "
                f"outcomes match the paper's, on {ours:,} counties against the {theirs:,} in its "
                "Table 1."
            )
        )
    findings.append(
        Finding(
            "This is a reconstruction without the authors' code. Where the paper is ambiguous, the "
            "readings were chosen by trying them against these same tables, so a match is not an "
            "independent confirmation."
        )
    )
    for row in tables["published"].filter(~pl.col("matches")).to_dicts():
        p = [p_value(row[f"p_{side}"]) for side in ("reported", "corrected") if row["outcome"]]
        ours = f'"{row["outcome"]}" (p {listing(p)})' if p else "no such counties"
        findings.append(
            Finding(
                f"Mismatch in Table {row['table']}, {row['horizon']} days ahead, "
                f"{row['attribute']} "
                f'{row["group"]}: the paper has "{row["published_outcome"]}" (p '
                f"{p_value(row['published_p_reported'])} and "
                f"{p_value(row['published_p_corrected'])}), and we have {ours}.",
                "warning",
            )
        )
    flipped = tables["changes"].filter(pl.col("outcome").is_in(["more fair", "less fair"]))
    findings.append(
        Finding(
            f'Of our {len(flipped)} outcomes of "more fair" or "less fair", a paired test '
            f"finds that the ratio moved in {flipped['moved'].sum()}. One p-value crossing 0.05 "
            "is no test of change."
        )
    )
    return findings + failed_fits(tables)
