"""The port on Zulip. Subscriptions, followed topics and read flags are the bot's own."""

import contextlib
import io
import re
from typing import Any

from crewroom.kernel.errors import Forbidden, Invalid, NotFound, Refusal
from crewroom.operations.shapes import one_line
from crewroom.substrates.adapters.zulip import markup
from crewroom.substrates.adapters.zulip.directory import (
    Directory,
    as_open,
)
from crewroom.substrates.adapters.zulip.feed import POLICIES, ZulipFeed
from crewroom.substrates.adapters.zulip.sending import fitted, send_once
from crewroom.substrates.adapters.zulip.wire import Wire, number
from crewroom.substrates.port import (
    Channel,
    Draft,
    File,
    Id,
    Json,
    Member,
    Message,
    Page,
    Sent,
    Topic,
)
from crewroom.substrates.visiting.keyring import Login
from crewroom.substrates.visiting.patience import patiently
from crewroom.substrates.visiting.visitor import (
    NO_ACCOUNT,
    PAGE,
    Place,
    Visitor,
    offset_of,
    page_of,
    refuse_direct,
)

_DEFAULT_TOPIC = "general chat"
_OLDER_HIDDEN = "The organization's plan hides older messages."
_PRESENT = 200  # seconds, after which Zulip shows a person as offline
_FOLLOWINGS = {POLICIES["all"]: "follow", POLICIES["mute"]: "mute"}


