"""A bot's unread messages, subscriptions and followed topics, kept in step by an event queue."""

from crewroom.kernel import limits
from crewroom.kernel.errors import Refusal
from crewroom.operations.shapes import name_key
from crewroom.substrates.adapters.zulip.directory import Directory
from crewroom.substrates.adapters.zulip.markup import REPLY, show
from crewroom.substrates.adapters.zulip.wire import Wire, number
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.feed import Feed, Heard
from crewroom.substrates.visiting.keyring import Login

POLICIES = {"default": 0, "mute": 1, "all": 3}
_EVENTS = [
    "message",
    "update_message",
    "delete_message",
    "update_message_flags",
    "subscription",
    "stream",
    "user_topic",
]
_STATE = ["realm", "user_topic"]
_EXPIRED = {"expired": True}


class ZulipFeed(Feed):
    position: tuple[str, int] | None = None  # the queue, and the last event taken from it

    def __init__(self, login: Login) -> None:
        super().__init__()
        self.wire = Wire(login)
        self.directory = Directory(self.wire)
        self.me = self.message_length = 0
        self.muted: dict[int, bool] = {}  # for each subscribed channel
        self._policies: dict[tuple[int, str], int] = {}
        self._unread: dict[int, Json] = {}  # by id, so a message that comes twice counts once
        self._marked: set[int] = set()  # as read from here, which the queue has yet to confirm
        self._capped = False
        self._poll_timeout = 0

    async def fetch(self, *, block: bool) -> Json:
        if self.position is None:
            return _EXPIRED
        queue, last = self.position
        asked: Json = {"queue_id": queue, "last_event_id": last, "dont_block": not block}
        try:
            return await self.wire.ask(
                "GET", "events", self._poll_timeout if block else 15, **asked
            )
        except Refusal as refusal:
            if refusal.code != "bad_event_queue_id":
                raise
            return _EXPIRED

    async def apply(self, news: Json) -> None:
        if news is _EXPIRED or self.position is None:
            await self._register()
            return
        events = news["events"]
        # Each is looked at, even after one has said that the unread messages must be fetched.
        if any([self._take(event) for event in events]):  # noqa: C419
            await self._back_fill()
        if any(event["type"] in ("subscription", "stream") for event in events):
            await self.load_subscriptions()
        if events:
            self.position = self.position[0], max(event["id"] for event in events)

    async def _register(self) -> None:
        """The queue comes first and the back-fill after, so that nothing falls between them."""
        self.me = self.me or (await self.wire.ask("GET", "users/me"))["user_id"]
        state = await self.wire.ask(
            "POST", "register", event_types=_EVENTS, fetch_event_types=_STATE, apply_markdown=False
        )
        self.message_length = state["max_message_length"]
        self.directory.topic_length = state["max_topic_length"]
        self._poll_timeout = state["event_queue_longpoll_timeout_seconds"]
        self._policies, self._marked = {}, set()
        for each in state["user_topics"]:
            self.note_policy(each["stream_id"], each["topic_name"], each["visibility_policy"])
        await self.load_subscriptions()
        await self._back_fill()
        self.position = state["queue_id"], state["last_event_id"]

    async def load_subscriptions(self) -> None:
        found = (await self.wire.ask("GET", "users/me/subscriptions"))["subscriptions"]
        self.muted = {each["stream_id"]: each["is_muted"] for each in found}
        self.directory.forget_channels()

    async def _back_fill(self) -> None:
        page = await self._latest(["is", "unread"])
        found, capped = page["messages"], not page["found_oldest"]
        if capped:  # no amount of talk may bury a mention
            found += (await self._latest(["is", "unread"], ["is", "mentioned"]))["messages"]
        self._unread, self._capped = {each["id"]: each for each in found}, capped

    async def _latest(self, *narrow: list[str]) -> Json:
        span: Json = {"anchor": "newest", "num_before": limits.BACKFILL, "num_after": 0}
        return await self.wire.ask("GET", "messages", narrow=narrow, apply_markdown=False, **span)

    def _take(self, event: Json) -> bool:
        """Whether the event changes the unread messages in a way that it does not spell out."""
        match event:
            case {"type": "message", "message": message, "flags": flags}:
                if "read" not in flags and message["id"] not in self._marked:
                    self._unread[message["id"]] = message | {"flags": flags}
                return len(self._unread) > 3 * limits.BACKFILL
            case {"type": "update_message_flags", "flag": "read", "op": op, "messages": ids}:
                self._marked.difference_update(ids)
                for each in ids:
                    self._unread.pop(each, None)
                return op == "remove" or bool(event.get("all"))
            case {"type": "update_message"} if not event.get("rendering_only"):
                touched = not self._unread.keys().isdisjoint(event["message_ids"])
                return touched or "read" not in event["flags"]
            case {"type": "delete_message", "message_id": deleted}:
                self._unread.pop(deleted, None)
            case {"type": "user_topic", "stream_id": channel, "topic_name": topic}:
                self.note_policy(channel, topic, event["visibility_policy"])
            case {"type": "stream", "op": "update", "property": "name"}:
                return True
        return False

    def note_policy(self, channel: int, topic: str, policy: int) -> None:
        self._policies[channel, name_key(topic)] = policy

    def policy(self, channel: int, topic: str) -> int:
        return self._policies.get((channel, name_key(topic)), POLICIES["default"])

    async def unread(self) -> list[Heard]:
        # By id, since many messages can share a timestamp's whole second.
        found = [each for _, each in sorted(self._unread.items()) if each["sender_id"] != self.me]
        await self.directory.meet(found)
        return [Heard(show(self.directory, each), self._reason(each)) for each in found]

    def _reason(self, message: Json) -> str | None:
        if message["type"] != "stream":
            return "direct" if message["sender_id"] in self.directory.people else None
        if "mentioned" in message["flags"]:
            return "mention"
        if (reply := REPLY.match(message["content"])) and int(reply["author"]) == self.me:
            return "reply"
        if policy := self.policy(message["stream_id"], message["subject"]):
            return None if policy == POLICIES["mute"] else "follow"
        return None if self.muted.get(message["stream_id"], True) else "follow"

    async def mark_read(self, messages: list[str]) -> None:
        async with self.lock:
            if ids := [each for each in map(number, messages) if each in self._unread]:
                await self.wire.ask("POST", "messages/flags", messages=ids, op="add", flag="read")
                self._marked.update(ids)
                for each in ids:
                    del self._unread[each]

    def partial(self) -> str | None:
        if not self._capped:
            return None
        return f"Of unread messages before the latest {limits.BACKFILL}, only mentions are here."
