"""The commands."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from cyclopts import App, CycloptsError, MissingArgumentError, UnusedCliTokensError

from healthparity.cli.exits import DONE, NOT_MET
from healthparity.cli.flags import with_flags
from healthparity.runtime.errors import InputError, MissingColumnError
from healthparity.runtime.progress import listening
from healthparity.runtime.version import VERSION
from healthparity.workflows.commands import COMMANDS
from healthparity.workflows.demo import demo
from healthparity.workflows.predict import predict
from healthparity.workflows.redraw import report
from healthparity.workflows.run import run


def run_command(arguments: Sequence[str] | None) -> int:
    """Run the command that the arguments name, and return DONE or NOT_MET."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A name that the terminal cannot show is no fault.
            stream.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if arguments is None else arguments
    try:
        code = int(_app()(words) or DONE)
    except CycloptsError as error:
        raise InputError(str(error), _usage_advice(error, words)) from None
    except MissingColumnError as error:
        raise InputError(error.problem, f"{error.remedy}\n{_likely_columns(words)}") from None
    print(end="", flush=True)  # Output that cannot be written must fail here, not at exit.
    return code


def _usage_advice(error: CycloptsError, words: Sequence[str]) -> str:
    advice = ""
    if isinstance(error, UnusedCliTokensError):
        advice = 'Quote a name with spaces, as in "Risk Score". Repeat a flag for each value.'
    elif _lacks_a_flag(error, words) and (likely := _likely_columns(words)):
        advice = likely
    elif error.argument is not None:
        advice = f"{error.argument.name}: {error.argument.parameter.help}"
        if "float" in str(error):
            advice += " Write a number as in 0.19."
    return f"{advice}\nAdd --help to see the options.".lstrip()


def _lacks_a_flag(error: CycloptsError, words: Sequence[str]) -> bool:
    """A flag that was typed without its value raises the same error."""
    typed = error.argument is not None and error.argument.name in words
    return isinstance(error, MissingArgumentError) and not typed


def _likely_columns(words: Sequence[str]) -> str:
    """Nothing, unless a file of people follows the command."""
    from healthparity.patients.likely_columns import likely_command

    chain = words[: 2 if words[0] == "audit" else 1]
    path, *given = words[len(chain) :] or [""]
    if os.path.isfile(path):  # noqa: PTH113
        with suppress(InputError):
            return likely_command(" ".join(chain), path, given)
    return ""


def _app() -> App:
    app = App(
        "healthparity",
        "Does a health model serve every group equally well, how sure is that, why not, and what "
        "would fix it?",
        version=VERSION,
        help_format="plaintext",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    audit = App("audit", "Compare a model, its alerts, forecasts or a correction across groups.")
    app.command(audit)
    others: dict[str, Callable[..., Any]] = {
        "predict": predict,
        "report": report,
        "run": run,
        "demo": demo,
    }
    for name, function in (COMMANDS | others).items():
        parent = audit if name.startswith("audit ") else app
        about, _, example = (inspect.getdoc(inspect.unwrap(function)) or "").partition("Example:")
        parent.command(
            with_flags(function, _run),
            name=name.split()[-1],
            help="\n\n".join(" ".join(part.split()) for part in about.strip().split("\n\n")),
            help_epilogue=f"Example: {' '.join(example.split())}",
        )
    return app


def _run(function: Callable[..., Any], /, *, quiet: bool = False, **options: Any) -> int:
    from healthparity.cli.progress import Progress

    with listening(None if quiet else Progress()):
        outcome = function(**options) or []
    results = outcome if isinstance(outcome, list) else [outcome]
    if results and not quiet:
        from healthparity.cli.summary import show_summary

        for i, result in enumerate(results):
            if i:
                print()
            show_summary(result)
    return NOT_MET if any(result.passed is False for result in results) else DONE
