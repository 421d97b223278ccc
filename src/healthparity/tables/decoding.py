"""Bytes as people save them, turned into UTF-8 with plain line ends."""

import codecs
import io
import re
from pathlib import Path

import charset_normalizer

from healthparity.runtime.errors import InputError
from healthparity.runtime.record import assume

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES, _LONGEST_LINE = 1 << 16, 1 << 20
_LONE_RETURN = re.compile(rb"\r(?!\n)")


def as_utf8(name: str, raw: bytes) -> bytes:
    """Recode UTF-16 or Windows-1252, drop a byte-order mark, and mend lone carriage returns."""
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
    return re.sub(rb"\r+\n?", b"\n", data) if _has_lone_return(data) else data


def first_lines(source: bytes | Path) -> bytes:
    """Enough of the start of a file to hold its header and some rows."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        # A header of long labels can fill the first part, and some rows under it are needed too.
        return b"".join(
            [file.read(_HEAD_BYTES), *(file.readline(_LONGEST_LINE) for _ in range(11))]
        )


def plain_head(source: bytes | Path) -> bytes | None:
    """The first lines, if polars can read them as they are."""
    lines = first_lines(source)
    plain = b"\0" not in lines and not _has_lone_return(lines) and _encoding(lines) == "utf_8"
    return lines if plain else None


def _has_lone_return(data: bytes) -> bool:
    return b"\r" in data and bool(_LONE_RETURN.search(data))


def _encoding(raw: bytes) -> str | None:
    if raw.isascii():
        return "utf_8"
    fits = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=100)
    # The library ranks by how natural the text looks, and can put cp1252 above sound UTF-8,
    # turning "≥65" into "â‰¥65". Bytes that are sound UTF-8 are never meant as anything else.
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index, default=None)
