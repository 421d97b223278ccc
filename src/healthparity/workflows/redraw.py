"""`report`, as the command line runs it. In Python it is `load_result(...).save`."""

from typing import Annotated

from healthparity.runtime import options as common
from healthparity.runtime.options import Option
from healthparity.runtime.progress import say


def report(
    folder: Annotated[str, Option("The --out folder of an earlier run.", "Data")],
    *,
    out: Annotated[
        str | None, Option("Save the whole result in this folder, and leave the first.", "Running")
    ] = None,
    figures: common.Figures = None,
) -> None:
    """Draw the report of a saved result again, without its data.

    Example:
        healthparity report copd-audit --figures pdf
    """
    from healthparity.report.folder import redraw
    from healthparity.report.loading import folder_of, load_result

    result = load_result(folder)
    path = result.save(out, figures=figures) if out else redraw(result, folder_of(folder), figures)
    say(f"Report: {path}")
