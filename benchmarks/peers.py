"""The same work by us and by each peer, on one thread, with a check that the answers agree."""

import tempfile
import warnings
from pathlib import Path

import inputs
import numpy as np
import polars as pl
from classes import five_classes
from numpy.testing import assert_allclose
from scipy.special import expit
from survival import time_to_event
from timing import DATA, best_time, chosen, in_r, print_row, report

import healthparity as hp
from healthparity.parity.metrics.decisions import RATES, decision_metrics
from healthparity.patients.thresholds.search import Goal, Search
from healthparity.regions.sources.counts import read_counts
from healthparity.solvers.count_splines import fit_count_splines
from healthparity.solvers.logistic import fit_logistic, ridge
from healthparity.solvers.quantile import fit_quantiles
from healthparity.solvers.refits import draw, rank_scores
from healthparity.stats.auc import auc
from healthparity.stats.bootstrap import replicates
from healthparity.stats.confusion import Confusion
from healthparity.stats.design import Design
from healthparity.stats.ranking import Ranking
from healthparity.tables.table import Conventions

warnings.simplefilter("ignore")
AUDIT = {"outcome": "sick", "score": "score", "threshold": -1, "group": "group"}


def arrays(table):
    codes = table["group"].rank("dense").to_numpy().astype(np.int16) - 1
    return table["score"].to_numpy(), table["sick"].to_numpy() > 0, codes


def rates_and_auc():
    import rapidstats
    from fairlearn import metrics as fair
    from sklearn.metrics import roc_auc_score

    table = inputs.scored_people(1_000_000, seed=1)
    score, case, codes = arrays(table)

    def estimates():
        rates = decision_metrics(Confusion.of(case, score >= -1, codes, 10, Design()))
        return rates[2].estimate, auc(Ranking.of(score, case, codes, 10, Design())).estimate

    def rapid():
        parts = pl.DataFrame({"y": case, "s": score, "g": codes}).partition_by("g")
        parts.sort(key=lambda part: part["g"][0])
        found = [rapidstats.metrics.confusion_matrix(p["y"], p["s"] >= -1).tpr for p in parts]
        return found, [rapidstats.metrics.roc_auc(p["y"], p["s"]) for p in parts]

    def fairlearn():
        rates = [fair.true_positive_rate, fair.true_negative_rate, fair.selection_rate]
        shared = {"y_true": case, "sensitive_features": codes}
        found = fair.MetricFrame(
            metrics=dict(zip("abc", rates, strict=True)), y_pred=score >= -1, **shared
        )
        return found.by_group["a"], fair.MetricFrame(
            metrics=roc_auc_score, y_pred=score, **shared
        ).by_group

    (ours, answer) = best_time(estimates)
    (whole, result) = best_time(lambda: hp.audit_classifier(table, **AUDIT))
    assert_allclose(
        result.tables["metrics"].filter(attribute="group", metric="auc")["estimate"], answer[1]
    )
    for work, time, peer, target in (
        ("Rates and AUC; 1M rows, 10 groups", ours, rapid, 2),
        ("The whole audit of those rows", whole, fairlearn, 100),
    ):
        theirs, expected = best_time(peer)
        assert_allclose(answer, expected)
        report(
            work,
            time,
            "rapidstats, no intervals" if peer is rapid else "fairlearn, no intervals",
            theirs,
            target,
        )


def ready_decisions():
    from aequitas.bias import Bias
    from aequitas.group import Group

    table = inputs.scored_people(1_000_000, seed=1).with_columns(pl.col("score") >= -1)
    frame = table.select("group", pl.col("score").cast(int), label_value="sick").to_pandas()

    def aequitas():
        rates, _ = Group().get_crosstabs(frame, attr_cols=["group"])
        return Bias().get_disparity_major_group(rates, frame)

    ours, result = best_time(
        lambda: hp.audit_classifier(table, outcome="sick", prediction="score", group="group")
    )
    theirs, expected = best_time(aequitas)
    found = result.tables["metrics"].filter(attribute="group", metric="sensitivity")
    assert_allclose(found["estimate"], expected["tpr"])
    report("The whole audit of their decisions", ours, "Aequitas, no intervals", theirs, 3)


