"""Room events. Their content is whatever a member's client sent, so nothing in it is assumed."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from crewroom.kernel.errors import Invalid
from crewroom.substrates.adapters.matrix.wire import Wire
from crewroom.substrates.port import File, Id, Json, Message

AGENT = "org.crewroom.agent"  # in what an agent sends; Matrix itself does not tell bots apart
HEADING = "org.crewroom.topic"  # in a thread's root that is there only to name it

_MEDIA = r"mxc://([\w.:\[\]-]+)/([\w-]+)"
_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n")  # older clients' copy of what is answered
_LATEST = 250_000_000_000  # seconds; a date can hold no more


def within(value: Any, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_in(content: Json, key: str) -> str:
    return value if isinstance(value := content.get(key), str) else ""


class Event:
    def __init__(self, room: str, raw: Json) -> None:
        self.room, self.raw = room, raw
        self.id: str = raw["event_id"]
        self.kind: str = raw["type"]
        self.sender: str = raw["sender"]
        self.content = within(raw, "content")
        self.relation = within(self.content, "m.relates_to")
        self.edited = False
        if "event_id" in (edit := within(raw, "unsigned", "m.relations", "m.replace")):
            self.revise(Event(room, edit))

    def related(self, how: str) -> str | None:
        return text_in(self.relation, "event_id") if self.relation.get("rel_type") == how else None

    @property
    def thread(self) -> str | None:
        return self.related("m.thread") or None

    @property
    def answers(self) -> str | None:
        answered = text_in(within(self.relation, "m.in_reply_to"), "event_id")
        return None if self.relation.get("is_falling_back") else answered or None

    @property
    def mentions(self) -> list[Any]:
        named = within(self.content, "m.mentions").get("user_ids")
        return named if isinstance(named, list) else []

    @property
    def is_message(self) -> bool:
        spoken = self.kind == "m.room.message" and isinstance(self.content.get("body"), str)
        return spoken and not self.related("m.replace") and HEADING not in self.content

    @property
    def text(self) -> str:
        body = text_in(self.content, "body")
        if self.file:  # the body is a caption only if the file has another name
            return "" if body == self.file.name else body
        return _FALLBACK.sub("", body) if self.answers else body

    @property
    def file(self) -> File | None:
        address = text_in(self.content, "url")
        if not re.fullmatch(_MEDIA, address):
            return None
        size = within(self.content, "info").get("size")
        name = text_in(self.content, "filename") or text_in(self.content, "body") or "file"
        return file_at(address, name, size if type(size) is int else None)

    def revise(self, edit: "Event") -> None:
        alike = (edit.sender, edit.kind) == (self.sender, self.kind) and "state_key" not in edit.raw
        content = within(edit.content, "m.new_content")
        if alike and content and self.content:  # a deleted message has none
            self.content, self.edited = content, True

    def show(self, wire: Wire, channel: str, topic: str | None) -> Message:
        seconds = min(max(self.raw["origin_server_ts"] / 1000, 0), _LATEST)
        return Message(
            id=message_id(self.room, self.id),
            channel=channel,
            topic=topic,
            author=wire.handle(self.sender),
            agent=AGENT in self.content or self.content.get("msgtype") == "m.notice",
            at=datetime.fromtimestamp(seconds, UTC),
            edited=self.edited,
            reply_to=self.answers and message_id(self.room, self.answers),
            text=self.text,
            files=[self.file] if self.file else [],
        )


def message_id(room: str, event: str) -> str:
    return f"{room}/{event}"


def room_and_event(message: Id) -> tuple[str, str]:
    room, _, event = str(message).partition("/$")
    if not (room.startswith("!") and event):
        raise Invalid("That is no message id. Give one from an earlier result.")
    return room, f"${event}"


def file_at(address: str, name: str, size: int | None) -> File:
    """Media have no name of their own, so the id carries it."""
    return File(id=f"{address}/{quote(name, safe='', errors='replace')}", name=name, size=size)


def media_of(file: Id) -> tuple[str, str, str]:
    """Its server, its id there, and its name."""
    if not (found := re.fullmatch(rf"{_MEDIA}/([^/]+)", str(file))):
        raise Invalid("That is no file's id. Give one from a message or an upload.")
    return found[1], found[2], unquote(found[3])
