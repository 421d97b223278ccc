"""What a hub's oracle output adds to a series: which category came true, or a season's peak."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from healthparity.regions.sources.hub_bins import ordering
from healthparity.regions.sources.hub_config import HubConfig
from healthparity.runtime.errors import listing, quoted
from healthparity.runtime.record import assume

# The outcome of a cdf that is 0 at every threshold.
BEYOND = "(beyond)"
# An oracle has these where the outcome depends on them, as a change since the origin does.
OPTIONAL = ["horizon", "origin"]
_UNIT = ["target", "key", "date", "kind", *OPTIONAL]


@dataclass(frozen=True)
class Oracle:
    """Each part has a row for each outcome: a category in `outcome`, or a number in `oracle`."""

    # The columns that a part is matched on, and its rows.
    parts: Sequence[tuple[list[str], pl.DataFrame]] = ()

    @classmethod
    def of(cls, rows: pl.DataFrame, config: HubConfig) -> "Oracle":
        """From one vintage of rows whose `kind` is pmf, cdf, or "" for a number."""
        numbers = rows.filter(kind="").select(*_UNIT, oracle="value")
        pmf = rows.filter(kind="pmf", value=1).select(*_UNIT, outcome="category")
        cdf = [_steps(part, config) for part in rows.filter(kind="cdf").partition_by("target")]
        outcomes = pl.concat([numbers, pmf, *cdf], how="diagonal").unique()
        single = pl.len().over(_UNIT) == 1
        if clashes := sorted(outcomes.filter(~single)["target"].unique()):
            assume(
                f"The oracle output gives some tasks of {listing(map(quoted, clashes))} several "
                "outcomes, as it would for several seasons. They have no truth."
            )
        outcomes = outcomes.filter(single)
        parts = []
        for given, part in outcomes.group_by(pl.col(OPTIONAL).is_not_null().name.prefix("has ")):
            unused = [name for name, has in zip(OPTIONAL, given, strict=True) if not has]
            parts.append(([name for name in _UNIT if name not in unused], part.drop(unused)))
        return cls(sorted(parts, key=lambda part: part[0]))

    @cached_property
    def targets(self) -> set[str]:
        """The folded names of those that it has outcomes of."""
        return {name for _, part in self.parts for name in part["target"].unique()}

    def is_by_origin(self, target: str) -> bool:
        """Whether a target has an outcome for each origin, and so for each season."""
        return any("origin" in on and target in part["target"] for on, part in self.parts)

    def outcomes(self, tasks: pl.DataFrame) -> pl.DataFrame:
        """The columns `oracle` and `outcome`, for tasks that have the columns of a part."""
        found = tasks.select(
            oracle=pl.repeat(None, pl.len(), dtype=pl.Float64),
            outcome=pl.repeat(None, pl.len(), dtype=pl.String),
        )
        for on, part in self.parts:
            near = part.filter(
                pl.col("date").is_in(tasks["date"].unique().implode(), nulls_equal=True)
            )
            own = tasks.join(near, on=on, how="left", nulls_equal=True, maintain_order="left")
            found = found.select(pl.col(name).fill_null(own[name]) for name in found.columns)
        return found


def _steps(rows: pl.DataFrame, config: HubConfig) -> pl.DataFrame:
    """Where each of one target's cdfs first reaches 1."""
    bins = ordering(rows["category"].unique().to_list(), config.target(rows["target"][0]))
    place = pl.col("category").replace_strict(
        {name: bins.place(name) for name in rows["category"].unique()}
    )
    first = pl.col("category").sort_by(place).filter(pl.col("value").sort_by(place) == 1).first()
    known = rows.drop_nans("value") if bins.ordered else rows.clear()
    return known.group_by(_UNIT).agg(outcome=first.fill_null(BEYOND))
