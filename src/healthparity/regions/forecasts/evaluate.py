"""From a hub's scored forecasts to an audit: place them in groups, measure them and rank them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from healthparity.parity.audit import Audit, Standard
from healthparity.regions.forecasts.accounting import cohorts_for, placed
from healthparity.regions.forecasts.audit import forecasts_audit
from healthparity.regions.forecasts.hub import Hub
from healthparity.regions.forecasts.ranking import ranking
from healthparity.regions.forecasts.tables import series_of
from healthparity.regions.skill import require_floors_per_person
from healthparity.regions.sources.places import RegionTables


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


def evaluate(
    hub: Hub, places: RegionTables, asked: Asked, standard: Standard, shapes: Mapping[str, object]
) -> Audit:
    """Score the hub, and compare each model's scores between groups."""
    scored = hub.forecasts()
    geographies = set(scored["geography"].unique())
    cohorts = cohorts_for(geographies, places, asked.groups, asked.references, asked.by)
    scored = placed(scored, cohorts)
    series, complete = series_of(scored, cohorts, asked.per_person, asked.baseline, hub.is_rate)
    if any(scores.per_person for scores in series):
        require_floors_per_person(standard.floors, "With --no-per-person, errors are in cases.")
    return forecasts_audit(
        scored,
        series,
        complete,
        cohorts,
        ranking(series, lambda levels: placed(hub.forecasts(levels), cohorts)),
        baseline=asked.baseline or "a persistence forecast",
        period=asked.period,
        adjust=asked.adjust,
        shapes=shapes,
    )
