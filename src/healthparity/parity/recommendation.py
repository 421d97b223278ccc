"""The one thing that a comparison of remedies recommends, which may be to change nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from healthparity.parity.audit import WriteUp
from healthparity.parity.findings import Finding, note

NONE = "none"


@dataclass(frozen=True)
class Recommendation:
    """A remedy, one sentence on what it gains and costs, and the grounds for that."""

    remedy: str
    lead: str
    rest: str = ""

    def write_up(self, steadiness: pl.DataFrame, **keys: str) -> WriteUp:
        """The tables `recommendation` and `steadiness`, and the finding that leads the summary."""
        finding = note("recommendation", self.lead, self.rest, **keys, remedy=self.remedy)
        table = pl.DataFrame([{**keys, "remedy": self.remedy, "reason": str(finding)}])
        tables = {"recommendation": table, "steadiness": steadiness}
        return WriteUp(tables, leading=[finding])


def in_doubt(asked_for: str | None, doubts: Sequence[Finding]) -> Recommendation:
    """For data that may mislead, whether or not the user has asked for a change."""
    why = "fitted to data that may mislead"
    # A doubt that blocks opens the summary by itself.
    if not any(one.blocks for one in doubts):
        why += f". {doubts[0].lead.removesuffix('.')}"
    if asked_for in (None, NONE):
        return Recommendation(NONE, f"Change nothing yet: a remedy would be {why}.")
    return Recommendation(NONE, f"Do not use {asked_for} yet: it is saved as was asked, but {why}.")


def overruled(saved: str, recommended: str) -> list[str]:
    """A caveat, where the user has asked for another remedy than the recommended one."""
    if saved == recommended:
        return []
    return [f"What is saved and judged is {saved}, as was asked, and not what is recommended."]
