"""Our results beside the published ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.measurement import labelled
from healthparity.regions.corrections.backtest.records import Backtest
from healthparity.regions.corrections.changes import changes_family, changes_of, changes_table
from healthparity.regions.corrections.errors import errors_family
from healthparity.regions.corrections.tables import main_tables
from healthparity.regions.counts import Counts
from healthparity.regions.paper.findings import comparison_findings
from healthparity.regions.paper.studies import (
    EXAMPLE_COUNTY,
    STUDIES,
    published_sizes,
    published_tests,
)

Tables = Mapping[str, pl.DataFrame]
_KEPT = ("changes", "correction_size", "losses", "excluded", "excluded_regions")
_ADVICE = (
    "The paper's protocol sees the future. Run healthparity audit corrections to test live use."
)


def paper_audit(studies: Sequence[Sequence[Backtest]], everywhere: Counts) -> Audit:
    """Each study's gaps are a family of their own, and so are its changes."""
    changes = [list(changes_of(tests)) for tests in studies]
    families = list(map(changes_family, changes))

    def write_up(verdicts: Verdicts) -> WriteUp:
        own = [
            main_tables(tests) | {"changes": changes_table(moved, verdicts.of[family])}
            for tests, moved, family in zip(studies, changes, families, strict=True)
        ]
        tables = _side_by_side(own, everywhere)
        return WriteUp(tables, leading=comparison_findings(tables), next_steps=[_ADVICE])

    return Audit(
        "Smolyak et al., run again beside the published results",
        ["table", "method", "series", "horizon"],
        [errors_family(tests, table=s.table) for s, tests in zip(STUDIES, studies, strict=True)],
        analyses=[Analysis(write_up, families)],
        about={
            f"Study {s.table}": f"{s.method}, {s.start} to {s.end}, {s.train_days} training days"
            for s in STUDIES
        },
    )


def _side_by_side(studies: Sequence[Tables], everywhere: Counts) -> dict[str, pl.DataFrame]:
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
    days = counts.dates(np.arange(counts.periods))
    series = pl.DataFrame({"date": days, "cases": cases, "deaths": deaths})
    return series.filter(pl.col("date").is_between(STUDIES[0].start, STUDIES[0].end))
