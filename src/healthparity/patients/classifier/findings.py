"""What a classifier audit says besides its gaps."""

from collections.abc import Sequence

import polars as pl

from healthparity.parity.findings import IS_REAL, Finding, Gap, gap_findings, gap_sentence
from healthparity.parity.groups import MISSING, OVERALL
from healthparity.parity.metrics import metric
from healthparity.parity.rounding import interval, number
from healthparity.parity.vocabulary import CRITERIA, shown
from healthparity.patients.predictions import Predictions
from healthparity.patients.usefulness import no_use
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.stats.intervals import ALPHA

DO_NOT_SIGN = "Do not sign the model off until each gap beyond the margin is mended or justified."


def unjudged(models: Sequence[Predictions], criterion: str) -> list[tuple[str, str]]:
    """The problem and the remedy, for each model on which the criterion cannot be judged."""
    if criterion == "calibration":
        lacking = [model.name for model in models if not model.probability]
        need = "is not a probability"
        remedy = "Give a predicted risk, or choose another --criterion."
    else:
        lacking = [model.name for model in models if model.flagged is None]
        need, remedy = "has no threshold", "Add --threshold."
    return [
        (f"{quoted(name)} {need}, so {criterion} cannot be judged.", remedy) for name in lacking
    ]


def judged_metrics(models: Sequence[Predictions], criterion: str, require: str | None) -> list[str]:
    if require and (problems := unjudged(models, criterion)):
        raise InputError(*problems[0])
    return [*CRITERIA[criterion], "auc"]


def classifier_findings(
    models: Sequence[Predictions], criterion: str, metrics: pl.DataFrame, gaps: pl.DataFrame
) -> list[Finding]:
    def describe(gap: Gap) -> str:
        return gap_sentence(gap, quoted(gap["model"]) if len(models) > 1 else "the model")

    overall = metrics.filter(attribute=OVERALL).drop_nulls("estimate")
    return [
        *doubts(metrics),
        *(gap_findings(gaps, describe) if _can_judge(models, criterion) else []),
        *(Finding(" ".join(problem), "warning") for problem in unjudged(models, criterion)),
        *(
            Finding(text)
            for model in models
            if (text := overall_sentence(model, overall, "Over everyone,"))
        ),
        *_miscalibration(overall),
        *_unequal_prevalence(gaps),
    ]


def _can_judge(models: Sequence[Predictions], criterion: str) -> bool:
    return criterion != "calibration" or any(model.score is not None for model in models)


def target_findings(metrics: pl.DataFrame, share: float) -> list[Finding]:
    findings = []
    overall = metrics.filter(attribute=OVERALL).drop_nulls("low")
    for (model,), part in overall.group_by("model", maintain_order=True):
        rows = {row["metric"]: row for row in part.to_dicts()}
        if (ppv := rows.get("ppv_target")) and (screened := rows.get("number_needed_to_screen")):
            findings.append(
                Finding(
                    f"At a prevalence of {share:.3g}, {ppv['estimate']:.0%} of those whom "
                    f"{quoted(model)} flags would be cases "
                    f"{interval(ppv['low'], ppv['high'], '{:.0%}'.format)}, and "
                    f"{screened['estimate']:,.0f} people would be screened for each case found."
                )
            )
    return findings


def doubts(metrics: pl.DataFrame) -> list[Finding]:
    """Signs that the audit was given the wrong thing. They come before any gap."""
    signs = []
    for (model,), own in metrics.group_by("model", maintain_order=True):
        signs += no_use(
            quoted(model),
            own,
            if_reversed="It was not flipped. Check --positive, and --lower-is-positive for a "
            "score or --predicted-positive for a decision.",
            if_one_sided="Check that the threshold is on the scale of the score.",
        )
    shares = metrics.filter(attribute=OVERALL, metric="prevalence")["estimate"].unique()
    return signs + [
        Finding(f"{'Everybody' if share else 'Nobody'} is a case. Check --outcome.", "warning")
        for share in shares
        if share in (0, 1)
    ]


def overall_sentence(model: Predictions, overall: pl.DataFrame, opening: str) -> str:
    rows = {row["metric"]: row for row in overall.filter(model=model.name).to_dicts()}
    parts = [
        f"{verb} {shown(name, rows[name]['estimate'])} of {noun}"
        for name, verb, noun in (
            ("sensitivity", "finds", "cases"),
            ("specificity", "clears", "non-cases"),
        )
        if name in rows
    ]
    if (area := rows.get("auc")) and area["low"] is not None:
        parts.append(
            f"has an AUC of {number(area['estimate'])} {interval(area['low'], area['high'])}"
        )
    return f"{opening} {quoted(model.name)} {listing(parts)}." if parts else ""


def _miscalibration(overall: pl.DataFrame) -> list[Finding]:
    """Groups can agree with each other, and all be given the wrong risks."""
    rows = overall.filter(
        pl.col("metric").is_in(["observed_expected", "calibration_slope"]),
        (pl.col("low") > 1.25) | (pl.col("high") < 0.8),
    )
    return [
        Finding(
            f"The risks of {quoted(row['model'])} cannot be taken at their word: over everyone, "
            f"{metric(row['metric']).label} is {number(row['estimate'])} "
            f"{interval(row['low'], row['high'])}, and should be 1."
        )
        for row in rows.to_dicts()
    ]


def _unequal_prevalence(gaps: pl.DataFrame) -> list[Finding]:
    tests = gaps.filter(pl.col("group") != MISSING, metric="prevalence").drop_nulls("p")
    tests = tests.unique(["attribute", "group"], maintain_order=True)
    unequal = tests.filter(pl.col("p") < ALPHA / pl.len())["attribute"].unique(maintain_order=True)
    if unequal.is_empty():
        return []
    return [
        Finding(
            f"Prevalence differs by {listing(unequal)}. So equalized odds, demographic parity and "
            "predictive parity cannot all hold, whatever the model: the criterion is a choice."
        )
    ]


def next_steps(gaps: pl.DataFrame, models: Sequence[Predictions], *, explained: bool) -> list[str]:
    real = gaps.filter(IS_REAL)
    steps = []
    if "exceeds" in real["verdict"]:
        steps.append(DO_NOT_SIGN)
    if not real.is_empty() and not explained:
        steps.append(
            "Look for the cause: with --feature columns, the audit shows which differences between "
            "the groups go with a gap."
        )
    if len(real.filter(pl.col("metric") != "auc")) and any(m.score is not None for m in models):
        steps.append(
            "Try other cut-offs: healthparity thresholds shows whether they help, and at what cost."
        )
    return steps
