"""A command's declared options, as flags."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Group, Parameter

from healthparity.runtime.command import Declared, declared_options
from healthparity.runtime.options import Option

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

    def stand_in(*args: Any, **kwargs: Any) -> int:
        return run(function, **signature.bind(*args, **kwargs).arguments)

    stand_in.__signature__ = signature  # type: ignore[attr-defined]
    stand_in.__annotations__ = {
        name: flag.annotation for name, flag in signature.parameters.items()
    }
    return stand_in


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
        allow_leading_hyphen=parameter.name in ("missing", "positive", "predicted_positive"),
        json_list=False,
    )
    return parameter.replace(
        annotation=Annotated[declared.flag_type, settings],
        kind=parameter.POSITIONAL_ONLY if positional else parameter.kind,
        default=parameter.empty if positional else parameter.default,
    )