def risks(folder):
    table = inputs.scored_people(1_000_000, seed=1).with_columns(pl.col("score").map_batches(expit))
    ours, result = best_time(lambda: hp.audit_classifier(table, **AUDIT | {"threshold": 0.25}))
    table.write_csv(folder / "risks.csv")
    answer = in_r(f"""
        suppressMessages(library(rms)); d <- read.csv("{folder / "risks.csv"}")
        time <- Inf
        for (try in 1:2) time <- min(time, system.time(v <- lapply(split(d, d$group), function(p)
            val.prob(p$score, p$sick, pl = FALSE)))[[3]])
        list(time = time, slopes = unname(sapply(v, function(x) x[["Slope"]])))
    """)
    found = result.tables["metrics"].filter(attribute="group", metric="calibration_slope")
    assert_allclose(found["estimate"], answer["slopes"], rtol=1e-4)
    report("The whole audit of 1M risks, 10 groups", ours, "R rms::val.prob", answer["time"][0], 15)


def bootstrap():
    import rapidstats

    score, case, codes = arrays(inputs.scored_people(100_000, groups=1, seed=1))
    ours, drawn = best_time(
        lambda: replicates(RATES, score, case, score >= -1, codes, 1, Design(), 1000, 0)
    )
    theirs, (low, _, high) = best_time(
        lambda: rapidstats.Bootstrap(1000, seed=0).roc_auc(case, score)
    )
    assert_allclose(np.quantile(drawn["auc"], [0.025, 0.975]), [low, high], atol=(high - low) / 8)
    report("1,000 bootstrap replicates; 100k rows", ours, "rapidstats, AUC alone", theirs, 15)


def cut_offs():
    import oxonfair
    from error_parity import RelaxedThresholdOptimizer

    for size in (2, 5):
        score, case, codes = arrays(inputs.scored_people(1_000_000, size, seed=1))
        risk, y, group = expit(score), case.astype(int), codes.astype(int)

        # All three maximise accuracy, with gaps of at most five points.
        def search(risk=risk, case=case, codes=codes, size=size):
            found = Search(risk, case, codes, None, size, 0, range(size), Goal(miss_cost=1))
            return found.best("per-group", 0.05).cuts

        def error_parity(risk=risk, y=y, group=group):
            rule = RelaxedThresholdOptimizer(predictor=lambda x: x, tolerance=0.05)
            return rule.fit(X=risk, y=y, group=group, y_scores=risk)

        def oxon(risk=risk, y=y, group=group):
            data = oxonfair.DataDict(y, np.column_stack([1 - risk, risk]), group)
            rule = oxonfair.FairPredictor(lambda x: x, data)
            rule.fit(
                oxonfair.group_metrics.accuracy, oxonfair.group_metrics.equalized_odds_max, 0.05
            )
            return rule, data

        ours, cuts = best_time(search)
        peers = {
            "error-parity": (
                error_parity,
                lambda rule, risk=risk, group=group: rule(risk, group=group),
            )
        }
        if size == 2:  # Its grid grows exponentially with the groups.
            peers["OxonFair"] = (oxon, lambda fitted: fitted[0].predict(fitted[1]))
        for name, (fit, decide) in peers.items():
            theirs, rule = best_time(fit)
            assert_allclose(
                np.mean((risk >= cuts[codes]) == case),
                np.mean(np.ravel(decide(rule)) == y),
                atol=0.003,
            )
            report(f"Equalized-odds cut-offs; 1M rows, {size} groups", ours, name, theirs, 3)


