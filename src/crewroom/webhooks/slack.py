"""Slack's simple payload: how it is sent, and its text as Markdown."""

import re
from typing import Any
from urllib.parse import parse_qs

from crewroom.kernel.errors import Invalid
from crewroom.operations.validation import parse_body

_LINK = re.compile(r"<((?:https?://|mailto:)[^\s<>|]+)\|([^<>\n]+)>")
_MENTION = re.compile(r"<(@\w+)(?:\|[^<>\n]*)?>")
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}


def read_payload(body: bytes) -> dict[str, Any]:
    """By its looks, since curl calls JSON a form unless it is told otherwise."""
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    if not body.startswith(b"{"):
        form = parse_qs(body.decode(errors="replace"))
        body = form["payload"][0].encode() if "payload" in form else b"{}"
    payload = parse_body(body)
    if not isinstance(payload, dict) or not payload.get("text"):
        raise Invalid(
            'Send {"text": "…"}, as JSON or as the form field payload. '
            "Blocks and attachments are not read."
        )
    return {name: payload[name] for name in ("text", "topic") if name in payload}


def _link(found: re.Match[str]) -> str:
    label = re.sub(r"([\\\[\]])", r"\\\1", found[2])
    return f"[{label}]({found[1].replace('(', '%28').replace(')', '%29')})"


def as_markdown(text: str) -> str:
    parts = _CODE.split(text)
    parts[::2] = [_MENTION.sub(r"\1", _LINK.sub(_link, part)) for part in parts[::2]]
    return re.sub("|".join(_ENTITIES), lambda found: _ENTITIES[found[0]], "".join(parts))
