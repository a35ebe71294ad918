"""Members' words inside a Markdown document, where none can pass for the document's own."""

import re

from crewroom.kernel.unicode import STEERING

_STEERING = re.compile(f"[\x00-\x08\x0b-\x1f{STEERING}]")


def plain(line: str) -> str:
    return re.sub(r"[\\`*_~\[\]<>&#|]", r"\\\g<0>", line)


def quoted(text: str) -> str:
    return "\n".join(f"> {_STEERING.sub('�', line)}" for line in text.splitlines())


def blocks(*given: str) -> str:
    return "\n\n".join(filter(None, given))
