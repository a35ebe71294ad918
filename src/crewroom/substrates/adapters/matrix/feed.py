"""An account's rooms and unread messages, kept in step by sync. It also answers invitations."""

import json
import os
from collections import Counter

from crewroom.kernel import limits
from crewroom.kernel.errors import Refusal
from crewroom.operations.shapes import name_key
from crewroom.substrates.adapters.matrix.events import (
    AGENT,
    Event,
    room_and_event,
    text_in,
    within,
)
from crewroom.substrates.adapters.matrix.rooms import Room
from crewroom.substrates.adapters.matrix.timeline import Timeline
from crewroom.substrates.adapters.matrix.wire import LONG_POLL, Wire, path
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.feed import Feed, Heard
from crewroom.substrates.visiting.keyring import Login
from crewroom.substrates.visiting.text import handles_in

TIMELINE = 30  # events of one room in one sync; what it leaves out is back-filled
_SETTINGS = "org.crewroom.settings"


class MatrixFeed(Feed):
    position: str | None = None

    def __init__(self, login: Login) -> None:
        super().__init__()
        self.me, self.wire = login.user, Wire(login)
        self.timeline = Timeline(self.wire)
        self.rooms: dict[str, Room] = {}
        wanted = {
            "timeline": {"limit": TIMELINE},
            "state": {"lazy_load_members": True},
            "ephemeral": {"types": ["m.receipt"]},
            "account_data": {"types": [_SETTINGS]},
        }
        # Synapse repeats its answer to a like request for minutes, so each feed's is unlike.
        nothing = {"types": [], "not_types": [os.urandom(8).hex()]}
        self._filter = json.dumps({"room": wanted, "presence": nothing, "account_data": nothing})

    async def fetch(self, *, block: bool) -> Json:
        timeout = 1000 * LONG_POLL if block else 0
        at = path("v3/sync")
        return await self.wire.get(at, since=self.position, filter=self._filter, timeout=timeout)

    async def apply(self, news: Json) -> None:
        for left in within(news, "rooms", "leave"):
            self.rooms.pop(left, None)
        for room, changes in within(news, "rooms", "join").items():
            await self._take(self.rooms.get(room) or Room(room), changes)
        self._name_rooms()
        invitations = within(news, "rooms", "invite")
        for room, invitation in invitations.items():
            try:
                await self._answer(room, _listed(invitation, "invite_state"))
            except Refusal as refusal:  # one room that cannot be joined must not stop all news
                if refusal.status == 429 or refusal.code == "unreachable":
                    raise
        self.position = news["next_batch"]
        if invitations:
            await self.apply(await self.fetch(block=False))

    async def _take(self, room: Room, changes: Json) -> None:
        for raw in _listed(changes, "state") + _listed(changes, "timeline"):
            if raw.get("state_key") == "":
                room.state[raw["type"]] = within(raw, "content")
        for raw in _listed(changes, "account_data"):
            room.settings = raw["content"]
        for raw in _listed(changes, "ephemeral"):
            for event, receipts in raw["content"].items():
                if self.me in within(receipts, "m.read"):
                    room.receipts[receipts["m.read"][self.me].get("thread_id")] = event
        timeline = within(changes, "timeline")
        events = [Event(room.id, raw) for raw in timeline.get("events", [])]
        if timeline.get("limited") and "prev_batch" in timeline and not room.encrypted:
            events = await self._back_fill(room, events, timeline["prev_batch"])
        for event in events:
            room.add(event)
        room.prune(self.me)
        self.rooms[room.id] = room

    async def _back_fill(self, room: Room, events: list[Event], start: str) -> list[Event]:
        """Back to an event that is known, or before which all is read."""

        def joins_on(event: Event) -> bool:
            return event.id in room.events or room.is_floor(event, self.me)

        missed: list[Event] = []
        if not any(map(joins_on, events)):
            at = path("v3/rooms/{}/messages", room.id)
            async for event in self.timeline.walk(room.id, at, start, dir="b"):
                missed.append(event)
                if joins_on(event) or len(missed) > limits.BACKFILL:
                    break
        return missed[::-1] + events

    def _name_rooms(self) -> None:
        """Anyone may name a room, so one whose name is not its own goes by its id."""
        wished = {each.id: each.wished_name(self.wire.server) for each in self.rooms.values()}
        counts = Counter(map(name_key, wished.values()))
        for room, name in wished.items():
            usable = name.strip()[:1] not in "@!#" and counts[name_key(name)] == 1
            self.rooms[room].name = name if usable else room

    async def _answer(self, room: str, state: list[Json]) -> None:
        """A stranger on another server cannot call the agent in: it would have to `follow`."""
        for raw in state:
            if raw.get("type") == "m.room.member" and raw.get("state_key") == self.me:
                if within(raw, "content").get("is_direct"):
                    reason = {"reason": "Agents take no direct messages. Use a room."}
                    await self.wire.ask("POST", path("v3/rooms/{}/leave", room), reason)
                elif raw["sender"].partition(":")[2] == self.wire.server:
                    await self.join(room)

    async def join(self, room_or_alias: str) -> str:
        joined = await self.wire.ask("POST", path("v3/join/{}", room_or_alias), {AGENT: True})
        return str(joined["room_id"])

    async def unread(self) -> list[Heard]:
        return [
            Heard(await self.timeline.show(room, event, []), self._reason(room, event))
            for room in list(self.rooms.values())
            if not room.encrypted
            for event in room.unread(self.me)
        ]

    def _reason(self, room: Room, event: Event) -> str | None:
        if self.wire.login.handle in handles_in(event.text):
            return "mention"
        if "m.mentions" in event.content:
            addressed = self.me in event.mentions
        else:  # an older client, which writes the user id into a link or a reply's quote
            addressed = self.me in text_in(event.content, "formatted_body")
        if addressed:
            return "reply" if event.answers else "mention"
        if (level := room.level(event.thread)) == "default":
            level = text_in(room.settings, "level")
        return "follow" if level == "all" else None

    async def mark_read(self, messages: list[str]) -> None:
        """A receipt covers all before it, so what is read out of turn is noted beside it."""
        marked = [room_and_event(each) for each in messages]
        async with self.lock:
            for room in [self.rooms[at] for at in {at for at, _ in marked} & self.rooms.keys()]:
                earlier = room.settings.get("read", [])
                read = {*earlier, *(event for at, event in marked if at == room.id)}
                for thread, event in room.receipts_for(read, self.me).items():
                    at = path("v3/rooms/{}/receipt/m.read/{}", room.id, event)
                    await self.wire.ask("POST", at, {"thread_id": thread} if thread else {})
                    room.receipts[thread] = event
                rest = [each.id for each in room.past_receipts(self.me) if each.id in read]
                if rest != earlier:
                    await self._save(room, {"read": rest})
            await self.apply(await self.fetch(block=False))

    async def set_level(self, room: Room, thread: str | None, level: str) -> None:
        async with self.lock:
            threads = within(room.settings, "threads") | {thread or "": level}
            threads = {root: each for root, each in threads.items() if each != "default"}
            await self._save(room, {"threads": threads} if thread else {"level": level})
            await self.apply(await self.fetch(block=False))

    async def _save(self, room: Room, change: Json) -> None:
        """The caller syncs next, so that an older answer on its way cannot undo this."""
        at = path("v3/user/{}/rooms/{}/account_data/{}", self.me, room.id, _SETTINGS)
        await self.wire.ask("PUT", at, room.settings | change)
        room.settings = room.settings | change

    def partial(self) -> str | None:
        notes = [self.unreadable()]
        if capped := [
            each.name for each in self.rooms.values() if each.capped and not each.encrypted
        ]:
            notes.append(
                f"Only the latest {limits.BACKFILL} events were looked at in: {', '.join(capped)}."
            )
        return " ".join(filter(None, notes)) or None

    def unreadable(self) -> str | None:
        names = [each.name for each in self.rooms.values() if each.encrypted]
        return f"Encrypted, so unreadable: {', '.join(names)}." if names else None


def _listed(changes: Json, part: str) -> list[Json]:
    return list(within(changes, part).get("events", []))
