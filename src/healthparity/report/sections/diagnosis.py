"""The section on why each real gap is there."""

import polars as pl

from healthparity.parity.metrics import metric
from healthparity.report.grids import GAP, Columns, Row
from healthparity.report.page import Page
from healthparity.report.parts import Section
from healthparity.report.sections.gaps import gap_text


def diagnosis(table: pl.DataFrame, page: Page) -> Section | None:
    """Each real gap before and after recalibrating, with its cause."""
    if table.is_empty():
        return None
    columns: Columns = {
        **GAP,
        "Gap": lambda row: _gap({**row, "low": None, "high": None}, "gap"),
        "After recalibrating (95% interval)": lambda row: _gap(row, "gap_recalibrated"),
        "Cause": "cause",
    }
    explanation = (
        "Under miscalibration, the same score means another risk in this group, and recalibrating "
        "helps. Under ranking, the model tells cases from non-cases less well in one group, and no "
        "cut-off helps. A base-rate gap would be there even with right risks, as one group has "
        "more cases."
    )
    return Section(
        "Why the gaps are there", explanation, grids=[page.grid("Causes", table, columns)]
    )


def _gap(row: Row, column: str) -> str:
    measure = "ratio" if metric(row["metric"]).scale == "ratio" else "difference"
    return gap_text({**row, "estimate": row[column], "measure": measure})
