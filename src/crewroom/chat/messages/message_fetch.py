"""Gets and lists messages and their edit history. None of this marks a message as read."""

from datetime import UTC, datetime
from functools import cache

from pydantic import Field
from sqlalchemy import func, select

from crewroom.chat.access import (
    MESSAGE_NOT_DELETED,
    MESSAGES,
    OneChannel,
    access_channel,
    access_message,
    access_topic,
    find_topic,
)
from crewroom.chat.messages.serializers import load_serialized_message, serialize_message_page
from crewroom.chat.models import DEFAULT_TOPIC, Message, Wording
from crewroom.chat.rows import MessageRow
from crewroom.chat.tables import message_versions, messages, topics
from crewroom.chat.unread.conditions import READ_TO, UNREAD_OVERRIDE, join_read_position
from crewroom.chat.unread.first_unread import FIRST_UNREAD_IN_CHANNEL, FIRST_UNREAD_IN_TOPIC
from crewroom.members.directory import READER, reader_params
from crewroom.operations.actor import Scope
from crewroom.operations.context import Context
from crewroom.operations.field_types import (
    LAST_ID,
    Id,
    Input,
    OptionalName,
    Page,
    Paged,
    TypedTime,
    Zoned,
    name_key,
)
from crewroom.operations.registry import operation
from crewroom.store.statement import Statement, param

_m = messages.c
_MIN_TIME, _MAX_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

# One page of readable messages, newest first.
NEWEST_MESSAGES = (
    MESSAGES.where(MESSAGE_NOT_DELETED, _m.id < param("before"))
    .order_by(_m.id.desc())
    .limit(param("limit"))
)


@cache
def _list_statement(
    in_topic: bool, forward: bool, unread: bool, by_time: bool
) -> Statement[MessageRow]:
    query = MESSAGES.where(
        MESSAGE_NOT_DELETED,
        (_m.topic_id if in_topic else _m.channel_id) == param("place"),
        _m.id > param("after"),
        _m.id < param("before"),
    )
    if by_time:  # only if asked: PostgreSQL would use the time index and sort the whole channel
        query = query.where(_m.created_at >= param("since"), _m.created_at < param("until"))
    if unread:
        read_to = (
            select(READ_TO)
            .select_from(join_read_position(topics))
            .where(topics.c.id == _m.topic_id)
        )
        past_position = _m.id > read_to.correlate(messages).scalar_subquery()
        query = query.where(_m.author_id != READER, func.coalesce(UNREAD_OVERRIDE, past_position))
    return Statement(
        query.order_by(_m.id if forward else _m.id.desc()).limit(param("limit")), MessageRow
    )


_EARLIER_VERSIONS = Statement(
    select(message_versions)
    .where(
        message_versions.c.message_id == param("message"), message_versions.c.id < param("before")
    )
    .order_by(message_versions.c.id.desc())
    .limit(param("limit"))
)


class OneMessage(Input):
    message: Id


class ListEditHistory(OneMessage, Paged):
    pass


class ListMessages(Zoned, OneChannel, Paged):
    topic: OptionalName = Field(None, description="By default, all topics of the channel.")
    since: TypedTime | None = None
    until: TypedTime | None = None
    before: Id | None = Field(None, description="Only messages with a lower id.")
    after: Id | None = Field(None, description="Only messages with a higher id; pages run forward.")
    unread: bool = Field(False, description="Only unread messages; pages run forward.")


@operation("message.get", Scope.READ)
def get_message(ctx: Context, request: OneMessage) -> Message:
    """Show one message."""
    return load_serialized_message(ctx, request.message)


@operation("message.list", Scope.READ)
def list_messages(ctx: Context, request: ListMessages) -> Page[Message]:
    """List a channel's or a topic's messages: the newest page first, oldest first within it."""
    channel = access_channel(ctx, request.channel)
    since, until = request.read_time("since", ctx.now), request.read_time("until", ctx.now)
    place_id = channel.id
    if request.topic:
        # The default topic can be listed even before anyone has posted in it.
        load = find_topic if name_key(request.topic) == DEFAULT_TOPIC else access_topic
        if (topic := load(ctx, channel, request.topic)) is None:
            return serialize_message_page(ctx, [], request.limit)
        place_id = topic.id
    forward = request.unread or request.after is not None
    after, before = request.after or 0, LAST_ID if request.before is None else request.before
    after = request.position(after) if forward else after
    if request.unread:
        first = FIRST_UNREAD_IN_TOPIC if request.topic else FIRST_UNREAD_IN_CHANNEL
        with ctx.db.generic_plans():
            first_id = ctx.db.scalar(first, place=place_id, **reader_params(ctx))
        after = max(after, (first_id or LAST_ID) - 1)
    rows = ctx.db.all(
        _list_statement(bool(request.topic), forward, request.unread, bool(since or until)),
        place=place_id,
        after=after,
        before=before if forward else request.position(before),
        since=since or _MIN_TIME,
        until=until or _MAX_TIME,
        limit=request.limit + 1,
        **reader_params(ctx),
    )
    return serialize_message_page(ctx, rows, request.limit)


@operation("message.history", Scope.READ)
def list_edit_history(ctx: Context, request: ListEditHistory) -> Page[Wording]:
    """List the text that a message had before each edit, the latest first."""
    message = access_message(ctx, request.message)
    rows = ctx.db.all(_EARLIER_VERSIONS, message=message.id, **request.backward())
    return Page.cut([Wording(**row._asdict()) for row in rows], request.limit)
