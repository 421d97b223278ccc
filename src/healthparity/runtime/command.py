"""Turns a function with declared options into a command: checked, recorded, and saved."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin

from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Option, flag_name
from healthparity.runtime.parallel import Workers, using
from healthparity.runtime.record import Record, recording

P = ParamSpec("P")
R = TypeVar("R")

# These change where and how fast a run goes, and never its numbers.
_NOT_SETTINGS = {"out", "figures", "jobs", "scheduler"}


@dataclass(frozen=True)
class Declared:
    """One option of one command."""

    parameter: inspect.Parameter
    option: Option
    flag_type: Any

    @property
    def flag(self) -> str:
        """The option as it is typed on the command line."""
        return flag_name(self.parameter.name)

    @property
    def repeats(self) -> bool:
        """Whether the flag can be given more than once."""
        return get_origin(self.flag_type) is list


def declared_options(function: Callable[..., Any]) -> dict[str, Declared]:
    """Each parameter's `Option`, read from the end of its `Annotated` type."""
    options = {}
    for name, parameter in inspect.signature(inspect.unwrap(function)).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        base, *marks, option = get_args(parameter.annotation)
        flag_type = option.flag or (Annotated[base, *marks] if marks else base)
        options[name] = Declared(parameter, option, flag_type)
    return options


def command(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A decorator that checks the options, records the run, and saves the result to `out`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature, options = inspect.signature(function), declared_options(function)

        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            given = bound.arguments
            given.update({key: _checked(options[key], value) for key, value in given.items()})
            if given.get("figures") and given.get("out") is None:
                raise InputError("--figures has no folder to write to.", "Add --out.")
            workers = Workers(given.get("jobs"), given.get("scheduler"))
            with recording(_record(name, options, given)), using(workers):
                result: Any = function(*bound.args, **bound.kwargs)
            if given.get("out") is not None:
                result.save(given["out"], figures=given.get("figures"))
            return result  # type: ignore[no-any-return]

        _document(run, options)
        run.command_name = name  # type: ignore[attr-defined]
        return run

    return decorate


def check_options(function: Callable[..., Any], **values: Any) -> None:
    """Refuse what the command would, for code that takes its options by another way."""
    options = declared_options(function)
    for name, value in values.items():
        _checked(options[name], value)


def _document(function: Any, options: dict[str, Declared]) -> None:
    """help() gets a short signature, with each option's text below it."""
    plain = [one.parameter.replace(annotation=inspect.Parameter.empty) for one in options.values()]
    function.__signature__ = inspect.Signature(plain, return_annotation="Result")
    lines = (f"    {name}: {one.option.help}" for name, one in options.items())
    function.__doc__ = "\n".join(
        [inspect.getdoc(function) or "", "", "Args (a repeated flag is a list):", *lines]
    )


def _checked(declared: Declared, value: Any) -> Any:
    """The value as the flag's type. One value of a repeated flag becomes a list of one."""
    if value is declared.parameter.default or declared.option.takes in ("column", "object"):
        return value
    if declared.option.takes == "file":
        alone = declared.repeats and not isinstance(value, list | tuple)
        return ([] if value is None else [value]) if alone else value
    if declared.repeats:
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        elif isinstance(value, str) or not hasattr(value, "__iter__"):
            value = [] if value is None else [value]
        if declared.flag_type == list[str]:
            return [item if callable(item) else _text(item) for item in value]
        value = list(value)
    elif declared.flag_type == str | None and value is not None:
        return _text(value)
    return _validated(declared, value)


def _text(value: Any) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _validated(declared: Declared, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(declared.flag_type).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "It should")
        raise InputError(
            f"{declared.flag} cannot be {value!r}.", f"{reason}. {declared.option.help}"
        ) from None


@cache
def _adapter(flag_type: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(flag_type, config=ConfigDict(allow_inf_nan=False))


def _record(name: str, options: dict[str, Declared], given: dict[str, Any]) -> Record:
    record = Record(name)
    # With no table, a list of text is a column of patients' values, not a list of names.
    names_columns = given.get("data", "") is not None
    for key, value in given.items():
        declared = options[key]
        several = declared.repeats and isinstance(value, list | tuple)
        items = list(value) if several else [value]
        if key in _NOT_SETTINGS or value is None or not items:
            continue
        if declared.option.takes == "file":
            plain = all(isinstance(item, str | os.PathLike) and item != "-" for item in items)
            items = [str(Path(item).expanduser().absolute()) for item in items if plain]
        elif declared.option.takes == "column":
            plain = names_columns and all(isinstance(item, str) for item in items)
            plain = plain and not (declared.option.usually_one and len(set(items)) < len(items))
        else:
            plain = declared.option.takes != "object" and not any(map(callable, items))
        if plain:
            alone = not declared.repeats or (declared.option.usually_one and len(items) == 1)
            record.settings[key] = items[0] if alone else items
            if declared.option.takes == "file":
                record.paths.append(key)
        else:
            record.unsaved.append(key)
    return record
