"""Bytes as people save them, turned into UTF-8 with plain line ends."""

import mmap
import re
from pathlib import Path

import charset_normalizer
import numpy as np

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume

_LONE_RETURN = re.compile(rb"\r(?!\n)")


def as_utf8(name: str, raw: bytes) -> bytes:
    data = raw
    if not raw.isascii():
        encodings = ["utf_8", "utf_16", "cp1252"]
        fits = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=100)
        # The library ranks by how natural the text looks, and can put cp1252 above sound UTF-8,
        # turning "≥65" into "â‰¥65". Bytes that are sound UTF-8 are never meant as anything else.
        if (
            match := min(fits, key=lambda fit: encodings.index(fit.encoding), default=None)
        ) is None:
            raise _not_text(name)
        if match.encoding == "cp1252":
            assume(f"{name} is not UTF-8 throughout, and was read as Windows-1252.")
        data = str(match).removeprefix("\ufeff").encode()
    if data[:200].count(0) > 20:
        raise _not_text(name)
    if b"\r" in data and _LONE_RETURN.search(data):
        data = re.sub(rb"\r+\n?", b"\n", data)
    return data


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252.",
        'Save it as "CSV UTF-8", or give the file its usual ending, such as .xlsx or .sav.',
    )


def is_plain_text(path: Path) -> bool:
    """Whether `as_utf8` would leave the file as it is: ASCII, with no old Mac line ends."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            ascii_only = np.frombuffer(data, np.int8).min() > 0
            return bool(ascii_only) and (data.find(b"\r") < 0 or not _LONE_RETURN.search(data))
    except (OSError, ValueError):  # An empty file or a pipe.
        return False
