"""New rows of a person's attention list, sent on through Apprise: by default a link and no more."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from crewroom.members.directory import find_member
from crewroom.members.models import MemberState
from crewroom.operations.actor import Actor, Kind, Role
from crewroom.operations.context import Context
from crewroom.operations.dispatch import Dispatcher
from crewroom.operations.secrets import Secret
from crewroom.operations.shapes import Input
from crewroom.views.attention import alerts_sent, take_alerts, unalerted
from crewroom.views.models import Attention

_NAMED = 5


class Alerts(Input):
    urls: list[Secret] = Field(min_length=1, repr=False, description="Apprise URLs.")
    content: bool = Field(False, description="Also send the rows' titles.")


def _as(
    handle: str, work: Callable[[Context], list[Attention] | None]
) -> Callable[[Context], list[Attention]]:
    def run(ctx: Context) -> list[Attention]:
        person = find_member(ctx, handle)
        if not person or (person.kind, person.state) != (Kind.PERSON, MemberState.ACTIVE):
            return []
        actor = Actor(person.id, handle, Kind.PERSON, Role(person.role), person.id)
        return work(replace(ctx, actor=actor)) or []

    return run


def _send(alerts: Alerts, rows: list[Attention], link: str) -> bool:
    from apprise import Apprise, NotifyFormat

    title = "Crewroom: " + (
        f"{len(rows)} things need you" if len(rows) > 1 else "1 thing needs you"
    )
    lines = [row.title for row in rows[:_NAMED]] if alerts.content else []
    sender = Apprise(list(alerts.urls))
    return bool(sender.notify("\n".join([*lines, link]), title, body_format=NotifyFormat.TEXT))


async def send_alerts(realm: Dispatcher, handle: str, alerts: Alerts) -> bool:
    """Returns false if there was something to send that could not be."""
    if not await realm.look(_as(handle, unalerted)):
        return True
    rows = await realm.console(_as(handle, take_alerts))
    if rows and not await asyncio.to_thread(_send, alerts, rows, f"{realm.installation.url}/"):
        return False
    await realm.console(_as(handle, lambda ctx: alerts_sent(ctx, rows)))
    return True
