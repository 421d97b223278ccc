"""Saves in real processes that are killed, or that compete for one folder."""

import errno
import itertools
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import AUDIT, people

from healthparity import InputError, audit_classifier, load_result
from healthparity.report.folder import redraw
from healthparity.runtime.writing import locked, write_together

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

# For each line that it is sent, this forks a writer that gets a signal just before its nth change
# to the disk, and answers with that writer's exit code.
KILLER = """
import json, os, sys
from pathlib import Path
import filelock
from healthparity.runtime.writing import recover, write_together

CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "fcntl.flock"}

def files_of(folder):
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}

def count(event, arguments):
    global steps
    if event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT):
        steps -= 1
        if steps == -1:
            os.kill(os.getpid(), signal)

for line in sys.stdin:
    folder, source, remove, steps, signal = json.loads(line)
    files = source and files_of(source)
    if not (child := os.fork()):
        sys.addaudithook(count)
        write_together(Path(folder), files, remove) if source else recover(Path(folder))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
MINE = {"notes.txt": b"mine", "tables/mine.csv": b"mine too"}
JOURNAL = ".healthparity-saving/journal.json"


@pytest.fixture(scope="module")
def killed():
    """Write `source`'s files to `folder`, or else recover it. Says whether the kill came first."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:

        def run(folder, step, source=None, remove=(), by=signal.SIGKILL):
            order = [str(folder), source and str(source), list(remove), step, by]
            print(json.dumps(order), file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())
            assert code in (0, -by)
            return code != 0

        yield run


@pytest.fixture(scope="module")
def results():
    """Each has a table that the other lacks, or has with other numbers."""
    return (
        audit_classifier(people(), **AUDIT),
        audit_classifier(people(1), outcome="sick", prediction="sick", group="sex"),
    )


