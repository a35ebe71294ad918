"""Edits TOML in place, with the same three functions as `jsonc`."""

import contextlib
import re
import tomllib
from collections.abc import Sequence
from functools import reduce
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

Path = Sequence[str | int]

_END = "\n"
# A header with the blank line above it, and the lines below it up to its last value.
_TABLE = re.compile(r"(?:^\n)?^\[.*\n?(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\[#\s].*\n?)*", re.MULTILINE)


def load(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, path: Path, value: Any) -> str:
    """A new table goes at the end, where it disturbs nothing."""
    if isinstance(value, dict):
        table = tomlkit.dumps(reduce(lambda inner, key: {key: inner}, reversed(path), value))
        longer = _ending_as(text, f"{text.removesuffix(_END)}\n\n{table}") if text else table
        with contextlib.suppress(tomllib.TOMLDecodeError):  # it exists, or its parent is inline
            load(longer)
            return longer
    document = tomlkit.parse(text)
    parent = _at(document, path[:-1])
    if isinstance(value, dict) and isinstance(parent, InlineTable):
        inline = tomlkit.inline_table()
        inline.update(value)
        value = inline
    parent[path[-1]] = value
    return document.as_string()


def remove(text: str, path: Path) -> str:
    document = tomlkit.parse(text)
    del _at(document, path[:-1])[path[-1]]
    # With a table, tomlkit drops the comments that head the next one. Cutting lines keeps them.
    cut = _TABLE.sub(lambda table: "" if _lies_at(table[0], path) else table[0], text)
    with contextlib.suppress(tomllib.TOMLDecodeError):
        if load(cut) == load(document.as_string()):
            return _ending_as(text, cut)
    return document.as_string()


def _ending_as(old: str, new: str) -> str:
    return new if old.endswith(_END) else new.removesuffix(_END)


def _lies_at(table: str, path: Path) -> bool:
    try:
        _at(load(table.lstrip().partition("\n")[0]), path)
    except (tomllib.TOMLDecodeError, LookupError, TypeError):
        return False
    return True


def _at(inside: Any, path: Path) -> Any:
    for part in path:
        inside = inside[part]
    return inside
