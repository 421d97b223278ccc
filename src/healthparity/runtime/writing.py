"""Writes files so that they all appear, or none does and what was there stays."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from healthparity.runtime.errors import InputError


def write_together(folder: Path, files: Mapping[str, bytes], remove: Collection[str] = ()) -> None:
    """Write `files` and delete `remove` as one change. A failure is an `InputError`."""
    try:
        _write(folder, files, remove)
    except OSError as error:
        raise InputError(
            f"Nothing was written to {folder}: {error.strerror or error}.",
            "Choose a folder that you can write to and that has room, and close any open report "
            "files.",
        ) from None


def _write(folder: Path, files: Mapping[str, bytes], remove: Collection[str]) -> None:
    parents = {parent for name in files for parent in (folder / name).absolute().parents}
    made = sorted(parent for parent in parents if not parent.exists())
    moves: list[tuple[Path, Path]] = []
    stage = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Staged inside the folder, so that every move stays on one disk.
        stage = Path(tempfile.mkdtemp(prefix=".healthparity-", dir=folder))
        for i, content in enumerate(files.values()):
            (stage / f"new-{i}").write_bytes(content)
        for parent in made:
            parent.mkdir(exist_ok=True)
        old = [folder / name for name in (*files, *remove) if (folder / name).is_file()]
        planned = [(path, stage / f"old-{i}") for i, path in enumerate(old)]
        planned += [(stage / f"new-{i}", folder / name) for i, name in enumerate(files)]
        for source, target in planned:
            moves.append((source, target))
            source.replace(target)
    except BaseException:  # Ctrl-C too.
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.replace(source)
        if stage:
            shutil.rmtree(stage, ignore_errors=True)
        for parent in reversed(made):
            with suppress(OSError):
                parent.rmdir()
        raise
    shutil.rmtree(stage, ignore_errors=True)
