"""What the user says about the model's purpose, which no check of the data can know."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl
from pydantic import ValidationError

from healthparity.patients.context.guidelines import GUIDELINES
from healthparity.patients.context.sections import FeatureText, FormText, OutcomeText
from healthparity.patients.context.words import WORDS
from healthparity.patients.saved import Part
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.options import FilePath
from healthparity.tables.files import file_toml

QUESTIONS = {key: WORDS[key] for key in ("question", "setting", "who_acts", "stakes", "not_for")}
UNANSWERED = "unanswered"
_TABLES = ("expected", "features", "outcomes", "form", *GUIDELINES)
_SIGNS = {"raises": 1, "+": 1, "lowers": -1, "-": -1}
P = TypeVar("P", bound=Part)


@dataclass(frozen=True)
class Context:
    """The answers by their keys, the effects that the user expects, and the form's text."""

    answers: dict[str, str] = field(default_factory=dict)
    # By outcome, or by "" for all, each feature's expected sign.
    signs: dict[str, dict[str, int]] = field(default_factory=dict)
    features: dict[str, FeatureText] = field(default_factory=dict)
    outcomes: dict[str, OutcomeText] = field(default_factory=dict)
    form: FormText = field(default_factory=FormText)
    # By guideline and item, what the author has supplied.
    supplied: dict[str, dict[str, str]] = field(default_factory=dict)
    source: str = "The context"

    def table(self) -> pl.DataFrame:
        """Every question, answered or not, and then the guidelines' items that are answered."""
        rows = [
            (key, question, self.answers.get(key, UNANSWERED))
            for key, question in QUESTIONS.items()
        ]
        rows += [
            (f"{guideline}.{item}", GUIDELINES[guideline][item], answer)
            for guideline, answers in self.supplied.items()
            for item, answer in answers.items()
        ]
        return pl.DataFrame(rows, ["key", "question", "answer"], orient="row")

    def unanswered(self) -> list[str]:
        """The keys that were left out."""
        return [key for key in QUESTIONS if key not in self.answers]

    def signs_for(self, outcome: str) -> dict[str, int]:
        """Each feature's expected sign."""
        return self.signs.get("", {}) | self.signs.get(outcome, {})


def read_context(source: FilePath | None, outcomes: list[str] | None = None) -> Context:
    """From the TOML file of `--context`, if there is one.

    Without `outcomes`, it may describe any, so that an audit can share a study's file.
    """
    if source is None:
        return Context()
    given = file_toml(source)
    _require_known(source, "", given, [*QUESTIONS, *_TABLES])
    tables = {key: _table(source, key, given.pop(key, {})) for key in _TABLES}
    if outcomes is None:
        outcomes = [*tables["outcomes"], *tables["expected"]]
    _require_known(source, "outcomes", tables["outcomes"], outcomes)
    for guideline, items in GUIDELINES.items():
        _require_known(source, guideline, tables[guideline], items)
    return Context(
        _answers(given),
        _expected(source, tables["expected"], outcomes),
        {k: _read(source, f"features.{k}", FeatureText, v) for k, v in tables["features"].items()},
        {k: _read(source, f"outcomes.{k}", OutcomeText, v) for k, v in tables["outcomes"].items()},
        _form(source, tables["form"]),
        {guideline: _answers(tables[guideline]) for guideline in GUIDELINES},
        str(source),
    )


def _answers(given: dict[str, Any]) -> dict[str, str]:
    texts = {
        key: ("; ".join(map(str, answer)) if isinstance(answer, list) else str(answer)).strip()
        for key, answer in given.items()
    }
    return {key: text for key, text in texts.items() if text}


def _table(source: FilePath, name: str, given: object) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(
            f"{source}: {name} is not a table.", f"Write [{name}], and then a line for each key."
        )
    return given


def _require_known(source: FilePath, name: str, keys: Iterable[str], known: Iterable[str]) -> None:
    for key in (key for key in keys if key not in known):
        remedy = suggestion(key, known, "keys")
        if name and key in QUESTIONS:
            remedy = "Move it above the first [table]."
        where = f" in [{name}]" if name else ""
        raise InputError(f"{source} has the unknown key {quoted(key)}{where}.", remedy)


def _read(source: FilePath, name: str, kind: type[P], given: object) -> P:
    _require_known(source, name, _table(source, name, given), kind.model_fields)
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        place = f"{key} in [{name}] cannot be {first['input']!r}" if key else f"[{name}] is unsound"
        remedy = first["msg"].removeprefix("Value error, ").replace("Input should", "It should")
        if first["type"] == "string_pattern_mismatch":
            remedy = 'Give a tag such as "es" or "pt-BR"' if key == "language" else "Fill it in"
        raise InputError(f"{source}: {place}.", f"{remedy}.") from None


def _form(source: FilePath, given: dict[str, Any]) -> FormText:
    settings = ("language", "direction")
    _require_known(source, "form", given, [*settings, *WORDS])
    words = {key: text for key, text in given.items() if key not in settings}
    chosen = {key: given[key] for key in settings if key in given}
    form = _read(source, "form", FormText, chosen | {"words": words})
    for key, text in form.words.items():
        # A caution that had lost its placeholder would no longer say what it is about.
        own, needed = (set(re.findall(r"\{\w+\}", one)) for one in (text, WORDS[key]))
        if own - needed or (needed - own and key != "title"):
            raise InputError(
                f"{source}: {key} in [form] must hold {listing(sorted(needed)) or 'no {name}'}.",
                f'In English it is "{WORDS[key]}".',
            )
    return form


def _expected(
    source: FilePath, expected: dict[str, Any], outcomes: list[str]
) -> dict[str, dict[str, int]]:
    by_outcome = {key: value for key, value in expected.items() if isinstance(value, dict)}
    if unknown := [key for key in by_outcome if key not in outcomes]:
        raise InputError(
            f"{source}: [expected.{unknown[0]}] names no outcome.",
            suggestion(unknown[0], outcomes, "outcomes"),
        )
    by_outcome[""] = {key: value for key, value in expected.items() if key not in by_outcome}
    return {outcome: _signs(source, signs) for outcome, signs in by_outcome.items()}


def _signs(source: FilePath, given: dict[str, Any]) -> dict[str, int]:
    for feature, word in given.items():
        if str(word).lower() not in _SIGNS:
            raise InputError(
                f"{source}: the effect of {quoted(feature)} is {quoted(word)}.",
                'Write "raises" or "lowers".',
            )
    return {feature: _SIGNS[word.lower()] for feature, word in given.items()}
