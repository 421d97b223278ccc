"""Scores every file of a hub, and decides which forecasts count."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from healthparity.regions.forecasts.categories import BINS
from healthparity.regions.forecasts.matching import (
    REWRITTEN,
    as_in_truth,
    require_a_known_target,
    require_a_shared_weekday,
)
from healthparity.regions.forecasts.quantiles import Levels, levels_of
from healthparity.regions.forecasts.rivals import (
    OTHER_TYPE,
    with_rivals,
    without_copies,
    without_stray_points,
)
from healthparity.regions.forecasts.scoring import score
from healthparity.regions.places import Places
from healthparity.regions.sources.hub import Contents, Submitted, read_forecasts
from healthparity.regions.sources.hub_columns import Reading
from healthparity.regions.sources.hub_files import ForecastFile
from healthparity.regions.sources.hub_strata import is_total, require_one_stratum
from healthparity.regions.sources.hub_targets import Target, is_chosen
from healthparity.regions.sources.hub_truth import HubTruth
from healthparity.regions.sources.truth import ANY_TARGET
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.parallel import parallel_map
from healthparity.runtime.record import assume
from healthparity.tables.text import folded

__all__ = ["OTHER_TYPE", "ROUND", "SERIES", "Hub", "Series", "usual_levels"]

# One model's forecasts of one thing. They are compared only with each other.
SERIES = ["model", "target", "geography"]
ROUND = ["end", "horizon"]
TOTAL = "the total of the other strata"
Series = tuple[str, str, str]
# Forecasts of a peak that were made further apart than this are for different seasons.
_SEASON_DAYS = 330


@dataclass(frozen=True)
class Hub:
    """Forecast files, the truth to score them against, and the filters that choose among them."""

    files: Sequence[ForecastFile]
    truth: HubTruth
    reading: Reading
    # They say whether a location is the nation, a state or a part of one.
    places: Places
    geography: str | None
    scale: str = "natural"
    # The key, stratum and population of each region's strata, if a table of regions has them.
    stratum_populations: pl.DataFrame | None = None
    # Forecasts that are in no file, such as a remedy's.
    made: Sequence[Submitted] = ()
    # The targets that turned out to have no date.
    _undated: set[str] = field(default_factory=set)

    @property
    def stratified_by(self) -> str | None:
        """The column of the forecasts, such as age_group, whose values are in `stratum`."""
        return self.reading.strata.compared

    def target(self, name: str) -> Target:
        """What is known of a target."""
        target = self.reading.config.target(name)
        return replace(target, seasonal=name in self._undated)

    def is_rate(self, name: str) -> bool:
        """Whether a target is a rate and not a count. Where nothing says, the user is asked."""
        target, observed = self.target(name), {folded(name), ANY_TARGET} & {*self.truth.observed}
        if target.rate is None and (observed or not self.truth.has_counts):
            unit = f", in {quoted(target.unit)}," if target.unit else ""
            raise InputError(
                f"Nothing says whether {quoted(name)}{unit} is a count or a rate, and only a "
                "count's errors are divided by population.",
                "Add --per-person for a count, or --no-per-person for a rate.",
            )
        if target.rate:
            why = f"is declared in {quoted(target.unit)}" if target.unit else "looks like a rate"
            assume(f"{quoted(name)} {why}, so its errors are not divided by population.")
        elif target.unit is None and (observed or not self.truth.has_counts):
            assume(f"{quoted(name)} looks like a count, so its errors are divided by population.")
        return bool(target.rate)

    def baseline(self, models: Collection[str]) -> str | None:
        """The hub's own baseline. Hubs declare none, but name it as in FluSight-baseline."""
        named = [model for model in sorted(models) if folded(model).endswith("baseline")]
        teams = {model: re.split("[-_]", folded(model))[0] for model in named}
        owners = self.reading.config.owners
        own = [model for model, team in teams.items() if team in owners or "hub" in team] or named
        if len(own) > 1:
            assume(f"{listing(own)} are all named as baselines. Choose one with --baseline.")
        if len(own) != 1 or len(models) == 1:
            return None
        assume(f"{own[0]} was taken to be the hub's baseline. --baseline names another.")
        return own[0]

    def forecasts(self, levels: Mapping[Series, Levels] | None = None) -> pl.DataFrame:
        """A row for each forecast. `problem` is null for those that can be used."""
        sources: list[ForecastFile | Submitted] = [*self.files, *self.made]
        done = parallel_map(partial(self._scored, levels or {}), sources, "Scoring forecasts")
        self._check([contents for _, contents in done])
        scored = pl.concat([frame for frame, _ in done], rechunk=False)
        if scored.is_empty():
            raise InputError(
                "No forecast is left after --target, --where and --geography.", "Choose others."
            )
        require_a_known_target(sorted(scored["target"].unique()), self.truth)
        if scored["observed"].null_count() == len(scored):
            require_a_shared_weekday(scored["end"].unique(), self.truth)
        scored = self.with_strata(self._with_seasons(scored))
        rivals = with_rivals(scored)
        scored = without_stray_points(scored, rivals)
        kinds = _against_usual(scored)
        richer = kinds.filter("extra", pl.col("misfit").is_null()).select(*SERIES, "usual")
        if levels is None and len(richer):
            return self.forecasts({tuple(row[:3]): levels_of(row[3]) for row in richer.rows()})
        scored = (
            scored.lazy()
            .join(kinds.lazy(), on=[*SERIES, "levels"], how="left", maintain_order="left")
            .with_columns(
                problem=pl.coalesce("problem", "misfit"), levels=pl.coalesce("usual", "levels")
            )
            .drop("misfit", "usual")
            .collect()
        )
        no_truth = _problem(pl.col("observed").is_null(), "no truth")
        return without_copies(scored, rivals).with_columns(no_truth)

    def located(self, tasks: pl.DataFrame) -> pl.DataFrame:
        """With each one's `geography`."""
        level = self.places.geography_of(pl.col("key")).cast(pl.Categorical)
        return tasks.with_columns(geography=level)

    def _scored(
        self, levels: Mapping[Series, Levels], file: ForecastFile | Submitted
    ) -> tuple[pl.DataFrame, Contents]:
        submitted = file if isinstance(file, Submitted) else read_forecasts(file, self.reading)
        tasks = self.located(submitted.tasks).with_columns(series=0)
        if levels:
            numbered = pl.DataFrame(
                [(*series, i + 1) for i, series in enumerate(levels)],
                {**dict.fromkeys(SERIES, pl.Categorical), "series": pl.Int32},
                orient="row",
            )
            tasks = tasks.update(numbered, on=SERIES)
        matched = as_in_truth(tasks, submitted, self.truth)
        scored = score(
            submitted,
            matched,
            self.truth.series,
            dict(enumerate(levels.values(), 1)),
            log=self.scale == "log",
        )
        scored = scored.with_columns(tasks.select(REWRITTEN))
        if self.geography:
            scored = scored.filter(geography=self.geography)
        return scored.drop("series", "kind", "step", "oracle", "outcome"), submitted.contents

    def _with_seasons(self, scored: pl.DataFrame) -> pl.DataFrame:
        """A forecast with no target date is filed under its origin, at horizon 0."""
        if not scored["end"].has_nulls():
            return scored
        undated, origin = pl.col("end").is_null(), pl.col("origin")
        about = scored.group_by("target").agg(
            seasonal=undated.all(), days=(origin.max() - origin.min()).dt.total_days()
        )
        self._undated.update(about.filter("seasonal")["target"])
        several = about.filter("seasonal", pl.col("days") > _SEASON_DAYS)["target"].to_list()
        several = [name for name in several if not self.truth.oracle.is_by_origin(folded(name))]
        return (
            scored.with_columns(_problem(undated & pl.col("observed").is_null(), "no truth"))
            .with_columns(
                _problem(pl.col("target").is_in(several), "several seasons with one truth")
            )
            .with_columns(
                pl.col("end").fill_null(origin),
                horizon=pl.when(undated).then(0).otherwise("horizon"),
            )
        )

    def with_strata(self, scored: pl.DataFrame) -> pl.DataFrame:
        """Each stratum is spelt one way, and a total is not compared with its own parts."""
        if self.stratified_by is None:
            return scored
        written = sorted(scored["stratum"].unique())
        spelt = {folded(name): name for name in written}
        if self.stratum_populations is not None:
            spelt |= {folded(name): name for name in self.stratum_populations["stratum"].unique()}
        stratum = pl.col("stratum").cast(pl.String).replace({s: spelt[folded(s)] for s in written})
        chosen = self.reading.strata.only.get(self.stratified_by, ())
        totals = [name for name in written if is_total(name) and folded(name) not in chosen]
        return scored.with_columns(
            _problem(pl.col("stratum").is_in(totals), TOTAL),
            stratum.cast(pl.Categorical),
        )

    def _check(self, files: Sequence[Contents]) -> None:
        self.reading.conventions.roles.require_found()
        columns = sorted({name for file in files for name in file.columns})
        for name in set(self.reading.strata.filtered).difference(columns):
            raise InputError(
                f"--where names {quoted(name)}, which no forecast file has.",
                suggestion(name, columns, "columns"),
            )
        require_one_stratum(self.truth.strata.union(*(file.strata for file in files)))
        found = sorted({target for file in files for target in file.targets})
        for target in self.reading.targets:
            if not any(is_chosen(name, [target]) for name in found):
                raise InputError(
                    f"No forecast has the target {quoted(target)}.",
                    suggestion(target, found, "targets"),
                )
        if len(unnamed := sorted(self.truth.series.unnamed)) > 1:
            raise InputError(
                f"The truth does not say which of the targets {listing(map(quoted, unnamed))} it "
                "is.",
                "Choose one with --target.",
            )
        if unnamed:
            assume(f"The truth names no target, and was taken to be {quoted(unnamed[0])}.")


