"""The options that the audits of places share."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Lt

from healthparity.runtime.options import FilePath, Option, Source, Sources

Counts = Annotated[
    Sources,
    Option(
        "Cases and deaths from NYT, JHU or USAFacts, or a table of region, date, cases and deaths. "
        "Repeat it for more files.",
        "Data",
        list[str],
        "file",
    ),
]
CountsAre = Annotated[
    Literal["daily", "weekly", "monthly", "cumulative"] | None,
    Option("What the counts in your own tables are. Running totals can be at any step.", "Data"),
]
LineList = Annotated[
    Literal["sum", "count"] | None,
    Option(
        "For counts with several rows for a region and date: sum their cases and deaths, or count "
        "each row as one case. A date with no row then has none.",
        "Data",
    ),
]
Column = Annotated[
    Sequence[str] | Mapping[str, str],
    Option(
        "ROLE=NAME, to say which of your columns is region, date, cases, deaths, population or "
        "value, and in forecasts origin, horizon, target, model or quantile. Repeat it for more.",
        "Data",
        list[str],
    ),
]
Weeks = Annotated[
    Literal["iso", "mmwr"] | None,
    Option("Whether numbered weeks start on Monday (iso) or on Sunday (mmwr).", "Reading files"),
]
Regions = Annotated[
    Sources,
    Option(
        "The Census county file, or a table of region and population. Repeat it to join other "
        "tables by region code.",
        "Data",
        list[str],
        "file",
    ),
]
Shapes = Annotated[
    FilePath | None,
    Option("GeoJSON for the map. US counties and states are built in.", "Data", str | None, "file"),
]
ShapesKey = Annotated[
    str | None, Option("The property of --shapes that holds each region's code or name.", "Data")
]
Group = Annotated[
    Sequence[str],
    Option(
        "majority, plurality, above-average, or a column of a regions table. a+b is an "
        "intersection, and svi:q4 cuts a number. Repeat it for more.",
        "Groups",
        list[str],
    ),
]
By = Annotated[
    str | None,
    Option("Compare the groups within each level of this column of a regions table.", "Groups"),
]
Adjust = Annotated[
    Sequence[str],
    Option(
        "A column of numbers to hold fixed in the regression of loss on shares.",
        "Groups",
        list[str],
    ),
]
Start = Annotated[
    date | str | None, Option("The first day, as in 2020-04-24.", "Period", date | None)
]
End = Annotated[date | str | None, Option("The last day.", "Period", date | None)]
Method = Annotated[
    str | Callable[..., Any] | Sequence[str | Callable[..., Any]],
    Option(
        "cfr-benchmark (the default), delay-cfr, infection-dynamics or, with no need of deaths, "
        "survey-anchored. Repeat it to compare them. In an audit, none forecasts the reported "
        "cases alone.",
        "Correction",
        list[str],
    ),
]
Benchmark = Annotated[
    Source | None,
    Option(
        "For cfr-benchmark, a table of age_from, fatality_rate and population. The default "
        "is South Korea.",
        "Correction",
        str | None,
        "file",
    ),
]
BenchmarkCfr = Annotated[
    Annotated[float, Gt(0), Lt(1)] | None,
    Option(
        "The benchmark's overall fatality rate: 0.015, or what your table implies.", "Correction"
    ),
]
Delay = Annotated[
    Annotated[int, Ge(0)] | None,
    Option(
        "For cfr-benchmark, days from case to death: 23, or 22 in the paper's protocol.",
        "Correction",
    ),
]
Survey = Annotated[
    Sources,
    Option(
        "Surveys to check every correction against: region, date, prevalence (the share ever "
        "infected) and optionally low, high and as_of, for the regions or their states.",
        "Data",
        list[str],
        "file",
    ),
]
SurveyLag = Annotated[
    Annotated[int, Ge(0)] | None,
    Option(
        "For survey-anchored, days from a survey's date until it is known, if it has no as_of: 42.",
        "Correction",
    ),
]
