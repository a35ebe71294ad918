"""Reads calls.txt: a valid call of every operation in the specimen realm, and who may make it."""

from dataclasses import dataclass
from pathlib import Path

import yaml

CALLERS = {
    "bo": "a member, who owns #den and nearly all else",
    "claude": "Bo's agent, in #den, which holds the claims",
    "run": "a run of Bo's hosted agent, in #den",
    "runner": "the runner that holds that run",
    "cy": "a member in #den, who owns nothing",
    "dee": "an admin outside #den",
    "ada": "the realm's owner, outside #den",
    "eve": "a member outside #den",
    "codex": "Eve's agent",
    "stray": "a run of the same hosted agent, in Eve's conversation with it",
    "spare": "a runner for another profile",
    "reader": "Bo, with a token that only reads",
    "key": "Bo's key for connecting agents, which is no member",
    "hook": "Bo's incoming webhook, in #den",
    "anonymous": "no credential",
}
_GROUPS = {
    "anyone": " ".join(CALLERS),
    "members": "bo claude cy dee ada eve codex",
    "people": "bo cy dee ada eve",
    "admins": "dee ada",
    "agents": "claude codex",
    "inside": "bo claude cy",
    "runs": "run stray",
}


@dataclass(frozen=True)
class Call:
    operation: str
    allowed: tuple  # callers, and `overseers` for admins while #den holds two agents
    written: str

    @property
    def caller(self):
        return self.allowed[0]

    def arguments(self, things, **instead):
        return _filled(yaml.load(f"{{{self.written}}}", yaml.CSafeLoader) | instead, things)

    def __str__(self):
        return f"{self.operation} {{{self.written[:70]}}}"


def _filled(value, things):
    if isinstance(value, dict):
        return {name: _filled(each, things) for name, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, things) for each in value]
    return things[value[1:]] if isinstance(value, str) and value.startswith("$") else value


def _read(line):
    operation, who, written = (cell.strip() for cell in line.split("|", 2))
    allowed = " ".join(_GROUPS.get(name, name) for name in who.split()).split()
    assert {*allowed} <= {*CALLERS, "overseers"}, line
    return Call(operation, tuple(allowed), written)


_LINES = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
CALLS = [_read(line) for line in _LINES if line and not line.startswith("#")]
EXAMPLES = {call.operation: call for call in reversed(CALLS) if call.allowed}
