"""What both databases offer: run a function in a transaction, off the event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Engine

from crewroom.store.bell import Bell
from crewroom.store.transaction import Transaction

T = TypeVar("T")
Work = Callable[[Transaction], T]


class Store(ABC):
    """Made, used and closed on one event loop."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.bell = Bell()
        self._loop = asyncio.get_running_loop()

    @abstractmethod
    async def read(self, work: Work[T]) -> T:
        """Run on one consistent snapshot."""

    @abstractmethod
    async def glance(self, work: Work[T]) -> T:
        """For a few look-ups that need no snapshot. They may run on the event loop itself."""

    @abstractmethod
    async def write(self, work: Work[T]) -> T:
        """Return once the result is on disk. The work may run again, so it has no other effect."""

    async def call_roll(self) -> int:
        """Count the servers on this database, and take away the locks of any that is frozen."""
        return 1

    @abstractmethod
    async def close(self) -> None:
        """Finish what was accepted, and let go of the database."""
