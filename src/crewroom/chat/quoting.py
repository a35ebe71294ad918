"""Members' words inside a Markdown document, where none can pass for the document's own."""

import re

_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(line: str) -> str:
    return re.sub(r"[\\`*_~\[\]<>&#|]", r"\\\g<0>", line)


def quoted(text: str) -> str:
    return "\n".join(f"> {_STEERING.sub('�', line)}" for line in text.splitlines())


def blocks(*given: str) -> str:
    return "\n\n".join(filter(None, given))
