"""People, channels and topics, by the names that an agent uses for them."""

import re

from crewroom.kernel.errors import Invalid, NotFound
from crewroom.operations.shapes import name_key
from crewroom.substrates.adapters.zulip.wire import Wire
from crewroom.substrates.port import Json

_CHECK = "✔ "
_RESOLVED = re.compile(r"^✔ [ ✔]*")


class Directory:
    def __init__(self, wire: Wire, *, public_only: bool = False) -> None:
        """public_only: for the minting account, whose person's private channels are not lent."""
        self.wire, self.public_only = wire, public_only
        self.people: dict[int, Json] = {}
        self.handles: dict[int, str] = {}
        self.by_handle: dict[str, Json] = {}  # the active ones
        self.topic_length = 60  # until the server has said
        self._channels: list[Json] = []

    async def load_people(self) -> None:
        """Zulip has no handles, so each is made of a full name. A namesake also gets its id."""
        users = (await self.wire.ask("GET", "users"))["members"]
        self.people = {each["user_id"]: each for each in users}
        self.by_handle = {}
        for user in sorted(users, key=lambda each: (not each["is_active"], each["user_id"])):
            handle = handle_of(user["full_name"])
            while handle in self.by_handle:
                handle += f"_{user['user_id']}"
            self.handles[user["user_id"]] = handle
            if user["is_active"]:
                self.by_handle[handle] = user

    async def meet(self, messages: list[Json]) -> None:
        """Know their senders. The server's own bots are in no list of users."""
        if any(each["sender_id"] not in self.handles for each in messages):
            await self.load_people()
            for each in messages:
                self.handles.setdefault(each["sender_id"], handle_of(each["sender_full_name"]))

    async def person(self, handle: str) -> Json:
        await self.load_people()
        if found := self.by_handle.get(name_key(handle).removeprefix("@")):
            return found
        raise NotFound(f"There is no member {handle}. explore lists the members.")

    async def channels(self) -> list[Json]:
        found = (await self.wire.ask("GET", "streams"))["streams"]
        self._channels = [each for each in found if not (self.public_only and each["invite_only"])]
        return self._channels

    async def channel(self, name: str) -> Json:
        found = None if self.public_only else _named(self._channels, name)
        if found := found or _named(await self.channels(), name):
            return found
        raise NotFound(
            f"There is no channel {name}, or it is private and you are not in it. "
            "explore lists the channels."
        )

    def forget_channels(self) -> None:
        self._channels = []

    async def topics(self, channel: Json) -> list[Json]:
        path = f"users/me/{channel['stream_id']}/topics"
        return list((await self.wire.ask("GET", path))["topics"])

    async def topic(self, channel: Json, name: str) -> Json | None:
        """Resolving renames a topic. It is found under either name, so no post forks it."""
        known = {name_key(each["name"]): each for each in await self.topics(channel)}
        spellings = (name, self.as_resolved(name), as_open(name))
        return next((known[key] for key in map(name_key, spellings) if key in known), None)

    def as_resolved(self, topic: str) -> str:
        name, most = _CHECK + as_open(topic), self.topic_length
        return name if len(name) <= most else name[: most - 3] + "..."  # as Zulip cuts

    def checked_topic(self, topic: str | None) -> str:
        most = self.topic_length
        if not topic or len(topic) > most:  # Zulip would cut it in silence
            raise Invalid(f"A topic's name on Zulip has 1 to {most} characters. Give another.")
        return topic


def handle_of(full_name: str) -> str:
    return re.sub(r"\W+", "_", name_key(full_name)).strip("_") or "user"


def as_open(topic: str) -> str:
    return _RESOLVED.sub("", topic)


def _named(channels: list[Json], name: str) -> Json | None:
    known = {name_key(each["name"]): each for each in channels}
    return known.get(name_key(name)) or known.get(name_key(name).removeprefix("#"))
