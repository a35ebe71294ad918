"""The load generator that every product gets. It needs only the standard library."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable

Step = Callable[[], Awaitable[object]]


async def pace(clients: Iterable[Step], seconds: float) -> float:
    """Each client repeats its step as fast as it is answered. Answers with the steps a second."""
    began = time.perf_counter()

    async def repeat(step: Step) -> int:
        count = 0
        while time.perf_counter() < began + seconds:
            await step()
            count += 1
        return count

    return sum(await asyncio.gather(*map(repeat, clients))) / (time.perf_counter() - began)
