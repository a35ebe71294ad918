"""Remembers whom each token last identified, so that a write is authenticated only once.

A remembered caller allows nothing. It serves only to check a call's signature, and to validate and
count the call. The transaction authenticates the token again, and starts the call over if the
caller differs.
"""

from crewroom.kernel.vault import digest
from crewroom.operations.actor import Actor, VerifiedToken

_MAX_TOKENS = 4096


class CallerChanged(Exception):
    """A call was prepared for a remembered caller whose rights have changed since."""


def _key(token: str | None) -> tuple[str, bool]:
    return digest(token or ""), isinstance(token, VerifiedToken)


class RecentCallers:
    """Use it only from the event loop's thread."""

    def __init__(self) -> None:
        self._actors: dict[tuple[str, bool], Actor] = {}

    def find(self, token: str | None) -> Actor | None:
        return self._actors.get(_key(token))

    def remember(self, token: str | None, actor: Actor) -> None:
        if len(self._actors) >= _MAX_TOKENS:
            self._actors.clear()
        self._actors[_key(token)] = actor

    def forget(self, token: str | None) -> None:
        for is_verified in (False, True):
            self._actors.pop((digest(token or ""), is_verified), None)
