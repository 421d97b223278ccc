"""Loading a clean CSV beside plain `polars.read_csv`, and then typing its columns by role."""

import gzip
import tempfile
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from numpy.testing import assert_array_equal
from timing import DATA, best_time, chosen, duration, print_row

from healthparity.regions.sources.count_layouts import reports_in, table_of_counts
from healthparity.tables.labels import labels
from healthparity.tables.numbers import numbers
from healthparity.tables.read import read_table
from healthparity.tables.table import Conventions

TARGET = 1.5


def compare(name, path, load, by_role, number):
    works = (lambda: pl.read_csv(path), lambda: load(path), lambda: by_role(load(path)))
    # In turns, so that a busy spell slows all. In runs, so that none pays for another's memory.
    turns = [[best_time(work, budget=0.7)[0] for work in works] for _ in range(4)]
    plain, loaded, typed = np.min(turns, axis=0)
    theirs, ours = pl.read_csv(path), load(path).frame
    assert ours[number].dtype.is_numeric()
    assert_array_equal(ours[number], theirs[number])
    ratios = (ratio(ours / plain) for ours in (loaded, typed))
    print_row(name, f"{theirs.height:,} x {theirs.width}", duration(plain), *ratios)


def ratio(times):
    return f"{times:.2f}x" if times <= TARGET else f"**{times:.2f}x**"


def people(name, path, score, *others):
    def load(path):
        return read_table(path, [score, *others], Conventions(), numbers=[score])

    def by_role(table):
        return numbers(table, score), [labels(table, name) for name in others]

    compare(name, path, load, by_role, score)


def counts(name, path, number):
    compare(name, path, lambda path: table_of_counts(path, Conventions()), reports_in, number)


def simulated(folder):
    def saved(name, table, **style):
        table.write_csv(path := folder / "people.csv", **style)
        people(name, path, "score", "sick", "group")

    table = inputs.scored_people(1_000_000, seed=1).with_row_index("id")
    accented = table.with_columns(pl.col("group").str.replace("group", "région"))
    others = np.random.default_rng(2).normal(size=(20, len(table))).round(2)
    saved("Simulated people", table)
    saved("The same, as Excel's UTF-8", accented, include_bom=True, line_terminator="\r\n")
    saved("The same, quoted as by R", table, quote_style="non_numeric")
    saved("With more columns", table.hstack(pl.DataFrame(list(others), orient="col")))
    saved("With fewer rows", table[:100_000])
    saved("With fewer rows", table[:10_000])


def real(folder):
    def unzipped(name):
        with (gzip.open if name.endswith(".gz") else open)(DATA / name, "rb") as file:
            (path := folder / Path(name).name.removesuffix(".gz")).write_bytes(file.read())
        return f"`{path.stem}`", path

    people(*unzipped("patients/diabetes130.csv.gz"), "number_inpatient", "readmitted", "race")
    people(*unzipped("patients/nhanes_pulmonary_2007_2012.csv"), "bmi", "wheeze", "race_ethnicity")
    people(*unzipped("patients/nhanes_copd_scores.csv"), "risk", "copd", "sex")
    people(*unzipped("patients/uci_heart_4sites.csv"), "oldpeak", "num", "dataset")
    people(*unzipped("patients/asah.csv"), "s100b", "outcome", "gender")
    people(*unzipped("counties/SVI2018_US_COUNTY.csv.gz"), "E_TOTPOP", "STATE")
    counts(*unzipped("counties/us-counties-2021.csv.gz"), "cases")
    counts(*unzipped("counties/time_series_covid19_confirmed_US.csv.gz"), "12/1/20")
    counts(*unzipped("counties/covid_confirmed_usafacts.csv.gz"), "12/1/20")


if chosen("loading"):
    print(f"\nOn {pl.thread_pool_size()} thread(s):\n")
    print_row("File", "Rows x columns", "polars", "Loaded", "Typed by role too")
    print_row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as scratch:
        simulated(Path(scratch))
        if DATA:
            real(Path(scratch))
