"""Shift each chosen model to its target prevalence, and put them in one screening model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic import PrivateAttr
from scipy.special import expit, logit

from healthparity.parity.groups import MISSING, OVERALL
from healthparity.patients.saved import require_fixed_groups
from healthparity.patients.study.export.model import Disease, ScreeningModel
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.remedy import Remedy
from healthparity.patients.study.training.fit import Trained
from healthparity.patients.study.training.terms import Features, Linear
from healthparity.patients.thresholds.rule import Cutoffs
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError
from healthparity.stats.prevalence import Prevalence


class OwnModel(ScreeningModel):
    """A screening model around the user's own fitted estimators. It lives in memory only."""

    _remedies: Mapping[str, Remedy] = PrivateAttr()

    def to_json(self) -> str:
        """Always refuses, since JSON cannot hold the user's own estimator."""
        raise InputError(
            "Your own estimator cannot be saved as JSON.", 'Take it from .artifacts["estimator"].'
        )

    def _log_odds(self, disease: Disease, features: Features, levels: Ints) -> Floats:
        remedy = self._remedies[disease.outcome]
        values = remedy.model.log_odds(features)
        for level, model in remedy.own_models.items():
            values = np.where(levels == level, model.log_odds(features), values)
        return np.asarray(values + logit(disease.prevalence) - logit(disease.training_prevalence))


def deploy(
    chosen: Sequence[tuple[Patients, Remedy]],
    targets: Mapping[str, Prevalence],
    missing: Sequence[str],
) -> dict[str, Any]:
    """The artifacts of a study."""
    diseases = [
        _disease(training, remedy, targets.get(training.outcome)) for training, remedy in chosen
    ]
    if not chosen[0][1].model.recipe.learner.users_own:
        return {"model": ScreeningModel(diseases=diseases, missing=list(missing))}
    model = OwnModel(diseases=diseases, missing=list(missing))
    model._remedies = {training.outcome: remedy for training, remedy in chosen}
    fitted = {outcome: remedy.model.fit for outcome, remedy in model._remedies.items()}
    return {"model": model, "estimators": fitted, "estimator": next(iter(fitted.values()))}


def cutoffs_table(disease: Disease, remedy: str) -> pl.DataFrame:
    """Its rows of the table `deployment`."""
    cuts: Mapping[str, float | None] = disease.cutoffs.thresholds or {
        "all": disease.cutoffs.threshold
    }
    return pl.DataFrame(
        {
            "outcome": disease.outcome,
            "remedy": remedy,
            "attribute": disease.cutoffs.attribute or OVERALL,
            "group": group,
            "threshold": cut,
            "training_prevalence": disease.training_prevalence,
            "prevalence": disease.prevalence,
        }
        for group, cut in cuts.items()
    )


def _disease(training: Patients, remedy: Remedy, target: Prevalence | None) -> Disease:
    own, grouping = training.prevalence, training.sample.groupings[remedy.attribute]
    # The cut-offs move with the risks, so every decision stays the same.
    shift = float(logit(target.share) - logit(own)) if target else 0.0
    per_group, split = len(remedy.cuts) > 1, remedy.split
    if per_group or (split and split.spec == grouping.attribute):
        require_fixed_groups(grouping)
    cuts = np.where(np.isposinf(remedy.cuts), np.inf, expit(remedy.cuts + shift))
    return Disease(
        outcome=training.outcome,
        training_prevalence=own,
        prevalence=target.share if target else own,
        prevalence_interval=target.interval if target and target.among else None,
        cutoffs=Cutoffs.of("per-group" if per_group else "shared", grouping, cuts),
        log_odds=_linear(remedy.model, shift),
        split_by=split.spec if split else None,
        split_levels=[name for name in split.names if name != MISSING] if split else [],
        by_level={
            split.names[level]: _linear(model, shift) for level, model in remedy.own_models.items()
        }
        if split
        else {},
    )


def _linear(model: Trained, shift: float) -> Linear:
    """An estimator of the user's has no weights, but its terms still say how to read new rows."""
    own = model.recipe.learner.users_own
    return Linear(intercept=0, terms=list(model.encoding.terms)) if own else model.linear(shift)
