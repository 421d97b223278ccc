"""Scores every file of a hub, and decides which forecasts count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from healthparity.regions.forecasts.quantiles import Levels, levels_of
from healthparity.regions.forecasts.scoring import score
from healthparity.regions.sources.hub import Submitted, is_chosen, read_forecasts
from healthparity.regions.sources.hub_tasks import require_one_stratum
from healthparity.regions.sources.observed import Truth
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.options import Source
from healthparity.runtime.parallel import parallel_map
from healthparity.runtime.record import assume
from healthparity.tables.table import Conventions

# One model's forecasts of one thing. They are compared only with each other.
SERIES = ["model", "target", "geography"]
OTHER_TYPE = "not the model's usual output type"
ROUND = ["end", "horizon"]
Series = tuple[str, str, str]


@dataclass(frozen=True)
class Hub:
    """Forecast files, the truth to score them against, and the filters that choose among them."""

    files: Sequence[Source]
    truth: Truth
    conventions: Conventions
    targets: Sequence[str]
    where: Mapping[str, str]
    # With the Census file, a code says whether it is a state's or a county's.
    us_codes: bool
    geography: str | None

    def forecasts(self, levels: Mapping[Series, Levels] | None = None) -> pl.DataFrame:
        """A row for each forecast. `problem` is null for those that can be used."""
        done = parallel_map(partial(self._scored, levels or {}), self.files, "Scoring forecasts")
        self._check([about for _, about in done])
        scored = pl.concat([frame for frame, _ in done], rechunk=False)
        if scored.is_empty():
            raise InputError(
                "No forecast is left after --target, --where and --geography.", "Choose others."
            )
        scored = _without_copies(scored)
        usual = usual_levels(scored)
        own = {
            text: set(levels_of(text)) if text != "point" else {-1}
            for text in scored["levels"].unique()
        }
        kinds = (
            scored.filter(pl.col("problem").is_null())
            .select(*SERIES, "levels")
            .unique()
            .join(usual, on=SERIES)
        )
        lacks = [
            not own[text] >= own[wanted] for text, wanted in kinds.select("levels", "usual").rows()
        ]
        kinds = kinds.with_columns(
            lacks=pl.Series(lacks, dtype=pl.Boolean), extra=pl.col("levels") != pl.col("usual")
        )
        if levels is None and len(richer := kinds.filter(pl.col("extra") & ~pl.col("lacks"))):
            return self.forecasts(
                {
                    tuple(row[:3]): levels_of(row[3])
                    for row in richer.select(*SERIES, "usual").rows()
                }
            )
        problem = pl.coalesce(
            "problem",
            pl.when(
                pl.col("lacks") & ((pl.col("levels") == "point") | (pl.col("usual") == "point"))
            ).then(pl.lit(OTHER_TYPE, pl.Categorical)),
            pl.when("lacks").then(pl.lit("missing quantile levels", pl.Categorical)),
            pl.when(pl.col("observed").is_null()).then(pl.lit("no truth", pl.Categorical)),
        )
        marked = scored.lazy().join(
            kinds.lazy(), on=[*SERIES, "levels"], how="left", maintain_order="left"
        )
        return (
            marked.with_columns(problem=problem, levels=pl.coalesce("usual", "levels"))
            .drop("lacks", "usual")
            .collect()
        )

    def _scored(
        self, levels: Mapping[Series, Levels], source: Source
    ) -> tuple[pl.DataFrame, Submitted]:
        submitted = read_forecasts(source, self.conventions, self.targets, self.where)
        key, tasks = pl.col("key").cast(pl.String), submitted.tasks
        level = (
            pl.when(key == "us")
            .then(pl.lit("nation"))
            .when(key.str.len_bytes() <= 2)
            .then(pl.lit("state"))
            .otherwise(pl.lit("county"))
        )
        level = level if self.us_codes else pl.lit("region")
        tasks = tasks.with_columns(geography=level.cast(pl.Categorical), series=0)
        if levels:
            numbered = pl.DataFrame(
                [(*series, i + 1) for i, series in enumerate(levels)],
                {**dict.fromkeys(SERIES, pl.Categorical), "series": pl.Int32},
                orient="row",
            )
            tasks = tasks.update(numbered, on=SERIES)
        scored = score(submitted, tasks, self.truth, dict(enumerate(levels.values(), 1)))
        if self.geography:
            scored = scored.filter(geography=self.geography)
        empty = np.zeros(0)
        return scored.drop("series", "kind", "daily"), replace(
            submitted, tasks=pl.DataFrame(), task=empty.astype(int), levels=empty, values=empty
        )

    def _check(self, files: Sequence[Submitted]) -> None:
        columns = sorted({name for file in files for name in file.columns})
        for name in self.where.keys() - columns:
            raise InputError(
                f"--where names {quoted(name)}, which no forecast file has.",
                suggestion(name, columns, "columns"),
            )
        require_one_stratum(self.truth.strata.union(*(file.strata for file in files)))
        found = sorted({target for file in files for target in file.targets})
        for target in self.targets:
            if not any(is_chosen(name, [target]) for name in found):
                raise InputError(
                    f"No forecast has the target {quoted(target)}.",
                    suggestion(target, found, "targets"),
                )
        if len(unnamed := sorted(self.truth.unnamed)) > 1:
            raise InputError(
                f"The truth does not say which of the targets {listing(map(quoted, unnamed))} it "
                "is.",
                "Choose one with --target.",
            )
        if unnamed:
            assume(f"The truth names no target, and was taken to be {quoted(unnamed[0])}.")


def _without_copies(scored: pl.DataFrame) -> pl.DataFrame:
    """Of several forecasts for one task, the latest counts. Copies of that must agree."""
    task = [*SERIES, "key", *ROUND]
    # Hashes find the few candidates without holding a second copy of every key.
    hashes = scored.select(task).hash_rows()
    if hashes.n_unique() == len(hashes):
        return scored
    candidates = hashes.is_duplicated().arg_true()
    latest, same_day = pl.col("origin") == pl.col("origin").max().over(task), [*task, "origin"]
    disagree = (
        pl.struct("levels", "problem", pl.col("wis", "dispersion", "error").round_sig_figs(10))
        .n_unique()
        .over(same_day)
        > 1
    )
    problem = (
        pl.when(~latest)
        .then(pl.lit("replaced by a later forecast"))
        .when(disagree)
        .then(pl.lit("conflicting duplicates"))
        .when(pl.int_range(pl.len()).over(same_day) > 0)
        .then(pl.lit("copy of another forecast"))
        .otherwise(pl.col("problem").cast(pl.String))
    )
    problems = (
        scored["problem"]
        .cast(pl.String)
        .scatter(candidates, scored[candidates].select(problem).to_series())
    )
    return scored.with_columns(problem=problems.cast(pl.Categorical))


def usual_levels(scored: pl.DataFrame) -> pl.DataFrame:
    """The commonest set of levels in each series, or the fuller of two that are as common."""
    counts = scored.filter(pl.col("problem").is_null()).group_by(*SERIES, "levels").len()
    text = pl.col("levels").cast(pl.String)
    ranked = counts.sort("len", text.str.count_matches(" "), text)
    return ranked.group_by(SERIES).agg(usual=pl.last("levels"))
