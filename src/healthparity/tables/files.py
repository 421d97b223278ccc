"""A file's bytes, unzipped within a limit, and its text."""

import codecs
import gzip
import io
import re
import sys
import tomllib
import zlib
from pathlib import Path
from typing import Any

import charset_normalizer

from healthparity.runtime.errors import InputError, suggestion
from healthparity.runtime.options import FilePath
from healthparity.runtime.record import assume, note_input

# The most that a gzipped file or a workbook may expand to.
MOST_BYTES = 2 * 10**9
# No more than this is held in memory until the whole is known to be within the limit.
_HELD_BYTES = 1 << 27
# In order of preference. Bytes that are sound UTF-8 are never meant as anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def existing_file(source: FilePath) -> Path:
    """The path, with ~ expanded. A folder is refused, and a missing file gets a suggestion."""
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give the path of a file.")
    if not path.exists():
        neighbours = [other.name for other in path.parent.glob("*")] if path.parent.is_dir() else []
        near = suggestion(path.name, neighbours, "files")
        remedy = near if near.startswith("Did") else f"Check the path. This folder is {Path.cwd()}."
        raise InputError(f"There is no file {path}.", remedy)
    return path


def file_bytes(source: FilePath) -> bytes:
    """A file's content, unzipped. Its hash goes into the record of the run."""
    path = None if source == "-" else existing_file(source)
    try:
        raw = path.read_bytes() if path else sys.stdin.buffer.read()
        note_input(path if path and path.is_file() else None, raw)
        return _unzipped(str(source), raw) if raw.startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{source} cannot be read: {error}", "Check that it is whole, and yours to read."
        ) from None


def _unzipped(name: str, raw: bytes) -> bytes:
    with gzip.open(io.BytesIO(raw)) as file:
        start = file.read(_HELD_BYTES)
        while file.tell() <= MOST_BYTES and file.read(1 << 20):
            pass
        check_expanded_size(name, file.tell())
        return start if file.tell() == len(start) else gzip.decompress(raw)


def check_expanded_size(name: str, size: int) -> None:
    """Refuse a compressed file that holds over `MOST_BYTES`."""
    if size > MOST_BYTES:
        raise InputError(
            f"{name} expands to over {MOST_BYTES / 1e9:g} GB, the limit for a compressed file.",
            "Save the table as Parquet.",
        )


def as_utf8(name: str, raw: bytes) -> bytes:
    """Recode UTF-16 or Windows-1252, drop a byte-order mark, and mend lone carriage returns."""
    fits = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=100)
    fit = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
    if fit is None or str(fit)[:200].count("\0") > 20:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252.",
            'Save it as "CSV UTF-8", or give the file its usual ending, such as .xlsx or .sav.',
        )
    if fit.encoding == "cp1252":
        assume(f"{name} is not UTF-8 throughout, and was read as Windows-1252.")
    data = (raw if fit.encoding == "utf_8" else str(fit).encode()).removeprefix(codecs.BOM_UTF8)
    return re.sub(rb"\r(?:\r+\n?|(?!\n))", b"\n", data) if b"\r" in data else data


def file_toml(source: FilePath) -> dict[str, Any]:
    """A TOML file's contents, in any encoding that `as_utf8` reads."""
    text = as_utf8(Path(source).name, file_bytes(source)).decode()
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}.", "Mend that line.") from None
