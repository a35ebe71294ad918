"""Reading a room's history, with its threads as topics."""

import re
from collections.abc import AsyncIterator

from crewroom.kernel import limits
from crewroom.kernel.errors import NotFound, Refusal
from crewroom.operations.shapes import name_key, one_line
from crewroom.substrates.adapters.matrix.events import (
    HEADING,
    Event,
    room_and_event,
    text_in,
    within,
)
from crewroom.substrates.adapters.matrix.rooms import Room
from crewroom.substrates.adapters.matrix.wire import Wire, path
from crewroom.substrates.port import Id, Message, Page

_TAG = re.compile(r"\[([\w+/-]{6})\]$")
_OPENING = 40  # characters of a root's text in its thread's name


class Timeline:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self._titles: dict[tuple[str, str], str] = {}  # by room and root

    async def event(self, room: str, event: str) -> Event:
        return Event(room, await self.wire.get(path("v3/rooms/{}/event/{}", room, event)))

    async def walk(
        self, room: str, at: str, start: str | None, **query: object
    ) -> AsyncIterator[Event]:
        """The events of any list that comes in pages."""
        while True:
            page = await self.wire.get(at, **{"limit": 100, "from": start, **query})
            for raw in page["chunk"]:
                yield Event(room, raw)
            if not (start := page.get("end") or page.get("next_batch")):
                return

    def roots(self, room: str) -> AsyncIterator[Event]:
        """Of its threads, latest activity first."""
        return self.walk(room, path("v1/rooms/{}/threads", room), None)

    async def reactions(self, room: str, event: str) -> list[Event]:
        at = path("v1/rooms/{}/relations/{}/m.annotation", room, event)
        return [each async for each in self.walk(room, at, None)][::-1]

    def name(self, root: Event) -> str:
        """A thread that a person began has no name, so it gets its opening words and a tag."""
        original = within(root.raw, "content")
        opening = one_line(text_in(original, "body")[: 4 * _OPENING])[:_OPENING].strip()
        named = one_line(text_in(original, HEADING))[: limits.NAME_LENGTH]
        title = named or f"{opening} [{_tag(root.id)}]".strip()
        return self.remember(root.room, root.id, title)

    def remember(self, room: str, root: str, title: str) -> str:
        return self._titles.setdefault((room, root), title)

    async def title(self, room: str, root: str | None) -> str | None:
        if root and (room, root) not in self._titles:
            try:
                self.name(await self.event(room, root))
            except Refusal as refusal:  # it may be from before the agent may read
                if refusal.status not in (400, 403, 404):
                    raise
                self.remember(room, root, f"[{_tag(root)}]")
        return self._titles[room, root] if root else None

    async def thread(self, room: str, topic: str) -> str | None:
        """The root of the thread by that name."""
        tagged = _TAG.search(topic.strip())

        def fits(root: str, title: str) -> bool:
            return name_key(title) == name_key(topic) or bool(tagged and tagged[1] == _tag(root))

        for (at, root), title in self._titles.items():
            if at == room and fits(root, title):
                return root
        async for event in self.roots(room):
            if fits(event.id, self.name(event)):
                return event.id
        return None

    async def known_thread(self, room: Room, topic: str) -> str:
        if root := await self.thread(room.id, topic):
            return root
        raise NotFound(f"There is no topic {topic} in {room.name}. explore lists its topics.")

    async def show(self, room: Room, event: Event, around: list[Event]) -> Message:
        """With those of the events around it that are reactions to it."""
        message = event.show(self.wire, room.name, await self.title(room.id, event.thread))
        for each in around:
            if each.related("m.annotation") == event.id and (key := text_in(each.relation, "key")):
                message.reactions.setdefault(key, []).append(self.wire.handle(each.sender))
        return message

    async def history(
        self, room: Room, root: str | None, limit: int, before: Id | None, after: Id | None
    ) -> Page[Message]:
        forward, start = after is not None, None
        if (anchor := after or before) is not None:
            at = path("v3/rooms/{}/context/{}", room.id, room_and_event(anchor)[1])
            start = (await self.wire.get(at, limit=0)).get("end" if forward else "start")
            if not start:
                return Page(items=[])
        way = {"dir": "f" if forward else "b"}
        if root:  # recursion brings the reactions along
            at, way["recurse"] = path("v1/rooms/{}/relations/{}", room.id, root), "true"
        else:
            at = path("v3/rooms/{}/messages", room.id)
        bounds = [room_and_event(each)[1] for each in (before, after) if each is not None]
        passed: list[Event] = []
        found: list[Event] = []
        async for event in self.walk(room.id, at, start, **way):
            if len(found) > limit or (forward and before and event.id == bounds[0]):
                break
            passed.append(event)
            found += [event] if event.is_message and event.id not in bounds else []
        if root and not forward and len(found) <= limit and root not in bounds:
            found += await self._opening(room.id, root)
        kept = found[:limit] if forward else found[:limit][::-1]
        around = passed if forward else passed[::-1]
        items = [await self.show(room, event, around) for event in kept]
        return Page(items=items, more=len(found) > limit)

    async def _opening(self, room: str, root: str) -> list[Event]:
        try:
            return [event] if (event := await self.event(room, root)).is_message else []
        except NotFound:
            return []


def is_tagged(topic: str) -> bool:
    return bool(_TAG.search(topic.strip()))


def _tag(root: str) -> str:
    return root[1:7]
