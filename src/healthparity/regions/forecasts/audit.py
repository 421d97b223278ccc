"""What an audit of forecasts judges: each model's errors, its coverage, and how complete it is."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from healthparity.parity.audit import Analysis, Audit, Verdicts, WriteUp
from healthparity.parity.groups import BY
from healthparity.parity.measurement import Measurement, metrics_table
from healthparity.parity.verdicts import Family, gaps_table
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts import caveats, doubts, findings
from healthparity.regions.forecasts.coverage import with_coverage_judged
from healthparity.regions.forecasts.describer import Describer
from healthparity.regions.forecasts.headline import headline
from healthparity.regions.forecasts.hub import SERIES, Series
from healthparity.regions.forecasts.measures import Scores
from healthparity.regions.forecasts.remedies.advice import advice
from healthparity.regions.forecasts.remedies.make import Remedies
from healthparity.regions.forecasts.strata import against_baseline
from healthparity.regions.forecasts.tables import by_horizon, by_period, described, forecast_tables
from healthparity.regions.forecasts.worst import Figures, Worst, worst_of
from healthparity.runtime.progress import track


def forecasts_audit(
    forecasts: pl.DataFrame,
    series: Sequence[Scores],
    complete: Sequence[Measurement],
    cohorts: Mapping[str, Cohort],
    rank: Callable[[Mapping[Series, Worst]], pl.DataFrame],
    absurd: pl.DataFrame,
    *,
    margin: float,
    remedies: Remedies,
    period: str | None,
    adjust: Sequence[str],
    shapes: Mapping[str, object],
) -> Audit:
    """`forecasts` has every forecast, and `series` the usable ones of each model and target.

    A remedy's models are measured as the others are. Their gaps are a family of their own, so that
    trying one changes no other verdict, nor the decision.
    """
    horizons = [by_horizon(scores) for scores in series]
    measured, pooled = [], {}
    for whole, *each in track(horizons, "Comparing groups", len(series)):
        pooled[whole.series] = _of_all_horizons(whole)
        measured += [*pooled[whole.series], *(m for part in each for m in _of_one_horizon(part))]
    figures = Figures(measured)
    tried = [one for one in (*measured, *complete) if one.keys["model"] in remedies.models]
    judged = [one for one in (*measured, *complete) if one.keys["model"] not in remedies.models]
    sent = [whole for whole, *_ in horizons if whole.series[0] not in remedies.models]
    worst = {s.series: found for s in sent if (found := worst_of(s, pooled[s.series], figures))}
    ranking = rank(worst)

    parts = [part for own in horizons for part in own]
    tables = forecast_tables(forecasts, series, parts, cohorts, adjust)
    tables |= {name: t for name, t in (("ranking", ranking), ("absurd", absurd)) if len(t)}

    def as_sent(table: pl.DataFrame) -> pl.DataFrame:
        if not (remedies.models and len(table)):
            return table
        return table.filter(~pl.col("model").is_in(remedies.models))

    doubted = [
        *doubts.absurd_forecasts(as_sent(absurd)),
        *doubts.unscored(forecasts, sent, as_sent(tables["excluded"])),
        *doubts.off_scale(sent),
        *doubts.useless(sent),
        *doubts.strata_without_baseline(sent),
        *caveats.unplaced(forecasts),
    ]
    overall = [findings.Overall.of(whole, pooled[whole.series]) for whole in sent]
    advised = advice(series, remedies, margin)
    used = forecasts["problem"].null_count()

    def write_up(verdicts: Verdicts) -> WriteUp:
        gaps = verdicts.counted
        too_sure = findings.too_sure(overall, gaps, margin)
        poor = [*caveats.often_ruled_out(forecasts, overall), *caveats.worse_than_baseline(overall)]
        opening, told = headline(
            overall, ranking, worst, gaps, doubted, poor, [*too_sure, *advised.leading]
        )
        return WriteUp(
            tables,
            [
                *doubted,
                *too_sure,
                *poor,
                *caveats.in_few_regions(worst),
                *told,
                *findings.overviews(overall),
                *findings.nearest_gaps(gaps, series[0].everywhere.stratum),
                *findings.accounting(tables["excluded"], tables["adjusted"], used),
            ],
            caveats=[finding.lead for finding in (*too_sure, *poor[:1])],
            headline=opening,
            next_steps=findings.next_steps(gaps, series[0].everywhere),
        )

    stratum = series[0].everywhere.stratum
    return Audit(
        f"Forecast errors by {stratum or 'group of regions'}",
        [*SERIES, "period", "horizon"],
        [Family(judged, "always"), *([Family(tried)] if tried else [])],
        Describer(parts, figures, tables.get("robustness")),
        [
            Analysis(write_up),
            Analysis.untested(advised),
            *([_period_analysis(horizons, period, complete)] if period else []),
        ],
        described(series),
        next(iter(cohorts.values())).by,
        shapes,
    )


def _of_one_horizon(scores: Scores) -> list[Measurement]:
    return [*scores.measurements(), *scores.skill()]


def _of_all_horizons(scores: Scores) -> list[Measurement]:
    """Coverage and strata are judged only here, as each takes all the data that there is."""
    measured = with_coverage_judged(scores, list(scores.measurements()))
    return [*against_baseline(scores), *measured, *scores.skill()]


def _period_analysis(
    horizons: Sequence[Sequence[Scores]], period: str, complete: Sequence[Measurement]
) -> Analysis:
    """The periods' gaps are a family of their own, which decides nothing."""
    measured = []
    for whole, *each in horizons:
        measured += [m for one in by_period(whole, period) for m in _of_all_horizons(one)]
        parts = (one for part in each for one in by_period(part, period))
        measured += [m for one in parts for m in _of_one_horizon(one)]
    # With one period they are the audit's own gaps, and must have the same family and verdicts.
    alone = len({one.keys["period"] for one in measured}) == 1
    family = Family([*measured, *complete] if alone else measured)

    def write_up(verdicts: Verdicts) -> WriteUp:
        gaps = [g for g in verdicts.of[family] if "period" in g.keys and not g.against_ideal]
        in_levels = [one for one in measured if BY in one.keys]
        tables = {
            "period_gaps": gaps_table(gaps),
            "period_metrics": metrics_table(in_levels or measured),
        }
        return WriteUp({name: table for name, table in tables.items() if len(table)})

    return Analysis(write_up, [family])
