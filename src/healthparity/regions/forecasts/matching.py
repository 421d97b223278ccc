"""Finds where the truth keeps what each forecast is about."""

import re
from collections.abc import Sequence

import polars as pl

from healthparity.regions.sources.hub import CDF, PMF, Submitted
from healthparity.regions.sources.hub_bins import is_numeric
from healthparity.regions.sources.hub_dates import ASK_FOR_STEP
from healthparity.regions.sources.hub_strata import keys_within
from healthparity.regions.sources.hub_targets import DAILY, Target
from healthparity.regions.sources.hub_truth import HubTruth
from healthparity.regions.sources.truth import ANY_TARGET, is_running
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.tables.text import folded

# The columns of a task that `as_in_truth` rewrites.
REWRITTEN = ["target", "key", "end"]
_COVID_TARGET = re.compile(r"(?:wk |day )?(inc|cum) (?:covid )?(case|death|hosp)s?")


def as_in_truth(tasks: pl.DataFrame, submitted: Submitted, truth: HubTruth) -> pl.DataFrame:
    """The tasks under the truth's own names and keys, with the oracle's outcome for each.

    A task has no `end` if no series of numbers can be its truth.
    """
    if truth.stratified:
        tasks = tasks.with_columns(
            key=keys_within(tasks["key"], tasks["stratum"]).cast(pl.Categorical)
        )
    tasks = tasks.hstack(truth.oracle.outcomes(_as_in_oracle(tasks, truth)))
    names, dated = {}, []
    for name, step in (
        tasks.filter(pl.col("end").is_not_null()).select("target", "step").unique().rows()
    ):
        target = submitted.targets[name]
        names[name] = _series_name(name, truth)
        if _is_of_numbers(target, submitted) and _has_series(target, names[name], step, truth):
            dated.append(name)
    tasks = tasks.with_columns(end=pl.when(pl.col("target").is_in(dated)).then("end"))
    if renamed := {name: own for name, own in names.items() if own != folded(name)}:
        tasks = tasks.with_columns(
            pl.col("target").cast(pl.String).replace(renamed).cast(pl.Categorical)
        )
    return tasks


def _as_in_oracle(tasks: pl.DataFrame, truth: HubTruth) -> pl.DataFrame:
    if not truth.oracle.parts:
        return tasks
    names = {name: folded(name) for name in tasks["target"].unique()}
    if truth.oracle.targets == {ANY_TARGET}:
        truth.series.unnamed.update(names.values())
        names = dict.fromkeys(names, ANY_TARGET)
    return tasks.select(
        pl.col("target").cast(pl.String).replace(names),
        pl.col("key").cast(pl.String),
        "horizon",
        "origin",
        date="end",
        kind=pl.col("kind").replace_strict({CDF: "cdf", PMF: "pmf"}, default=""),
    )


def _series_name(target: str, truth: HubTruth) -> str:
    """The COVID-19 Forecast Hub has one file of daily truth for its daily and weekly targets."""
    name = folded(target)
    if name not in truth.observed and (found := _COVID_TARGET.fullmatch(name.removesuffix(DAILY))):
        short = f"{found[1]} {found[2]}"
        return short if short in truth.observed and short not in truth.standard else name
    return name


def _is_of_numbers(target: Target, submitted: Submitted) -> bool:
    """Whether a forecast of it can be set against a number, as one of named categories cannot."""
    if not submitted.categories:
        return True
    own = (submitted.tasks["target"] == target.name).to_numpy()
    if not submitted.tasks["kind"].filter(own).is_in([CDF, PMF]).all():
        return True
    codes = pl.Series(submitted.levels[(submitted.task >= 0) & own[submitted.task]]).unique()
    return all(is_numeric(submitted.categories[int(code)]) for code in codes)


def _has_series(target: Target, name: str, step: str | None, truth: HubTruth) -> bool:
    """Asks where daily truth could be meant for one day or for a sum of days."""
    name = name if name in truth.observed else ANY_TARGET
    observed = name in truth.observed
    if not observed and (target.rate or not truth.has_counts):
        return False
    if not (name in truth.daily if observed else truth.series.counts_step == "day"):
        return True
    if step is None and (not observed or name in truth.summed):
        raise InputError(
            f"The truth is daily, and nothing says whether {quoted(target.name)} is for a day, a "
            "week or a month.",
            ASK_FOR_STEP,
        )
    if not observed or step in (None, "day") or is_running(folded(target.name)):
        return True
    if name in truth.summed and target.rate:
        raise InputError(
            f"{quoted(target.name)} is a rate, so daily values cannot be added up to a {step}.",
            f"Give truth for each {step}, or leave out --counts-are.",
        )
    if name in truth.standard and name not in truth.summed:
        assume(
            f"The target data have {quoted(target.name)} for every day, and each value was taken "
            f"to cover the {step} up to it. To add up days instead, give --counts-are daily."
        )
    elif name not in truth.summed:
        raise InputError(
            f"The truth has a value for every day, and {quoted(target.name)} is for a {step}.",
            f"To add up days, give --counts-are daily. If each value covers a {step} already, "
            'name its column "observation".',
        )
    return True


def require_a_known_target(targets: Sequence[str], truth: HubTruth) -> None:
    """Refuse forecasts whose targets the truth knows by other names, or not at all."""
    known = {*truth.observed, *truth.oracle.targets}
    wanted = {ANY_TARGET, *(_series_name(name, truth) for name in targets)}
    if known and not truth.has_counts and known.isdisjoint(wanted):
        raise InputError(
            f"The forecasts are of {listing(map(quoted, targets))}, and the truth is of "
            f"{listing(map(quoted, sorted(known)))}.",
            "Give --truth that has these targets, by the same names.",
        )


def require_a_shared_weekday(ends: pl.Series, truth: HubTruth) -> None:
    """For forecasts that found no truth. Weeks dated by their first day are the usual cause."""
    own, theirs = (days.drop_nulls().dt.to_string("%A").unique() for days in (ends, truth.dates))
    if len(own) == len(theirs) == 1 and own[0] != theirs[0]:
        raise InputError(
            f"The forecasts are for {own[0]}s, such as {ends.min()!s}, and the truth is dated on "
            f"{theirs[0]}s, such as {truth.dates.max()!s}.",
            "Date each week by its last day in both.",
        )
