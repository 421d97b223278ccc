import errno
import hashlib
import json
from pathlib import Path

import pytest
from helpers import AUDIT, people

from healthparity import InputError, audit_classifier


@pytest.fixture(scope="module")
def result():
    return audit_classifier(people(), **AUDIT)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_run_replaces_its_own_files_and_no_others(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "tables/mine.csv").write_text("mine")
    audit_classifier(people(), outcome="sick", prediction="sick", group="site").save(tmp_path)
    assert (tmp_path / "tables/mine.csv").read_text() == "mine"
    assert not (tmp_path / "tables/roc.csv").exists()


@pytest.mark.parametrize("name", ["report.html", "result.json", "settings.toml"])
def test_someone_elses_file_is_never_overwritten(result, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        result.save(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_notes_added_to_a_table_are_not_lost(result, tmp_path):
    result.save(tmp_path)
    gaps, roc = tmp_path / "tables/gaps.csv", tmp_path / "tables/roc.csv"
    gaps.write_bytes(gaps.read_bytes().replace(b"\n", b"\r\n"))
    roc.write_text(roc.read_text() + "Ask about this.")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"holds tables/roc.csv, .* changed since"):
        result.save(tmp_path)
    assert contents(tmp_path) == before
    audit_classifier(people(), outcome="sick", prediction="sick", group="site").save(tmp_path)
    assert roc.read_bytes() == before[roc] and gaps.read_bytes() != before[gaps]


def test_an_edited_index_cannot_delete_files_elsewhere(result, tmp_path):
    result.save(tmp_path / "out")
    (tmp_path / "thesis.txt").write_text("mine")
    index = json.loads((tmp_path / "out/result.json").read_text())
    mine = hashlib.sha256(b"mine").hexdigest()
    index["files"] |= {"../thesis.txt": mine, str(tmp_path / "thesis.txt"): mine}
    (tmp_path / "out/result.json").write_text(json.dumps(index))
    result.save(tmp_path / "out")
    assert (tmp_path / "thesis.txt").exists()


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize(("step", "calls"), [("write_bytes", 3), ("replace", 2), ("replace", 7)])
@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
def test_a_full_disk_or_ctrl_c_leaves_things_as_they_were(
    result, tmp_path, monkeypatch, earlier, step, calls, error
):
    folder = tmp_path / "new/out"
    if earlier:
        audit_classifier(people(1), **AUDIT).save(folder)
    before, real, count = contents(tmp_path), getattr(Path, step), iter(range(1, 1000))

    def failing(*arguments):
        if next(count) == calls:
            raise error
        return real(*arguments)

    monkeypatch.setattr(Path, step, failing)
    with pytest.raises((InputError, KeyboardInterrupt)):
        result.save(folder)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("kind", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")]
)
def test_figures_for_a_paper(result, tmp_path, kind, start):
    result.save(tmp_path, figures=kind)
    figures = list((tmp_path / "figures").glob(f"*.{kind}"))
    assert len(figures) >= 4 and all(path.read_bytes().startswith(start) for path in figures)


def test_computing_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = audit_classifier(people(), **AUDIT)
    assert result.title in repr(result) and "<table>" in result._repr_html_()
    assert not contents(tmp_path)
