"""Characters that steer a display, and normal forms in a time that grows only with the text."""

import re
import unicodedata
from typing import Literal

# For a character class: controls past ASCII, line separators, and the marks that turn text around.
STEERING = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"

# A piece takes along the marks, and the parts of a Hangul syllable, that follow it.
_PIECES = re.compile(r".{1,500}[\W\u1160-\u11ff\uff9e\uff9f]{0,30}", re.DOTALL)


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """In one go, a megabyte of accents would be sorted for minutes, with all threads stopped."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _PIECES.findall(text))
