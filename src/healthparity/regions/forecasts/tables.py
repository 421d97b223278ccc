"""The tables of a forecast audit, from its scored forecasts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from healthparity.parity.measurement import labelled
from healthparity.parity.wording.rounding import plural
from healthparity.parity.wording.vocabulary import unit_text
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.accounting import adjusted_table, excluded_table
from healthparity.regions.forecasts.by_date import by_date
from healthparity.regions.forecasts.measures import IN_TARGET_UNITS, Scores
from healthparity.regions.forecasts.scoring import OF_CATEGORIES, SCORES
from healthparity.regions.panel import allowance
from healthparity.regions.robustness import robustness
from healthparity.regions.share_regression import share_regression
from healthparity.runtime.errors import listing
from healthparity.runtime.record import assume

_PERIODS = {"month": "%Y-%m", "quarter": "%Y Q%q", "year": "%Y"}
_MOST_LISTED, _MOST_CHECKED = 1_000_000, 60


def by_horizon(scores: Scores) -> list[Scores]:
    """All the horizons together, and then each. One horizon is all of them, and comes once."""
    horizons = list(scores.within("horizon"))
    return [scores, *horizons] if len(horizons) > 1 else horizons


def by_period(scores: Scores, period: str) -> Iterator[Scores]:
    """The forecasts for each month, quarter or year."""
    dated = scores.forecasts.with_columns(period=pl.col("end").dt.to_string(_PERIODS[period]))
    return replace(scores, forecasts=dated).within("period")


def forecast_tables(
    forecasts: pl.DataFrame,
    series: Sequence[Scores],
    parts: Sequence[Scores],
    cohorts: Mapping[str, Cohort],
    adjust: Sequence[str],
) -> dict[str, pl.DataFrame]:
    """Those that need no verdict. `parts` are the series `by_horizon`."""
    quantities = [part.quantity() for part in parts]
    losses = [part.losses() for part in parts if part.keys["horizon"] is not None]
    # These checks take each row as a region of its own, which a stratum is not.
    of_regions = not series[0].everywhere.stratum
    if len(quantities) > _MOST_CHECKED and of_regions:
        assume("With so many models, the table of robustness is over all horizons together only.")
        quantities = [scores.quantity() for scores in series]
    overall = ((s.labels, s.regions.cohort.places, s.regional_loss()) for s in series)
    means, ratios = zip(*map(by_date, series), strict=True)
    tables = {
        "over_time": pl.concat(means),
        "ratios_over_time": pl.concat(ratios),
        "losses": pl.concat(losses),
        "robustness": robustness(quantities if of_regions else []),
        "regression": share_regression(overall if of_regions else [], adjust),
        "regions": pl.concat(
            (
                labelled(c.table(), geography=g)
                for g, c in cohorts.items()
                if g in {s.keys["geography"] for s in series}
            ),
            how="diagonal",
        ),
        "scores": _each_forecast(series),
    }
    tables = {name: table for name, table in tables.items() if len(table)}
    return tables | {
        "excluded": excluded_table(forecasts, cohorts),
        "adjusted": adjusted_table(forecasts, series, cohorts),
    }


def _each_forecast(series: Sequence[Scores]) -> pl.DataFrame:
    if sum(len(scores.forecasts) for scores in series) > _MOST_LISTED:
        assume(
            f"There are over {_MOST_LISTED:,} forecasts, so the table of their single scores "
            "is left out."
        )
        return pl.DataFrame()
    binned = any(scores.loss not in IN_TARGET_UNITS for scores in series)
    return pl.concat(
        labelled(
            scores.forecasts.select(
                *scores.everywhere.identities()[scores.forecasts["row"]],
                "origin",
                pl.col("end").alias("target_end_date"),
                "horizon",
                "observed",
                *(name for name in SCORES if binned or name not in OF_CATEGORIES),
            ),
            **scores.labels,
        )
        for scores in series
    )


def described(series: Sequence[Scores]) -> dict[str, str]:
    """Facts for the report."""
    ends = pl.concat(scores.forecasts["end"].unique() for scores in series)
    scales = {s.series[1]: f" (errors {unit_text(s.unit)})" if s.unit else "" for s in series}
    baselines = dict.fromkeys(s.baseline for s in series if s.baseline and len(s.paired))
    largest = max(series, key=lambda scores: len(scores.forecasts))
    return {
        "Models": listing(dict.fromkeys(scores.keys["model"] for scores in series)),
        "Targets": listing(target + scale for target, scale in scales.items()),
        "Forecasts": f"{sum(len(scores.forecasts) for scores in series):,} used, for "
        f"{ends.min()!s} to {ends.max()!s}",
        "Baseline": listing(baselines) or "none",
        "Units compared": "rounds" if largest.everywhere.by_round else "regions",
        "Intervals allow for": _allowance(largest),
    }


def _allowance(scores: Scores) -> str:
    if scores.everywhere.by_round:
        return f"{plural(len(scores.units.runs), 'run')} of rounds, taken as independent"
    return allowance(scores.periods, scores.regions.cohort.places.states)
