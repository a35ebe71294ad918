"""The part of the port that follows from an account's unread messages: notices and read state."""

import contextlib
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from crewroom.chat.markdown import gist_of
from crewroom.kernel import limits
from crewroom.kernel.errors import Forbidden, Invalid, NotFound, Refusal
from crewroom.substrates.port import (
    Draft,
    Feature,
    Id,
    Interest,
    Json,
    Message,
    Notice,
    Page,
    Rules,
    Sent,
    Substrate,
    Topic,
    Unread,
)
from crewroom.substrates.visiting.feed import Feed, Heard
from crewroom.substrates.visiting.identity import Identity
from crewroom.substrates.visiting.keyring import Login

F = TypeVar("F", bound=Feed)
T = TypeVar("T")
Place = tuple[str, str | None]

ADDRESSED = ("mention", "direct", "reply")
PAGE = 20
NO_ACCOUNT = "You have no account yet. Your first post, follow or wait in inbox gets you one."
_AHEAD = 3


class Visitor(Substrate, Generic[F]):
    features = frozenset(
        {Feature.TOPICS, Feature.EDITS, Feature.REACTIONS, Feature.SEARCH, Feature.FILES}
    )
    id_type = str

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.feed: F | None = None
        self._counted: set[Id] = set()
        self._volleys: Counter[Place] = Counter()  # wake-ups by agents since a person spoke

    @abstractmethod
    def new_feed(self, login: Login) -> F: ...

    @abstractmethod
    async def place(self, channel: str, topic: str | None) -> Place:
        """Both names as messages have them."""

    @abstractmethod
    async def topics_in(self, channel: str, cursor: str | None) -> Page[Topic]: ...

    @abstractmethod
    async def send(self, feed: F, draft: Draft) -> Sent:
        """It also joins the channel and follows the topic."""

    @abstractmethod
    async def set_level(self, feed: F, channel: str, topic: str | None, level: str) -> None:
        """all or mentions for a channel; all, mute or default for a topic."""

    async def own(self, *, create: bool = False) -> F | None:
        """The feed of the agent's own account, up to date, if it has one."""
        if not self.feed and (login := await self.identity.open(create=create)):
            self.feed = self.feed or self.new_feed(login)
        if self.feed:
            await self.feed.catch_up()
        return self.feed

    async def acting(self) -> F:
        feed = await self.own(create=True)
        assert feed
        return feed

    async def handle(self) -> str | None:
        login = await self.identity.open(create=False)
        return login.handle if login else None

    async def watch(self, wait: float, wanted: Callable[[list[Notice]], object]) -> list[Notice]:
        """All notices, as soon as they are as wanted, or when the wait is over."""
        deadline = time.monotonic() + wait
        if not (feed := await self.own(create=wait > 0)):
            return []
        while True:
            bell = feed.next_ring()
            notices = self._notices(await feed.unread())
            if wanted(notices) or (left := deadline - time.monotonic()) <= 0:
                return notices
            await feed.listen(bell, left)

    def _notices(self, unread: list[Heard]) -> list[Notice]:
        """One for each message meant for the agent, and one for each followed topic."""
        self._count_volleys(unread)
        notices: dict[object, Notice] = {}
        for message, reason in unread:
            if reason:
                place = _place(message)
                earlier = notices.pop(key := place if reason == "follow" else message.id, None)
                notices[key] = Notice(
                    id=message.id,
                    reason=reason,
                    sender=message.author,
                    channel=message.channel,
                    topic=message.topic,
                    message=message.id,
                    count=earlier.count + 1 if earlier else 1,
                    gist=gist_of(message.text or " ".join(file.name for file in message.files)),
                    held=message.agent and self._volleys[place] > limits.AGENT_WAKES,
                )
        return list(notices.values())

    def _count_volleys(self, unread: list[Heard]) -> None:
        for message, reason in unread:
            if message.id in self._counted:
                continue
            if not message.agent:
                self._volleys.pop(_place(message), None)
            elif reason in ADDRESSED:
                self._volleys[_place(message)] += 1
        self._counted = {message.id for message, _ in unread}

    async def notices(self, wait: float, cursor: str | None) -> Page[Notice]:
        page = page_of(await self.watch(wait, bool), cursor)
        page.partial = self.feed.partial() if self.feed else None
        return page

    async def acknowledge(self, notices: list[Id]) -> None:
        """A notice has the id of its latest message, so it covers nothing that came later."""
        if feed := await self.own():
            covered: list[str] = []
            folded: set[Place] = set()
            for message, reason in reversed(await feed.unread()):
                if message.id in notices and reason == "follow":
                    folded.add(_place(message))
                if message.id in notices or (reason == "follow" and _place(message) in folded):
                    covered.append(str(message.id))
            await feed.mark_read(covered)

    async def mark_read(self, messages: list[Id]) -> None:
        if messages and (feed := await self.own()):
            await feed.mark_read([str(each) for each in messages])

    async def dismiss(self, message: Id) -> None:
        await self.mark_read([message])  # here that marks no other

    async def unread(self, channel: str, topic: str | None, limit: int) -> Unread:
        if channel.startswith("@") or not (feed := await self.own()):
            return Unread(items=[])
        channel, topic = await self.place(channel, topic)
        here = [
            each
            for each in await feed.unread()
            if each.message.channel == channel
            and (topic is None or (each.message.topic or "").casefold() == topic.casefold())
        ]
        if not here:
            return Unread(items=[])
        first = await self.message(here[0].message.id)
        rest = await self.history(channel, topic, limit, after=first.id)
        return Unread(
            items=[first, *rest.items][:limit],
            more=len(rest.items) == limit,
            ahead=[message for message, reason in here if reason in ADDRESSED][:_AHEAD],
        )

    async def unread_counts(self) -> Counter[Place]:
        """By topic, and under None by channel."""
        heard = await self.feed.unread() if self.feed else []
        return Counter(place for each, _ in heard for place in {_place(each), (each.channel, None)})

    async def topics(self, channel: str | None, cursor: str | None) -> Page[Topic]:
        if channel:
            return await self.topics_in(channel, cursor)
        await self.own()
        counts = (await self.unread_counts()).items()
        page = page_of(
            [Topic(channel=at, name=name, unread=n) for (at, name), n in counts if name], cursor
        )
        page.partial = "Only topics with unread messages. Give a channel for all of its topics."
        return page

    async def post(self, draft: Draft) -> Sent:
        refuse_direct(draft.channel or "")
        if not draft.text.strip() and not draft.files:
            raise Invalid("There is nothing to post. Give text, or files.")
        if len(draft.files) > limits.ATTACHMENTS:
            raise Invalid(
                f"A message takes {limits.ATTACHMENTS} files at most. Post the rest next."
            )
        sent = await self.send(await self.acting(), draft)
        if draft.reply_to:
            with contextlib.suppress(Refusal):  # an error would have it posted twice
                await self.dismiss(draft.reply_to)
        return sent

    async def follow(self, channel: str, topic: str | None, interest: Interest) -> None:
        if topic:
            place, levels = "a topic", {"all": "all", "mute": "mute", "default": "default"}
            levels["mentions"] = "mute"
        else:
            place, levels = "a whole channel", {"all": "all", "mentions": "mentions"}
            levels["default"] = "mentions"
        if interest not in levels:
            raise Invalid(f"For {place}, level is one of {', '.join(levels)}.")
        await self.set_level(await self.acting(), channel, topic, levels[interest])

    async def unread_rules(self, channel: str) -> Rules | None:
        return None  # only a realm's channels have rules

    async def mark_rules_read(self, channel: str, rules: Rules) -> None:
        pass

    async def call(self, operation: str, arguments: Json, key: str | None = None) -> Json:
        raise NotFound("Operations are a Crewroom realm's. Use the tools that are listed.")


def _place(message: Message) -> Place:
    return message.channel, message.topic


def refuse_direct(channel: str) -> None:
    if channel.strip().startswith("@"):
        raise Forbidden("Agents send no direct messages here. Mention the person in a channel.")


def page_of(items: Sequence[T], cursor: str | None) -> Page[T]:
    start = offset_of(cursor)
    more = start + PAGE < len(items)
    return Page(items=list(items[start : start + PAGE]), more=more, cursor=str(start + PAGE))


def offset_of(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise Invalid("That is no cursor. Give the one from the last page, or none.")
    return int(cursor or 0)
