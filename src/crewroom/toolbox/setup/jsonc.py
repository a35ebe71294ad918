"""Edits JSON, with or without comments, in place: all other text stays as it was."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_STRING}|[][{{}}:,]|[^][{{}}:,\s/]+", re.DOTALL)
_EXTRA = re.compile(rf"({_STRING})|{_COMMENT}", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[]}}])")

Path = Sequence[str | int]


@dataclass
class _Node:
    """Where a value stands in the text. `head` is where its key starts, if it has one."""

    head: int
    start: int
    end: int
    comma: int | None = None
    children: dict[str | int, "_Node"] = field(default_factory=dict)


def load(text: str) -> Any:
    def blank(found: re.Match[str]) -> str:  # keeps line numbers right in an error
        return found[1] or re.sub(r"[^\n]", " ", found[0])

    return json.loads(_LAST_COMMA.sub(blank, _EXTRA.sub(blank, text)))


def put(text: str, path: Path, value: Any) -> str:
    """Set a key, or add an item at the end of a list."""
    parent = _find(text, path[:-1])
    step = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    if old := parent.children.get(path[-1]):
        shown = _show(value, step, _indent_at(text, old.head))
        return text[: old.start] + shown + text[old.end :]
    key = f"{json.dumps(path[-1], ensure_ascii=False)}: " if isinstance(path[-1], str) else ""
    last = max(parent.children.values(), key=lambda child: child.end, default=None)
    close = parent.end - 1
    at = len(text[:close].rstrip())
    if last and "\n" not in text[last.end : close]:
        added = f" {key}{json.dumps(value, ensure_ascii=False)}"
    else:
        outer = _indent_at(text, parent.start)
        added = f"\n{outer}{step}{key}{_show(value, step, outer + step)}"
        if not last and "\n" not in text[at:close]:
            added += f"\n{outer}"
    if last is None:
        return text[:at] + added + text[at:]
    if last.comma is not None:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"


def remove(text: str, path: Path) -> str:
    parent = _find(text, path[:-1])
    node = parent.children.pop(path[-1])
    before = [child for child in parent.children.values() if child.end < node.head]
    start = len(text[: node.head].rstrip())
    rest = text[node.end :]
    if node.comma is not None:
        rest = text[node.end : node.comma] + text[node.comma + 1 :]
    if "\n" in text[start : node.head] and not rest.startswith("\n"):
        start = node.head  # what follows must not slip into a comment on the line above
    head = text[:start]
    if node.comma is None and before and (comma := before[-1].comma) is not None:
        head = head[:comma] + head[comma + 1 :]
    if not head[parent.start + 1 :].strip() and rest.lstrip()[0] in "]}":
        return head.rstrip() + rest.lstrip()
    return head + rest


def _show(value: Any, step: str, indent: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{indent}")


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def _find(text: str, path: Path) -> _Node:
    """The text has passed `load`, so its grammar needs no checking here."""
    tokens = [token for token in _TOKEN.finditer(text) if not token["comment"]][::-1]

    def read(head: int) -> _Node:
        first = tokens.pop()
        node = _Node(head, first.start(), first.end())
        if first[0] not in ("{", "["):
            return node
        while tokens[-1][0] not in ("}", "]"):
            at = tokens[-1].start()
            key: str | int = len(node.children)
            if first[0] == "{":
                key = json.loads(tokens.pop()[0])
                tokens.pop()
            child = node.children[key] = read(at)
            if tokens[-1][0] == ",":
                child.comma = tokens.pop().start()
        node.end = tokens.pop().end()
        return node

    node = read(0)
    for part in path:
        node = node.children[part]
    return node
