"""Every model's quantiles for one target, and what was known on each day that they were made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from healthparity.regions.cohort import Cohort
from healthparity.regions.forecasts.baseline import against, published
from healthparity.regions.forecasts.hub import Hub
from healthparity.regions.forecasts.matching import as_in_truth
from healthparity.regions.forecasts.placing import placed
from healthparity.regions.forecasts.quantiles import ONE, by_levels, tidied
from healthparity.regions.sources.hub import QUANTILE, SAMPLE, Contents, Submitted, read_forecasts
from healthparity.regions.sources.hub_targets import Target
from healthparity.regions.sources.truth import Truth
from healthparity.regions.timeline import day_numbers
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.progress import track

# A remedy learns from at most this many target dates, and needs the first number of them.
FEWEST_DATES, MOST_DATES = 3, 26
_IN_TRUTH = ["target", "key", "end", "step"]


@dataclass(frozen=True)
class Round:
    """The forecasts of one day, and the earlier ones whose truth had been published by then."""

    now: Ints
    past: Ints
    # For each of the `past`.
    truth: Floats

    def split(self, codes: Ints) -> Iterator["Round"]:
        """A round for each code that is forecast now. `codes` has one for each of the pool."""
        n = int(codes[self.now].max()) + 1
        for now, past in zip(
            places_of(codes[self.now], n), places_of(codes[self.past], n), strict=True
        ):
            if len(now):
                yield Round(self.now[now], self.past[past], self.truth[past])


def places_of(codes: Ints, n: int) -> Sequence[Ints]:
    """Where each code from 0 to `n` - 1 stands."""
    ends = np.bincount(codes, minlength=n).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends)[:n]


@dataclass(frozen=True)
class Pool:
    """The forecasts of one target and geography as they were sent in, whatever became of them.

    Attributes:
        tasks: A row for each, as it was read.
        outcomes: Its `_IN_TRUTH` columns, and the `observed` value that it is scored against.
        levels: All that any has, in millionths. They are in pairs about the median.
        values: By forecast and level, with NaN for a level that it lacks.
        groups: Its group of the first attribute.
        people: What its error is divided by.
    """

    tasks: pl.DataFrame
    outcomes: pl.DataFrame
    levels: Ints
    values: Floats
    groups: Ints
    people: Floats
    targets: Mapping[str, Target]

    def numbered(self, *columns: str) -> Ints:
        """A number for each distinct value of these columns of the tasks."""
        values = pl.struct(pl.col(columns).cast(pl.String))
        return self.tasks.select(values.rank("dense")).to_series().to_numpy().astype(np.intp) - 1

    @property
    def shares(self) -> Floats:
        """The levels, from 0 to 1."""
        return self.levels / ONE

    def rounds(self, truth: Truth) -> Iterator[Round]:
        """In order. A date that is still being forecast has no truth yet, even if it is past."""
        origins, ends = (day_numbers(self.tasks[name]) for name in ("origin", "end"))
        _, first, cell = np.unique(
            self.numbered("key", "stratum", "end"), return_index=True, return_inverse=True
        )
        for day in np.unique(origins).tolist():
            now = np.flatnonzero(origins == day)
            dates = np.unique(ends[first][ends[first] < min(day, ends[now].min())])[-MOST_DATES:]
            asked, known = np.isin(ends[first], dates), np.full(len(first), np.nan)
            known[asked] = published(self.outcomes[first[asked]], truth, day)
            past = np.flatnonzero((origins < day) & ~np.isnan(known[cell]))
            yield Round(now, past, known[cell[past]])

    def submitted(self, rows: Ints, model: pl.Expr, values: Floats) -> Submitted:
        """New quantiles for these rows' tasks, to be scored as a file's are."""
        tasks = self.tasks[rows].with_columns(
            model=model.cast(pl.Categorical), kind=pl.lit(QUANTILE, self.tasks["kind"].dtype)
        )
        task, level = np.nonzero(~np.isnan(values))
        levels, contents = self.shares[level], Contents((), (), set())
        return Submitted(tasks, task, levels, values[task, level], (), self.targets, contents)


@dataclass(frozen=True)
class _Block:
    """Some forecasts that have the same levels."""

    tasks: pl.DataFrame
    outcomes: pl.DataFrame
    levels: Ints
    values: Floats


def pools_of(
    hub: Hub, cohorts: Mapping[str, Cohort], per_person: Sequence[str], baseline: str | None
) -> Iterator[Pool]:
    """Of every model but the baseline. A forecast needs a median and an interval."""
    blocks: dict[tuple[str, str], list[_Block]] = {}
    targets: dict[str, Target] = {}
    for file in track(hub.files, "Reading quantiles", len(hub.files)):
        submitted = read_forecasts(file, hub.reading)
        targets |= submitted.targets
        for labels, block in _blocks(submitted, hub, cohorts, baseline):
            blocks.setdefault(labels, []).append(block)
    for target, geography in sorted(blocks):
        own, cohort = blocks.pop((target, geography)), cohorts[geography]
        levels = np.unique(np.concatenate([block.levels for block in own]))
        tasks = pl.concat(block.tasks for block in own)
        values, start = np.full((len(tasks), len(levels)), np.nan), 0
        for block in own:
            rows = slice(start, start := start + len(block.values))
            values[rows, np.searchsorted(levels, block.levels)] = block.values
        places = tasks["row"].to_numpy()
        yield Pool(
            tasks.drop("row"),
            pl.concat(block.outcomes for block in own),
            levels,
            values,
            cohort.groupings[0].codes[places],
            cohort.places.population[places] ** (target in per_person),
            targets,
        )


def _blocks(
    submitted: Submitted, hub: Hub, cohorts: Mapping[str, Cohort], baseline: str | None
) -> Iterator[tuple[tuple[str, str], _Block]]:
    rows, flags = tidied(submitted)
    tasks = submitted.tasks
    matched = as_in_truth(tasks, submitted, hub.truth)
    last = pl.Series(against(matched, hub.truth.series)[0])
    outcomes = matched.select(*_IN_TRUTH, observed=pl.col("oracle").fill_null(last))
    located = hub.located(tasks).with_columns(problem=pl.lit(None, pl.Categorical))
    located = placed(hub.with_strata(located), cohorts).with_row_index()
    wanted = located.filter(
        pl.col("row").is_not_null(),
        pl.col("kind") <= SAMPLE,
        pl.col("model").ne_missing(baseline),
        matched["end"].is_not_null(),
        pl.Series(~flags["conflicting"]),
        pl.col("geography") == (hub.geography or pl.col("geography")),
    )
    tasks, series = tasks.with_columns(located["row"]), np.zeros(len(tasks), dtype=int)
    parts = wanted.partition_by("target", "geography", as_dict=True)
    for number, part in enumerate(parts.values(), 1):
        series[part["index"]] = number
    for members, levels, values in by_levels(rows, series):
        paired = [ONE - level in levels for level in levels]
        if (number := series[members[0]]) and ONE // 2 in levels and sum(paired) > 1:
            own = np.array(levels)[paired], np.sort(values, axis=1)[:, paired]
            yield list(parts)[number - 1], _Block(tasks[members], outcomes[members], *own)
