"""The port on Matrix. Rooms are channels, threads are topics, and a check mark resolves one."""

import asyncio
import contextlib
import os

from crewroom.kernel import limits
from crewroom.kernel.errors import Forbidden, Invalid, NotFound, Refusal, Unavailable
from crewroom.operations.shapes import one_line
from crewroom.substrates.adapters.matrix import directory, writing
from crewroom.substrates.adapters.matrix.events import (
    Event,
    file_at,
    media_of,
    message_id,
    room_and_event,
    text_in,
    within,
)
from crewroom.substrates.adapters.matrix.feed import MatrixFeed
from crewroom.substrates.adapters.matrix.rooms import ENCRYPTED, Room
from crewroom.substrates.adapters.matrix.timeline import Timeline, is_tagged
from crewroom.substrates.adapters.matrix.wire import Wire, path
from crewroom.substrates.port import Channel, Draft, File, Id, Member, Message, Page, Sent, Topic
from crewroom.substrates.visiting.keyring import Login
from crewroom.substrates.visiting.text import handles_in
from crewroom.substrates.visiting.visitor import (
    NO_ACCOUNT,
    PAGE,
    Place,
    Visitor,
    offset_of,
    page_of,
)

_CHECK = "✅"
_ONLY_JOINED = "Only the channels that you have joined were looked at."