def files_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def holding(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def saved(result, folder):
    result.save(folder)
    return files_of(folder)


def shown(folder):
    return {name: content for name, content in files_of(folder).items() if name[0] != "."}


@pytest.mark.parametrize("by", ["SIGKILL", "SIGTERM"])
def test_a_whole_result_loads_after_a_kill_at_each_step(killed, results, tmp_path, by):
    old, new = saved(results[0], tmp_path / "old"), saved(results[1], tmp_path / "new")
    assert old.keys() - new.keys()
    found = []
    for step in itertools.count():
        out = holding(tmp_path / "out", old | MINE)
        if not killed(out, step, tmp_path / "new", old.keys() - new.keys(), signal.Signals[by]):
            break
        # `run` reads this before anything has recovered the folder.
        assert (out / "settings.toml").read_bytes() in (old["settings.toml"], new["settings.toml"])
        summary = load_result(out).summary
        found.append([old | MINE, new | MINE].index(shown(out)))
        assert summary == results[found[-1]].summary
    assert found == sorted(found) and found.count(0) > 2 * len(new) and 1 in found
    assert files_of(out) == new | MINE


@pytest.mark.parametrize("earlier", [False, True])
def test_the_next_run_saves_after_a_kill_at_each_step(
    killed, results, tmp_path, monkeypatch, earlier
):
    monkeypatch.setattr("healthparity.report.folder._drawn", lambda *_: {"report.html": b"quick"})
    first, second = saved(results[0], tmp_path / "first"), saved(results[1], tmp_path / "second")
    for step in itertools.count():
        out = holding(tmp_path / "out", (second if earlier else {}) | MINE)
        if not killed(out, step, tmp_path / "first"):
            break
        assert saved(results[1], out) == second | MINE
        assert not list(out.glob(".*"))
    assert step > 2 * len(first)


def test_recovery_can_itself_be_killed_at_each_step(killed, tmp_path):
    old = {"changed": b"1", "same": b"2", "tables/dropped": b"3"} | MINE
    new = {"changed": b"4", "same": b"2", "figures/added": b"5"}
    source, recoveries = holding(tmp_path / "new", new), 0
    for first in itertools.count():
        out = holding(tmp_path / "out", old)
        if not killed(out, first, source, ["tables/dropped"]):
            break
        if JOURNAL not in (stranded := files_of(out)):
            continue
        for second in itertools.count():
            stopped = killed(holding(out, stranded), second)
            with locked(out):
                pass
            assert files_of(out) == old
            if not stopped:
                break
            recoveries += 1
    assert recoveries > 30


def half_saved(killed, tmp_path):
    """Killed once a and b are new, while c is still old."""
    source = holding(tmp_path / "new", dict.fromkeys("abc", b"new"))
    for step in itertools.count():
        out = holding(tmp_path / "out", dict.fromkeys("ac", b"old"))
        assert killed(out, step, source)
        if (out / "b").exists():
            break
    return out


def test_what_the_user_changes_after_a_kill_is_kept(killed, tmp_path):
    out = half_saved(killed, tmp_path)
    (out / "b").write_bytes(b"my edit")
    write_together(out, {"d": b"next"})
    assert files_of(out) == {"a": b"old", "b": b"my edit", "c": b"old", "d": b"next"}


@pytest.fixture
def read_only(monkeypatch):
    """File modes would not stop root, so this refuses as a read-only disk does."""

    def refused(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    return lambda: monkeypatch.setattr("filelock.FileLock.acquire", refused)


@pytest.mark.parametrize("left", [{}, {".healthparity-saving/new-0": b"never moved in"}])
def test_a_whole_result_loads_from_a_read_only_folder(results, tmp_path, read_only, left):
    out = holding(tmp_path / "out", saved(results[0], tmp_path / "out") | left)
    before = files_of(out), out.stat().st_mtime_ns
    read_only()
    assert load_result(out).summary == results[0].summary
    assert (files_of(out), out.stat().st_mtime_ns) == before


def test_a_half_saved_read_only_folder_is_explained(killed, tmp_path, read_only):
    out = half_saved(killed, tmp_path)
    read_only()
    with pytest.raises(InputError, match=r"did not finish.*\nCopy the folder"):
        load_result(out)


@pytest.mark.parametrize(
    "journal", ['[{"name": "../planted", "sha256": null, "existed": true}]', "[{", "[1]"]
)
def test_a_bad_journal_changes_nothing(tmp_path, journal):
    out = holding(tmp_path / "out", {JOURNAL: journal.encode(), ".healthparity-saving/old-0": b"x"})
    before = files_of(tmp_path)
    with pytest.raises(InputError, match="damaged, or names files outside"):
        load_result(out)
    assert files_of(tmp_path) == before


def test_nothing_is_written_through_a_link_out_of_the_folder(results, tmp_path):
    out, elsewhere = holding(tmp_path / "out", {"a": b""}), holding(tmp_path / "else", {"b": b""})
    (out / "tables").symlink_to(elsewhere)
    with pytest.raises(InputError, match="tables leads out of"):
        results[0].save(out)
    assert files_of(elsewhere) == {"b": b""}


COUNTER = """
import sys
from pathlib import Path
from healthparity.runtime.writing import locked, write_together

folder = Path(sys.argv[1])
sys.stdin.read()
for _ in range(150):
    with locked(folder):
        (count,) = {int((folder / name).read_bytes()) for name in "abc"}
        write_together(folder, dict.fromkeys("abc", b"%d" % (count + 1)))
"""


def test_processes_take_turns_from_the_check_to_the_write(tmp_path):
    out = holding(tmp_path / "out", dict.fromkeys("abc", b"0"))
    command = [sys.executable, "-c", COUNTER, out]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert files_of(out) == dict.fromkeys("abc", b"450")


def test_two_results_saved_at_once_never_mix(results, tmp_path, monkeypatch):
    monkeypatch.setattr("healthparity.report.folder._drawn", lambda *_: {"report.html": b"quick"})
    whole = [saved(result, tmp_path / str(i)) for i, result in enumerate(results)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            list(pool.map(lambda result: result.save(tmp_path / "out"), results))
            assert files_of(tmp_path / "out") in whole


def test_a_lock_file_that_its_last_holder_deleted_is_not_trusted(tmp_path, monkeypatch):
    """We delete the lock file, which is safe only as long as filelock behaves so."""
    import fcntl

    file, real, deleted = tmp_path / ".healthparity.lock", fcntl.flock, []
    file.touch()

    def late(descriptor, operation):
        if not deleted and os.path.samestat(os.fstat(descriptor), file.stat()):
            deleted.append(file.unlink())
        real(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", late)
    with locked(tmp_path), file.open() as rival, pytest.raises(BlockingIOError):
        real(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert deleted


def test_a_report_is_not_drawn_into_another_runs_result(results, tmp_path):
    results[0].save(tmp_path)
    loaded = load_result(tmp_path)
    newer = saved(results[1], tmp_path)
    with pytest.raises(InputError, match="Another run saved"):
        redraw(loaded, tmp_path, None)
    assert files_of(tmp_path) == newer


def test_files_are_staged_with_the_rights_of_any_new_folder(tmp_path, monkeypatch):
    modes, real = set(), Path.replace

    def watched(source, target):
        modes.add(stat.S_IMODE(source.parent.stat().st_mode))
        return real(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    write_together(tmp_path / "out", {"a": b""})
    assert modes == {stat.S_IMODE((tmp_path / "out").stat().st_mode)}


def test_a_failure_is_undone_on_a_disk_without_hard_links(tmp_path, monkeypatch):
    def refused(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    out = holding(tmp_path / "out", {"a": b"old", "b/in-the-way": b""})
    monkeypatch.setattr(Path, "hardlink_to", refused)
    with pytest.raises(InputError, match="Nothing was written"):
        write_together(out, {"a": b"new", "b": b"new"})
    assert files_of(out) == {"a": b"old", "b/in-the-way": b""}
