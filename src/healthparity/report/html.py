"""Pages, from templates. Everything is escaped except our own scripts and styles."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from healthparity.parity.result import Result
from healthparity.parity.wording.vocabulary import DECISIONS, TERMS, VERDICTS
from healthparity.report.direction import Names
from healthparity.report.figures import chart_script
from healthparity.report.files import named_inputs
from healthparity.report.glance import SHORT_NAME, glance
from healthparity.report.judged import saved_choice
from healthparity.report.page import Page
from healthparity.report.parts import Section
from healthparity.report.printing import LONGEST_WORD, column_sets, css_string, longest_word
from healthparity.report.sections.gaps import gap_grid
from healthparity.report.style import CONFIG
from healthparity.report.terminal import MARKS


def render(template: str, **content: Any) -> str:
    """One of the package's templates, filled in. In it, `text` isolates users' names."""
    names = Names(content["result"]) if "result" in content else None
    return (
        _templates().get_template(template).render(text=names.marked if names else str, **content)
    )


def report_html(result: Result, sections: Sequence[Section]) -> str:
    """The whole report, as one file that needs no network."""
    verdicts = result.verdicts()
    has_charts = any(section.charts or section.widget for section in sections)
    return render(
        "report.html",
        result=result,
        # The decision has a label of its own.
        summary=result.summary.removeprefix(f"{result.decision.capitalize()}. "),
        glance=glance(Page(result)),
        short_name=SHORT_NAME,
        saved=saved_choice(result),
        sections=sections,
        tally={verdict: verdicts[verdict] for verdict in VERDICTS if verdicts},
        terms=DECISIONS | TERMS | VERDICTS,
        inputs=named_inputs(result.record),
        chart_script=Markup(chart_script() if has_charts else ""),
        chart_config=CONFIG,
    )


def as_notebook_html(result: Result) -> str:
    """The summary, the findings and the judged gaps."""
    gaps = result.tables.get("gaps")
    judged = (
        None
        if gaps is None
        else gap_grid(Page(result), "Judged gaps", gaps.drop_nulls("verdict").head(40))
    )
    return render("notebook.html", result=result, gaps=judged)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": str}
    environment.globals.update(static=_static, marks=MARKS, verdicts=VERDICTS)
    environment.filters.update(column_sets=column_sets, css_string=css_string)
    environment.tests["unbroken"] = lambda text: longest_word(text) > LONGEST_WORD
    return environment


def _static(name: str) -> Markup:
    return Markup((files(__package__) / "static" / name).read_text("utf-8"))
