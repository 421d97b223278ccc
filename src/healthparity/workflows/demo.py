"""`demo`: the main audits, offline, on data that come with the package."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from healthparity.patients.classifier.command import audit_classifier
from healthparity.patients.monitor.command import monitor
from healthparity.patients.study.command import study
from healthparity.regions.corrections.command import audit_corrections
from healthparity.regions.forecasts.command import audit_forecasts
from healthparity.runtime import options as common
from healthparity.runtime.errors import InputError
from healthparity.runtime.options import Option
from healthparity.runtime.writing import write_together
from healthparity.workflows.pool import pool

if TYPE_CHECKING:
    import polars as pl

    from healthparity.parity.result import Result

DIABETES = Path(__file__).parent / "data" / "nhanes_diabetes.csv"
_CONTEXT = DIABETES.with_name("diabetes_context.toml")
_NHANES = "CDC's NHANES 2017-2018 (public domain), without its survey weights"
_SIMULATED = (
    "SIMULATED. No region and no count is real. Remote regions report half of their deaths."
)
_ADMISSIONS = "SIMULATED. No patient is real. Spanish speakers' risks are too low from July 2024."
_HOSPITALS = "SIMULATED. No hospital and no patient is real. Somali speakers' risks are too low."


def demo(
    *,
    out: Annotated[
        str, Option("The folder for the reports and their data.", "Running")
    ] = "healthparity-demo",
    jobs: common.Jobs = None,
) -> "list[Result]":
    """Run the main audits offline, on a real diabetes screen and on simulated data.

    Example:
        healthparity demo
    """
    from healthparity.regions.simulate import simulate_epidemic, simulate_forecasts
    from healthparity.workflows.admissions import simulate_admissions, simulate_hospitals

    epidemic = simulate_epidemic(120, 400, remote_deaths_reported=0.5)
    folder = Path(out).expanduser()
    data = _example_files(
        folder / "data",
        {
            "simulated_counts.csv": epidemic.counts,
            "simulated_regions.csv": epidemic.regions,
            "simulated_forecasts.csv": simulate_forecasts(epidemic),
            "simulated_truth.csv": epidemic.truth,
            "simulated_admissions.csv": simulate_admissions(),
            "simulated_hospitals.csv": simulate_hospitals(),
        },
    )
    screen = audit_classifier(
        data / DIABETES.name,
        outcome="diabetes",
        score="risk",
        threshold=0.15,
        group=["ethnicity", "sex"],
        reference="ethnicity=White",
    )
    corrections = audit_corrections(
        counts=data / "simulated_counts.csv",
        regions=data / "simulated_regions.csv",
        truth=data / "simulated_truth.csv",
        counts_are="daily",
        group="kind",
        method="delay-cfr",
        horizon=[7, 14],
        forecaster="persistence",  # The others would first be compiled, which takes seconds.
        jobs=jobs,
    )
    forecasts = audit_forecasts(
        data / "simulated_forecasts.csv",
        truth=data / "simulated_counts.csv",
        regions=data / "simulated_regions.csv",
        counts_are="daily",
        group="kind",
    )
    trained = study(
        data / DIABETES.name,
        outcome="diabetes",
        feature=["age", "bmi", "waist_cm", "height_cm", "systolic", "diastolic"],
        group=["ethnicity", "sex"],
        reference="ethnicity=White",
        context=data / _CONTEXT.name,
        prevalence="16/200",
        refits=200,
        jobs=jobs,
    )
    deaths: dict[str, Any] = {
        "outcome": "died",
        "score": "risk",
        "threshold": 0.2,
        "group": "language",
    }
    watched = monitor(
        data / "simulated_admissions.csv", **deaths, date="admitted", baseline_until="2023-12-31"
    )
    sites = _titled(
        audit_classifier(data / "simulated_hospitals.csv", **deaths, by="hospital"),
        "A simulated risk of death, in each of twelve hospitals",
        _HOSPITALS,
    )
    sites.save(folder / "simulated-sites")
    results = {
        folder / "diabetes-screen": _titled(
            screen, "A diabetes screen, audited on real survey data", _NHANES
        ),
        folder / "diabetes-study": _titled(
            trained, "A new diabetes screen, from data to a form", _NHANES
        ),
        folder / "simulated-epidemic": _titled(
            corrections, "A case correction in a simulated epidemic", _SIMULATED
        ),
        folder / "simulated-forecasts": _titled(
            forecasts, "Two simulated forecasters, by kind of region", _SIMULATED
        ),
        folder / "simulated-monitor": _titled(
            watched,
            "A simulated risk of death, watched for a year",
            _ADMISSIONS,
        ),
        folder / "simulated-pool": _titled(
            pool(folder / "simulated-sites"),
            "A simulated risk of death, pooled over twelve hospitals",
            _HOSPITALS,
        ),
    }
    for place, result in results.items():
        result.save(place)
    return list(results.values())


def _titled(result: "Result", title: str, source: str) -> "Result":
    return replace(result, title=title, about={"Source": source, **result.about})


def _example_files(folder: Path, tables: "dict[str, pl.DataFrame]") -> Path:
    """The demo's inputs are written out, so that its settings can be run again and changed."""
    files = {name: table.write_csv().encode() for name, table in tables.items()}
    files |= {path.name: path.read_bytes() for path in (DIABETES, _CONTEXT)}
    for name, content in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise InputError(
                f"{folder / name} is not the demo's own file, or has been changed.",
                "Choose another --out folder, or move that file away.",
            )
    write_together(folder, files)
    return folder