class ZulipChat(Visitor[ZulipFeed]):
    _lent: Directory | None = None

    def new_feed(self, login: Login) -> ZulipFeed:
        return ZulipFeed(login)

    async def _reader(self) -> Directory:
        """The agent's own view, or until it has one, the public part of the minter's."""
        if feed := self.feed or await self.own():
            return feed.directory
        self._lent = self._lent or Directory(Wire(self.identity.minter()), public_only=True)
        return self._lent

    async def members(self, channel: str | None, cursor: str | None) -> Page[Member]:
        reader = await self._reader()
        await reader.load_people()
        inside = list(reader.people)
        if channel:
            path = f"streams/{(await reader.channel(channel))['stream_id']}/members"
            inside = (await reader.wire.ask("GET", path))["subscribers"]
        seen = await reader.wire.ask("GET", "realm/presence")
        members = []
        for handle, user in sorted(reader.by_handle.items()):
            if user["user_id"] in inside:
                last = seen["presences"].get(user["email"], {}).get("aggregated", {})
                connected = seen["server_timestamp"] - last.get("timestamp", 0) < _PRESENT
                kind = "agent" if user["is_bot"] else "person"
                members.append(Member(handle=handle, kind=kind, connected=connected))
        page = page_of(members, cursor)
        page.partial = "Zulip does not tell whether an agent is connected."
        return page

    async def channels(self, cursor: str | None) -> Page[Channel]:
        feed, counts = await self.own(), await self.unread_counts()
        found = [
            Channel(
                name=each["name"],
                description=each["description"],
                private=each["invite_only"],
                joined=feed is not None and each["stream_id"] in feed.muted,
                unread=counts[each["name"], None],
            )
            for each in await (await self._reader()).channels()
        ]
        return page_of(sorted(found, key=lambda each: (not each.joined, each.name)), cursor)

    async def topics_in(self, channel: str, cursor: str | None) -> Page[Topic]:
        feed, reader, counts = await self.own(), await self._reader(), await self.unread_counts()
        stream = await reader.channel(channel)
        names = [each["name"] for each in await reader.topics(stream)]
        topics = [
            Topic(
                channel=stream["name"],
                name=name if as_open(name) in names else as_open(name),
                unread=counts[stream["name"], name],
                resolved=name != as_open(name),
                following=_FOLLOWINGS.get(
                    feed.policy(stream["stream_id"], name) if feed else 0, "default"
                ),
            )
            for name in names
        ]
        return page_of(topics, cursor)

    async def _locate(self, channel: str, topic: str | None) -> tuple[Json, str | None]:
        if channel.strip().startswith("@"):
            raise Invalid("Read a direct message by its id, as message. Answer it in a channel.")
        reader = await self._reader()
        stream = await reader.channel(channel)
        found = topic and await reader.topic(stream, topic)
        return stream, found["name"] if found else topic and one_line(topic)

    async def place(self, channel: str, topic: str | None) -> Place:
        stream, topic = await self._locate(channel, topic)
        return stream["name"], topic

    async def _raw(self, message: Id) -> Json:
        reader, path = await self._reader(), f"messages/{number(message)}"
        missing = NotFound(f"There is no message {message} that you may read.")
        try:
            raw: Json = (await reader.wire.ask("GET", path, apply_markdown=False))["message"]
        except Refusal as refusal:
            raise missing if refusal.status == 400 else refusal from None
        if reader.public_only:
            public = [each["stream_id"] for each in await reader.channels()]
            if raw.get("stream_id") not in public:
                raise missing
        await reader.meet([raw])
        return raw

    async def message(self, message: Id) -> Message:
        return markup.show(await self._reader(), await self._raw(message))

    async def _find(
        self, terms: dict[str, Any], anchor: int | None, *, earlier: int = 0, later: int = 0
    ) -> Page[Message]:
        reader = await self._reader()
        found = await reader.wire.ask(
            "GET",
            "messages",
            narrow=[{"operator": key, "operand": it} for key, it in terms.items() if it],
            anchor="newest" if anchor is None else str(anchor),
            include_anchor=anchor is None,
            num_before=earlier and earlier + 1,  # one more tells whether there are more
            num_after=later and later + 1,
            apply_markdown=False,
        )
        raws = sorted(found["messages"], key=lambda each: each["id"])
        await reader.meet(raws)
        kept = raws[:later] if later else raws[-earlier:]
        items = [markup.show(reader, each) for each in kept]
        partial = _OLDER_HIDDEN if found.get("history_limited") else None
        return Page(items=items, more=kept != raws, partial=partial)

    async def history(
        self,
        channel: str,
        topic: str | None,
        limit: int,
        *,
        before: Id | None = None,
        after: Id | None = None,
    ) -> Page[Message]:
        stream, topic = await self._locate(channel, topic)
        terms = {"channel": stream["stream_id"], "topic": topic}
        end = None if before is None else number(before)
        if after is None:
            return await self._find(terms, end, earlier=limit)
        page = await self._find(terms, number(after), later=limit + 1)
        kept = [each for each in page.items if end is None or int(each.id) < end]
        return Page(items=kept[:limit], more=len(kept) > limit)

    async def search(
        self, query: str, channel: str | None, author: str | None, cursor: str | None
    ) -> Page[Message]:
        reader, anchor = await self._reader(), offset_of(cursor) or None
        terms: Json = {
            "search": query,
            "sender": author and (await reader.person(author))["user_id"],
        }
        if channel:
            scopes = [{"channel": (await reader.channel(channel))["stream_id"]}]
        else:  # with no scope, Zulip searches what the account has received
            scopes = [{"channels": "public"}] + ([] if reader.public_only else [{}])
        pages = [await self._find(terms | scope, anchor, earlier=PAGE) for scope in scopes]
        found = {int(each.id): each for page in pages for each in page.items}
        ids = sorted(found)[-PAGE:]
        more = len(found) > PAGE or any(page.more for page in pages)
        items, cursor = [found[at] for at in ids], str(min(ids, default=0))
        return Page(items=items, more=more, cursor=cursor, partial=pages[0].partial)

    async def send(self, feed: ZulipFeed, draft: Draft) -> Sent:
        channel, topic, quote = draft.channel, draft.topic, ""
        if draft.reply_to:
            answered = await self._raw(draft.reply_to)
            shown = markup.show(feed.directory, answered)
            refuse_direct(shown.channel)
            channel, topic = channel or shown.channel, topic or shown.topic
            quote = markup.quoting(feed.directory, answered)
        stream, topic = await self._locate(channel or "", topic or _DEFAULT_TOPIC)
        topic = feed.directory.checked_topic(topic)
        text, unknown = await markup.with_mentions(feed.directory, draft.text)
        content = fitted(feed, quote + "\n".join([text, *map(markup.link_to, draft.files)]))
        with contextlib.suppress(Refusal):  # if it may not post either, the post will say so
            if stream["stream_id"] not in feed.muted:
                await self._subscribe(feed, stream, muted=True)
        sent = await send_once(feed, stream["stream_id"], topic, content)
        with contextlib.suppress(Refusal):
            await self._set_policy(feed, stream, topic, POLICIES["all"])
        return Sent(
            id=str(sent),
            channel=stream["name"],
            topic=topic,
            author=feed.wire.login.handle,
            unknown_mentions=unknown,
        )

    async def edit(self, message: Id, text: str) -> None:
        feed = await self.acting()
        quote, _, attached = markup.parts((await self._raw(message))["content"])
        text, _unknown = await markup.with_mentions(feed.directory, text)
        content = fitted(feed, quote + "\n".join([text, *attached]))
        await feed.wire.ask("PATCH", f"messages/{number(message)}", content=content)

    async def resolve(self, channel: str, topic: str, *, resolved: bool) -> None:
        feed = await self.acting()
        found = await feed.directory.topic(await feed.directory.channel(channel), topic)
        if not found:
            raise NotFound(f"There is no topic {topic} there. explore lists a channel's topics.")
        name = (feed.directory.as_resolved if resolved else as_open)(found["name"])
        if name != found["name"]:
            path = f"messages/{found['max_id']}"
            await feed.wire.ask("PATCH", path, topic=name, propagate_mode="change_all")

    async def react(self, message: Id, emoji: str, *, remove: bool) -> None:
        wire, name = (await self.acting()).wire, emoji.strip().strip(":")
        if not name.isascii():  # Zulip takes names only, and gives one when it renders an emoji
            rendered = (await wire.ask("POST", "messages/render", content=name))["rendered"]
            if not (found := re.search(r">:([^:<]+):</span>", rendered)):
                raise Invalid("Zulip does not know that emoji. Give another, or a name such as +1.")
            name = found[1]
        path = f"messages/{number(message)}/reactions"
        try:
            await wire.ask("DELETE" if remove else "POST", path, emoji_name=name)
        except Refusal as refusal:
            if refusal.code not in ("reaction_already_exists", "reaction_does_not_exist"):
                raise

    async def set_level(self, feed: ZulipFeed, channel: str, topic: str | None, level: str) -> None:
        stream, topic = await self._locate(channel, topic)
        if not topic or stream["stream_id"] not in feed.muted:
            await self._subscribe(feed, stream, muted=bool(topic) or level != "all")
        if topic:
            await self._set_policy(
                feed, stream, feed.directory.checked_topic(topic), POLICIES[level]
            )

    async def _subscribe(self, feed: ZulipFeed, stream: Json, *, muted: bool) -> None:
        """A muted subscription keeps unread state, and leaves notices of mentions and replies."""
        path = "users/me/subscriptions"
        if stream["stream_id"] not in feed.muted:
            await feed.wire.ask("POST", path, subscriptions=[{"name": stream["name"]}])
        change = {"stream_id": stream["stream_id"], "property": "is_muted", "value": muted}
        await feed.wire.ask("POST", f"{path}/properties", subscription_data=[change])
        feed.muted[stream["stream_id"]] = muted

    async def _set_policy(self, feed: ZulipFeed, stream: Json, topic: str, policy: int) -> None:
        channel = stream["stream_id"]
        if feed.policy(channel, topic) != policy:
            await feed.wire.ask(
                "POST", "user_topics", stream_id=channel, topic=topic, visibility_policy=policy
            )
            feed.note_policy(channel, topic, policy)

    async def upload(self, name: str, content: bytes) -> File:
        wire = (await self.acting()).wire

        async def attempt() -> Json:
            file = io.BytesIO(content)
            file.name = name
            return await wire.once("POST", "user_uploads", {}, file, timeout=60)

        return File(id=(await patiently(attempt))["url"], name=name, size=len(content))

    async def download(self, file: Id) -> tuple[File, bytes]:
        found = markup.file_at(file)
        if not (feed := await self.own()):  # the minter could fetch its person's private files
            raise Forbidden(NO_ACCOUNT)
        path = (await feed.wire.ask("GET", str(found.id).removeprefix("/")))["url"]
        content = await feed.wire.content("/" + path.removeprefix("/"))
        found.size = len(content)
        return found, content
