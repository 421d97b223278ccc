"""The sections of a study, with the counterparts of Figures 4 to 11 of Fletcher et al."""

import polars as pl

from healthparity.parity.wording.rounding import number, points
from healthparity.parity.wording.vocabulary import shown
from healthparity.report.charts import bars, intervals, lines, quantity
from healthparity.report.grids import (
    Columns,
    cell,
    split,
    with_interval,
)
from healthparity.report.page import Page
from healthparity.report.parts import Chart, Section


def answers(table: pl.DataFrame, page: Page) -> Section:
    """For each disease."""
    columns: Columns = {"Is there bias?": "bias", "Why?": "why", "Which remedy?": "remedy"}
    explanation = "All of it is about each model before any remedy. The sections below say more."
    return Section(
        "Each disease in brief", explanation, grids=[page.grid("Answers", table, columns)]
    )


def checks(table: pl.DataFrame, page: Page) -> Section:
    """What the model is for, the automatic checks with failures first, and any shift."""
    answers = page.grid(
        "What the model is for",
        page.result.tables["context"],
        {"Question": "question", "Answer": "answer"},
    )
    ordered = table.sort(pl.col("status") != "failed", maintain_order=True)
    grids = [
        answers,
        page.grid(
            "Automatic checks", ordered, {"Check": "code", "Status": "status", "Detail": "detail"}
        ),
    ]
    if "shift" in page.result.tables:
        grids.append(
            page.plain_grid(
                "The target sample against the training rows",
                page.result.tables["shift"],
                folded=True,
            )
        )
    explanation = (
        "A fair model can still be the wrong tool. A failed check is a reason to look, "
        "not a verdict."
    )
    return Section("Is the model appropriate?", explanation, grids=grids)


def odds_ratios(table: pl.DataFrame, page: Page) -> Section:
    """The model's odds ratios beside a plain regression's, and how it was trained."""
    columns: Columns = {
        "Feature": "feature",
        "Level": "level",
        "Against": "against",
        "Odds ratio in the model": "odds_ratio",
        "In a plain regression (95% interval)": with_interval,
    }
    explanation = (
        "An odds ratio above 1 raises the risk. The model's own are shrunk by its penalty, and so "
        "have no honest interval. Those of a plain logistic regression on the same rows are beside "
        "them."
    )
    grids = [
        page.grid("Odds ratios", table, columns, folded=len(table) > 25),
        page.plain_grid("Training", page.result.tables["training"]),
    ]
    return Section("What the model learnt", explanation, grids=grids)


def bias(table: pl.DataFrame, page: Page) -> Section:
    """The sampling experiment's conclusions, and the tests behind them."""
    grids = [page.plain_grid("Conclusions", table)]
    if "bias" in page.result.tables:
        grids += [
            page.plain_grid(
                "Tests of the gaps in AUC, and in observed over expected",
                page.result.tables["bias"],
                folded=len(page.result.tables["bias"]) > 8,
            ),
            page.plain_grid(
                "AUC in test groups of equal size",
                page.result.tables["systematic"].drop("se", "metric"),
                folded=True,
            ),
        ]
    explanation = (
        "The model was refitted many times, with one group making up from half to none of the "
        "training rows, and always tested on the same balanced set. A gap that stays at 50% is "
        "systematic. A gap that changes with the share is sampling bias. Calibration is tested in "
        "the same way, on everyone. The ROC curves below "
        "are for that balanced set (Figures 4 and 7 of Fletcher et al.)."
    )
    return Section("Systematic or sampling bias?", explanation, grids=grids)


def thinning(table: pl.DataFrame, page: Page) -> Section:
    """The median and interquartile range of AUC as a group's share of training falls."""
    charts = [
        _by_share(which, part, column, page)
        for which, part in split(table, *page.keys_of(table), "attribute", "varied_group")
        for column in ("auc_median", "auc_iqr")
    ]
    explanation = (
        "The median and the spread of AUC over the refits. (Figures 6 and 9 of Fletcher et al.)"
    )
    return Section(
        "As each group thins out in training", explanation, charts, folded=len(charts) > 4
    )


def _by_share(which: dict[str, str], part: pl.DataFrame, column: str, page: Page) -> Chart:
    data = part.select("group", "share", column)
    what = "median AUC" if column == "auc_median" else "interquartile range of AUC"
    shares = {"format": ".1~%", "values": sorted(set(data["share"]))}
    spec = lines(
        data,
        quantity(
            "share",
            "Share of the training rows",
            axis=shares,
            scale={"reverse": True, "padding": 12, "nice": False, "zero": False},
        ),
        quantity(column, None, scale={"zero": column == "auc_iqr"}),
        page.palette.colour(which["attribute"], data),
        points=True,
        height=170,
    )
    title = page.titled(f"{what} as {which['attribute']} {which['varied_group']} thins out", which)
    return Chart(
        title, f"The {what} of each group, by the varied group's share of training.", data, spec
    )


