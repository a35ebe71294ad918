"""Riding out an outage or a rate limit."""

import random
from asyncio import sleep
from collections.abc import Awaitable, Callable
from typing import TypeVar

from crewroom.kernel.errors import RateLimited, Unavailable

T = TypeVar("T")

PATIENCE = 20  # seconds of pauses, well within the time that a client gives a tool
UNKNOWN = "unknown"  # the code of a write that may have happened, and so is not tried again
_FIRST_PAUSE = 0.25


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries again after the time that the server names, or else after ever longer pauses."""
    paused, pause = 0.0, _FIRST_PAUSE
    while True:
        try:
            return await attempt()
        except (Unavailable, RateLimited) as refusal:
            # A team's agents must not all come back in the same instant.
            wait = refusal.retry_after or pause * random.uniform(0.8, 1.2)
            paused, pause = paused + wait, 2 * pause
            if paused > PATIENCE or refusal.code == UNKNOWN:
                raise
            await sleep(wait)


def slow_down(title: str, seconds: float) -> RateLimited:
    whole = int(seconds) + 1
    return RateLimited(
        f"{title} limits how fast this account may act. Try again in {whole} s.", retry_after=whole
    )
