"""Runs a correction on the regions that it can take, and accounts for the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from healthparity.regions.cohort import Cohort, Selection, select
from healthparity.regions.corrections.methods.method import Corrected, History, Method
from healthparity.regions.counts import Counts
from healthparity.runtime.arrays import Bools
from healthparity.runtime.errors import InputError


@dataclass(frozen=True)
class Applied:
    """A method's series in hindsight, for the regions that are still in."""

    method: Method
    history: History
    corrected: Corrected
    everyone: Cohort
    unmatched: Sequence[str]
    reasons: Mapping[str, Bools]
    selection: Selection
    cohort: Cohort

    def without(self, failures: Mapping[str, Bools]) -> "Applied":
        """`failures` has a value for each region that is still in."""
        reasons, rows = dict(self.reasons), self.history.rows
        for reason, applies in failures.items():
            reasons[reason] = reasons.get(reason, False) | np.isin(
                np.arange(len(self.everyone)), rows[applies]
            )
        selection = select(self.everyone, reasons, self.unmatched)
        kept, detection = np.isin(rows, selection.rows), self.corrected.detection
        return replace(
            self,
            history=replace(self.history, rows=selection.rows),
            corrected=Corrected(
                self.corrected.values[kept], {}, None if detection is None else detection[kept]
            ),
            reasons=reasons,
            selection=selection,
            cohort=self.everyone.take(selection.rows),
        )


def require_deaths(methods: Sequence[Method], counts: Counts) -> None:
    """A column of deaths that is empty, or zero throughout, gives a method nothing to go on."""
    needing = [method.name for method in methods if method.needs_deaths]
    if needing and not (counts.deaths > 0).any():
        raise InputError(
            f"{needing[0]} needs deaths, and the counts have none.",
            "To audit forecasts of the reported cases alone, run audit corrections with --method "
            "none. If you have deaths, name their column with --column deaths=NAME, or give their "
            "file as another --counts.",
        )


def apply_correction(
    method: Method,
    cohort: Cohort,
    counts: Counts,
    unmatched: Sequence[str],
    window: slice,
    series: str,
    ineligible: Mapping[str, Bools] | None = None,
) -> Applied:
    """Correct the eligible regions, and keep the reason why each of the others is left out."""
    no_deaths = np.isnan(counts.deaths[:, 0])
    reasons = {
        "no counts": np.isnan(counts.cases[:, 0]),
        "no count of deaths": no_deaths & method.needs_deaths,
        "counts stop early": counts.stopped_by(counts.day(window.stop - 1)),
        **(ineligible or {}),
    }
    selection = select(cohort, reasons, unmatched)
    history = History(counts, cohort.places, selection.rows, window, series)
    corrected = method.correct(history)
    tried = Applied(method, history, corrected, cohort, unmatched, reasons, selection, cohort)
    return tried.without(corrected.failures())
