"""Each command as a whole process with its report, and as a Python call, on all cores."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import alerts
import classes
import inputs
import numpy as np
import polars as pl
import pooling
import survival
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


def saved(table, name):
    table.write_csv(name)
    return name


def many_models(count):
    table = pl.read_csv(patients(10**5))
    noise = np.random.default_rng(1).normal(0, 0.3, (count, len(table)))
    scores = {f"m{i}": expit(table["score"].to_numpy() + own) for i, own in enumerate(noise)}
    flags = " ".join(f"--score {name}" for name in scores)
    path = saved(table.select("sick", "group", **scores), "models.csv")
    return f"audit classifier {path} --outcome sick {flags} --threshold 0.25 --group group"


def wide_study(features, levels):
    table, random = pl.read_csv(patients(10**4)), np.random.default_rng(1)
    noise = random.normal(0, 3, (features, len(table)))
    columns = {f"x{i}": table["score"] + own for i, own in enumerate(noise)}
    if levels:
        columns["clinic"] = pl.Series([f"c{i}" for i in random.integers(0, levels, len(table))])
    path = saved(table.select("sick", "sex", **columns), "wide.csv")
    return f"study {path} --outcome sick --group sex " + " ".join(f"--feature {x}" for x in columns)


def four_years(rows):
    days = pl.date_range(date(2020, 1, 1), date(2023, 12, 31), eager=True)
    table = pl.read_csv(patients(rows)).with_columns(
        day=days.sample(rows, with_replacement=True, seed=0)
    )
    return f"monitor {saved(table, 'years.csv')} {AUDIT} --date day --baseline-until 2020-12-31"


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
    for count in (2, 20):
        yield f"`audit classifier`, {count} models, 100,000 rows", lambda n=count: many_models(n)
    for rows in (10**4, 10**6):
        yield (
            f"`audit classifier --time`, {rows:,} rows",
            lambda n=rows: (
                f"audit classifier {saved(survival.cohort(n), 'cohort.csv')} --outcome event "
                "--time time --horizon 5 --score risk --threshold 0.2 --group group"
            ),
        )
        yield (
            f"`audit multiclass`, {rows:,} rows",
            lambda n=rows: (
                f"audit multiclass {saved(classes.graded_people(n), 'grades.csv')} --outcome grade "
                "--prediction said --order 0,1,2,3,4 --group group"
            ),
        )
        yield f"`monitor`, {rows:,} rows", lambda n=rows: four_years(n)
    for rows in (10**5, 10**7):
        yield f"`audit alerts`, {rows:,} rows", lambda n=rows: alerts.command(n)
    yield (
        "`pool`, 200 sites",
        lambda: f"pool {' '.join(map(str, pooling.saved_sites(Path('sites'))))}",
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
    yield "`study`, 200 features, 10,000 rows", lambda: wide_study(200, 0)
    yield "`study`, a category of 300 levels, 10,000 rows", lambda: wide_study(4, 300)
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


def first_demo():
    """With nothing cached but Python's bytecode, which pip writes as it installs."""
    with tempfile.TemporaryDirectory() as empty:
        start, caches = time.perf_counter(), {"NUMBA_CACHE_DIR": empty, "XDG_CACHE_HOME": empty}
        subprocess.run([PROGRAM, "demo", "--quiet"], env=os.environ | caches, check=True)
        print_row("A first `demo`", duration(time.perf_counter() - start), "", "")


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
    if chosen("A first `demo`"):
        first_demo()
    if chosen("compiling"):
        first_use()
    os.chdir("..")
