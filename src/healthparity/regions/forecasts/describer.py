"""Each gap of a forecast audit in plain words."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.audit import Sentences
from healthparity.parity.contrasts import Contrast
from healthparity.parity.groups import OVERALL
from healthparity.parity.metrics.forecasts import COMPLETENESS, TYPICAL_RELATIVE_LOSS
from healthparity.parity.verdicts import Gap
from healthparity.parity.wording.gaps import gap_size, verdict_sentence, worse_off
from healthparity.parity.wording.rounding import interval, ratio_text
from healthparity.parity.wording.vocabulary import shown
from healthparity.regions.forecasts.coverage import NOMINAL
from healthparity.regions.forecasts.doubts import forecasts_of
from healthparity.regions.forecasts.measures import Scores, series_in
from healthparity.regions.forecasts.worst import TOO_HIGH, TOO_LOW, Figures
from healthparity.regions.wording import checks_sentence, ratio_sentences, regions_of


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
        self, series: Sequence[Scores], figures: Figures, robustness: pl.DataFrame | None
    ) -> None:
        self._baselines = {scores.series: scores.baseline for scores in series}
        self._stratum = series[0].everywhere.stratum
        self._figures, self._robustness = figures, robustness

    def __call__(self, gap: Gap) -> Sentences:
        """For an error ratio, or a gap in coverage or in completeness."""
        opening = f"for {forecasts_of(series_in(gap.keys))}"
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
        checks = checks_sentence(self._robustness, gap, "ratio")
        rest = (self._side(gap), checks, self._against_baseline(gap))
        return ratio_sentences(gap, opening, "error", *rest, of_strata=of_strata)

    def _side(self, gap: Gap) -> str:
        worse = gap.group if gap.against_ideal else worse_off(gap)
        side = worse and self._figures.side(gap.keys, gap.attribute, worse)
        if side not in (TOO_HIGH, TOO_LOW) or gap.verdict == "inconclusive":
            return ""
        if gap.attribute == OVERALL:
            return f"The forecasts are mostly {side}."
        whom = sides_of(gap, self._stratum)[worse != gap.group]
        return f"In {whom}, the forecasts are mostly {side}."

    def _against_baseline(self, gap: Gap) -> str:
        """Tells regions that are hard to forecast from a model that neglects them."""
        skill = self._figures.skill(gap)
        if not skill or skill.low is None or gap.verdict == "inconclusive":
            return ""
        reading = (
            "so the model itself adds to the gap"
            if skill.side == gap.side
            else "so the gap may be only how hard the regions are to forecast"
        )
        figure = f"{ratio_text(skill.estimate)} {interval(skill.low, skill.high, ratio_text)}"
        baseline = self._baselines[series_in(gap.keys)]
        return f"Relative to {baseline}, the ratio is {figure}, {reading}."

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
            rest.append(
                "A gap counts only if it lasts, and the lower group is shown to fall short."
            )
        return Sentences(lead, " ".join(filter(None, rest)))