def partitions(table: pl.DataFrame, page: Page) -> Section:
    """Bars of each group's count in the test set and in each training set."""
    charts = []
    for which, part in split(
        table.filter(pl.col("group") != "all"), *page.keys_of(table), "attribute", "varied_group"
    ):
        varied, size = which["varied_group"], part["n_train"][0]
        rows = [
            ("test", group, n)
            for group, n in part.unique("group", maintain_order=True)
            .select("group", "n_test")
            .rows()
        ]
        for share in part["share"].unique(maintain_order=True):
            name, inside = f"training, {100 * share:g}%", round(share * size)
            rows += [(name, varied, inside), (name, "(the other groups)", size - inside)]
        data = pl.DataFrame(rows, ["set", "group", "people"], orient="row")
        spec = bars(
            data, "set", quantity("people", "People"), page.palette.colour(which["attribute"], data)
        )
        title = page.titled(f"the sets when {which['attribute']} {varied} is varied", which)
        charts.append(
            Chart(
                title,
                "How many people of each group are in the test set and in each training set.",
                data,
                spec,
            )
        )
    explanation = (
        "The test set stays the same, and the training sets keep one size. (Figures 5 and 8 of "
        "Fletcher et al.)"
    )
    return Section("How the data were divided", explanation, charts, folded=True)


def remedies(table: pl.DataFrame, page: Page) -> Section:
    """Each remedy's gravest gap and its price, all on the same people."""
    charts = []
    for which, part in split(
        table.drop_nulls("gap"),
        *(key for key in page.keys_of(table) if key != "remedy"),
        "attribute",
    ):
        data = part.select(
            "remedy", "gap_metric", "gap_group", "low", "high", "verdict", estimate="gap"
        ).with_columns(reference=pl.lit(page.reference(which), pl.String))
        spec = intervals(
            data, "Gravest gap from the reference", rows="remedy", neutral=0, percent=True
        )
        charts.append(
            Chart(
                page.titled(f"gravest gap by {which['attribute']}", which),
                "The gravest gap under each remedy.",
                data,
                spec,
            )
        )
    columns: Columns = {
        "Attribute": "attribute",
        "Sensitivity": lambda row: shown("sensitivity", row["sensitivity"]),
        "Specificity": lambda row: shown("specificity", row["specificity"]),
        "AUC": lambda row: "" if row["auc"] is None else number(row["auc"]),
        "Gravest gap, in points": lambda row: (
            ""
            if row["gap"] is None
            else f"{with_interval(row, points, 'gap')}, {row['gap_metric']} for {row['gap_group']}"
        ),
        "Verdict": "verdict",
        "Gap in calibration": lambda row: row.get("calibration_verdict") or "",
        "Worst sensitivity": lambda row: cell(
            row["worst_group"]
            and f"{shown('sensitivity', row['worst_sensitivity'])} for {row['worst_group']}"
        ),
        "Needs the group": "needs_group",
        "Note": "note",
    }
    return Section(
        "Remedies, side by side",
        "They are made for the attribute with the gravest gap, and all are measured on the same "
        "people, who had no part in making them. A narrower gap is no gain if the worst "
        "group's result falls.",
        charts,
        [page.grid("Remedies", table, columns, folded=len(table) > 24)],
        {
            "recalibrate": "each group's risks get an intercept and a slope of their own",
            "reweighing": "training rows are weighted so that the outcome is independent "
            "of the group",
            "drop-proxy": "the feature that best tells the groups apart is left out",
            "penalty": "training penalises gaps in the groups' mean scores",
            "model-per-group": "each group has its own model",
            "model-per-cause": "each level of the leading cause has its own model",
            "shared": "one cut-off, chosen to meet the criterion",
            "per-group": "a cut-off for each group, chosen to meet the criterion",
        },
    )


def deployment(table: pl.DataFrame, page: Page) -> Section:
    """A table of the exported model's cut-offs, at the prevalence that it was shifted to."""
    explanation = (
        "The exported risks and cut-offs are for the prevalence shown. The shift from the "
        "training prevalence changes no decision. Beside this report are model_card.html and, "
        "for a logistic model, model.json and the form, form.html."
    )
    return Section(
        "The exported model", explanation, grids=[page.plain_grid("Cut-offs on the risk", table)]
    )
