"""From a hub's scored forecasts to an audit: place them in groups, measure them and rank them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from healthparity.parity.audit import Audit, Standard
from healthparity.parity.measurement import PER_PERSON
from healthparity.regions.forecasts.absurd import without_absurd
from healthparity.regions.forecasts.audit import forecasts_audit
from healthparity.regions.forecasts.hub import Hub
from healthparity.regions.forecasts.measures import ON_LOG_SCALE
from healthparity.regions.forecasts.placing import cohorts_for, placed, without_implausible
from healthparity.regions.forecasts.ranking import ranking
from healthparity.regions.forecasts.remedies.make import Remedies, with_remedies
from healthparity.regions.forecasts.series import Baseline, series_of
from healthparity.regions.forecasts.strata import Strata
from healthparity.regions.skill import require_floors_per_person
from healthparity.regions.sources.places import RegionTables
from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.record import assume


@dataclass(frozen=True)
class Asked:
    """The comparisons that the user asked for."""

    groups: Sequence[str]
    references: Sequence[str]
    by: str | None
    adjust: Sequence[str]
    baseline: str | None
    per_person: bool | None
    period: str | None
    scale: str
    remedies: Sequence[str]


def evaluate(
    hub: Hub, places: RegionTables, asked: Asked, standard: Standard, shapes: Mapping[str, object]
) -> Audit:
    """Score the hub, and compare each model's scores between groups."""
    scored = hub.forecasts()
    strata = Strata(hub.stratified_by, hub.stratum_populations) if hub.stratified_by else None
    cohorts = cohorts_for(scored, places, asked.groups, asked.references, asked.by, strata)
    scored = placed(scored, cohorts)
    units, baseline = _units(hub, scored, asked, strata), _baseline(hub, scored, asked.baseline)
    if per_person := [target for target, unit in units.items() if unit == PER_PERSON]:
        require_floors_per_person(standard.floors, "With --no-per-person, errors are in cases.")
    submitted, remedies = hub, Remedies()
    if asked.remedies:
        hub, remedies = with_remedies(hub, asked.remedies, cohorts, per_person, baseline.model)
        scored = placed(hub.forecasts(), cohorts)
    scored = without_implausible(scored, cohorts, per_person)
    absurd = pl.DataFrame()
    if hub.scale != "log":  # There, no one forecast can outweigh the rest.
        scored, absurd = without_absurd(scored, cohorts, units)
    series, complete = series_of(scored, cohorts, units, baseline)
    ranked = [scores for scores in series if scores.series[0] not in remedies.models]
    rank = partial(
        ranking, ranked, lambda levels: placed(submitted.forecasts(levels), cohorts), baseline
    )
    return forecasts_audit(
        scored,
        series,
        complete,
        cohorts,
        rank,
        absurd,
        margin=standard.margins.difference,
        remedies=remedies,
        period=asked.period,
        adjust=asked.adjust,
        # A map has one colour for a region, and a region has several strata.
        shapes={} if strata else shapes,
    )


def _units(
    hub: Hub, scored: pl.DataFrame, asked: Asked, strata: Strata | None
) -> dict[str, str | None]:
    """What the errors are in, for each target that is forecast as a number."""
    numeric = pl.col("wis").is_not_null() | pl.col("error").is_not_null()
    usable = scored.lazy().filter(pl.col("problem").is_null(), numeric)
    targets = sorted(usable.select("target").unique().collect()["target"])
    if hub.scale == "log":
        if asked.per_person:
            raise InputError(
                "An error on the log scale is relative to the count, so it is not per person.",
                "Leave out --per-person, or --scale log.",
            )
        largest = usable.group_by("target").agg(pl.max("observed")).collect()
        for target in sorted(largest.filter(pl.col("observed") < 1)["target"]):
            assume(f"{quoted(target)} is always under 1, where log(1 + x) is nearly x itself.")
        return dict.fromkeys(targets, ON_LOG_SCALE)
    if strata and strata.populations is None:
        if asked.per_person:
            raise InputError(
                f"--per-person needs the population of each {strata.column}.",
                f"Give --regions a row for each region and {strata.column}.",
            )
        assume(f"No population is given by {strata.column}, so errors are not per person.")
        return dict.fromkeys(targets)
    if asked.per_person is not None:
        return dict.fromkeys(targets, PER_PERSON if asked.per_person else None)
    return {target: None if hub.is_rate(target) else PER_PERSON for target in targets}


def _baseline(hub: Hub, scored: pl.DataFrame, named: str | None) -> Baseline:
    models = sorted(scored["model"].filter(scored["row"].is_not_null()).unique())
    built_in = f"a {hub.truth.series.baseline} forecast"
    if named in ("persistence", "seasonal") and named not in models:
        return Baseline(None, built_in)
    if named is not None and named not in models:
        raise InputError(
            f"There is no model {quoted(named)} to be the baseline.",
            suggestion(named, models, "models"),
        )
    return Baseline(named or hub.baseline(models), built_in)
