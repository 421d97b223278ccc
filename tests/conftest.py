"""Fixtures for what a user's machine may lack: the real data, R, a browser and other libraries."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

# Each core has a test worker already, so BLAS's own threads would only wait on each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

DATA = os.environ.get("HEALTHPARITY_DATA")


def lacking(reason):
    """A full run has HEALTHPARITY_DATA set, and there nothing may be skipped."""
    if DATA:
        pytest.fail(reason)
    pytest.skip(reason)


@contextmanager
def needing_libraries():
    try:
        yield
    except (ModuleNotFoundError, pytest.Collector.CollectError) as error:
        cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
        if isinstance(cause, ModuleNotFoundError) and not find_spec("statsmodels"):
            lacking("needs the libraries that we check against: add --group test")
        raise


class Module(pytest.Module):
    def collect(self):
        with needing_libraries():
            return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with needing_libraries():
        return (yield)


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not DATA or not Path(DATA).is_dir():
        lacking("needs the real data: set HEALTHPARITY_DATA to its folder")
    return Path(DATA).resolve()


@pytest.fixture(scope="session")
def r():
    """Run R code, and return the value of its last expression."""
    packages = "haven jsonlite metafor mgcv pROC quantreg riskRegression rms survey"
    found = f"for (p in strsplit('{packages}', ' ')[[1]]) find.package(p)"
    if not shutil.which("Rscript") or _rscript(found).returncode:
        lacking(f"needs R with these packages: {packages}")

    def run(code):
        done = _rscript(f"value <- {{\n{code}\n}}\ncat(jsonlite::toJSON(value, digits = NA))")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def _rscript(code):
    return subprocess.run(["Rscript", "-"], input=code, capture_output=True, text=True)


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive the tests that use it.
def browser():
    path = os.environ.get("HEALTHPARITY_BROWSER") or shutil.which("chromium")
    if not path:
        lacking("needs chromium on PATH, or HEALTHPARITY_BROWSER set to a Chrome program")
    with needing_libraries():
        from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def axe():
    path = Path(
        os.environ.get(
            "HEALTHPARITY_AXE",
            Path(__file__).parents[1] / ".ci/.tools/node_modules/axe-core/axe.min.js",
        )
    )
    if not path.is_file():
        lacking("needs axe-core: npm install --prefix .ci/.tools axe-core")
    return path.read_text()
