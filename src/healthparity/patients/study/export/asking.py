"""A question as a clinic is asked it: from the data, the file's labels and the context."""

from typing import Any

import numpy as np

from healthparity.parity.groups import smallest_group
from healthparity.patients.context.file import Context
from healthparity.patients.context.sections import FeatureText
from healthparity.patients.study.export.questions import Question, Range, possible_range
from healthparity.patients.study.patients import Patients
from healthparity.patients.study.training.encoding import usual_range
from healthparity.runtime.arrays import Floats, Ints
from healthparity.runtime.errors import InputError, listing, quoted
from healthparity.runtime.record import assume
from healthparity.tables.binary import yes_or_no
from healthparity.tables.labels import label_key
from healthparity.tables.numbers import numbers
from healthparity.tables.table import Table
from healthparity.tables.text import is_numeral, spelled, without_case_rule

_MOST_GRADES = 7


def asked(
    column: str,
    default: Question,
    table: Table,
    context: Context,
    cohort: Patients,
    *,
    always: bool,
) -> Question:
    """`always` says that no decision can be made without it, whatever the context says."""
    heading = without_case_rule(column)
    given = context.features.get(column) or context.features.get(heading, FeatureText())
    place = f"{context.source}: [features.{heading}]"
    if always and given.optional:
        assume(f"{quoted(heading)} is required on the form, as the cut-off depends on it.")
    fields: dict[str, Any] = {
        "text": given.question or table.variable_labels.get(column) or default.text,
        "optional": given.optional and not always,
    }
    if default.kind == "number":
        fields |= _measured(column, default, given, table, cohort, place)
    elif given.unit or given.range:
        raise InputError(f"{place} is no measurement.", "Take its unit and its range out.")
    else:
        fields["answers"] = _worded(column, default, given, table)
    return Question.model_validate(dict(default) | fields)


def _measured(
    column: str, default: Question, given: FeatureText, table: Table, cohort: Patients, place: str
) -> dict[str, Any]:
    if column in cohort.features:
        values, patients = cohort.features[column].values, cohort.sample.groupings[0].patients
    else:  # It only decides a group, and the cohort has its rows in another order.
        values, patients = numbers(table, column)[cohort.sample.rows], None
    known = ~np.isnan(values)
    values, patients = values[known], None if patients is None else patients[known]
    usual = default.usual or _unordered_range(values, cohort)
    if patients is not None:
        usual = _within(usual, _range_of_patients(values, patients))
    fields: dict[str, Any] = {"unit": given.unit, "other_units": given.other_units}
    fields |= {"usual": usual, "possible": possible_range(usual)}
    if given.unit == "%" and usual[0] >= 0 and values.max() <= 100:
        usual = _within(usual, (0, 100))
        fields |= {"usual": usual, "possible": _within(fields["possible"], (0, 100))}
    if given.range:
        if not given.range[0] <= np.median(values) <= given.range[1]:
            raise InputError(
                f"{place} has a range that leaves out most of the data.",
                f"Give it in the data's own unit. Most lie from {usual[0]:g} to {usual[1]:g}.",
            )
        fields |= {"usual": _within(usual, given.range), "possible": given.range}
    elif usual[0] == 0 and (above := values > 0).mean() > 0.75 and len(np.unique(values)) > 20:
        least = _range_of_patients(values[above], None if patients is None else patients[above])[0]
        if usual[1] / 5 < least < usual[1]:  # The zeros stand far apart from the measurements.
            usual = least, usual[1]
            fields |= {"usual": usual, "possible": possible_range(usual), "or_zero": True}
    held = [f"{value:.12g}" for value in np.unique(values)[:101]]
    if given.answers:
        codes = [spelled(code) for code in given.answers]
        if not all(map(is_numeral, codes)) or set(map(float, held)) - set(map(float, codes)):
            raise InputError(
                f"{place} has answers that are not the numbers of its column.",
                "Give one for each value, or leave them out.",
            )
        fields["answers"] = dict(zip(codes, given.answers.values(), strict=True))
    elif _is_scale(values, usual) and not (given.range or given.unit):
        fields["answers"] = dict.fromkeys(held)
    return fields


def _is_scale(values: Floats, usual: Range) -> bool:
    """A few whole numbers, none of them rare, are codes or grades: 9 and 2.5 are not among them."""
    held, counts = np.unique(values, return_counts=True)
    common = counts.min() >= smallest_group() and usual[0] <= held[0] and held[-1] <= usual[1]
    return bool(2 <= len(held) <= _MOST_GRADES and common and not (held % 1).any())


def _unordered_range(values: Floats, cohort: Patients) -> Range:
    """Without knowing whose each row is, leave out as many as the patients with most rows have."""
    if (patients := cohort.sample.groupings[0].patients) is None:
        return usual_range(values)
    most = int(np.sort(np.bincount(patients))[-smallest_group() :].sum()) - smallest_group()
    inwards = min(max(most, 0), (len(values) - 1) // 2)
    return usual_range(np.sort(values)[inwards : len(values) - inwards])


def _range_of_patients(values: Floats, patients: Ints | None) -> Range:
    """The usual range, where each patient counts once at each end."""
    if patients is None:
        return usual_range(values)
    order = np.argsort(values)
    values, patients = values[order], patients[order]
    least = values[np.unique(patients, return_index=True)[1]]
    most = values[::-1][np.unique(patients[::-1], return_index=True)[1]]
    return usual_range(least)[0], usual_range(most)[1]


def _within(span: Range, bounds: Range) -> Range:
    low, high = np.clip(span, *bounds).tolist()
    return low, high


def _worded(
    column: str, default: Question, given: FeatureText, table: Table
) -> dict[str, str | None]:
    """The context's answers come first, in its order. It can name one by its stored code."""
    plain = {yes_or_no(level) for level in default.answers} == {True, False}

    def key(name: str) -> object:
        return yes_or_no(name) if plain else label_key(column, name)

    levels = {key(level): level for level in default.answers}
    labels = {spelled(code): label for code, label in table.value_labels.get(column, {}).items()}
    answers: dict[str, str | None] = {}
    for name, text in given.answers.items():
        if (level := levels.get(key(labels.get(name, name)))) is not None:
            answers[level] = text
        else:  # It may be real, and too rare to have a weight.
            assume(
                f"The context gives {quoted(column)} the answer {quoted(name)}, which the model "
                f"lacks. The form offers {listing(map(quoted, default.answers), 20)}."
            )
    return answers | {level: None for level in default.answers if level not in answers}
