"""Opens a saved result. Nothing in its files is run as code."""

import json
import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, TypeAdapter

from healthparity.parity.findings import Finding, Part
from healthparity.parity.gate import Decision
from healthparity.parity.result import GroupEstimates, Result
from healthparity.patients.load import load_model
from healthparity.report.csv_files import from_csv
from healthparity.report.files import (
    ESTIMATES,
    INDEX,
    RESULT_FORMAT,
    SETTINGS,
    SHAPES,
    fingerprint,
    saved_settings,
    with_paths,
)
from healthparity.report.format_1 import upgraded
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import FilePath
from healthparity.runtime.record import Record
from healthparity.runtime.writing import recover

_ARTIFACT = re.compile(r"(model|recalibration|rule|rule-shared|rule-per-group)\.json")
_REMEDY = "Give the --out folder of an earlier run."


class _Finding(BaseModel):
    code: str
    lead: str
    rest: str
    verdict: Literal[
        "warning", "exceeds", "below", "differs", "inconclusive", "within", "meets", "note"
    ]
    blocks: bool
    parts: dict[str, Part]


class _Input(BaseModel):
    path: str
    sha256: str


class _Index(BaseModel):
    """What is read of result.json."""

    command: str
    title: str
    decision: Decision
    summary: str
    passed: bool | None
    gate_notes: list[str]
    finding_details: list[_Finding]
    tally: dict[str, int]
    next_steps: list[str]
    about: dict[str, str]
    assumptions: list[str]
    keys: list[str]
    columns: dict[Annotated[str, Field(pattern=r"^\w+$")], dict[str, str]]
    settings: dict[str, Any]
    paths: list[str]
    unsaved: list[str]
    inputs: list[_Input]
    versions: dict[str, str]
    files: dict[str, str]


class _Estimates(BaseModel):
    keys: dict[str, str | int | None]
    attribute: str
    metric: str
    groups: list[str]
    estimate: list[float]
    covariance: list[tuple[int, int, float]]
    df: list[float | None]
    log_scale: bool

    def restored(self) -> GroupEstimates:
        covariance = np.zeros((len(self.groups),) * 2)
        for row, column, value in self.covariance:
            covariance[row, column] = covariance[column, row] = value
        df = np.array([np.inf if value is None else value for value in self.df])
        labels = (self.keys, self.attribute, self.metric, self.groups)
        return GroupEstimates(*labels, np.array(self.estimate), covariance, df, self.log_scale)


_ESTIMATES = TypeAdapter(list[_Estimates])


def load_result(folder: FilePath) -> Result:
    """A saved result, with every table as it was, and any rule or model that it exported.

    `folder` is the `out` of an earlier run, or its result.json. A table that has been changed
    since is refused, as the findings would no longer be those of its numbers.
    """
    return load_part(folder, None)


def load_part(folder: FilePath, tables: Collection[str] | None) -> Result:
    """A saved result with only these of its tables, or with all."""
    home = folder_of(folder)
    recover(home)
    try:
        content = json.loads((home / INDEX).read_bytes())
        if content["program"] != "healthparity":
            raise ValueError("it is another program's")
        if content["format"] > RESULT_FORMAT:
            raise InputError(
                f"{home / INDEX} has format {content['format']}, from a newer healthparity.",
                "Upgrade healthparity.",
            )
        read = partial(_unchanged, home, content["files"])
        if content["format"] == 1:
            content = upgraded(content, home, read)
        index = _Index.model_validate(content)
        if tables is not None:
            index.columns = {name: index.columns[name] for name in index.columns if name in tables}
        result = _result(index, home, read)
        return _with_warnings(result) if result.kind == "study" else result
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.", _REMEDY) from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        pl.exceptions.PolarsError,
    ):
        raise InputError(
            f"{home / INDEX} is not a sound result of healthparity.", _REMEDY
        ) from None


def _with_warnings(result: Result) -> Result:
    """A model of format 1 does not hold its study's warnings, and a form drawn from it should."""
    from healthparity.patients.study.export.clinic import with_warnings

    return with_warnings(result)


def folder_of(given: FilePath) -> Path:
    """The folder of a result, which can also be named by its result.json."""
    path = Path(given).expanduser()
    return path.parent if path.name == INDEX else path


def _unchanged(home: Path, hashes: dict[str, str], name: str) -> bytes:
    if fingerprint(content := (home / name).read_bytes()) != hashes[name]:
        raise InputError(
            f"{home / name} has been changed since it was saved.",
            f"Restore it, or make the result again with healthparity run {home / SETTINGS}.",
        )
    return content


def _result(index: _Index, home: Path, read: Callable[[str], bytes]) -> Result:
    artifacts: dict[str, Any] = {}
    for name in filter(_ARTIFACT.fullmatch, index.files):
        read(name)
        artifacts[name.removesuffix(".json")] = load_model(home / name)
    if SHAPES in index.files:
        artifacts["shapes"] = json.loads(read(SHAPES))
    saved = read(ESTIMATES) if ESTIMATES in index.files else "[]"
    estimates = _ESTIMATES.validate_python(json.loads(saved))
    return Result(
        title=index.title,
        kind=index.command,
        keys=index.keys,
        decision=index.decision,
        summary=index.summary,
        findings=[Finding(**vars(finding)) for finding in index.finding_details],
        tables={
            name: from_csv(read(f"tables/{name}.csv"), types)
            for name, types in index.columns.items()
        },
        estimates=[one.restored() for one in estimates],
        tally=index.tally,
        about=index.about,
        next_steps=index.next_steps,
        artifacts=artifacts,
        passed=index.passed,
        gate_notes=index.gate_notes,
        record=_record(index, home),
    )


def _record(index: _Index, home: Path) -> Record:
    """result.json has inputs only by name, and dates as text. settings.toml has both in full."""
    exact = {
        key: value
        for key, value in saved_settings(home).items()
        if key in index.paths or (isinstance(value, date) and str(value) == index.settings.get(key))
    }
    # Two files can have one name, so each gets a folder of its own.
    inputs = {f"{i}/{PurePath(one.path).name}": one.sha256 for i, one in enumerate(index.inputs)}
    lists = (index.paths, index.unsaved, inputs, index.assumptions, index.versions)
    record = Record(index.command, index.settings | exact, *lists)
    settings = with_paths(
        record, lambda path: os.path.normpath(home.absolute() / Path(path).expanduser())
    )
    return replace(record, settings=settings)
