"""Methods that estimate true cases from reported counts. A new one is a line in `choose`."""

from collections.abc import Sequence
from dataclasses import replace

from healthparity.regions.corrections.methods import delay_cfr, infection_dynamics
from healthparity.regions.corrections.methods.by_day import by_day
from healthparity.regions.corrections.methods.cfr_benchmark import Benchmark, read_benchmark
from healthparity.regions.corrections.methods.method import Corrected, History, Method
from healthparity.regions.corrections.methods.own import Correction, from_callable
from healthparity.regions.corrections.methods.survey_anchored import survey_anchored
from healthparity.regions.sources.surveys import Surveys
from healthparity.runtime.errors import InputError, quoted, suggestion
from healthparity.runtime.options import Source
from healthparity.tables.table import Conventions

# The method's authors state 23 days. The paper's tables come out with 22.
PAPER_DELAY = 22


def choose(
    methods: Sequence[str | Correction], benchmark: Benchmark, surveys: Surveys | None = None
) -> list[Method]:
    """The method for each name or callable, once each and in the order given."""
    known = {
        method.name: method
        for method in (
            by_day(Method("cfr-benchmark", benchmark, on_totals=True)),
            by_day(Method("delay-cfr", delay_cfr.delay_cfr), delay_cfr.NOT_MONTHLY),
            by_day(
                Method("infection-dynamics", infection_dynamics.infection_dynamics, trend=True),
                infection_dynamics.NOT_MONTHLY,
            ),
            survey_anchored(surveys),
            Method("none", _as_reported, needs_deaths=False, corrects=False),
        )
    }
    for name in methods:
        if isinstance(name, str) and name not in known:
            remedy = suggestion(name, known, "methods") + " A file of your own goes in --corrected."
            raise InputError(f"There is no method {quoted(name)}.", remedy)
    return [known[m] if isinstance(m, str) else from_callable(m) for m in dict.fromkeys(methods)]


def _as_reported(history: History) -> Corrected:
    return Corrected(history.reported)


def distinctly_named(methods: Sequence[Method]) -> list[Method]:
    """The same methods, with a number after each name that is shared."""
    names = [method.name for method in methods]
    return [
        replace(method, name=f"{method.name} {names[: i + 1].count(method.name)}")
        if names.count(method.name) > 1
        else method
        for i, method in enumerate(methods)
    ]


def benchmark_of(
    source: Source | None, fatality: float | None, delay: int | None, conventions: Conventions
) -> Benchmark:
    """The default benchmark or a file's, with `fatality` and `delay` in place of its own."""
    benchmark = Benchmark() if source is None else read_benchmark(source, conventions)
    if source is not None and fatality is None:
        people = sum(benchmark.people)
        fatality = (
            sum(r * n for r, n in zip(benchmark.rates, benchmark.people, strict=True)) / people
        )
    return replace(
        benchmark,
        fatality=fatality or benchmark.fatality,
        delay=benchmark.delay if delay is None else delay,
    )
