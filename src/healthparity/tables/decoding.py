"""Bytes as people save them, turned into UTF-8 with plain line ends."""

import re

import charset_normalizer

from healthparity.runtime.errors import InputError


def as_utf8(name: str, raw: bytes) -> bytes:
    data = raw
    if not raw.isascii():
        encodings = ["utf_8", "utf_16", "cp1252"]
        match = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=1.0).best()
        if match is None:
            raise _not_text(name)
        data = str(match).removeprefix("\ufeff").encode()
    if data[:200].count(0) > 20:
        raise _not_text(name)
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        data = re.sub(rb"\r+\n?", b"\n", data)
    return data


def _not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252.",
        'Save it as "CSV UTF-8", or give the file its usual ending, such as .xlsx or .sav.',
    )
