"""Each gap of a forecast audit in plain words."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.audit import Sentences
from healthparity.parity.contrasts import Contrast
from healthparity.parity.groups import OVERALL
from healthparity.parity.measurement import PER_PERSON
from healthparity.parity.metrics.forecasts import (
    COMPLETENESS,
    LOSS_PER_CASE,
    RELATIVE_LOSS,
    TYPICAL_RELATIVE_LOSS,
)
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gap_size, verdict_sentence, worse_off
from healthparity.parity.wording.vocabulary import shown
from healthparity.regions.forecasts.coverage import NOMINAL
from healthparity.regions.forecasts.doubts import forecasts_of
from healthparity.regions.forecasts.measures import Scores, series_in
from healthparity.regions.forecasts.worst import TOO_HIGH, TOO_LOW, Figures
from healthparity.regions.robustness import robustness
from healthparity.regions.wording import (
    checks_sentence,
    error_sentences,
    ratio_sentences,
    regions_of,
)


def sides_of(gap: Contrast, stratum: str | None) -> tuple[str, str]:
    """Its group and its reference, as a sentence names them."""
    own, theirs = (
        regions_of(gap.attribute, name, of_strata=gap.attribute == stratum)
        for name in (gap.group, gap.reference)
    )
    return own, theirs


class Describer:
    """Words a gap, with its side, its checks of robustness and its ratio to the baseline."""

    def __init__(
        self, parts: Sequence[Scores], figures: Figures, checked: pl.DataFrame | None
    ) -> None:
        """`parts` are each series `by_horizon`."""
        self._baselines = {scores.series: scores.baseline for scores in parts}
        self._parts = {(s.series, s.keys["horizon"]): s for s in parts}
        self._stratum = parts[0].everywhere.stratum
        self._figures, self._robustness = figures, checked

    def __call__(self, gap: Gap) -> Sentences:
        """For an error ratio, or a gap in coverage or in completeness."""
        series = series_in(gap.keys)
        # A model can be incomplete and have no forecast that could be scored.
        if (scores := self._parts.get((series, gap.keys["horizon"]))) is None:
            return self._sentences(gap, f"for {forecasts_of(series)}")
        lead, rest = self._sentences(gap, f"{scores.periods.opening}for {forecasts_of(series)}")
        return Sentences(lead, f"{rest} {scores.periods.caveat}".strip())

    def _sentences(self, gap: Gap, opening: str) -> Sentences:
        if gap.metric == COMPLETENESS.name:
            return self._completeness(gap, opening)
        if gap.keys["horizon"] is not None:
            opening += f" at horizon {gap.keys['horizon']}"
        if gap.metric in NOMINAL:
            return self._coverage(gap, opening)
        of_strata = gap.attribute == self._stratum
        if gap.metric == TYPICAL_RELATIVE_LOSS.name:
            error = f"error relative to {self._baselines[series_in(gap.keys)]}"
            noise = "" if gap.real or not gap.side else "Smaller counts may account for it too."
            return ratio_sentences(gap, opening, error, self._side(gap), noise, of_strata=True)
        if of_strata:
            return ratio_sentences(gap, opening, "error", self._side(gap), of_strata=True)
        per_case, relative = (
            self._figures.beside(gap, one.name) for one in (LOSS_PER_CASE, RELATIVE_LOSS)
        )
        error = "error per person" if gap.unit == PER_PERSON else "error"
        baseline, rest = self._baselines[series_in(gap.keys)], (self._side(gap), self._checks(gap))
        return error_sentences(gap, opening, error, per_case, relative, baseline, *rest)

    def _side(self, gap: Gap) -> str:
        worse = gap.group if gap.against_ideal else worse_off(gap)
        scores = self._parts[series_in(gap.keys), gap.keys["horizon"]]
        side = worse and self._figures.side(scores, gap.keys, gap.attribute, worse)
        if side not in (TOO_HIGH, TOO_LOW) or gap.verdict == "inconclusive":
            return ""
        if gap.attribute == OVERALL:
            return f"The forecasts are mostly {side}."
        whom = sides_of(gap, self._stratum)[worse != gap.group]
        return f"In {whom}, the forecasts are mostly {side}."

    def _checks(self, gap: Gap) -> str:
        """At the gap's own horizon, even where there were too many for the table to have it."""
        scores = self._parts[series_in(gap.keys), gap.keys["horizon"]]
        if sentence := checks_sentence(self._robustness, gap, "ratio"):
            return sentence
        if self._stratum or not gap.real:
            return ""
        table = robustness([scores.quantity()])
        return checks_sentence(table, gap, "ratio") if len(table) else ""

    def _completeness(self, gap: Gap, opening: str) -> Sentences:
        own, theirs = sides_of(gap, self._stratum)
        gets = "gets" if gap.attribute == self._stratum else "get"
        lead = (
            f"{opening}, {own} {gets} {gap.group_value:.0%} of the forecasts that they could, and "
            f"{theirs} {gap.reference_value:.0%}: {gap_size(gap)}."
        )
        rest = verdict_sentence(gap)
        if gap.verdict != "inconclusive":
            rest += f" It leaves out more of the {own if gap.side < 0 else theirs}."
        return Sentences(lead, rest)

    def _coverage(self, gap: Gap, opening: str) -> Sentences:
        own, theirs = sides_of(gap, self._stratum)
        lead = (
            f"{opening}, {NOMINAL[gap.metric]:.0%} intervals hold the truth "
            f"{shown(gap.metric, gap.group_value)} of the time"
        )
        if not gap.against_ideal:
            lead += f" in {own}, and {shown(gap.metric, gap.reference_value)} in {theirs}"
            lead += f": {gap_size(gap)}."
        else:
            lead += "" if gap.attribute == OVERALL else f" in {own}"
            lead += f", which is {gap_size(gap)} than they should"
            # Or a shortfall that is common to all would seem to be this group's alone.
            overall = shown(gap.metric, self._figures.of(gap.keys, OVERALL, "all")[gap.metric])
            lead += "." if gap.attribute == OVERALL else f", and {overall} overall."
        rest = [verdict_sentence(gap), self._side(gap)]
        if gap.verdict == "inconclusive" and gap.side and not gap.against_ideal:
            rest.append("A gap counts only if the lower group is shown to fall short.")
        return Sentences(lead, " ".join(filter(None, rest)))