def logistic_refits():
    import polars_ds
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    random = np.random.default_rng(1)
    x = (random.random((460, 30)) < 0.35) * 1.0
    y = (random.random(460) < expit((x - 0.35) @ random.normal(0, 0.7, 30))) * 1.0
    subsets = draw(np.arange(300), random.random((4000, 104)))
    test = x[300:]
    truth = y[300:].astype(np.int64)

    def batched():
        scores = fit_logistic(x, y, np.ones(460), ridge(30, 1), subsets)[:, 1:] @ test.T
        return rank_scores(scores, np.argsort(scores), truth, np.bincount(truth), np.zeros(160))[
            :, 0
        ]

    def polars():
        names = [f"x{j}" for j in range(30)]
        rows = pl.DataFrame(x[subsets.ravel()], names).with_columns(
            y=y[subsets.ravel()], fit=np.repeat(np.arange(4000), 104)
        )
        fits = (
            rows.group_by("fit")
            .agg(b=polars_ds.logistic_reg(*names, target="y", l2_reg=1 / 104))
            .sort("fit")
        )
        scores = np.array(fits["b"].to_list()).reshape(4000, 31)[:, :30] @ test.T
        long = pl.DataFrame(
            {"fit": np.repeat(np.arange(4000), 160), "y": np.tile(truth, 4000), "s": scores.ravel()}
        )
        return long.group_by("fit").agg(polars_ds.query_roc_auc("y", "s")).sort("fit").to_series(1)

    def scikit():
        return [
            roc_auc_score(truth, LogisticRegression().fit(x[rows], y[rows]).decision_function(test))
            for rows in subsets
        ]

    ours, areas = best_time(batched)
    for name, peer, target in (("polars-ds", polars, 8), ("scikit-learn", scikit, None)):
        theirs, expected = best_time(peer)
        assert_allclose(areas, expected, atol=0.003)
        report("4,000 logistic refits (104 x 30) with AUCs", ours, name, theirs, target)


def county_series(count):
    counts = read_counts([DATA / "counties/us-counties-2020.csv.gz"], Conventions(), None)
    rows = np.random.default_rng(1).permutation(np.flatnonzero(counts.deaths[:, 314] >= 5))[:count]
    return [counts.weekly_mean(totals[rows])[:, 57:315] for totals in (counts.cases, counts.deaths)]


def quantile_fits(folder):
    from sklearn.linear_model import QuantileRegressor

    cases, levels = county_series(500)[0], np.array([0.05, 0.5, 0.95])
    x = np.stack([cases[:, 3 - lag : 173 - lag] for lag in (1, 2, 3)], axis=2)
    y = cases[:, 10:180].copy()

    def losses(fits):
        error = (
            y[: len(fits), None] - fits[..., :1] - fits[..., 1:] @ x[: len(fits)].transpose(0, 2, 1)
        )
        return np.maximum(levels[:, None] * error, (levels[:, None] - 1) * error).sum(axis=2)

    ours, fits = best_time(lambda: fit_quantiles(x, y, levels))
    np.savetxt(folder / "fits.txt", np.dstack([y, x]).reshape(-1, 4))
    answer = in_r(f"""
        library(quantreg); d <- as.matrix(read.table("{folder / "fits.txt"}"))
        parts <- lapply(0:499, function(i)
            list(x = cbind(1, d[i * 170 + 1:170, -1]), y = d[i * 170 + 1:170, 1]))
        fit <- function() lapply(parts, function(p) lapply(c(.05, .5, .95),
            function(q) unname(rq.fit.br(p$x, p$y, q)$coefficients)))
        options(warn = -1); list(time = min(replicate(5, system.time(fit())[[3]])), fits = fit())
    """)
    assert_allclose(losses(fits), losses(np.array(answer["fits"])), rtol=1e-6)
    report(
        "One quantile fit; 170 x 4, real counties",
        ours / 1500,
        "R quantreg",
        answer["time"][0] / 1500,
        4,
    )
    theirs, models = best_time(
        lambda: [
            [QuantileRegressor(quantile=q, alpha=0).fit(x[i], y[i]) for q in levels]
            for i in range(100)
        ]
    )
    assert_allclose(
        losses(fits[:100]),
        losses(np.array([[[m.intercept_, *m.coef_] for m in row] for row in models])),
        rtol=1e-6,
    )
    report(
        "One quantile fit; 170 x 4, real counties", ours / 1500, "scikit-learn", theirs / 300, 200
    )


