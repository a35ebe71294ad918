"""Wakes waiting calls after a commit. It carries no data: whoever wakes looks again."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager


class Bell:
    """Used from the event loop's thread only."""

    def __init__(self) -> None:
        self._listeners: dict[int | None, set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def listen(self, member_id: int | None) -> Iterator[asyncio.Event]:
        """Hear what concerns one member, or with None, every commit that has news."""
        rung = asyncio.Event()
        self._listeners[member_id].add(rung)
        try:
            yield rung
        finally:
            self._listeners[member_id].discard(rung)
            if not self._listeners[member_id]:
                del self._listeners[member_id]

    def ring(self, member_ids: Collection[int] | None) -> None:
        """None wakes everyone."""
        for key in list(self._listeners) if member_ids is None else [None, *member_ids]:
            for rung in self._listeners.get(key, ()):
                rung.set()
