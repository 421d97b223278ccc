"""`--remedy`: the forecasts that are added to a hub."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.hub import Hub
from healthparity.regions.forecasts.remedies.conformal import SUFFIX, conformal
from healthparity.regions.forecasts.remedies.ensemble import NAME, ensemble
from healthparity.regions.forecasts.remedies.pool import pools_of
from healthparity.runtime.errors import InputError, quoted
from healthparity.runtime.record import assume

CONFORMAL, ENSEMBLE = "conformal", "ensemble"


@dataclass(frozen=True)
class Remedies:
    """Those that were asked for, and the names of the models that they made."""

    tried: Sequence[str] = ()
    models: Sequence[str] = ()


def with_remedies(
    hub: Hub,
    remedies: Sequence[str],
    cohorts: Mapping[str, Cohort],
    per_person: Sequence[str],
    baseline: str | None,
) -> tuple[Hub, Remedies]:
    """The hub with the models that these remedies make."""
    truth, made = hub.truth.series, []
    for pool in pools_of(hub, cohorts, per_person, baseline):
        models = sorted(pool.tasks["model"].unique())
        for name in (name for name in models if name == NAME or name.endswith(SUFFIX)):
            raise InputError(
                f"A model is named {quoted(name)}, as a remedy would be.", "Rename it."
            )
        if CONFORMAL in remedies:
            made.append(conformal(pool, truth))
        if ENSEMBLE in remedies and len(models) > 1:
            made.append(ensemble(pool, truth, log=hub.scale == "log"))
        if not truth.has_vintages(pool.outcomes["target"][0]):
            assume(
                "The truth has no vintages, so a remedy takes each value as known, in its final "
                "form, once its period is over. Late or revised reports would make it do worse."
            )
    tried, made = bool(made), [one for one in made if len(one.tasks)]
    names = {name for one in made for name in one.tasks["model"].unique()}
    if not tried or (ENSEMBLE in remedies and NAME not in names):
        remedy, needs = CONFORMAL, "a model with quantiles or samples of a dated target"
        if ENSEMBLE in remedies:
            remedy, needs = ENSEMBLE, "two models with quantiles or samples for the same dates"
        raise InputError(
            f"--remedy {remedy} needs {needs}, besides the baseline.",
            f"Give a hub's folder that has them, or do without the {remedy} remedy.",
        )
    return replace(hub, made=made), Remedies(remedies, sorted(names))
