"""Clients that post as fast as they are answered, and the check that every post is there."""

import asyncio
import itertools
import time

from benchmarks.connection import Connection
from benchmarks.figures import require


class Load:
    def __init__(self) -> None:
        self.posted: dict[int, str] = {}
        self._numbers = itertools.count()

    async def run(self, topics: dict[Connection, str], seconds: float) -> list[float]:
        """Each client posts in its topic for that long. Answers with each post's duration."""
        took: list[float] = []
        end = time.perf_counter() + seconds

        async def post(client: Connection, topic: str) -> None:
            while (began := time.perf_counter()) < end:
                text = f"Step {next(self._numbers)} is **done**, and `make test` passes again."
                posted = await client.call(
                    "message.post", channel="general", topic=topic, text=text
                )
                took.append(time.perf_counter() - began)
                require(posted["id"] not in self.posted, "two posts got one id")
                self.posted[posted["id"]] = text

        await asyncio.gather(*itertools.starmap(post, topics.items()))
        return took

    async def check(self, reader: Connection) -> None:
        stored = await reader.every("message.list", channel="general")
        require(
            sorted((each["id"], each["text"]) for each in stored) == sorted(self.posted.items()),
            f"the {len(stored)} stored messages are not the {len(self.posted)} that were posted",
        )
