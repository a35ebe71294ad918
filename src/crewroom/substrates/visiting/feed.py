"""An account's unread messages, kept in memory and in step with the server's stream of news."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from typing import NamedTuple

from crewroom.kernel.errors import Refusal
from crewroom.substrates.port import Json, Message


class Heard(NamedTuple):
    message: Message
    reason: str | None  # for a notice: mention, reply, direct or follow


class Feed(ABC):
    """It starts from nothing and asks the server for all, so losing it loses nothing."""

    position: object = None  # the opaque handle in the stream

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self._poll: asyncio.Task[None] | None = None
        self._bell = asyncio.Event()

    @abstractmethod
    async def fetch(self, *, block: bool) -> Json:
        """The news after `position`. It changes nothing here, since it may be thrown away."""

    @abstractmethod
    async def apply(self, news: Json) -> None:
        """Take the news in, fill any gap before it, and only then move `position`."""

    @abstractmethod
    async def unread(self) -> list[Heard]:
        """Oldest first."""

    @abstractmethod
    async def mark_read(self, messages: list[str]) -> None: ...

    @abstractmethod
    def partial(self) -> str | None:
        """What `unread` cannot tell of."""

    async def catch_up(self) -> None:
        async with self.lock:
            await self.apply(await self.fetch(block=False))

    def next_ring(self) -> asyncio.Event:
        """Take this before looking, so that no news slips between the look and the wait."""
        return self._bell

    def ring(self) -> None:
        self._bell.set()
        self._bell = asyncio.Event()

    async def listen(self, bell: asyncio.Event, seconds: float) -> None:
        """Returns when there may be news. All who wait share one long poll."""
        if self._poll is None or self._poll.done():
            self._poll = asyncio.create_task(self._long_poll())
            self._poll.add_done_callback(self._polled)
        poll = self._poll
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await bell.wait()
        if poll.done():
            poll.result()

    def _polled(self, poll: asyncio.Task[None]) -> None:
        if not poll.cancelled():
            poll.exception()  # it is no fault if nobody waits any more
        self.ring()

    async def _long_poll(self) -> None:
        asked_from = self.position
        try:
            news = await self.fetch(block=True)
        except Refusal:
            if self.position == asked_from:
                raise
            return
        async with self.lock:
            if self.position == asked_from:  # or else `catch_up` has overtaken it
                await self.apply(news)
