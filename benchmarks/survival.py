"""An audit at a horizon, beside R's riskRegression and scikit-survival."""

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from timing import best_time, in_r, report

import healthparity as hp

HORIZON = 5
WORK = "The whole audit at a horizon; 1M rows, 5 groups"


def cohort(rows, groups=5):
    random = np.random.default_rng(1)
    hazard = random.lognormal(-3.3, 0.8, rows)
    event, lost = random.exponential(1 / hazard), random.exponential(20, rows)
    return pl.DataFrame(
        {
            "time": np.minimum(event, lost).clip(max=15),
            "event": (event <= lost.clip(max=15)) * 1,
            "risk": -np.expm1(-HORIZON * hazard),
            "group": pl.Series([f"group {i}" for i in range(groups)]).gather(
                random.integers(0, groups, rows)
            ),
        }
    )


def by_scikit_survival(table):
    from sksurv.metrics import brier_score, cumulative_dynamic_auc
    from sksurv.util import Surv

    found = []
    for _, part in sorted(table.partition_by("group", as_dict=True).items()):
        fate, risk = Surv.from_arrays(part["event"] > 0, part["time"]), part["risk"].to_numpy()
        found.append(cumulative_dynamic_auc(fate, fate, risk, HORIZON)[1])
        found.append(brier_score(fate, fate, 1 - risk, HORIZON)[1][0])
    return found


def time_to_event(folder):
    table = cohort(1_000_000)
    options = {"outcome": "event", "time": "time", "horizon": HORIZON, "group": "group"}
    ours, result = best_time(
        lambda: hp.audit_classifier(table, **options, score="risk", threshold=0.2)
    )
    shared = pl.col("metric").is_in(["auc", "brier"])
    found = result.tables["metrics"].filter(shared, attribute="group")
    table.write_csv(folder / "cohort.csv")
    answer = in_r(f"""
        suppressMessages({{library(riskRegression); library(prodlim); library(survival)}})
        data.table::setDTthreads(1)
        parts <- split(d <- data.table::fread("{folder / "cohort.csv"}"), d$group)
        time <- numeric()
        for (try in 1:2) time[try] <- system.time(s <- lapply(parts, function(p) Score(
            list(p$risk), Hist(time, event) ~ 1, p, times = {HORIZON}, null.model = FALSE)))[[3]]
        list(time = time, found = unlist(lapply(s, function(x)
            c(x$AUC$score$AUC, x$Brier$score$Brier)), use.names = FALSE))
    """)
    assert_allclose(found["estimate"], answer["found"], rtol=1e-5)
    report(WORK, ours, "R riskRegression, AUC and Brier", min(answer["time"]), 10)
    theirs, expected = best_time(lambda: by_scikit_survival(table))
    assert_allclose(found["estimate"], expected, rtol=1e-5)
    report(WORK, ours, "scikit-survival, no intervals", theirs, 4)
