"""Each comparison: the two sides take turns, round by round, and then every write is looked for."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.connection import Connection
from benchmarks.figures import require
from benchmarks.pace import pace
from benchmarks.peers import (
    CLIENTS,
    MEMBERS,
    ceiling,
    installing,
    ours,
    paperclip,
    procrastinate,
    synapse,
)
from benchmarks.peers.ratios import HEAD, Comparison, chart
from benchmarks.server import COMMAND, Server, postgres

SECONDS = 3  # of one side's load in one round
WAKES = 15  # in one round
SETTLE = 0.04  # for a waiting call to reach its server and find nothing


@dataclass(frozen=True)
class Bench:
    disk: Path
    scratch: Path
    rounds: int

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    async def in_turns(self, *sides: Callable[[], Awaitable]) -> list[tuple]:
        """The first round warms both up, and is not counted."""
        return [tuple([await side() for side in sides]) for _ in range(1 + self.rounds)][1:]


class Talk:
    """The same steps for a channel and for a room."""

    def __init__(self, place: ours.Channel | synapse.Room) -> None:
        self._place, self._posted, self._sent = place, [], 0

    async def _post(self, member: Connection) -> str:
        self._sent += 1
        text = f"Step {self._sent} is **done**, and `make test` passes again."
        self._posted.append((await self._place.post(member, text), text))
        return text

    async def start(self) -> tuple[float, float]:
        await self._place.server.stop()
        took = await self._place.server.start()
        await asyncio.sleep(1)
        return took, self._place.server.memory()

    async def rate(self) -> float:
        return await pace(
            [partial(self._post, it) for it in self._place.members[:CLIENTS]], SECONDS
        )

    async def _hear(self) -> tuple[float, list[str]]:
        while not (heard := await self._place.hear()):
            pass
        return time.perf_counter(), heard

    async def wake(self) -> float:
        took = []
        for _ in range(WAKES):
            waiting = asyncio.create_task(self._hear())
            await asyncio.sleep(SETTLE)
            began = time.perf_counter()
            text = await self._post(self._place.members[0])
            woke, heard = await waiting
            require(heard == [text], f"a waiting reader got {heard} in place of the post")
            took.append(1000 * (woke - began))
        return median(took)

    async def check(self) -> None:
        await self._place.server.stop(crash=True)
        await self._place.server.start()
        require(sorted(await self._place.stored()) == sorted(self._posted), "posts are lost")


async def _chat(bench: Bench) -> AsyncIterator[Comparison]:
    async with ours.channel(bench.folder()) as channel, synapse.room(bench.folder()) as room:
        we, they = Talk(channel), Talk(room)
        starts = await bench.in_turns(we.start, they.start)
        await channel.catch_up()
        await room.catch_up()
        wakes = await bench.in_turns(we.wake, they.wake)
        rates = await bench.in_turns(we.rate, they.rate)
        await we.check()
        await they.check()
    peer = "Synapse 1.163"
    yield Comparison(
        f"Durable posts, {CLIENTS} clients, {MEMBERS} members", peer, "a second", rates, 15
    )
    yield Comparison("Post until a waiting reader has it", peer, "ms", wakes, 5)
    yield Comparison("Start until ready", peer, "s", [(a[0], b[0]) for a, b in starts], 1)
    yield Comparison("Idle memory", peer, "MiB", [(a[1], b[1]) for a, b in starts], 1)


async def _cycles(bench: Bench, *sides) -> list[tuple]:
    rates = await bench.in_turns(*(partial(side.rate, SECONDS) for side in sides))
    for side in sides:
        await side.check()
    return rates


async def _board(bench: Bench) -> AsyncIterator[Comparison]:
    with postgres(bench.disk) as database:
        async with (
            paperclip.board(bench.folder(), database) as they,
            ours.queue(bench.folder()) as we,
        ):
            rates = await _cycles(bench, we, they)
    peer = f"Paperclip {installing.PAPERCLIP}"
    yield Comparison("Create, claim, complete", peer, "a second", rates, 15)


async def _jobs(bench: Bench) -> AsyncIterator[Comparison]:
    with postgres(bench.disk) as one, postgres(bench.disk) as other:
        async with ours.queue(bench.folder(), one) as we, procrastinate.jobs(other) as they:
            rates = await _cycles(bench, we, they)
    peer = f"Procrastinate {installing.PROCRASTINATE}, in process"
    yield Comparison("The same on PostgreSQL, over HTTP", peer, "a second", rates, 0.5)


async def _call(bench: Bench) -> AsyncIterator[Comparison]:
    async with Server(bench.folder()) as server:
        env = server.env | {"CREWROOM_URL": server.url, "CREWROOM_TOKEN": server.owner.token}

        async def launch(*command: object) -> float:
            began = time.perf_counter()
            subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
            return 1000 * (time.perf_counter() - began)

        post = json.dumps({"channel": "general", "text": "Hello"})
        took = await bench.in_turns(
            partial(launch, COMMAND, "call", "message.post", post),
            partial(launch, sys.executable, "-c", ""),
        )
        stored = await server.owner.every("message.list", channel="general")
        require(len(stored) == 1 + bench.rounds, "a command's post is lost")
    yield Comparison("One CLI call", "An empty Python", "ms", took, within=200)


PEERS = {
    "synapse": (installing.synapse, _chat),
    "paperclip": (installing.paperclip, _board),
    "procrastinate": (installing.procrastinate, _jobs),
    "python": (lambda: None, _call),
}


async def compare(bench: Bench, peers: list[str], picture: Path) -> None:
    for name in peers:
        PEERS[name][0]()
    print(HEAD)
    rows = []
    for name in peers:
        async for row in PEERS[name][1](bench):
            rows.append(row)
            print(row, flush=True)
    picture.parent.mkdir(parents=True, exist_ok=True)
    picture.write_text(chart(rows))
    print(f"\nThe chart is in {picture}.\n")
    async for figure in ceiling.measure(bench.folder(), SECONDS / 2):
        print(figure, flush=True)
