"""Bytes as people save them, turned into UTF-8 with plain line ends."""

import codecs
import io
import re
from pathlib import Path

import charset_normalizer

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 1 << 17
_LONE_RETURN = re.compile(rb"\r(?!\n)")


def as_utf8(name: str, raw: bytes) -> bytes:
    encoding = _encoding(raw)
    if encoding == "cp1252":
        assume(f"{name} is not UTF-8 throughout, and was read as Windows-1252.")
    data = raw.decode(encoding).encode() if encoding not in (None, "utf_8") else raw
    if not encoding or data[:200].count(0) > 20:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252.",
            'Save it as "CSV UTF-8", or give the file its usual ending, such as .xlsx or .sav.',
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    return re.sub(rb"\r+\n?", b"\n", data) if b"\r" in data and _LONE_RETURN.search(data) else data


def first_lines(source: bytes | Path) -> bytes:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        return file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES)


def is_plain_text(lines: bytes) -> bool:
    """Whether polars can read these as they are."""
    return b"\0" not in lines and not _LONE_RETURN.search(lines) and _encoding(lines) == "utf_8"


def _encoding(raw: bytes) -> str | None:
    if raw.isascii():
        return "utf_8"
    fits = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=100)
    # The library ranks by how natural the text looks, and can put cp1252 above sound UTF-8,
    # turning "≥65" into "â‰¥65". Bytes that are sound UTF-8 are never meant as anything else.
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index, default=None)
