"""Users' text stays text in a terminal."""

import re

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With anything that a terminal would act on spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
