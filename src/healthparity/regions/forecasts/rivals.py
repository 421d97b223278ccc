"""Where a model has several forecasts for one task, decides which of them counts."""

import polars as pl

TASK = ["model", "target", "geography", "key", "stratum", "end", "horizon"]
OTHER_TYPE = "not the model's usual output type"


def with_rivals(scored: pl.DataFrame) -> pl.Series:
    """The rows that may share their task with another."""
    # Hashes find the few candidates without holding a second copy of every key.
    hashes = scored.select(TASK).hash_rows()
    if hashes.n_unique() == len(hashes):
        return pl.Series(dtype=pl.UInt32)
    return hashes.is_duplicated().arg_true()


def without_stray_points(scored: pl.DataFrame, rivals: pl.Series) -> pl.DataFrame:
    """A median or a mean gives way to a distribution, whichever was made later."""
    point, sound = pl.col("levels") == "point", pl.col("problem").is_null()
    stray = point & sound & (~point & sound).any().over(TASK)
    return _marked(
        scored, rivals, pl.when(stray).then(pl.lit("point forecast beside a fuller one"))
    )


def without_copies(scored: pl.DataFrame, rivals: pl.Series) -> pl.DataFrame:
    """Of the sound forecasts for a task, the latest counts. Copies of that must agree."""
    sound = pl.col("problem").is_null() | (pl.col("problem") == OTHER_TYPE)
    alike, same_day = [*TASK, sound], [*TASK, sound, "origin"]
    latest = pl.col("origin") == pl.col("origin").max().over(alike)
    scores = pl.struct("levels", pl.selectors.by_dtype(pl.Float64).round_sig_figs(10))
    problem = (
        pl.when(~sound)
        .then(None)
        .when(~latest)
        .then(pl.lit("replaced by a later forecast"))
        .when(scores.n_unique().over(same_day) > 1)
        .then(pl.lit("conflicting duplicates"))
        .when(pl.int_range(pl.len()).over(same_day) > 0)
        .then(pl.lit("copy of another forecast"))
    )
    return _marked(scored, rivals, problem)


def _marked(scored: pl.DataFrame, rows: pl.Series, problem: pl.Expr) -> pl.DataFrame:
    if rows.is_empty():
        return scored
    found = scored[rows].select(problem.fill_null(pl.col("problem").cast(pl.String))).to_series()
    problems = scored["problem"].cast(pl.String).scatter(rows, found)
    return scored.with_columns(problem=problems.cast(pl.Categorical))
