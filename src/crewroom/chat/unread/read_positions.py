"""Marks messages as read or unread, and stores whether a member follows a topic.

A member's read position in a topic is the id of the last message that they have read there.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

from pydantic import Field
from sqlalchemy import Text, exists, select

from crewroom.chat.access import (
    MESSAGE_NOT_DELETED,
    MESSAGES,
    OneChannel,
    access_channel,
    access_message,
    access_topic,
)
from crewroom.chat.messages.message_fetch import OneMessage
from crewroom.chat.models import Following
from crewroom.chat.notices.notice_updates import clear_message_notices, clear_topic_notices
from crewroom.chat.tables import memberships, messages, positions, read_overrides, topics
from crewroom.chat.unread.first_unread import lower_own_read_floor, raise_read_floor
from crewroom.kernel.errors import Conflict
from crewroom.members.directory import reader_params
from crewroom.operations.actor import Scope
from crewroom.operations.context import Context
from crewroom.operations.field_types import Done, Ids, Input, OptionalName
from crewroom.operations.registry import operation
from crewroom.store.rows import Row
from crewroom.store.schema import Id
from crewroom.store.statement import Statement, in_list, param


class _MessagePlace(Row):
    id: int
    channel_id: int
    topic_id: int


_p, _m = positions.c, messages.c
_READABLE_PLACES = Statement(
    MESSAGES.with_only_columns(_m.id, _m.channel_id, _m.topic_id)
    .where(MESSAGE_NOT_DELETED, in_list(_m.id, "ids"))
    .order_by(_m.id),
    _MessagePlace,
)


def _upsert_position(dialect: ModuleType, read_id: Any, following: Any, **change: Any) -> Any:
    return (
        dialect.insert(positions)
        .values(topic_id=param("topic", Id), member_id=param("member", Id))
        .values(read_id=read_id, following=following)
        .inline()
        .on_conflict_do_update(index_elements=[_p.topic_id, _p.member_id], **change)
    )


_to, _how = param("to", Id), param("how", Text)
_SET_FOLLOWING = Statement(
    lambda dialect: _upsert_position(
        dialect, 0, _how, set_={"following": _how}, where=_p.following != _how
    )
)
_ADVANCE = Statement(
    lambda dialect: _upsert_position(
        dialect, _to, Following.DEFAULT.value, set_={"read_id": _to}, where=_p.read_id < _to
    )
)
_REWIND = Statement(
    positions.update()
    .where(_p.topic_id == param("topic"), _p.member_id == param("member"), _p.read_id > _to)
    .values(read_id=_to)
)
_o = read_overrides.c
_clear_overrides = read_overrides.delete().where(_o.member_id == param("member"))
_in_topic = _o.topic_id == param("topic")
_CLEAR_OVERRIDES_UP_TO = Statement(_clear_overrides.where(_in_topic, _o.message_id <= _to))
_CLEAR_OVERRIDES_AFTER = Statement(
    _clear_overrides.where(_in_topic, _o.message_id > _to, ~_o.unread)
)
_JOINED_AFTER = Statement(
    select(memberships.c.since_id).where(
        memberships.c.channel_id == param("channel"), memberships.c.member_id == param("member")
    )
)
_t = topics.c
_is_read = exists().where(
    _p.topic_id == _t.id, _p.member_id == param("member"), _p.read_id >= _t.last_message_id
)
_has_override = exists().where(_o.member_id == param("member"), _o.topic_id == _t.id)
_TOPICS = Statement(
    select(_t.id, _t.last_message_id, (~_is_read | _has_override).label("may_be_unread")).where(
        _t.channel_id == param("channel"), _t.last_message_id > 0
    )
)


def set_following(ctx: Context, topic_id: int, how: Following) -> None:
    ctx.db.run(_SET_FOLLOWING, topic=topic_id, member=ctx.actor.id, how=how)


def _advance_position(ctx: Context, channel_id: int, topic_id: int, message_id: int) -> None:
    """Move the caller's read position forward to a message. Never move it back."""
    position = {"topic": topic_id, "member": ctx.actor.id, "to": message_id}
    if ctx.db.run(_ADVANCE, **position) + ctx.db.run(_CLEAR_OVERRIDES_UP_TO, **position):
        ctx.emit("topic.changed", channel_id=channel_id, only=ctx.actor.id, topic=topic_id)


class MarkMessagesRead(Input):
    messages: Ids = Field(description="The ids of the messages that you have seen.")


class MarkChannelRead(OneChannel):
    topic: OptionalName = None


@operation("message.mark_read", Scope.WRITE)
def mark_messages_read(ctx: Context, request: MarkMessagesRead) -> Done:
    """Move your read position up to these messages, and clear the notices about them."""
    seen = ctx.db.all(_READABLE_PLACES, ids=request.messages, **reader_params(ctx))
    for last in {message.topic_id: message for message in seen}.values():
        _advance_position(ctx, last.channel_id, last.topic_id, last.id)
    for channel_id, last_id in sorted({message.channel_id: message.id for message in seen}.items()):
        raise_read_floor(ctx, channel_id, last_id, all_read=False)
    clear_message_notices(ctx, [message.id for message in seen])
    return Done()


@operation("message.mark_unread", Scope.WRITE)
def mark_message_unread(ctx: Context, request: OneMessage) -> Done:
    """Mark a message and the later ones in its topic as unread. Cleared notices do not return."""
    message, me = access_message(ctx, request.message), ctx.actor.id
    since = ctx.db.scalar(_JOINED_AFTER, channel=message.channel_id, member=me)
    if since is None or message.id <= since:
        raise Conflict(
            f"Only what was posted in #{message.channel} since you joined it can be unread. "
            "Save the message instead."
        )
    position = {"topic": message.topic_id, "member": me, "to": message.id - 1}
    if ctx.db.run(_REWIND, **position) + ctx.db.run(_CLEAR_OVERRIDES_AFTER, **position):
        ctx.emit("topic.changed", channel_id=message.channel_id, only=me, topic=message.topic_id)
    lower_own_read_floor(ctx, message.channel_id, message.id)
    return Done()


@operation("channel.mark_read", Scope.WRITE)
def mark_channel_read(ctx: Context, request: MarkChannelRead) -> Done:
    """Mark a whole channel or one topic as read, and clear its notices."""
    channel = access_channel(ctx, request.channel)
    read_topics: Sequence[tuple[int, int, bool]]
    if request.topic:
        topic = access_topic(ctx, channel, request.topic)
        read_topics = [(topic.id, topic.last_message_id, True)]
    else:
        read_topics = ctx.db.all(_TOPICS, channel=channel.id, member=ctx.actor.id)
    for topic_id, message_id, may_be_unread in read_topics:
        if may_be_unread:
            _advance_position(ctx, channel.id, topic_id, message_id)
    last_id = max([0, *(message_id for _, message_id, _ in read_topics)])
    raise_read_floor(ctx, channel.id, last_id, all_read=not request.topic)
    clear_topic_notices(ctx, [topic_id for topic_id, _, _ in read_topics], last_id)
    return Done()
