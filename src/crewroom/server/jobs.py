"""What a server does unasked: timers, chores, approved actions, schedules, alerts and webhooks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial

import structlog

from crewroom.actions.carrying import run_errand, take_errand
from crewroom.feeds.scheduling import run_schedules
from crewroom.kernel import limits
from crewroom.kernel.errors import Unavailable
from crewroom.operations.context import Context
from crewroom.operations.dispatch import Dispatcher
from crewroom.realm.alerts import Alerts, send_alerts
from crewroom.realm.webhooks import due_webhooks, send_webhook
from crewroom.realm.wiring import CHORES, TIMERS
from crewroom.store.bell import Line, until_rung
from crewroom.views.events import audience_after

GRACE = 5  # seconds for what is under way to finish when the server stops

_ERRANDS = 16  # at once
_ALERT_PAUSE = 5
_FEED_PAUSE = 5

log = structlog.get_logger()


async def run_each(realm: Dispatcher, jobs: Iterable[Callable[[Context], None]]) -> None:
    for job in jobs:
        with _surviving():
            await realm.console(job)


async def call_roll(realm: Dispatcher) -> None:
    with _surviving():
        realm.servers = await realm.store.call_roll()


async def alert_all(realm: Dispatcher, people: dict[str, Alerts]) -> None:
    for handle, alerts in people.items():
        with _surviving():
            if not await send_alerts(realm, handle, alerts):
                log.warning("an alert could not be sent; check its urls", member=handle)


async def tick_feeds(realm: Dispatcher) -> None:
    with _surviving():
        await run_schedules(realm)


async def _send(realm: Dispatcher, webhook_id: int) -> None:
    with _surviving():
        await send_webhook(realm, webhook_id)


async def tick_webhooks(realm: Dispatcher, sending: dict[int, asyncio.Task[None]]) -> None:
    """Each in a task of its own, so that a slow receiver holds up no other."""
    for finished in [each for each, task in sending.items() if task.done()]:
        del sending[finished]
    with _surviving():
        for webhook_id in set(await realm.look(due_webhooks)) - sending.keys():
            sending[webhook_id] = asyncio.create_task(_send(realm, webhook_id))


@contextlib.contextmanager
def _surviving() -> Iterator[None]:
    try:
        yield
    except Unavailable as refusal:
        log.warning("a job must wait", cause=refusal.message)
    except Exception:
        log.exception("a job failed, and will be tried again")


async def _every(seconds: float, job: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await job()


async def _carry_out(realm: Dispatcher, errands: set[asyncio.Task[None]]) -> None:
    with realm.store.bell.listen(Line.SERVER_WORK) as rung:

        def finished(errand: asyncio.Task[None]) -> None:
            errands.discard(errand)
            rung.set()

        while not realm.draining:
            rung.clear()
            with _surviving():
                while len(errands) < _ERRANDS and (errand := await realm.console(take_errand)):
                    errands.add(task := asyncio.create_task(run_errand(realm, errand)))
                    task.add_done_callback(finished)
                    if realm.draining:
                        return
            await until_rung(rung, limits.SERVER_LEASE)


async def _spread_news(realm: Dispatcher) -> None:
    """One look at new events says whose streams they concern, so that the others sleep on."""
    bell, cursor = realm.store.bell, None
    with bell.listen(Line.ANY_NEWS) as rung:
        while await rung.wait():
            rung.clear()
            since, cursor, audience = cursor, None, None
            if bell.is_heard(Line.EVENTS):
                with _surviving():
                    cursor, audience = await realm.glance(partial(audience_after, cursor=since))
                bell.ring_on(Line.EVENTS, audience)


@contextlib.asynccontextmanager
async def running_jobs(realm: Dispatcher, people: dict[str, Alerts]) -> AsyncIterator[None]:
    errands: set[asyncio.Task[None]] = set()
    sending: dict[int, asyncio.Task[None]] = {}
    carrier = asyncio.create_task(_carry_out(realm, errands))
    repeating = [
        asyncio.create_task(_spread_news(realm)),
        asyncio.create_task(_every(1, lambda: call_roll(realm))),
        asyncio.create_task(_every(1, lambda: run_each(realm, TIMERS))),
        asyncio.create_task(_every(limits.MINUTE, lambda: run_each(realm, CHORES))),
        asyncio.create_task(_every(_ALERT_PAUSE, lambda: alert_all(realm, people))),
        asyncio.create_task(_every(_FEED_PAUSE, lambda: tick_feeds(realm))),
        asyncio.create_task(_every(1, lambda: tick_webhooks(realm, sending))),
    ]
    try:
        yield
    finally:
        realm.drain()
        await carrier
        if under_way := [*errands, *sending.values()]:
            await asyncio.wait(under_way, timeout=GRACE)
        for task in (left := [*repeating, *errands, *sending.values()]):
            task.cancel()
        await asyncio.wait(left)