def _problem(where: pl.Expr, reason: str) -> pl.Expr:
    """The column `problem`, with this reason for forecasts that have none yet."""
    return pl.coalesce("problem", pl.when(where).then(pl.lit(reason, pl.Categorical)))


def usual_levels(scored: pl.DataFrame) -> pl.DataFrame:
    """The commonest set of levels in each series, or the fuller of two that are as common."""
    counts = scored.filter(pl.col("problem").is_null()).group_by(*SERIES, "levels").len()
    text = pl.col("levels").cast(pl.String)
    ranked = counts.sort("len", text.str.count_matches("[ |]"), text)
    return ranked.group_by(SERIES).agg(usual=pl.last("levels"))


def _against_usual(scored: pl.DataFrame) -> pl.DataFrame:
    """Each series' sets of levels, and why one cannot be scored as the usual set is."""
    sound = scored.filter(pl.col("problem").is_null())
    kinds = sound.select(*SERIES, "levels").unique().join(usual_levels(sound), on=SERIES)
    misfits = [_misfit(own, usual) for own, usual in kinds.select("levels", "usual").rows()]
    return kinds.with_columns(
        misfit=pl.Series(misfits, dtype=pl.Categorical), extra=pl.col("levels") != pl.col("usual")
    )


def _misfit(own: str, usual: str) -> str | None:
    if own == usual:
        return None
    if "point" in (own, usual) or own.startswith(BINS) != usual.startswith(BINS):
        return OTHER_TYPE
    if own.startswith(BINS):
        return "not the model's usual categories"
    return None if set(levels_of(own)) >= set(levels_of(usual)) else "missing quantile levels"