class MatrixChat(Visitor[MatrixFeed]):
    _lent: Timeline | None = None

    def new_feed(self, login: Login) -> MatrixFeed:
        return MatrixFeed(login)

    @property
    def _timeline(self) -> Timeline:
        """The agent's own view, or until it has one, the minter's."""
        if self.feed:
            return self.feed.timeline
        self._lent = self._lent or Timeline(Wire(self.identity.minter()))
        return self._lent

    async def _room(self, channel: str) -> Room:
        feed, wire = await self.own(), self._timeline.wire
        joined = feed and directory.joined_room(feed.rooms, channel, wire.server)
        return (joined or await directory.open_room(wire, channel)).readable()

    async def _enter(self, feed: MatrixFeed, channel: str) -> Room:
        if not (room := directory.joined_room(feed.rooms, channel, feed.wire.server)):
            joined = await feed.join(await directory.find_room(feed.wire, channel))
            await feed.catch_up()
            if joined not in feed.rooms:  # a server of several processes may lag
                raise Unavailable(f"Matrix is still letting you into {channel}. Try again.")
            room = feed.rooms[joined]
        return room.readable()

    async def _event(self, message: Id) -> tuple[Room, Event]:
        room_id, event_id = room_and_event(message)
        room = await self._room(room_id)
        with contextlib.suppress(NotFound):
            if (event := await self._timeline.event(room.id, event_id)).is_message:
                return room, event
        raise NotFound(f"There is no message {message} that you may read.")

    async def members(self, channel: str | None, cursor: str | None) -> Page[Member]:
        feed = await self.own()
        rooms = [await self._room(channel)] if channel else [*feed.rooms.values()] if feed else []
        wire = self._timeline.wire
        users = page_of(sorted((await directory.members_of(wire, rooms)).items()), cursor)
        if feed:
            await asyncio.gather(*(directory.add_presence(wire, *each) for each in users.items))
        partial = None if channel else _ONLY_JOINED
        items = [member for _, member in users.items]
        return Page(items=items, more=users.more, cursor=users.cursor, partial=partial)

    async def channels(self, cursor: str | None) -> Page[Channel]:
        feed, counts = await self.own(), await self.unread_counts()
        joined = feed.rooms if feed else {}
        found = [
            Channel(
                name=room.name,
                description=room.said("topic", "topic"),
                private=room.said("join_rules", "join_rule") != "public",
                joined=True,
                unread=counts[room.name, None],
                unreadable=ENCRYPTED if room.encrypted else None,
            )
            for room in joined.values()
        ] + [
            Channel(name=each["name"], description=text_in(each, "topic"))
            for each in await directory.public_rooms(self._timeline.wire)
            if each["room_id"] not in joined
        ]
        return page_of(sorted(found, key=lambda each: (not each.joined, each.name)), cursor)

    async def topics_in(self, channel: str, cursor: str | None) -> Page[Topic]:
        room, counts, roots = await self._room(channel), await self.unread_counts(), []
        async for root in self._timeline.roots(room.id):
            roots.append(root)
            if len(roots) > offset_of(cursor) + PAGE:
                break

        async def topic(root: Event) -> Topic:
            name, level = self._timeline.name(root), room.level(root.id)
            return Topic(
                channel=room.name,
                name=name,
                unread=counts[room.name, name],
                resolved=bool(await self._reactions(room, root.id, _CHECK)),
                following="follow" if level == "all" else level,
            )

        page = page_of(roots, cursor)
        items = await asyncio.gather(*map(topic, page.items))
        return Page(items=items, more=page.more, cursor=page.cursor)

    async def place(self, channel: str, topic: str | None) -> Place:
        room = await self._room(channel)
        root = topic and await self._timeline.known_thread(room, topic)
        return room.name, await self._timeline.title(room.id, root)

    async def message(self, message: Id) -> Message:
        room, event = await self._event(message)
        reactions = await self._timeline.reactions(room.id, event.id)
        return await self._timeline.show(room, event, reactions)

    async def history(
        self,
        channel: str,
        topic: str | None,
        limit: int,
        *,
        before: Id | None = None,
        after: Id | None = None,
    ) -> Page[Message]:
        room = await self._room(channel)
        root = topic and await self._timeline.known_thread(room, topic)
        return await self._timeline.history(room, root, limit, before, after)

    async def search(
        self, query: str, channel: str | None, author: str | None, cursor: str | None
    ) -> Page[Message]:
        if not (feed := await self.own()):  # a search covers the rooms that its account is in
            raise Forbidden(NO_ACCOUNT)
        rooms = [await self._room(channel)] if channel else list(feed.rooms.values())
        readable = {room.id: room for room in rooms if not room.encrypted and room.id in feed.rooms}
        partial = " ".join(filter(None, [_ONLY_JOINED, feed.unreadable()]))
        if not readable:
            return Page(items=[], partial=partial)
        among = {"rooms": list(readable), "limit": PAGE}
        if author:
            name = author.strip().removeprefix("@").lower()
            among["senders"] = [f"@{name}" if ":" in name else f"@{name}:{feed.wire.server}"]
        asked = {"search_term": query, "keys": ["content.body"], "order_by": "recent"}
        body = {"search_categories": {"room_events": asked | {"filter": among}}}
        answer = await feed.wire.ask("POST", path("v3/search"), body, next_batch=cursor)
        found = within(answer, "search_categories", "room_events")
        items: dict[str, Message] = {}
        for hit in found.get("results", []):
            event = Event(hit["result"]["room_id"], hit["result"])
            with contextlib.suppress(NotFound):
                if edited := event.related("m.replace"):
                    event = await feed.timeline.event(event.room, edited)
                if event.is_message:
                    items[event.id] = await feed.timeline.show(readable[event.room], event, [])
        return Page(
            items=list(items.values())[::-1],
            more="next_batch" in found,
            cursor=found.get("next_batch"),
            partial=None if channel else partial,
        )

    async def send(self, feed: MatrixFeed, draft: Draft) -> Sent:
        answered = (await self._event(draft.reply_to))[1] if draft.reply_to else None
        room = await self._enter(feed, draft.channel or (answered.room if answered else ""))
        if answered and answered.room != room.id:
            raise Invalid("A reply stays in its message's channel. Leave out channel or reply_to.")
        users = await self._users(feed, room, draft.text)
        contents = [writing.text_content(draft.text, users, answered.sender if answered else None)]
        if draft.files:  # an event holds one file
            contents += [writing.text_content("", {})] * (len(draft.files) - 1)
            contents = list(map(writing.with_file, contents, draft.files))
        thread = answered.thread if answered else None
        if draft.topic:
            thread = await self._thread_for(feed, room, draft.topic)
        contents[0] |= writing.relation(thread, answered.id if answered else None)
        sent = await feed.wire.send(room.id, "m.room.message", contents[0])
        try:
            for content in contents[1:]:
                await feed.wire.send(
                    room.id, "m.room.message", content | writing.relation(thread, None)
                )
        except Refusal as refusal:
            refusal.message = f"The text is posted, but not every file. {refusal.message}"
            raise
        if thread and room.level(thread) != "all":
            with contextlib.suppress(Refusal):  # an error would have it posted twice
                await feed.set_level(room, thread, "all")
        return Sent(
            id=message_id(room.id, sent),
            channel=room.name,
            topic=await feed.timeline.title(room.id, thread),
            author=feed.wire.login.handle,
            unknown_mentions=[each for each in handles_in(draft.text) if each not in users],
        )

    async def _users(self, feed: MatrixFeed, room: Room, text: str) -> dict[str, str]:
        members = await directory.members_of(feed.wire, [room] if handles_in(text) else [])
        return {member.handle: user for user, member in members.items()}

    async def _thread_for(self, feed: MatrixFeed, room: Room, topic: str) -> str:
        if is_tagged(topic):
            return await feed.timeline.known_thread(room, topic)
        if root := await feed.timeline.thread(room.id, topic):
            return root
        if not 0 < len(name := one_line(topic)) <= limits.NAME_LENGTH:
            raise Invalid(f"A topic's name has 1 to {limits.NAME_LENGTH} characters. Give another.")
        root = await feed.wire.send(room.id, "m.room.message", writing.heading(name))
        feed.timeline.remember(room.id, root, name)
        return root

    async def edit(self, message: Id, text: str) -> None:
        feed = await self.acting()
        room, event = await self._event(message)
        if event.sender != feed.me:  # the server would take the edit, and every client ignore it
            raise Forbidden("Only its author can edit a message. Reply to it instead.")
        new = writing.text_content(text, await self._users(feed, room, text))
        if event.file:
            new = writing.with_file(new, event.file.id)
        replacing = {"m.relates_to": {"rel_type": "m.replace", "event_id": event.id}}
        fallback = writing.edit_notice(new, event.mentions)
        await feed.wire.send(
            room.id, "m.room.message", fallback | replacing | {"m.new_content": new}
        )

    async def resolve(self, channel: str, topic: str, *, resolved: bool) -> None:
        feed = await self.acting()
        room = await self._enter(feed, channel)
        root = await feed.timeline.known_thread(room, topic)
        await self._mark(feed, room, root, _CHECK, resolved, sender=None)

    async def react(self, message: Id, emoji: str, *, remove: bool) -> None:
        feed = await self.acting()
        room, event = await self._event(message)
        room = await self._enter(feed, room.id)
        await self._mark(feed, room, event.id, emoji.strip(), not remove, sender=feed.me)

    async def _reactions(self, room: Room, event: str, emoji: str) -> list[Event]:
        found = await self._timeline.reactions(room.id, event)
        plain = emoji.rstrip("\ufe0f")  # some clients add this selector
        return [each for each in found if text_in(each.relation, "key").rstrip("\ufe0f") == plain]

    async def _mark(
        self, feed: MatrixFeed, room: Room, event: str, emoji: str, on: bool, sender: str | None
    ) -> None:
        """Have the event bear this reaction or not: one sender's, or else anyone's."""
        found = await self._reactions(room, event, emoji)
        found = [each for each in found if sender in (None, each.sender)]
        if on and not found:
            related = {"rel_type": "m.annotation", "event_id": event, "key": emoji}
            await feed.wire.send(room.id, "m.reaction", {"m.relates_to": related})
        for each in [] if on else found:
            at = path("v3/rooms/{}/redact/{}/{}", room.id, each.id, os.urandom(16).hex())
            await feed.wire.ask("PUT", at, {})

    async def set_level(
        self, feed: MatrixFeed, channel: str, topic: str | None, level: str
    ) -> None:
        room = await self._enter(feed, channel)
        await feed.set_level(room, topic and await feed.timeline.known_thread(room, topic), level)

    async def upload(self, name: str, content: bytes) -> File:
        address = await (await self.acting()).wire.upload(name, content, writing.media_type(name))
        return file_at(address, name, len(content))

    async def download(self, file: Id) -> tuple[File, bytes]:
        server, media, name = media_of(file)
        await self.own()
        at = path("v1/media/download/{}/{}", server, media)
        content = await self._timeline.wire.exchange("GET", at, {})
        return File(id=file, name=name, size=len(content)), content
