"""Three years of monthly looks at a model, after a year of baseline."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit

import healthparity as hp
from scenarios.scenario import Trial, members

MONTHS = pl.date_range(date(2020, 1, 1), date(2023, 12, 1), "1mo", eager=True)
# The first month after the baseline is 12, and a change starts a year later.
BASELINE, CHANGE = 12, 24
MONITOR = {"outcome": "sick", "score": "risk", "threshold": 0.2, "group": "group", "date": "day"}


def stream(
    random: Generator,
    *,
    sizes: Sequence[int] = (600, 250, 150),
    centre: float = -1.6,
    odds: float = 1,
    sicker: float = 0,
    scores: float = 0,
    slope: float = 1,
    visits: int = 1,
) -> pl.DataFrame:
    """From the change on, group B has its `odds` multiplied, its patients `sicker` in log odds, or
    its `scores` alone moved. Under a `slope` other than 1, the risks are wrong throughout.
    """
    group = np.tile(members(sizes), len(MONTHS))
    month = np.repeat(np.arange(len(MONTHS)), sum(sizes))
    changed = (group == "B") & (month >= CHANGE)
    x = random.normal(centre, 1.2, len(group)) + sicker * changed
    sick = random.random(len(x)) < expit(slope * x + np.log(odds) * changed)
    table = pl.DataFrame(
        {
            "group": group,
            "day": MONTHS.gather(month),
            "sick": sick,
            "risk": expit(x + scores * changed),
        }
    )
    if visits > 1:
        table = table.with_row_index("patient_id")[np.repeat(np.arange(len(table)), visits)]
    return table


def watched(table: pl.DataFrame, baseline: int = BASELINE, **options: Any) -> hp.Result:
    """After a baseline of so many months."""
    table = table.filter(pl.col("day") >= MONTHS[BASELINE - baseline])
    return hp.monitor(table, **{**MONITOR, "baseline_until": "2020-12-31", "jobs": 1, **options})


def months_to_signal(result: hp.Result) -> float:
    """Until group B's calibration signals a rise. In the month of the change, it is 1."""
    own = result.tables["signals"].filter(group="B", metric="observed_expected", direction="up")
    later = own.filter(pl.col("date") >= MONTHS[CHANGE])["date"]
    return int(MONTHS.index_of(later[0]) or 0) - CHANGE + 1 if len(later) else np.inf


def signalled(result: hp.Result, **which: str) -> bool:
    return len(result.tables["signals"].filter(pl.lit(True), **which)) > 0


def any_alarm_at_any_look(random: Generator) -> bool:
    """As a scheduled job would meet them: a signal, or a gap that `exceeds` or `differs`."""
    table = stream(random)
    results = (watched(table.filter(pl.col("day") <= month)) for month in MONTHS[BASELINE:])
    return any(signalled(one) or {"exceeds", "differs"} & set(one.verdicts()) for one in results)


def trials() -> Iterator[Trial]:
    def one(
        title: str,
        counted: str,
        test: Callable[[hp.Result], bool],
        baseline: int = BASELINE,
        **design: Any,
    ) -> Trial:
        return Trial(
            "monitor",
            title,
            counted,
            lambda random: test(watched(stream(random, **design), baseline)),
        )

    def soon(result: hp.Result) -> bool:
        return months_to_signal(result) <= 3

    def blames(cause: str) -> Callable[[hp.Result], bool]:
        return lambda result: (
            result.tables["changes"].filter(group="B")["cause"].unique().to_list() == [cause]
        )

    yield Trial(
        "monitor",
        "steady, rerun every month",
        "Any signal, `exceeds` or `differs`",
        any_alarm_at_any_look,
        200,
    )
    yield one("steady", "Any signal", signalled)
    yield one("steady, prevalence 5%", "Any signal", signalled, centre=-3.6)
    yield one("steady, a baseline of 2 months", "Any signal", signalled, 2)
    yield one("steady, groups of 60, 25 and 15", "Any signal", signalled, sizes=(60, 25, 15))
    yield one(
        "steady, 3 rows a patient, not declared",
        "Any signal",
        signalled,
        sizes=(200, 80, 50),
        visits=3,
    )
    miscalibrated = partial(signalled, metric="observed_expected")
    yield one(
        "B gets sicker, risks too extreme throughout",
        "A signal in calibration",
        miscalibrated,
        sicker=1,
        slope=0.7,
    )
    yield one(
        "B gets sicker", "B's changes all put down to the patients", blames("patients"), sicker=1
    )
    yield one(
        "B's scores fall", "B's changes all put down to the model", blames("model"), scores=-1
    )
    yield one("B's odds double", "Signalled in 3 months", soon, odds=2)
    yield one("B's odds double, prevalence 11%", "Signalled in 3 months", soon, odds=2, centre=-2.6)
    yield one("B's odds double, a baseline of 3 months", "Signalled in 3 months", soon, 3, odds=2)
