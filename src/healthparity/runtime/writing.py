"""Writes files so that they all appear, or none does and what was there stays.

One process at a time holds a folder's lock. It stages the new files and a backup of the old ones,
writes a journal, moves the new files in, and deletes the journal. So a journal that is found under
the lock is from a write that did not finish, and that write is undone.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from healthparity.runtime.errors import InputError

_LOCK, _STAGE, _JOURNAL = ".healthparity.lock", ".healthparity-saving", "journal.json"


@dataclass(frozen=True)
class _Change:
    """What a write does to one file. A file that it deletes has no `sha256`."""

    name: str
    sha256: str | None
    existed: bool


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder, from a check of what it holds to the end of the write.

    This waits its turn, and first undoes any write that was killed. It can be nested. An `OSError`
    becomes an `InputError`.
    """
    from filelock import FileLock

    try:
        with _made([folder]), FileLock(folder.resolve() / _LOCK, is_singleton=True) as lock:
            try:
                _undo(folder)
                yield
            finally:
                # filelock starts again if the file that it has just locked was deleted. Windows
                # refuses to delete an open file, and there filelock does so itself on release.
                if lock.lock_counter == 1:
                    with suppress(OSError):
                        Path(lock.lock_file).unlink()
    except OSError as error:
        raise InputError(
            f"Nothing was written to {folder}: {error.strerror or error}.",
            "Choose a folder that you can write to and that has room, and close any open report "
            "files.",
        ) from None


def recover(folder: Path) -> None:
    """Before a folder is read, undo a write that was killed, or wait for one that is under way.

    A folder that has neither is not written to.
    """
    if not os.path.lexists(folder / _STAGE):
        return
    try:
        with locked(folder):
            pass
    except InputError as error:
        if os.path.lexists(folder / _STAGE / _JOURNAL):
            raise InputError(
                f"A save to {folder} did not finish, and could not be undone. {error.problem}",
                "Copy the folder, with its hidden files, to a place where you can write.",
            ) from None


def write_together(folder: Path, files: Mapping[str, bytes], remove: Collection[str] = ()) -> None:
    """Write `files` and delete `remove` as one change. A failure is an `InputError`."""
    if outside := [name for name in (*files, *remove) if not is_inside(folder, name)]:
        raise InputError(
            f"{(folder / outside[0]).parent} leads out of {folder}.",
            "Choose another folder, or move that link away.",
        )
    with locked(folder), _made((folder / name).parent for name in files):
        try:
            _write(folder, files, remove)
        finally:  # After a failure or Ctrl-C, the journal is still there.
            _undo(folder)


@contextmanager
def _made(folders: Iterable[Path]) -> Iterator[None]:
    """Make the folders. After a failure, take away those that are new and empty."""
    wanted = {path for folder in folders for path in (folder, *folder.parents)}
    new = sorted(path for path in wanted if not path.exists())
    try:
        for path in new:
            path.mkdir(exist_ok=True)
        yield
    except BaseException:
        for path in reversed(new):
            with suppress(OSError):
                path.rmdir()
        raise


def _write(folder: Path, files: Mapping[str, bytes], remove: Collection[str]) -> None:
    # Inside the folder, every move stays on one disk. Unlike mkdtemp's, this stage inherits the
    # folder's rights, which on Windows a file keeps when it is moved.
    stage = folder / _STAGE
    stage.mkdir()
    changes = [_Change(name, _sha256(files[name]), (folder / name).is_file()) for name in files]
    changes += [_Change(name, None, True) for name in remove if (folder / name).is_file()]
    for i, change in enumerate(changes):
        if change.sha256:
            (stage / f"new-{i}").write_bytes(files[change.name])
        if change.existed:
            _back_up(folder / change.name, stage / f"old-{i}")
    (stage / "draft").write_bytes(json.dumps([asdict(change) for change in changes]).encode())
    (stage / "draft").replace(stage / _JOURNAL)
    for i, change in enumerate(changes):
        if change.sha256:
            (stage / f"new-{i}").replace(folder / change.name)
        else:
            (folder / change.name).unlink()
    (stage / _JOURNAL).unlink()


def _back_up(file: Path, backup: Path) -> None:
    """The file stays in place, so that no kill leaves a folder without its settings or model."""
    try:
        backup.hardlink_to(file)
    except OSError:  # Some disks have no hard links.
        shutil.copy2(file, backup, follow_symlinks=False)


def _undo(folder: Path) -> None:
    """Undo what a journal lists, and clear the stage. If this is killed, it can start again."""
    stage = folder / _STAGE
    if (stage / _JOURNAL).exists():
        for i, change in enumerate(_journal(folder)):
            file, backup = folder / change.name, stage / f"old-{i}"
            now = _sha256(file.read_bytes()) if file.is_file() else None
            # It was not reached, or is already undone, or the user has changed it since.
            if (stage / f"new-{i}").exists() or now != change.sha256:
                continue
            if not change.existed:
                file.unlink(missing_ok=True)
            elif os.path.lexists(backup):
                file.parent.mkdir(exist_ok=True)
                backup.replace(file)
        (stage / _JOURNAL).unlink()
    shutil.rmtree(stage, ignore_errors=True)


def _journal(folder: Path) -> list[_Change]:
    """A folder may come from someone else, so its journal must name nothing outside it."""
    stage = folder / _STAGE
    with suppress(ValueError, TypeError):
        changes = [_Change(**one) for one in json.loads((stage / _JOURNAL).read_bytes())]
        if all(is_inside(folder, change.name) for change in changes):
            return changes
    raise InputError(
        f"{stage / _JOURNAL} is damaged, or names files outside {folder}.",
        "Save to another folder.",
    )


def is_inside(folder: Path, name: str) -> bool:
    """Whether a file of this name would lie in the folder, once links are followed."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
