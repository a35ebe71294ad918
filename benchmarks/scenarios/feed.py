"""Opening a feed with 5,000 past cards, beside a new one. Both have the same cards open."""

import statistics
import time

from benchmarks.figures import Figure, median_ms, require

PAST = 5000
SWEEP = 100  # cards
OPEN = 10
OPENINGS = 200
BUTTON = {"label": "Reply", "draft": "body", "action": {"connector": "agent", "tool": "send"}}


async def sweep(owner, agent, feed, keys):
    """Answers with the pass that it leads to."""
    await owner.call("feed.collect", feed=feed)
    claim = await agent.call("work.claim")
    held = {"work": claim["work"]["id"], "token": claim["token"]}
    snapshots = [{"key": f"mail {key}", "content": "Are we still on? " * 40} for key in keys]
    run = {"source": "mail", "status": "complete", "checkpoint": "1", "snapshots": snapshots}
    (recorded,) = (await agent.call("feed.record", **held, runs=[run]))["runs"]
    await agent.call("feed.sweep", **held)
    for it in recorded["snapshots"]:
        card = {"key": it["key"], "title": it["key"], "why": "It asks.", "evidence": [it["id"]]}
        blocks = [{"type": "draft", "text": "Yes, Friday."}]
        await agent.call("card.write", **held, **card, blocks=blocks, buttons=[BUTTON])
    await agent.call("work.complete", **held)
    return await owner.call("feed.next_pass", feed=feed)


async def start(owner, feed):
    await owner.call("feed.create", name=feed, purpose="Watch my mail")
    await owner.call("feed.set_source", feed=feed, name="mail", brief="New mail")
    await owner.call("feed.bind", feed=feed, agent="tender")


async def opening(owner, feed):
    began = time.perf_counter()
    await owner.call("feed.get", feed=feed)
    cards = (await owner.call("feed.pass", feed=feed))["cards"]
    require(len(cards) == OPEN, f"the feed {feed} has {len(cards)} open cards")
    return time.perf_counter() - began


async def measure(server):
    owner, agent = server.owner, await server.agent("tender")
    await start(owner, "new")
    await sweep(owner, agent, "new", range(OPEN))
    # Before there is any past, so that a query which reads all feeds' rows cannot hide.
    new = [await opening(owner, "new") for _ in range(OPENINGS)]

    await start(owner, "old")
    for first in range(0, PAST, SWEEP):
        for card in (await sweep(owner, agent, "old", range(first, first + SWEEP)))["cards"]:
            await owner.call("card.dismiss", card=card["id"])
        await owner.call("feed.next_pass", feed="old")
    await sweep(owner, agent, "old", range(PAST, PAST + OPEN))
    past = await owner.every("card.list", feed="old")
    require(len(past) == PAST, f"the old feed has {len(past)} past cards")
    old = [await opening(owner, "old") for _ in range(OPENINGS)]

    yield median_ms("Open a new feed", new)
    yield median_ms(f"Open one with {PAST:,} past cards", old)
    ratio = statistics.median(old) / statistics.median(new)
    yield Figure("The old feed's time over the new one's", ratio, "x", at_most=1.2)
