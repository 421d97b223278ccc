"""The remedies side by side, on the same held-out people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from healthparity.parity.compare import Margins, compare
from healthparity.parity.findings import Finding
from healthparity.parity.groups import MISSING
from healthparity.parity.measurement import FEWEST, Measurement, metrics_table, tidy
from healthparity.parity.rounding import points
from healthparity.parity.vocabulary import CRITERIA
from healthparity.patients.measures import decision_measures, single_measure
from healthparity.patients.predictions import Predictions
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.remedies.makers import REMEDIES, Remedies, Remedy
from healthparity.runtime.errors import InputError, quoted

_OVERALL = ("accuracy", "sensitivity", "specificity", "auc")
_COLUMNS = {
    **dict.fromkeys((*_OVERALL, "balanced_accuracy", "gap", "low", "high"), pl.Float64),
    **dict.fromkeys(("gap_metric", "gap_group", "verdict", "worst_group"), pl.String),
    "worst_sensitivity": pl.Float64,
    "needs_group": pl.Boolean,
    "note": pl.String,
}


def as_model(remedy: Remedy, patients: Patients) -> Predictions:
    """With its risks at the training prevalence."""
    log_odds = remedy.log_odds(patients)
    threshold = float(expit(remedy.cuts[0])) if len(remedy.cuts) == 1 else None
    return Predictions(
        patients.outcome,
        expit(log_odds),
        threshold,
        log_odds >= remedy.cuts_for(patients),
        probability=True,
    )


def remedy_table(remedies: Remedies, test: Patients, margins: Margins) -> pl.DataFrame:
    rows = []
    for name in REMEDIES:
        labels = {"outcome": test.outcome, "remedy": name}
        try:
            remedy = remedies.make(name)
        except InputError as why:
            rows.append(
                {
                    **labels,
                    "attribute": test.sample.groupings[0].attribute,
                    "note": f"not made: {str(why).splitlines()[0]}",
                }
            )
        else:
            rows += [
                labels | row
                for row in _measured(remedy, test, CRITERIA[remedies.goal.criterion], margins)
            ]
    return tidy(rows, _COLUMNS)


def _measured(
    remedy: Remedy, test: Patients, judged: Sequence[str], margins: Margins
) -> list[dict[str, Any]]:
    model = as_model(remedy, test)
    design = test.sample.design
    (everyone, *groupings) = test.sample.with_overall
    measured = [
        Measurement(g, decision_measures(model, test.case, g, design), judged) for g in groupings
    ]
    metrics = metrics_table(measured)
    gaps = compare(measured, margins).drop_nulls(["verdict", "estimate"])
    overall = {
        name: single_measure(name, model, test.case, everyone, design).estimate[0]
        for name in _OVERALL
    }
    overall["balanced_accuracy"] = (overall["sensitivity"] + overall["specificity"]) / 2
    rows = []
    for grouping in groupings:
        row: dict[str, Any] = {
            "attribute": grouping.attribute,
            **overall,
            "note": remedy.note or None,
        }
        row["needs_group"] = len(remedy.cuts) > 1 or any(
            remedy.uses(g.attribute) for g in groupings
        )
        own = gaps.filter(pl.col("note").is_null(), attribute=grouping.attribute).sort(
            pl.col("estimate").abs()
        )
        for gap in own.tail(1).to_dicts():
            row |= {key: gap[key] for key in ("low", "high", "verdict")}
            row |= {"gap": gap["estimate"], "gap_metric": gap["metric"], "gap_group": gap["group"]}
        found = metrics.filter(
            pl.col("n") >= FEWEST,
            pl.col("group") != MISSING,
            attribute=grouping.attribute,
            metric="sensitivity",
        )
        for worst in found.sort("estimate").head(1).to_dicts():
            row |= {"worst_group": worst["group"], "worst_sensitivity": worst["estimate"]}
        rows.append(row)
    return rows


def remedy_findings(table: pl.DataFrame) -> list[Finding]:
    rows = table.filter(attribute=table["attribute"][0]).drop_nulls(["gap", "worst_sensitivity"])
    if "none" not in rows["remedy"]:
        return []
    start = rows.row(0, named=True)
    useful = rows.filter(
        (pl.col("balanced_accuracy") - 0.5 >= (start["balanced_accuracy"] - 0.5) / 2)
        | (pl.col("remedy") == "none")
    )
    best = useful.sort(pl.col("gap").abs(), maintain_order=True).row(0, named=True)
    subject = f"{start['outcome']} by {start['attribute']}"
    if abs(start["gap"]) - abs(best["gap"]) < 0.01:
        return [
            Finding(f"No useful remedy narrows the widest gap in {subject} on the held-out people.")
        ]

    def moved(column: str) -> str:
        return f"from {start[column]:.0%} to {best[column]:.0%}"

    after, before = (points(abs(row["gap"])) for row in (best, start))
    needs = " It needs the group at prediction time." * best["needs_group"]
    return [
        Finding(
            f"For {subject}, the remedy {best['remedy']} leaves the narrowest gap: {after} points "
            f"against {before}. Balanced accuracy goes {moved('balanced_accuracy')}, and the worst "
            f"group's sensitivity {moved('worst_sensitivity')}.{needs} The best of {len(rows)} on "
            "one test set is partly luck."
        )
    ]


def unseen_levels(remedy: Remedy, test: Patients) -> list[Finding]:
    findings = []
    for term in remedy.model.encoding.terms:
        if term.kind == "category" and not term.takes_others:
            feature = test.features[term.name]
            new = [i for i, level in enumerate(feature.levels or ()) if level not in term.weights]
            if rows := int(np.isin(feature.values, new).sum()):
                sentence = (
                    f"{rows:,} held-out rows have a value of {quoted(term.name)} that training "
                    "never saw. Here they are scored as its commonest value; the exported model "
                    "refuses such rows."
                )
                findings.append(Finding(sentence, "warning"))
    return findings
