"""Unicode's normal forms, in a time that grows no faster than the text."""

import re
import unicodedata
from typing import Literal

# A piece takes along the marks, and the parts of a Hangul syllable, that follow it.
_PIECES = re.compile(r".{1,500}[\W\u1160-\u11ff\uff9e\uff9f]{0,30}", re.DOTALL)


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """In one go, a megabyte of accents would be sorted for minutes, with all threads stopped."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _PIECES.findall(text))
