"""A command's declared options, as flags."""

import glob
import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Group, Parameter

from healthparity.runtime.command import Declared, declared_options
from healthparity.runtime.options import Option

# These take a value as the file has it, which can be -ve.
_CELL_VALUES = ("missing", "positive", "negative", "predicted_positive", "competing", "order")
_QUIET = Declared(
    inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False),
    Option("Print nothing but errors.", "Running"),
    bool,
)


def with_flags(function: Callable[..., Any], run: Callable[..., int]) -> Callable[..., int]:
    """A stand-in for `function` that has the flags' types, and hands the values to `run`."""
    options = [one for one in declared_options(function).values() if one.option.takes != "object"]
    options.append(_QUIET)
    titles = dict.fromkeys(declared.option.section for declared in options)
    groups = {title: Group(title, sort_key=i) for i, title in enumerate(titles)}
    signature = inspect.Signature([_flag(one, groups[one.option.section]) for one in options])
    lists_of_files = {
        one.parameter.name for one in options if one.repeats and one.option.takes == "file"
    }

    def stand_in(*args: Any, **kwargs: Any) -> int:
        given = signature.bind(*args, **kwargs).arguments
        for name in lists_of_files & given.keys():
            given[name] = [path for pattern in given[name] for path in _expanded(pattern)]
        return run(function, **given)

    stand_in.__signature__ = signature  # type: ignore[attr-defined]
    stand_in.__annotations__ = {
        name: flag.annotation for name, flag in signature.parameters.items()
    }
    return stand_in


def _expanded(pattern: str) -> list[str]:
    """Windows' shells leave * and ? to the program. As there, a bracket is only a bracket."""
    path = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.lexists(path):
        return [pattern]
    return sorted(glob.glob(path.replace("[", "[[]"))) or [pattern]  # noqa: PTH207


def _flag(declared: Declared, group: Group) -> inspect.Parameter:
    parameter = declared.parameter
    positional = parameter.kind is not parameter.KEYWORD_ONLY
    settings = Parameter(
        name=("PATH" if declared.repeats else "FILE")
        if positional and parameter.name in ("data", "paths")
        else None,
        help=declared.option.help,
        group=group,
        # Only a switch whose default depends on the data needs a --no- form.
        negative=None if declared.flag_type == bool | None else (),
        show_default=parameter.default not in (None, (), False),
        allow_leading_hyphen=parameter.name in _CELL_VALUES,
        json_list=False,
    )
    return parameter.replace(
        annotation=Annotated[declared.flag_type, settings],
        kind=parameter.POSITIONAL_ONLY if positional else parameter.kind,
        default=parameter.empty if positional else parameter.default,
    )
