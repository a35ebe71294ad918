"""1,000 waiting agents and 1,000 event streams: what they cost while idle, and what a post does."""

import asyncio
import contextlib
import time

from benchmarks.figures import Figure, require
from benchmarks.listeners import Listeners
from crewroom.client.transport import Transport
from crewroom.kernel import limits
from crewroom.kernel.keys import KeyPair
from crewroom.server.running import allow_many_connections
from crewroom.toolbox.bridge.attendance import BEAT

EACH = 1000
POSTS = 50
SPAN = 2 * limits.HOUR  # of a bridge's calls, made at once


async def _until(holds, otherwise):
    end = time.monotonic() + 120
    while not holds():
        require(time.monotonic() < end, otherwise)
        await asyncio.sleep(0.005)


async def _bridges(server):
    """A bridge does more than wait: it signs each call, reports, and keeps its leases."""
    key = KeyPair()
    bound = await server.owner.call(
        "connection.open", name="bridged", session="bridged", public_key=key.public
    )
    waits, beats = round(SPAN / limits.WAIT), round(SPAN / BEAT)
    with contextlib.closing(Transport(server.url, key.signing_token(bound["token"]))) as bridge:
        bridge.call("connection.report", {})
        before = server.cpu()
        for operation in ["wake.take"] * waits + ["connection.report", "work.keep"] * beats:
            bridge.call(operation, {})
    share = 100 * (server.cpu() - before) / SPAN
    return Figure("100 idle bridges, of a core", 100 * share, "%", note="from one's calls")


async def measure(server):
    allow_many_connections()
    agents = [await server.agent(f"agent{number}") for number in range(EACH)]
    await server.owner.call("channel.create", name="aside", visibility="private")
    await server.owner.call("channel.add", channel="aside", member="agent0")
    server.owner.close()  # the server would, meanwhile
    async with Listeners(server) as crowd:
        for agent in agents:
            crowd.wait(agent)
            await crowd.stream(agent.token)
            await asyncio.sleep(0.01)  # or all their waits would end in the same moment
        # The first news since anyone listens makes every stream look once.
        await server.owner.call("channel.create", name="unseen", visibility="private")
        server.owner.close()
        await asyncio.sleep(2)

        began, before = time.monotonic(), server.cpu()
        await asyncio.sleep(limits.WAIT)  # in which every wait ends, and is made again
        share = 100 * (server.cpu() - before) / (time.monotonic() - began)
        yield Figure(f"{2 * EACH:,} idle listeners, of a core", share, "%", at_most=2)

        before = server.cpu()
        for number in range(1, POSTS + 1):
            await server.owner.call("message.post", channel="aside", text="@agent0 go")
            await _until(lambda n=number: min(crowd.wakes, crowd.posts) >= n, "a post was missed")
        cost = 1000 * (server.cpu() - before) / POSTS
        require((crowd.wakes, crowd.posts) == (POSTS, POSTS), "others heard of a private post")
        yield Figure("A post for one of them, CPU", cost, "ms")

        before = server.cpu()
        await server.owner.call("message.post", channel="general", text="For everyone")
        await _until(lambda: crowd.posts == POSTS + EACH, "not every stream got the post")
        yield Figure(f"A post for all {EACH:,} streams, CPU", 1000 * (server.cpu() - before), "ms")
        yield Figure(f"Memory with {2 * EACH:,} listeners", server.memory(), "MiB", at_most=300)
    yield await _bridges(server)
