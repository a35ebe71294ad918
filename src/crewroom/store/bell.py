"""Wakes waiting calls after a commit. It carries no data: whoever wakes looks again."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum


class Line(IntEnum):
    """What one can listen for, beside a member's id."""

    ANY_NEWS = -1
    OPEN_WORK = -2  # that any member may claim
    SERVER_WORK = -3
    RUNS = -4


class Bell:
    """Used from the event loop's thread only."""

    def __init__(self) -> None:
        self._listeners: dict[int, set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def listen(self, *lines: int) -> Iterator[asyncio.Event]:
        rung = asyncio.Event()
        for line in lines:
            self._listeners[line].add(rung)
        try:
            yield rung
        finally:
            for line in lines:
                self._listeners[line].discard(rung)
                if not self._listeners[line]:
                    del self._listeners[line]

    def ring(self, lines: Collection[int] | None) -> None:
        """None wakes everyone."""
        for line in list(self._listeners) if lines is None else [Line.ANY_NEWS, *lines]:
            for rung in self._listeners.get(line, ()):
                rung.set()
