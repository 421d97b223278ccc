"""The risk from which recalibrating starts. A score that is no risk is first turned into one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from healthparity.patients.predictions import Predictions
from healthparity.patients.recalibrate.saved import Scale, as_risk
from healthparity.runtime.arrays import Bools, Floats
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume
from healthparity.stats.design import Design
from healthparity.stats.recalibration import fit_recalibration, wants_logs


@dataclass(frozen=True)
class StartingRisk:
    """Each person's risk, the threshold as a risk, and any line from the score to the log odds.

    A score of whole points is cut midway between two of them, or else the least fall in a group's
    risks would stop a whole level from being flagged. `as_given` is the risk at the cut-off itself.
    """

    risk: Floats
    threshold: float | None
    scale: Scale | None
    as_given: float | None = None

    @classmethod
    def of(cls, model: Predictions, case: Bools, design: Design) -> "StartingRisk":
        """The line is the same for everyone, so it changes no decision."""
        assert model.score is not None
        given, scale = model.as_given(model.score), None
        if model.zero_to_one:
            assume(f"{quoted(model.name)} lies between 0 and 1, so it was taken as a probability.")
        else:
            scale = _scale(model, given, case, design)
        risk = as_risk(given, scale, model.negated)
        if model.threshold is None:
            return cls(risk, None, scale)
        cut = model.as_given(np.array([model.threshold]))
        if not 0 < (threshold := float(as_risk(cut, scale, model.negated)[0])) < 1:
            raise InputError(
                f"--threshold {cut[0]:g} stands for no risk between 0 and 1.",
                "Give it on the scale of the score.",
            )
        if scale is None or model.flagged is None or model.flagged.all() or not model.flagged.any():
            return cls(risk, threshold, scale, threshold)
        sides = logit([risk[~model.flagged].max(), risk[model.flagged].min()])
        return cls(risk, float(expit(sides.mean())), scale, threshold)


def _scale(model: Predictions, given: Floats, case: Bools, design: Design) -> Scale:
    people = None if design.weights is None else design.weights / design.weights.mean()
    logs = wants_logs(given)
    line = fit_recalibration(np.log(given) if logs else given, case, [], [], people).common
    if model.as_given(line)[1] <= 0:
        raise InputError(
            f"Cases are no commoner at the positive end of {quoted(model.name)}, so it cannot be "
            "turned into a risk.",
            "Check the score, --positive and --lower-is-positive.",
        )
    assume(
        f"{quoted(model.name)} is no probability, so one logistic curve for everyone first turned "
        "it, and any threshold, into a risk. If it is a risk in percent, divide it by 100 instead."
    )
    intercept, slope = (float(f"{value:.8g}") for value in line)
    return Scale(
        intercept=intercept, slope=slope, logs=logs, above_one=bool((given > 1).mean() >= 0.25)
    )
