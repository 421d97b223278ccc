"""An exported model as tables: what it asks, and every weight, so that it can be worked by hand."""

import math
from collections.abc import Iterator

import polars as pl

from healthparity.parity.groups import MISSING
from healthparity.parity.specs import range_names
from healthparity.patients.study.export.model import Disease, ScreeningModel
from healthparity.patients.study.export.questions import Question
from healthparity.patients.study.training.terms import BinsTerm, Linear, NumberTerm, Term
from healthparity.report.grids import Row
from healthparity.report.parts import Grid
from healthparity.runtime.errors import listing


def inputs_grid(inputs: pl.DataFrame) -> Grid:
    """Each column that a decision needs, with its unit and the values that it takes."""
    rows = [
        [
            row["column"],
            "" if row["question"] == row["column"] else row["question"],
            row["unit"] or "",
            "" if row["answers"] else _span(row, "usual"),
            row["answers"] or (_span(row, "possible") or "any number") + _or_zero(row),
            "optional" if row["optional"] else "required",
        ]
        for row in inputs.to_dicts()
    ]
    columns = ["Column", "Question", "Unit", "Usual range", "Gets a decision", "Answer"]
    return _without_empty("What the model asks", columns, rows)


def described(disease: Disease) -> dict[str, str]:
    """What one disease's model goes by, and what it puts out."""
    facts = {"Inputs": listing(disease.columns(), 200)}
    if split := disease.split:
        others = [level for level in split.levels if level not in disease.by_level]
        facts["Models"] = f"one each where {disease.split_by} is {listing(disease.by_level, 200)}"
        if others:
            facts["Models"] += f", and the common one for {listing(others, 200)}"
    cutoffs = disease.cutoffs
    by_group = listing((f"{_cut(cut)} for {name}" for name, cut in cutoffs.thresholds.items()), 200)
    facts["Positive from a risk of"] = (
        f"by {cutoffs.attribute}, {by_group}"
        if cutoffs.threshold is None
        else _cut(cutoffs.threshold)
    )
    facts["Prevalence that the risks suit"] = f"{disease.prevalence:.1%}" + (
        ", as in the training data"
        if disease.prevalence == disease.training_prevalence
        else f", shifted from {disease.training_prevalence:.1%} in the training data"
    )
    facts["If positive"] = disease.text.if_positive or ""
    facts["If negative"] = disease.text.if_negative or ""
    return facts


def coefficient_grids(model: ScreeningModel, disease: Disease) -> Iterator[Grid]:
    """One for each of the disease's models, and one for each expected value in them."""
    common = "the common model" if disease.by_level else "the model"
    linears = {f"the model where {disease.split_by} is {k}": v for k, v in disease.by_level.items()}
    for name, linear in (linears | {common: disease.log_odds}).items():
        title = f"Log odds of {disease.outcome}, in {name}"
        yield _grid(title, linear, model, odds=True)
        for term in linear.terms:
            if isinstance(term, BinsTerm) and term.expected:
                title = f"Expected {term.name}, in {name} for {disease.outcome}"
                yield _grid(title, term.expected, model, odds=False)


def _grid(title: str, linear: Linear, model: ScreeningModel, *, odds: bool) -> Grid:
    rows = [["(intercept)", "", f"{linear.intercept:.5g}", ""]]
    for term in linear.terms:
        for text, weight in _weights(term, model.questions[term.name]):
            ratio = f"{math.exp(min(weight, 700)):.4g}" if odds else ""
            rows.append([term.name, text, f"{weight:.5g}", ratio])
    return _without_empty(title, ["Feature", "Adds", "Coefficient", "Odds ratio"], rows)


def _weights(term: Term, question: Question) -> Iterator[tuple[str, float]]:
    unit = f" {question.unit}" if question.unit else ""
    if isinstance(term, NumberTerm):
        coding = ", with no as 0 and yes as 1" if term.yes_or_no else ""
        yield f"for each 1{unit} above {term.mean:.5g}{coding}", term.weight
        blank = term.if_missing or 0
    else:
        names = list(term.weights)
        if isinstance(term, BinsTerm):
            of = " of the expected value" if term.expected else unit
            names = [f"{name}{of}" for name in range_names(term.cuts)]
        weights = list(term.weights.values())
        yield from ((f"if {name}", weight) for name, weight in zip(names, weights, strict=True))
        blank = float(term.mix() @ weights) if term.if_missing is None else term.if_missing
    if question.optional:
        yield f"if {MISSING}", blank


def _span(row: Row, which: str) -> str:
    low, high = row[f"{which}_low"], row[f"{which}_high"]
    return "" if low is None else f"{low:g} to {high:g}"


def _or_zero(row: Row) -> str:
    return ", or 0" if row["or_zero"] else ""


def _cut(risk: float) -> str:
    return f"{100 * risk:.4g}%" if risk <= 1 else "none (nobody is positive)"


def _without_empty(title: str, columns: list[str], rows: list[list[str]]) -> Grid:
    kept = [i for i in range(len(columns)) if any(row[i] for row in rows)]
    return Grid(title, [columns[i] for i in kept], [[row[i] for i in kept] for row in rows])
