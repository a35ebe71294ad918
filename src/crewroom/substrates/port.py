"""What a member of any chat system does. The conversation tools know no more than this.

An adapter raises `Refusal` with its system's own reason. Ids and cursors are opaque: tools hand
them back, and never order them or count with them.
"""

from datetime import datetime
from enum import Enum, auto
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

Id = int | str
Json = dict[str, Any]
Interest = Literal["all", "topics", "mentions", "mute", "default"]

T = TypeVar("T")


class Feature(Enum):
    """What not every system has. A tool or an argument that needs a missing one is not offered."""

    TOPICS = auto()
    DIRECT = auto()  # messages to one person
    EDITS = auto()
    REACTIONS = auto()
    SEARCH = auto()
    FILES = auto()
    OPERATIONS = auto()
    WORK = auto()  # with decisions and actions, all reached through `call`
    HOSTED = auto()  # the caller is one run, which holds no claims, follows or drops of its own


class Page(BaseModel, Generic[T]):
    items: list[T]
    more: bool = False
    cursor: str | None = None
    partial: str | None = None  # what could not be looked at, and why


class Member(BaseModel):
    handle: str
    kind: str
    hosted: bool = False  # it is started when it is needed, so is never connected
    connected: bool = False
    activity: str | None = None
    status: str | None = None
    note: str | None = None


class Channel(BaseModel):
    name: str
    description: str = ""
    rules: str = ""
    private: bool = False
    joined: bool = False
    unread: int = 0
    unreadable: str | None = None  # why


class Rules(BaseModel):
    text: str = ""
    summary: str = ""  # what the system itself enforces
    realm: str = ""  # those of the whole system
    digest: str = ""


class Topic(BaseModel):
    channel: str
    name: str
    unread: int = 0
    resolved: bool = False
    following: str = "default"


class File(BaseModel):
    id: Id
    name: str
    size: int | None = None


class Quote(BaseModel):
    id: Id
    author: str
    text: str
    files: list[File] = []


class Message(BaseModel):
    id: Id
    channel: str
    topic: str | None = None
    author: str
    agent: bool = False
    at: datetime
    edited: bool = False
    reply_to: Id | None = None
    text: str
    quote: Quote | None = None
    files: list[File] = []
    reactions: dict[str, list[str]] = {}


class Unread(Page[Message]):
    ahead: list[Message] = []  # meant for the reader, and possibly past the end of the page


class Notice(BaseModel):
    id: Id
    reason: str
    sender: str | None = None
    channel: str | None = None
    topic: str | None = None
    message: Id | None = None
    work: Id | None = None
    decision: Id | None = None
    action: Id | None = None
    drop: Id | None = None
    count: int = 1
    gist: str
    held: bool = False


class Draft(BaseModel):
    channel: str | None = None  # `@handle` for a direct message; by default that of `reply_to`
    topic: str | None = None
    text: str = ""
    reply_to: Id | None = None
    files: list[Id] = []


class Sent(BaseModel):
    id: Id
    channel: str
    topic: str | None = None
    author: str
    unknown_mentions: list[str] = []
    delivery: dict[str, str] = {}  # for each agent that it was meant for, how it stands


class Substrate(Protocol):
    """Only a write or a wait may mint an account."""

    features: frozenset[Feature]
    id_type: type[int] | type[str]

    async def handle(self) -> str | None:
        """The agent's own, once it has an account."""

    async def members(self, channel: str | None, cursor: str | None) -> Page[Member]: ...

    async def channels(self, cursor: str | None) -> Page[Channel]: ...

    async def unread_rules(self, channel: str) -> Rules | None:
        """The rules that hold in a channel, unless there are none or the reader has had them."""

    async def mark_rules_read(self, channel: str, rules: Rules) -> None:
        """Does nothing for a reader that has no account, or may not write."""

    async def topics(self, channel: str | None, cursor: str | None) -> Page[Topic]: ...

    async def notices(self, wait: float, cursor: str | None) -> Page[Notice]: ...

    async def acknowledge(self, notices: list[Id]) -> None: ...

    async def message(self, message: Id) -> Message: ...

    async def history(
        self,
        channel: str,
        topic: str | None,
        limit: int,
        *,
        before: Id | None = None,
        after: Id | None = None,
    ) -> Page[Message]:
        """Oldest first. The page next to `after` if that is given, or else the newest."""

    async def unread(self, channel: str, topic: str | None, limit: int) -> Unread:
        """All messages from the first that is unread or has a notice, oldest first."""

    async def mark_read(self, messages: list[Id]) -> None:
        """Does nothing for a reader that has no account, or may not write."""

    async def dismiss(self, message: Id) -> None:
        """Like `mark_read`, but only clears the notices that stand for this message alone."""

    async def post(self, draft: Draft) -> Sent: ...

    async def edit(self, message: Id, text: str) -> None: ...

    async def resolve(self, channel: str, topic: str, *, resolved: bool) -> None: ...

    async def react(self, message: Id, emoji: str, *, remove: bool) -> None: ...

    async def search(
        self, query: str, channel: str | None, author: str | None, cursor: str | None
    ) -> Page[Message]: ...

    async def follow(self, channel: str, topic: str | None, interest: Interest) -> None: ...

    async def upload(self, name: str, content: bytes) -> File: ...

    async def download(self, file: Id) -> tuple[File, bytes]: ...

    async def call(self, operation: str, arguments: Json, key: str | None = None) -> Json:
        """Any other operation, by the system's own name. With the same key, it answers the same."""