def infection_dynamics(folder):
    cases, deaths = county_series(40)
    fatal = deaths.clip(0)
    other = (cases.clip(0) - fatal).clip(0)
    ours, _ = best_time(lambda: fit_count_splines(fatal, other))
    np.savetxt(folder / "counts.txt", np.hstack([fatal, other]))
    answer = in_r(f"""
        library(mgcv); d <- as.matrix(read.table("{folder / "counts.txt"}")); options(warn = -1)
        B <- splines::splineDesign(1 + 257 / 7 * (-3:10), 1:258, ord = 4, outer.ok = TRUE)
        S <- crossprod(diff(diag(10), differences = 2)); A <- rbind(B, B); G <- rbind(0 * B, B)
        fit <- function(y, theta = NULL, sp = -1)
          gam(y ~ 0 + A + G, family = nb(theta), method = "REML",
            paraPen = list(A = list(S, sp = sp), G = list(S, sp = sp)))
        v <- apply(d[1:5, ], 1, function(y) drop(B %*% coef(fit(y, 5, 10))[1:10]))
        list(time = system.time(apply(d, 1, fit))[[3]], v = t(v) - v[1, ])
    """)
    # The two models agree where ours is held to theirs: fixed smoothing, and no daily effect.
    assert_allclose(
        fit_count_splines(fatal[:5], other[:5], fixed=(10, 10, 5, 1e9)).trend,
        answer["v"],
        atol=1e-3,
    )
    report(
        "Infection dynamics, one county, five starts",
        ours / 40,
        "mgcv, one start, no daily effect",
        answer["time"][0] / 40,
        15,
    )


def forecast_scores():
    from scoringrules import crps_quantile

    places = inputs.regions(3000)
    long = pl.concat([inputs.submission(places, week, 1) for week in range(37)], rechunk=True)
    truth = inputs.weekly_truth(places, 37)
    frames = [frame.to_pandas() for frame in (long, truth, places)]

    def pandas():
        task = ["location", "target", "target_end_date", "horizon"]
        wide = frames[0].pivot(index=task, columns="output_type_id", values="value")
        tasks = wide.index.to_frame(index=False).merge(frames[1], how="left")
        tasks["wis"] = crps_quantile(
            tasks["observation"].to_numpy(), wide.to_numpy(), inputs.LEVELS, backend="numpy"
        )
        regions = (
            tasks.groupby("location")["wis"]
            .mean()
            .reset_index()
            .merge(frames[2], left_on="location", right_on="region")
        )
        return (regions["wis"] / regions["population"]).groupby(regions["kind"]).mean()

    ours, result = best_time(
        lambda: hp.audit_forecasts(long, truth=truth, regions=places, group="kind")
    )
    theirs, expected = best_time(pandas)
    assert_allclose(
        result.tables["metrics"].filter(
            pl.col("horizon").is_null(), attribute="kind", metric="wis"
        )["estimate"],
        expected,
    )
    report(
        "10M quantile rows: our whole audit, or their group means",
        ours,
        "pandas with scoringrules",
        theirs,
        5,
    )


print_row("Work", "healthparity", "Peer", "Its time", "Speed-up", "Target")
print_row(*["---"] * 6)
with tempfile.TemporaryDirectory() as scratch:
    for benchmark in (
        rates_and_auc,
        ready_decisions,
        five_classes,
        bootstrap,
        cut_offs,
        logistic_refits,
        forecast_scores,
    ):
        if chosen(benchmark.__name__):
            benchmark()
    for benchmark in (risks, time_to_event, *((quantile_fits, infection_dynamics) if DATA else ())):
        if chosen(benchmark.__name__):
            benchmark(Path(scratch))
