"""What an audit of forecasts judges: each model's errors, and how complete it is."""

from collections.abc import Mapping, Sequence

import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.contrasts import contrasts
from healthparity.parity.groups import BY
from healthparity.parity.measurement import Measurement, metrics_table
from healthparity.parity.verdicts import Family, gaps_table
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts import findings as words
from healthparity.regions.forecasts.doubts import off_scale, unscored, useless
from healthparity.regions.forecasts.hub import SERIES
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.forecasts.tables import by_horizon, by_period, described, forecast_tables
from healthparity.runtime.progress import track

_MOST_TOLD = 4


def forecasts_audit(
    forecasts: pl.DataFrame,
    series: Sequence[Scores],
    complete: Sequence[Measurement],
    cohorts: Mapping[str, Cohort],
    ranking: pl.DataFrame,
    *,
    baseline: str,
    period: str | None,
    adjust: Sequence[str],
    shapes: Mapping[str, object],
) -> Audit:
    """`forecasts` has every forecast, and `series` the usable ones of each model and target."""
    parts, measured, skill, overviews = [], [], [], []
    for scores in track(series, "Comparing groups", len(series)):
        for i, part in enumerate(by_horizon(scores)):
            parts.append(part)
            skill += (own := list(part.skill()))
            measured += (own := [*part.measurements(), *own])
            if not i:
                overall = {f.metric: f for one in own if one.of_everyone for f in one.figures()}
                overviews.append(words.overview(scores.series, overall, baseline))
    told = [finding for finding in overviews if finding]
    tables = forecast_tables(forecasts, series, parts, cohorts, adjust)
    if len(ranking):
        tables["ranking"] = ranking
    doubts = unscored(forecasts, series, tables["excluded"]) + off_scale(series) + useless(series)
    used = forecasts["problem"].null_count()

    def write_up(verdicts: Verdicts) -> WriteUp:
        findings = words.nearest_gaps(verdicts.counted) + words.ranking_findings(ranking)
        findings += words.accounting(tables["excluded"], tables["adjusted"], used)
        return WriteUp(
            tables,
            doubts + told[:_MOST_TOLD] + findings,
            overview=told[0].lead if len(told) == 1 else "",
            next_steps=words.next_steps(verdicts.counted),
        )

    return Audit(
        "Forecast errors by group of regions",
        [*SERIES, "period", "horizon"],
        [Family([*measured, *complete], "always")],
        words.Describer(tables.get("robustness"), contrasts(skill), baseline),
        [Analysis(write_up), *([_period_analysis(parts, period, complete)] if period else [])],
        described(series, baseline),
        next(iter(cohorts.values())).by,
        shapes,
    )


def _period_analysis(
    parts: Sequence[Scores], period: str, complete: Sequence[Measurement]
) -> Analysis:
    """The periods' gaps are a family of their own, which decides nothing."""
    measured = [m for part in parts for one in by_period(part, period) for m in one.measurements()]
    # With one period they are the audit's own gaps, and must have the same family and verdicts.
    alone = len({one.keys["period"] for one in measured}) == 1
    family = Family([*measured, *complete] if alone else measured)

    def write_up(verdicts: Verdicts) -> WriteUp:
        gaps = [gap for gap in verdicts.of[family] if "period" in gap.keys]
        in_levels = [one for one in measured if BY in one.keys]
        tables = {
            "period_gaps": gaps_table(gaps),
            "period_metrics": metrics_table(in_levels or measured),
        }
        return WriteUp({name: table for name, table in tables.items() if len(table)})

    return Analysis(write_up, [family])
