"""Create-claim-complete cycles a second. After a kill, each item must be done, and once."""

import asyncio
import itertools
import time

from benchmarks.figures import Figure, require, spread

CLIENTS = 16
SECONDS = 4


async def measure(server):
    agents = {f"agent_{n}": await server.agent(f"agent_{n}") for n in range(CLIENTS)}
    numbers, created, results = itertools.count(), set(), {}

    async def cycle(handle, agent, end, took):
        while (began := time.perf_counter()) < end:
            made = await agent.call("work.create", title=f"Task {next(numbers)}")
            created.add(made["id"])
            claim = await agent.call("work.claim")  # from the one queue, so often another's
            require(claim["status"] == "claimed", "a claim got nothing while work was queued")
            work = claim["work"]["id"]
            require(work not in results, f"work {work} was claimed twice")
            results[work] = f"Done by {handle}"
            await agent.call("work.complete", work=work, token=claim["token"], result=results[work])
            took.append(time.perf_counter() - began)

    for seconds in (0.5, SECONDS):  # the first warms up
        began, took = time.perf_counter(), []
        await asyncio.gather(*(cycle(*each, began + seconds, took) for each in agents.items()))
        rate = len(took) / (time.perf_counter() - began)

    await server.stop(crash=True)
    await server.start()
    stored = await server.owner.every("work.list")
    require(created == set(results), "not every item that was created was claimed")
    require(
        {each["id"]: each["result"] for each in stored if each["state"] == "done"} == results
        and len(stored) == len(results),
        f"the {len(stored)} stored items are not the {len(results)} that were completed",
    )
    yield Figure(f"Work cycles, {CLIENTS} clients", rate, "/s", at_least=250, note=spread(took))
