"""The columns of a hub's tables, by what they are for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from healthparity.regions.sources.hub_config import HubConfig
from healthparity.regions.sources.hub_strata import Strata
from healthparity.tables.labels import labels
from healthparity.tables.periods import Step
from healthparity.tables.table import Conventions, Table

# The usual names for each role in a table of forecasts. The first that a table has counts.
FORECAST_COLUMNS = {
    "model": ("model_id", "model"),
    "region": ("location", "region"),
    "origin": (
        "reference_date",
        "origin_date",
        "forecast_date",
        "nowcast_date",
        "model_projection_date",
    ),
    "date": ("target_end_date", "target_date", "date", "time_period"),
    "kind": ("output_type", "type"),
    "quantile": ("output_type_id", "quantile", "quantile_level"),
    "value": ("value", "predicted", "forecast"),
    "target": ("target", "target_variable"),
    "horizon": ("horizon", "horizon_distance"),
}
# With output_type_id, these say which sample a row belongs to.
SAMPLE_COLUMNS = ("sample", "sample_id", "run_grouping", "stochastic_run")
_OF_TIME = re.compile(r"date|week|month|year|season|round", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """What the hub and the user have said about how to read its forecasts and truth."""

    conventions: Conventions
    config: HubConfig
    strata: Strata
    # The targets to keep. None is all.
    targets: Sequence[str] = ()
    time_step: Step | None = None

    def forecast_names(self) -> dict[str, list[str]]:
        """The names that each role can go by, with those that the hub declares."""
        names = {role: list(usual) for role, usual in FORECAST_COLUMNS.items()}
        names["origin"] += self.config.round_columns
        declared = [name for name in self.config.date_columns if name not in names["origin"]]
        names["date"] = declared + names["date"]
        names["target"] = self.config.target_columns + names["target"]
        return names

    def target_columns(self, table: Table, *usual: str) -> list[str]:
        """Those that name the target. A hub can declare several, such as outcome and measure."""
        declared = self.config.target_columns
        if declared and table.has(*declared) and not table.playing("target"):
            return declared
        return [name] if (name := table.playing("target", *usual)) else []


def declared_strata(config: HubConfig) -> list[str]:
    """The hub's task columns that say neither where, when nor what."""
    roles = {name for names in FORECAST_COLUMNS.values() for name in names}
    taken = {*roles, *config.target_columns, *config.round_columns, *config.date_columns}
    return [name for name in config.task_values if name not in taken and not _OF_TIME.search(name)]


def text_of(table: Table, *columns: str) -> pl.Series:
    """The labels of these columns as text, joined by spaces. A missing value is refused."""
    texts = []
    for column in columns:
        found = labels(table, column)
        table.refuse(
            column,
            pl.Series(found.codes < 0),
            "which a hub's file must have",
            "Fill it in, or remove the row.",
        )
        texts.append(pl.Series(found.names, dtype=pl.String).gather(found.codes))
    return pl.select(pl.concat_str(texts, separator=" ")).to_series() if texts[1:] else texts[0]
