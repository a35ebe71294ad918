"""What the derived views answer with."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from crewroom.chat.models import Message
from crewroom.operations.shapes import Output


class DeliveryState(StrEnum):
    ANSWERED = "answered"
    SEEN = "seen"
    DELIVERED = "delivered"
    NOT_SEEN = "not_seen"
    NOT_CONNECTED = "not_connected"
    CANNOT_READ = "cannot_read"
    STUCK = "stuck"
    PAUSED = "paused"


class Delivery(Output):
    message: int
    agent: str
    state: DeliveryState
    detail: str = Field(description="The state in words, with the remedy if there is one.")


EventType = Literal[
    "message.posted",
    "message.changed",
    "message.removed",
    "topic.changed",
    "channel.changed",
    "channel.closed",
    "member.changed",
    "inbox.changed",
    "delivery.changed",
]


class Event(Output):
    id: int
    type: EventType
    at: datetime
    channel_id: int | None = None
    topic_id: int | None = None
    member_id: int | None = None
    message_id: int | None = None
    message: Message | None = Field(None, description="As it is now, if posted or changed.")


class Events(Output):
    items: list[Event]
    more: bool
    cursor: str = Field(description="Where to go on from, even when there is no more for now.")
