"""What the user says about the model's purpose, which no check of the data can know."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.options import FilePath
from healthparity.tables.files import file_toml

QUESTIONS = {
    "question": "What question does the model answer?",
    "setting": "Where will it be used?",
    "who_acts": "Who acts on its result?",
    "stakes": "What follows from a wrong result?",
    "not_for": "Where must it not be used?",
}
_SIGNS = {"raises": 1, "+": 1, "lowers": -1, "-": -1}


@dataclass(frozen=True)
class Context:
    """The answers by their keys, and the effects that the user expects."""

    answers: dict[str, str] = field(default_factory=dict)
    # By outcome, or by "" for all, each feature's expected sign.
    signs: dict[str, dict[str, int]] = field(default_factory=dict)

    def table(self) -> pl.DataFrame:
        """Every question, answered or not."""
        rows = [
            (key, question, self.answers.get(key, "unanswered"))
            for key, question in QUESTIONS.items()
        ]
        return pl.DataFrame(rows, ["key", "question", "answer"], orient="row")

    def unanswered(self) -> list[str]:
        """The keys that were left out."""
        return [key for key in QUESTIONS if key not in self.answers]

    def signs_for(self, outcome: str) -> dict[str, int]:
        """Each feature's expected sign."""
        return self.signs.get("", {}) | self.signs.get(outcome, {})


def read_context(source: FilePath | None, outcomes: list[str]) -> Context:
    """From the TOML file of `--context`, if there is one."""
    if source is None:
        return Context()
    given = file_toml(source)
    expected = given.pop("expected", {})
    answers = {}
    for key, answer in given.items():
        if key not in QUESTIONS:
            raise InputError(
                f"{source} has the unknown key {quoted(key)}.",
                suggestion(key, [*QUESTIONS, "expected"], "keys"),
            )
        if text := (
            "; ".join(map(str, answer)) if isinstance(answer, list) else str(answer)
        ).strip():
            answers[key] = text
    if not isinstance(expected, dict):
        raise InputError(
            f"{source}: expected is not a table.",
            'Write [expected], then lines such as age = "raises".',
        )
    by_outcome = {key: value for key, value in expected.items() if isinstance(value, dict)}
    if unknown := [key for key in by_outcome if key not in outcomes]:
        raise InputError(
            f"{source}: [expected.{unknown[0]}] names no outcome.",
            suggestion(unknown[0], outcomes, "outcomes"),
        )
    by_outcome[""] = {key: value for key, value in expected.items() if key not in by_outcome}
    return Context(
        answers, {outcome: _signs(source, signs) for outcome, signs in by_outcome.items()}
    )


def _signs(source: FilePath, given: dict[str, Any]) -> dict[str, int]:
    for feature, word in given.items():
        if str(word).lower() not in _SIGNS:
            raise InputError(
                f"{source}: the effect of {quoted(feature)} is {quoted(word)}.",
                'Write "raises" or "lowers".',
            )
    return {feature: _SIGNS[word.lower()] for feature, word in given.items()}
