"""Exit code 1 is a failed gate, and nothing else."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import people

from healthparity.cli import main

FLAGS = ["--outcome", "sick", "--score", "risk", "--threshold", "0.3", "--group", "site"]
PROGRAM = str(Path(sys.executable).with_name("healthparity"))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and devices")


@pytest.fixture
def audit(tmp_path):
    people().write_csv(tmp_path / "scores.csv")
    return ["audit", "classifier", str(tmp_path / "scores.csv"), *FLAGS]


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def wrapped(cause):
    error = RuntimeError("A library's own words.")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        ImportError("libopenblas.so: failed to map segment from shared object"),
        wrapped(MemoryError()),
    ],
)
def test_lack_of_memory_gets_two_lines(audit, monkeypatch, capsys, error):
    monkeypatch.setattr("healthparity.parity.verdicts.holm", raising(error))
    assert main(audit) == 3
    problem, _remedy = capsys.readouterr().err.splitlines()
    assert "ran out of memory" in problem


@pytest.mark.parametrize("code", [0, 1, "Goodbye"])
def test_an_exit_from_inside_a_run_is_no_verdict(audit, monkeypatch, code):
    monkeypatch.setattr("healthparity.parity.verdicts.holm", raising(SystemExit(code)))
    assert main(audit) == 3


def test_the_code_stands_when_the_error_cannot_be_reported(audit, monkeypatch):
    monkeypatch.setattr("healthparity.cli.exits._message", raising(MemoryError()))
    assert main([*audit, "--margin", "5"]) == 2
    monkeypatch.setattr("healthparity.parity.verdicts.holm", raising(MemoryError()))
    assert main(audit) == 3


def test_an_error_cannot_drive_the_terminal(audit, capsys):
    assert main([*audit, "--group", "é\x1b[2J\u202e"]) == 2
    assert r"é\x1b[2J\u202e" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--require", "within"], 1), (["-x"], 2)])
def test_the_program_ends_with_the_code_of_its_run(audit, flags, code):
    done = subprocess.run([PROGRAM, *audit, *flags], capture_output=True, text=True)
    assert done.returncode == code
    assert ("NOT met" in done.stdout) == (code == 1) and bool(done.stderr) == (code == 2)


@on_linux
def test_an_exit_from_c_is_no_verdict():
    code = (
        "import ctypes; from healthparity.cli import app, program; "
        "app.run_command = lambda _: ctypes.CDLL(None).exit(1); program()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 3


@on_linux
def test_a_real_memory_cap_is_no_verdict(audit):
    # Too little for OpenBLAS to load: once loaded, it can wait for memory for ever.
    capped = ["sh", "-c", 'ulimit -v 51200; exec "$@"', "sh"]
    done = subprocess.run([*capped, PROGRAM, *audit], capture_output=True, text=True, timeout=60)
    assert done.returncode not in (0, 1, 2), done.stderr


@on_linux
def test_output_that_nobody_reads_is_no_verdict(audit):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PROGRAM, *audit], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 3 and "Traceback" not in done.stderr
