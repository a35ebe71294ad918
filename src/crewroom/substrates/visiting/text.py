"""The @handles in an agent's Markdown, which each system spells in its own way."""

import re
from collections.abc import Callable

# Code and quotations come first, so that what is inside them is passed over.
_MENTION = re.compile(
    r"(?P<ticks>`+)(?s:.*?)(?P=ticks)|^ {0,3}>.*$|https?://\S+"
    r"|(?<![\w@/\\=+])@(?P<handle>[^\W_](?:[\w.=:+-]*\w)?)(?![\w@/])",
    re.MULTILINE,
)


def handles_in(text: str) -> list[str]:
    found = (each["handle"] for each in _MENTION.finditer(text))
    return list(dict.fromkeys(handle.lower() for handle in found if handle))


def respell(text: str, spelling: Callable[[str], str | None]) -> str:
    """With each handle that has a spelling replaced by it."""
    return _MENTION.sub(
        lambda found: (found["handle"] and spelling(found["handle"].lower())) or found[0], text
    )
