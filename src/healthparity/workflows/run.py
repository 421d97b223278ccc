"""`run`: repeat a command from its saved settings."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from healthparity.runtime import options as common
from healthparity.runtime.command import Declared, declared_options
from healthparity.runtime.errors import InputError, listing, quoted, suggestion
from healthparity.runtime.options import FilePath, Option, Source
from healthparity.workflows.commands import COMMANDS

if TYPE_CHECKING:
    from healthparity.parity.result import Result

Settings = Annotated[
    FilePath, Option("A settings.toml, from an earlier run or written by hand.", "Data", str)
]
Data = Annotated[
    Source | None,
    Option(
        "A table of people, in place of the one that the file names.", "Data", str | None, "file"
    ),
]


def run(
    settings: Settings,
    *,
    data: Data = None,
    out: common.Out = None,
    figures: common.Figures = None,
    require: common.Require = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    **options: Any,
) -> "Result":
    """Repeat any earlier command from its saved settings.

    Relative paths in the file start from the file's own folder. In Python, further keywords
    replace its options, or supply the frames and callables that it could not hold.

    Example:
        healthparity run copd-audit/settings.toml --require no-excess
    """
    saved = _read(settings)
    name, unsaved = saved.pop("command", None), saved.pop("unsaved", [])
    if not isinstance(name, str) or name not in COMMANDS:
        raise InputError(
            f"{settings} names no known command.", suggestion(str(name), COMMANDS, "commands")
        )
    declared = declared_options(COMMANDS[name])
    if data is not None:
        options["data"] = data
    folder = Path(settings).expanduser().absolute().parent
    given = {key.replace("-", "_"): value for key, value in saved.items()}
    if unknown := [key for key in (*given, *options) if key not in declared]:
        raise InputError(
            f"{name} has no option {quoted(unknown[0])}.",
            suggestion(unknown[0], declared, "options"),
        )
    given = {
        key: _from_file(value, declared[key], folder) for key, value in given.items()
    } | options
    running = {
        "out": out,
        "figures": figures,
        "require": require,
        "jobs": jobs,
        "scheduler": scheduler,
    }
    if require and "require" not in declared:
        raise InputError(f"{name} gives no verdict to require.", "Leave --require out.")
    given |= {key: value for key, value in running.items() if value is not None and key in declared}

    unsaved = unsaved if isinstance(unsaved, list) else [unsaved]
    if lacking := [key for key in declared if key in unsaved and key not in given]:
        raise InputError(
            f"{settings} lacks {listing(lacking)}: that run was given frames, arrays, "
            "callables or standard input.",
            "Add a path or a column name for each to the file, or call run(settings, "
            f"{lacking[0]}=...) in Python.",
        )
    needed = [key for key, one in declared.items() if one.parameter.default is one.parameter.empty]
    if lacking := [key for key in needed if key not in given]:
        raise InputError(
            f"{settings} lacks {listing(lacking)}.", f"Add it as {name} would take it."
        )
    try:
        result: Result = COMMANDS[name](**given)
    except InputError as error:
        flags = re.findall(r"--[a-z-]+", str(error))
        keys = [key for key, one in declared.items() if one.flag in flags and key not in running]
        if not keys:
            raise
        advice = f"In {settings}, {declared[keys[0]].flag} is the key {keys[0]}."
        raise InputError(str(error), advice) from None
    return result


def _read(settings: FilePath) -> dict[str, Any]:
    from healthparity.report.files import SETTINGS_FORMAT
    from healthparity.tables.files import file_toml

    saved = file_toml(settings)
    if (version := saved.pop("format", SETTINGS_FORMAT)) != SETTINGS_FORMAT:
        raise InputError(
            f"{settings} has format {version!r}, which this healthparity does not know.",
            "Upgrade healthparity.",
        )
    return saved


def _from_file(value: Any, declared: Declared, folder: Path) -> Any:
    if declared.option.takes == "value" and declared.parameter.name != "out":
        return value
    texts = value if isinstance(value, list) and declared.repeats else [value]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{declared.parameter.name} cannot be {value!r}.", "Give text, in quotes.")
    if declared.option.takes != "column":
        texts = [text if text == "-" else str(folder / Path(text).expanduser()) for text in texts]
    return texts if declared.repeats else texts[0]
