"""A room as one account sees it: its name, the account's settings, and what is unread."""

from dataclasses import dataclass, field

from crewroom.kernel import limits
from crewroom.kernel.errors import Forbidden
from crewroom.substrates.adapters.matrix.events import Event, text_in, within
from crewroom.substrates.port import Json

MAIN = "main"  # the thread of what is in no thread
ENCRYPTED = "It is encrypted, and agents hold no keys. Ask its members to use another room."


@dataclass
class Room:
    id: str
    name: str = ""  # as the agent knows it
    state: dict[str, Json] = field(default_factory=dict)
    # Room account data: `level`, `threads` with a level of their own, and ids `read` out of turn.
    settings: Json = field(default_factory=dict)
    receipts: dict[str | None, str] = field(default_factory=dict)  # by thread; None is for all
    events: dict[str, Event] = field(default_factory=dict)  # from the last that is surely read
    capped: bool = False

    def said(self, kind: str, key: str) -> str:
        return text_in(within(self.state, f"m.room.{kind}"), key)

    def wished_name(self, server: str) -> str:
        return short_alias(self.said("canonical_alias", "alias"), server) or self.said(
            "name", "name"
        )

    @property
    def encrypted(self) -> bool:
        return "m.room.encryption" in self.state

    def readable(self) -> "Room":
        if self.encrypted:
            raise Forbidden(
                f"You cannot read or post in {self.name}. {ENCRYPTED}", code="encrypted"
            )
        return self

    def level(self, thread: str | None) -> str:
        return text_in(within(self.settings, "threads"), thread or "") or "default"

    def add(self, event: Event) -> None:
        self.events.setdefault(event.id, event)
        if edited := self.events.get(event.related("m.replace") or ""):
            edited.revise(event)
        if event.kind == "m.room.redaction":
            target = event.raw.get("redacts") or text_in(event.content, "redacts")
            if redacted := self.events.get(target):
                redacted.content = {}

    def is_floor(self, event: Event, me: str) -> bool:
        """Whether all before it is read: it has a receipt for all threads, or is the arrival."""
        inside = ("invite", "join")
        arrival = (
            event.kind == "m.room.member"
            and event.raw.get("state_key") == me
            and event.content.get("membership") in inside
            and within(event.raw, "unsigned", "prev_content").get("membership") not in inside
        )
        return arrival or event.id == self.receipts.get(None)

    def prune(self, me: str) -> None:
        events = list(self.events.values())
        floors = [at for at, event in enumerate(events) if self.is_floor(event, me)]
        if floors:
            events, self.capped = events[floors[-1] :], False
        if len(events) > limits.BACKFILL:
            events, self.capped = events[-limits.BACKFILL :], True
        self.events = {event.id: event for event in events}

    def past_receipts(self, me: str) -> list[Event]:
        """Others' messages that no receipt covers."""
        order = {event: at for at, event in enumerate(self.events)}
        reached = {thread: order.get(event, -1) for thread, event in self.receipts.items()}
        return [
            event
            for at, event in enumerate(self.events.values())
            if event.is_message
            and event.sender != me
            and at > max(reached.get(None, -1), reached.get(event.thread or MAIN, -1))
        ]

    def unread(self, me: str) -> list[Event]:
        read = set(self.settings.get("read", []))
        return [event for event in self.past_receipts(me) if event.id not in read]

    def receipts_for(self, read: set[str], me: str) -> dict[str | None, str]:
        """The receipts that cover the most of these, and no other unread message."""
        receipts: dict[str | None, str] = {}
        stopped: set[str] = set()
        for event in self.past_receipts(me):
            thread = event.thread or MAIN
            if event.id not in read:
                stopped.add(thread)
            elif thread not in stopped:
                receipts[thread if stopped else None] = event.id
        return receipts


def short_alias(alias: str, server: str) -> str:
    return alias.removeprefix("#").removesuffix(f":{server}")
