"""The manual: its examples run, and what it names exists."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

from healthparity.cli import main
from healthparity.parity.metrics import METRICS
from healthparity.runtime.command import declared_options
from healthparity.workflows.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")
# The public files that examples name, and their places in the folder of real data.
PUBLIC = {
    "us-counties-2020.csv": "counties/us-counties-2020.csv.gz",
    "us-counties-2021.csv": "counties/us-counties-2021.csv.gz",
    "cc-est2019-alldata.csv": "counties/cc-est2019-alldata.csv.gz",
    "SVI2018_US_COUNTY.csv": "counties/SVI2018_US_COUNTY.csv.gz",
    "state_serosurveys.csv": "counties/state_serosurveys.csv",
    "diabetes130.csv": "patients/diabetes130.csv.gz",
    "flchain_cvd.csv": "patients/flchain_cvd.csv.gz",
    "ecg_code_test.csv": "patients/ecg_code_test.csv.gz",
    "sepsis_hourly.csv": "patients/sepsis_hourly.csv.gz",
    "vietnam_monthly.csv": "surveillance/vietnam_monthly.csv",
    "laos_weekly.csv": "surveillance/laos_weekly.csv",
    "covid-hub": "covid-hub",
    "rsv-hub": "rsv-hub",
    "respinow-hub": "respinow-hub",
}


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def examples(page):
    """Each command as its words, and each block of Python as text."""
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            yield code
            continue
        for line in code.replace("\\\n", " ").splitlines():
            words = shlex.split(line.removeprefix("uv run "), comments=True)
            if words[:1] == ["healthparity"]:
                yield words[1:]


def needs_data(example):
    return isinstance(example, list) and not PUBLIC.keys().isdisjoint(example)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "healthparity-demo"
    assert main(["demo", "--quiet", "--out", str(folder)]) == 0
    return folder


@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize(
    ("page", "public"),
    [
        pytest.param(
            page,
            public,
            id=name_of(page) + "-public-data" * public,
            marks=[pytest.mark.long] * public,
        )
        for page in PAGES
        for public in sorted({needs_data(example) for example in examples(page)})
    ],
)
def test_the_examples_run_and_their_tables_are_in_the_reference(
    page, public, demo, request, monkeypatch
):
    monkeypatch.chdir(demo.parent)
    paths = {name: str(request.getfixturevalue("data") / PUBLIC[name]) for name in PUBLIC if public}
    namespace = {}
    for example in (one for one in examples(page) if needs_data(one) == public):
        if isinstance(example, str):
            exec(example, namespace)
        else:
            assert main([paths.get(word, word) for word in example]) == 0, example
    written = {path.stem for path in demo.parent.rglob("tables/*.csv")}
    assert [name for name in written if f"`{name}`" not in REFERENCE] == []


def test_every_metric_and_command_is_in_the_reference():
    assert [name for name in (*METRICS, *COMMANDS) if f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_flags_and_functions_exist(page):
    text = page.read_text("utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            names = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in names, anchor
    flags = {one.flag for run in COMMANDS.values() for one in declared_options(run).values()}
    named = {flag.replace("--no-", "--") for flag in re.findall(r"`(--[a-z-]+)", text)}
    assert named - flags <= {"--help", "--quiet", "--overwrite"}
    layers = "report|patients|regions|parity|stats|solvers|runtime"
    for name in re.findall(rf"`((?:{layers})(?:\.(?!html`|csv`)\w+)+)`", text):
        pkgutil.resolve_name(f"healthparity.{name}")


def test_every_code_that_stops_a_gate_is_listed():
    source = " ".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = set(re.findall(r'\b(?:doubt|unjudged)\(\s*"([a-z-]+)"', source))
    listed = (ROOT / "docs/gate.md").read_text("utf-8")
    assert len(codes) > 20 and [code for code in codes if f"`{code}`" not in listed] == []
