"""Each command as a whole process with its report, and as a Python call, on all cores."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from scipy.special import expit
from timing import DATA, best_time, chosen, duration, print_row

import healthparity as hp

# A child's peak memory starts at its parent's, so a small process of its own starts each command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
PROGRAM = str(Path(sys.executable).with_name("healthparity"))
AUDIT = "--outcome sick --score risk --threshold 0.25 --group group"
FEATURES = " ".join(f"--feature x{i}" for i in range(8))


def patients(rows):
    path = Path(f"patients-{rows}.{'parquet' if rows > 10**6 else 'csv'}")
    if not path.exists():
        table = inputs.scored_people(rows, seed=2).with_columns(
            risk=pl.col("score").map_batches(expit)
        )
        if rows <= 10**5:
            noise = np.random.default_rng(0).normal(size=(8, rows))
            table = table.with_columns(
                pl.Series(f"x{i}", table["score"] + 2 * x) for i, x in enumerate(noise)
            )
            table = table.with_columns(sex=pl.col("group") < "group 5")
        (table.write_parquet if rows > 10**6 else table.write_csv)(path)
    return path


def epidemic(count):
    made = hp.simulate_epidemic(count, 365, seed=2)
    made.counts.write_csv("counts.csv")
    made.regions.write_csv("regions.csv")
    return "--counts counts.csv --regions regions.csv --counts-are daily"


def hub(models):
    inputs.write_hub(folder := Path(f"hub-{models}"), models, 37, inputs.regions(3000))
    return f"{folder} --regions {folder}/regions.csv --group kind"


def jobs():
    yield "`--help`", lambda: "--help"
    yield "`demo`", lambda: "demo"
    for rows in (10**4, 10**6, 10**7, 5 * 10**7):
        yield (
            f"`audit classifier`, {rows:,} rows",
            lambda n=rows: f"audit classifier {patients(n)} {AUDIT}",
        )
    for rows in (10**4, 10**6):
        yield f"`thresholds`, {rows:,} rows", lambda n=rows: f"thresholds {patients(n)} {AUDIT}"
        yield f"`recalibrate`, {rows:,} rows", lambda n=rows: f"recalibrate {patients(n)} {AUDIT}"
        yield f"`predict`, {rows:,} rows", lambda n=rows: f"predict {rule()} {patients(n)}"
        yield (
            f"`audit regression`, {rows:,} rows",
            lambda n=rows: (
                f"audit regression {patients(n)} --outcome sick --prediction risk --group group"
            ),
        )
    for rows in (10**4, 10**5):
        yield (
            f"`study`, {rows:,} rows",
            lambda n=rows: f"study {patients(n)} --outcome sick {FEATURES} --group sex",
        )
    for count in (300, 3000):
        yield (
            f"`correct`, {count:,} regions",
            lambda n=count: f"correct {epidemic(n)} --method delay-cfr",
        )
        yield (
            f"`audit corrections`, {count:,} regions",
            lambda n=count: f"audit corrections {epidemic(n)} --group kind",
        )
    for models in (1, 10):
        yield (
            f"`audit forecasts`, {models * 10.2:.0f}M rows",
            lambda n=models: f"audit forecasts {hub(n)}",
        )
    if DATA:
        counties = shlex.quote(str(DATA / "counties"))
        yield (
            "`reproduce`",
            lambda: (
                f"reproduce --counts {counties}/us-counties-2020.csv.gz --regions "
                f"{counties}/cc-est2019-alldata.csv.gz"
            ),
        )


def rule():
    hp.choose_thresholds(
        patients(10**4), outcome="sick", score="risk", group="group", rule="per-group", out="rule"
    )
    return "rule/rule.json"


def launch(words):
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, PROGRAM, *words], stdout=subprocess.PIPE, check=True
    )
    return int(done.stdout) / (1e9 if sys.platform == "darwin" else 1e6)


def first_use():
    """What compiling adds: the same calls with an empty cache of kernels, then a full one."""
    code = """if True:
        import healthparity as hp
        from healthparity.workflows.demo import DIABETES
        made, people = hp.simulate_epidemic(8, 200), dict(outcome="diabetes", group="sex")
        hp.audit_corrections(counts=made.counts, regions=made.regions, counts_are="daily",
            group="kind", method="infection-dynamics", horizon=7)
        hp.study(DIABETES, **people, feature="age", refits=5)
        hp.audit_classifier(DIABETES, **people, score="risk", bootstrap=5)
    """
    times = []
    for _ in range(2):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {"NUMBA_CACHE_DIR": "kernels"},
            check=True,
        )
        times.append(time.perf_counter() - start)
    print_row("Compiling every kernel, once", duration(times[0] - times[1]), "", "")


# Where this is set, Python compiles every module again on each start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
print()
print_row("Command", "Whole process, with its report", "Peak memory", "Python call")
print_row(*["---"] * 4)
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    for name, command in jobs():
        if chosen(name):
            words = shlex.split(command())
            has_result = words[0] not in ("--help", "demo", "predict")
            whole, memory = best_time(
                lambda w=words, saves=has_result: launch(w + ["--out", "out"] * saves)
            )
            call = duration(best_time(lambda: hp.run("out/settings.toml"))[0]) if has_result else ""
            print_row(name, duration(whole), f"{memory:.2f} GB", call)
    if chosen("compiling"):
        first_use()
    os.chdir("..")
