"""Measure by simulation how often each audit's verdicts are wrong, and print Markdown tables.

    python scripts/validity.py [--runs N] [--jobs N] [--only TEXT]

Every true gap is known exactly, by construction. Each run is seeded by its scenario's name and its
number, so no figure depends on --jobs or --only.
"""

import argparse
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import polars as pl
from scenarios import (
    alerts,
    classes,
    classifiers,
    monitoring,
    pooling,
    reclassification,
    regions,
    regression,
    survival,
)
from scenarios.scenario import Gap, Scenario

import healthparity as hp

# Power needs less precision than an error rate does.
MOST_POWER_RUNS = 200
SCENARIOS = {
    scenario.name: scenario
    for kind in (classifiers, survival, regression, classes, alerts, pooling, regions)
    for scenario in kind.scenarios()
}


TRIALS = {trial.name: trial for kind in (reclassification, monitoring) for trial in kind.trials()}


@dataclass(frozen=True)
class Counts:
    """How many runs had each result. A gap that the audit does not judge has None."""

    runs: int
    false_alarms: int
    false_within: int | None
    power_runs: int
    exceeds: int | None
    found: int | None


def results(scenario: Scenario, experiment: str, runs: int) -> Iterator[hp.Result]:
    for random in generators(f"{scenario.name}, {experiment}", runs):
        yield scenario.simulate(random, getattr(scenario.gap, experiment))


def generators(name: str, runs: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([zlib.crc32(name.encode()), run]) for run in range(runs))


def times_it_happens(name: str, runs: int) -> int:
    return sum(bool(TRIALS[name].happens(random)) for random in generators(name, runs))


def raises_alarm(result: hp.Result, unequal: Sequence[str]) -> bool:
    if unequal:
        verdicts = set(result.tables["gaps"].filter(~pl.col("metric").is_in(unequal))["verdict"])
    else:
        verdicts = set(result.verdicts())
    return bool(verdicts & {"exceeds", "differs"})


def named_row(result: hp.Result, gap: Gap) -> dict[str, Any]:
    keys = {"group": "B", "metric": gap.metric, **gap.keys}
    rows = result.tables["gaps"].filter(pl.col(key).eq_missing(keys[key]) for key in keys)
    (row,) = rows.to_dicts()
    return row


def measure(name: str, runs: int | None = None) -> Counts:
    scenario = SCENARIOS[name]
    runs = runs or scenario.runs
    power_runs = min(runs, MOST_POWER_RUNS)

    def verdicts(experiment: str, n: int) -> list[str | None]:
        return [named_row(one, scenario.gap)["verdict"] for one in results(scenario, experiment, n)]

    def count(seen: list[str | None], *wanted: str) -> int | None:
        return sum(verdict in wanted for verdict in seen) if any(seen) else None

    alarms = sum(raises_alarm(one, scenario.unequal) for one in results(scenario, "fair", runs))
    at_margin, planted = verdicts("at_margin", runs), verdicts("planted", power_runs)
    return Counts(
        runs,
        alarms,
        count(at_margin, "within"),
        power_runs,
        count(planted, "exceeds"),
        count(planted, "exceeds", "differs"),
    )


KEY = f"""\
- **False alarms:** runs of a fair model with any `exceeds` or `differs`. The aim is 5% or less.
- **False `within`:** runs in which the named gap, whose true size is the margin, is `within`. The \
aim is 2.5% or less.
- **Power:** runs in which the planted gap is `exceeds`, and is `exceeds` or `differs`, out of at \
most {MOST_POWER_RUNS}.
- Sizes are those of the group with the gap. The reference is as large or larger.
- A dagger marks groups with the same mean absolute error and different tails. Their RMSEs truly \
differ, so alarms about RMSE are not counted.
- A true rate of 5% is measured to within 1.4 points in 1,000 runs, 1.9 in 500 and 3.0 in 200."""
HEADER = """\
| Scenario | Runs | False alarms | Named gap | False `within` | Planted gap | `exceeds` | \
`exceeds` or `differs` |
|---|--:|--:|---|--:|--:|--:|--:|"""
TRIAL_HEADER = "| Scenario | Runs | Counted | Share of runs |\n|---|--:|---|--:|"


def table_row(scenario: Scenario, counts: Counts) -> str:
    def share(count: int | None, runs: int, decimals: int) -> str:
        return "not judged" if count is None else f"{count / runs:.{decimals}%}"

    gap = scenario.gap
    size = "ratio {:g}" if gap.fair == 1 else "{:+g}"
    cells = [
        scenario.title,
        f"{counts.runs:,}",
        share(counts.false_alarms, counts.runs, 1) + (" †" if scenario.unequal else ""),
        f"`{gap.metric}`, {size.format(gap.at_margin)}",
        share(counts.false_within, counts.runs, 1),
        size.format(gap.planted),
        share(counts.exceeds, counts.power_runs, 0),
        share(counts.found, counts.power_runs, 0),
    ]
    return f"| {' | '.join(cells)} |"


def measure_all(names: Sequence[str], runs: int | None, jobs: int) -> Iterator[Counts]:
    if jobs == 1:
        yield from (measure(name, runs) for name in names)
        return
    # The workers inherit these, and would otherwise each start a thread for every core.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    with ProcessPoolExecutor(jobs, mp_context=get_context("spawn")) as pool:
        yield from pool.map(partial(measure, runs=runs), names)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, help="runs of every scenario, in place of its own")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="cores to use")
    parser.add_argument("--only", default="", help="text in the audit's or the scenario's name")
    options = parser.parse_args(arguments)
    if options.jobs < 1 or (options.runs is not None and options.runs < 1):
        parser.error("--runs and --jobs must be at least 1.")
    names = [name for name in SCENARIOS if options.only.lower() in name.lower()]
    trials = [trial for name, trial in TRIALS.items() if options.only.lower() in name.lower()]
    if not names and not trials:
        parser.error(f'No scenario has "{options.only}" in its name.')

    print(KEY)
    audit = None
    for name, counts in zip(names, measure_all(names, options.runs, options.jobs), strict=True):
        scenario = SCENARIOS[name]
        if scenario.audit != audit:
            audit = scenario.audit
            print(f"\n### `{audit}`\n\n{HEADER}")
        print(table_row(scenario, counts), flush=True)
    for trial in trials:
        if trial.audit != audit:
            audit = trial.audit
            print(f"\n### `{audit}`\n\n{TRIAL_HEADER}")
        runs = options.runs or trial.runs
        share = times_it_happens(trial.name, runs) / runs
        print(f"| {trial.title} | {runs} | {trial.counted} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
