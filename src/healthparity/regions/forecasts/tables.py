"""The tables of a forecast audit, from its scored forecasts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from healthparity.parity.exclusions import reasons_text
from healthparity.parity.groups import Keys
from healthparity.parity.measurement import Measurement, labelled
from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.accounting import adjusted_table, excluded_table
from healthparity.regions.forecasts.hub import ROUND, SERIES
from healthparity.regions.forecasts.measures import Scores, completeness, with_baseline
from healthparity.regions.forecasts.scoring import SCORES
from healthparity.regions.robustness import robustness
from healthparity.regions.share_regression import share_regression
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.record import assume

_PERIODS = {"month": "%Y-%m", "quarter": "%Y Q%q", "year": "%Y"}
_MOST_LISTED, _MOST_CHECKED = 1_000_000, 60


def series_of(
    forecasts: pl.DataFrame,
    cohorts: Mapping[str, Cohort],
    per_person: bool | None,
    baseline: str | None,
    is_rate: Callable[[str], bool],
) -> tuple[list[Scores], list[Measurement]]:
    """Each series' usable forecasts, and how complete each series is."""
    parts = (
        forecasts.lazy()
        .drop_nulls("row")
        .select(*SERIES, "row", *ROUND, "origin", "observed", "levels", "problem", *SCORES)
        .collect()
    )
    by_series = dict(sorted(parts.partition_by(SERIES, as_dict=True, include_key=False).items()))
    models = sorted({model for model, _, _ in by_series})
    if baseline is not None and baseline not in models:
        raise InputError(
            f"There is no model {quoted(baseline)} to be the baseline.",
            suggestion(baseline, models, "models"),
        )
    series = []
    complete: list[Measurement] = []
    for labels, part in by_series.items():
        (_, target, geography) = labels
        keys: Keys = {**dict(zip(SERIES, labels, strict=True)), "horizon": None}
        complete += completeness(keys, part, cohorts[geography])
        if len(used := _usable(part)):
            theirs = (
                None
                if baseline is None
                else _usable(by_series.get((baseline, target, geography), part.clear()))
            )
            scaled = not is_rate(target) if per_person is None else per_person
            loss = "mae" if used["levels"][0] == "point" else "wis"
            series.append(
                Scores(keys, with_baseline(used, theirs), cohorts[geography], scaled, loss)
            )
    if not series:
        raise InputError(
            f"No forecast can be scored: {reasons_text(excluded_table(forecasts, cohorts))}.",
            "Mend the forecasts, or check that --truth covers the forecasts' dates and targets, "
            "and --regions their locations.",
        )
    return series, complete


def _usable(forecasts: pl.DataFrame) -> pl.DataFrame:
    # In one order, so that sums do not depend on the order of files or rows.
    return forecasts.filter(pl.col("problem").is_null()).sort("row", *ROUND)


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
    if len(quantities) > _MOST_CHECKED:
        assume("With so many models, robustness is checked over all horizons together only.")
        quantities = [scores.quantity() for scores in series]
    overall = ((s.labels, s.cohort.places, s.scaled(s.loss)) for s in series)
    tables = {
        "over_time": pl.concat(map(_over_time, series)),
        "losses": pl.concat(losses),
        "robustness": robustness(quantities),
        "regression": share_regression(overall, adjust),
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
        "adjusted": adjusted_table(forecasts, cohorts),
    }


def _over_time(scores: Scores) -> pl.DataFrame:
    """Each group's mean loss by target date."""
    cohort = scores.everywhere
    loss = pl.col("wis") if scores.loss == "wis" else pl.col("error").abs()
    regions = scores.forecasts.group_by("row", "end", maintain_order=True).agg(loss=loss.mean())
    rows = regions["row"].to_numpy()
    regions = regions.with_columns(
        pl.col("loss") / cohort.places.population[rows] ** scores.per_person
    )
    frames = (
        labelled(
            regions.group_by(group=pl.Series(g.names).gather(g.codes[rows]), date="end")
            .agg(n=pl.len(), loss=pl.mean("loss").round_sig_figs(12))
            .sort("group", "date"),
            attribute=g.attribute,
        )
        for g in cohort.groupings
    )
    return labelled(pl.concat(frames), **scores.labels)


def _each_forecast(series: Sequence[Scores]) -> pl.DataFrame:
    if sum(len(scores.forecasts) for scores in series) > _MOST_LISTED:
        assume(
            f"There are over {_MOST_LISTED:,} forecasts, so the table of their single scores "
            "is left out."
        )
        return pl.DataFrame()
    return pl.concat(
        labelled(
            scores.forecasts.select(
                scores.everywhere.places.labels["region"].gather(scores.forecasts["row"]),
                "origin",
                pl.col("end").alias("target_end_date"),
                "horizon",
                "observed",
                *SCORES,
            ),
            **scores.labels,
        )
        for scores in series
    )


def described(series: Sequence[Scores], baseline: str) -> dict[str, str]:
    """Facts for the report."""
    ends = pl.concat(scores.forecasts["end"].unique() for scores in series)
    scales = {one.series[1]: " (per person)" if one.per_person else "" for one in series}
    return {
        "Models": listing(dict.fromkeys(scores.keys["model"] for scores in series)),
        "Targets": listing(target + scale for target, scale in scales.items()),
        "Forecasts": f"{sum(len(scores.forecasts) for scores in series):,} used, for "
        f"{ends.min()!s} to {ends.max()!s}",
        "Baseline": baseline,
    }
