"""A recalibration in plain words."""

from collections.abc import Mapping, Sequence

from healthparity.parity.findings import Finding, warning
from healthparity.parity.groups import BY, FEWEST, OVERALL
from healthparity.parity.measurement import Figure
from healthparity.parity.recommendation import NONE, Recommendation
from healthparity.parity.wording.rounding import ratio_text
from healthparity.patients.predictions import Predictions
from healthparity.patients.recalibrate.choose import Candidates
from healthparity.patients.recalibrate.fit import remedies_for
from healthparity.patients.thresholds.cost import FALSE_ALARMS, MISSED, Costs, errors_moved
from healthparity.patients.walk import Walk
from healthparity.runtime.errors import listing, quoted

_KEEP = "Leave the risks as they are"
_ONLY_SCALE = "Turn the score into a risk by the one curve that is saved, and do no more"
NO_SKILL = Recommendation(
    NONE, "Do not recalibrate: that cannot mend a score that does not rank cases above non-cases."
)


def keep(candidates: Candidates, *, scaled: bool) -> Recommendation:
    """Why nothing should change, beyond any curve that has `scaled` the score into a risk."""
    how = _ONLY_SCALE if scaled else _KEEP
    if any(candidates.beats(remedy, NONE) for remedy in candidates.risks):
        lead = (
            f"{how}: recalibrating fits new rows better, but makes worse decisions at this "
            "threshold."
        )
        return Recommendation(NONE, lead, "The risks may be wrong in a way that no line can mend.")
    lead = f"{how}: no recalibration is shown to predict new rows better by enough to matter."
    rest = "That does not show that they are right: see each group's observed over expected."
    return Recommendation(NONE, lead, rest)


def not_as_percentages(model: Predictions) -> list[Finding]:
    """Figures for the curve's risks would seem to vouch for percentages that are far off."""
    if not model.like_percentages:
        return []
    lead = (
        f"These figures are for risks that were fitted to {quoted(model.name)}, and do not show "
        "that it is right as a percentage."
    )
    rest = "If it is one, divide it and the threshold by 100."
    return [warning("not-taken-as-risk", lead, rest, model=model.name)]


def adopt(
    remedy: str, candidates: Candidates, walks: Mapping[str, Walk], costs: Costs | None
) -> Recommendation:
    """What it does for the group whose risks are most clearly wrong, and what that costs."""
    needs = listing(one.attribute for one in remedies_for(candidates.sample)[remedy])
    how = (
        f"by {needs}, which must then be known for each patient" if needs else "for everyone alike"
    )
    before, after = _figures(walks[NONE]), _figures(walks[remedy])
    attributes = [one.attribute for one in remedies_for(candidates.sample)[remedy]] or [OVERALL]
    effects = []
    if worst := _most_wrong(before, attributes):
        where = worst.attribute, worst.group
        whom = "over everyone" if worst.attribute == OVERALL else f"for {' '.join(where)}"
        for name, what in (
            ("observed_expected", "cases go from {} to {} times those predicted"),
            ("calibration_slope", "the calibration slope goes from {} to {}"),
        ):
            if worst.metric == name and (*where, name) in after:
                pair = (ratio_text(one[*where, name].estimate) for one in (before, after))
                effects.append(f"{whom}, {what.format(*pair)}")
    if costs:
        effects += _sensitivities(before, after)
        overall = next(m for m in costs.changes if m.of_everyone and m.keys["remedy"] == remedy)
        changes = (overall.by_metric()[name].estimate or 0 for name in (MISSED, FALSE_ALARMS))
        effects.append(f"in all that means {errors_moved(*changes)}{_most_alarmed(costs, remedy)}")
    rest = (
        f"It predicts better than no change in {candidates.better(remedy)} of "
        f"{candidates.n_splits} held-out parts, and no simpler remedy does as well."
    )
    if needs:
        rest += " A group that is new at decision time gets no adjustment, with a warning."
    told = f": {'; '.join(effects)}" if effects else ""
    return Recommendation(remedy, f"Recalibrate {how}{told}.", rest)


def _most_alarmed(costs: Costs, remedy: str) -> str:
    """Fewer false alarms in all can hide many more in a small group."""
    everyone, *groups = (
        figure
        for measured in costs.changes
        for figure in measured.figures()
        if measured.keys["remedy"] == remedy and figure.metric == FALSE_ALARMS
    )
    more = [one for one in groups if one.shown_above(max(everyone.estimate or 0, 0))]
    if not (most := max(more, key=lambda one: one.estimate or 0, default=None)):
        return ""
    return f" (but {1000 * (most.estimate or 0):.0f} more for {most.attribute} {most.group})"


def next_steps(needs: Sequence[str], *, changed: bool) -> list[str]:
    """For the remedy that is saved."""
    if not changed:
        return []
    steps = (
        [f"Check that the law where you work lets a risk go by {listing(needs)}."] if needs else []
    )
    return [*steps, "Apply it to new rows with healthparity predict recalibration.json FILE."]


_Figures = Mapping[tuple[str, str, str], Figure]


def _figures(walk: Walk) -> _Figures:
    return {
        (figure.attribute, figure.group, figure.metric): figure
        for measured in walk.measurements
        for figure in measured.figures()
        if BY not in measured.keys and figure.estimate is not None
    }


def _most_wrong(figures: _Figures, attributes: Sequence[str]) -> Figure | None:
    """Of the figures that should be 1, the one whose interval is farthest from it."""

    def distance(figure: Figure) -> float:
        assert figure.low is not None and figure.high is not None
        return max(figure.low, 1 / max(figure.high, 0.01))

    calibration = [
        figure
        for figure in figures.values()
        if figure.metric in ("observed_expected", "calibration_slope")
        and figure.attribute in attributes
        and figure.low is not None
    ]
    return max(calibration, key=distance, default=None)


def _sensitivities(before: _Figures, after: _Figures) -> list[str]:
    """The group that gains the most, and the one that loses the most."""
    moves = [
        ((after[key].estimate or 0) - (figure.estimate or 0), figure, after[key])
        for key, figure in before.items()
        if figure.metric == "sensitivity"
        and figure.attribute != OVERALL
        and (figure.n or 0) >= FEWEST
    ]
    moves.sort(key=lambda move: move[0])
    ends = [move for move in moves[-1:] if move[0] >= 0.01]
    ends += [move for move in moves[:1] if move[0] <= -0.01]
    each = [
        f"from {old.estimate:.0%} to {new.estimate:.0%} for {old.attribute} {old.group}"
        for _, old, new in ends
    ]
    return [f"the share of cases found goes {', but '.join(each)}"] if each else []
