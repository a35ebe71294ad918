"""How notices leave an inbox, and how they keep up with a message that changes."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from crewroom.chat.models import Reason, Subject
from crewroom.chat.tables import IS_FOLLOW, messages, notices, topics
from crewroom.operations.context import Context
from crewroom.store.statement import Row, Statement, among, param

_n = notices.c


def _clearing(*conditions: ColumnElement[bool]) -> Statement:
    return Statement(
        notices.delete()
        .where(_n.member_id == param("me"), *conditions)
        .returning(_n.topic_id, _n.wakes, _n.message_id)
    )


_FOLDED_BY = ("topic_id", "reason", "subject", "subject_id")
_acked = notices.alias("acked")
_CLEAR_ABOUT = _clearing(_n.subject == param("subject"), _n.subject_id == param("id"))
_CLEAR_READ = _clearing(among(_n.message_id, "ids"))
_CLEAR_TOPICS = _clearing(among(_n.topic_id, "ids"), _n.message_id <= param("up_to"))
# An acknowledgement covers what was folded under that id, and nothing that came later.
_CLEAR_ACKED = _clearing(
    select(_acked.c.id)
    .where(among(_acked.c.id, "ids"), _acked.c.member_id == _n.member_id, _acked.c.id >= _n.id)
    .where(*(_acked.c[name].is_not_distinct_from(_n[name]) for name in _FOLDED_BY))
    .correlate(notices)
    .exists()
)
_CHANNELS = Statement(select(topics.c.id, topics.c.channel_id).where(among(topics.c.id, "ids")))

_about = _n.message_id == param("message")
_UNMENTION = Statement(
    notices.delete().where(_about, _n.reason == Reason.MENTION.value, among(_n.member_id, "ids"))
)
_CARRY = Statement(notices.update().where(_about).returning(_n.member_id))

_follows = (_n.topic_id == param("topic"), IS_FOLLOW)
_UNCOUNT = Statement(
    notices.update()
    .where(*_follows, _n.first_message_id <= param("message"), _n.message_id >= param("message"))
    .where(_n.member_id != param("author"))
    .values(times=_n.times - 1)
)
_DROP_EMPTY = Statement(
    notices.delete().where(*_follows, (_n.times <= 0) | (_n.first_message_id > param("last")))
)
_REPOINT = Statement(
    notices.update()
    .where(*_follows, _about)
    .values(
        message_id=param("last"),
        sender_id=select(messages.c.author_id)
        .where(messages.c.id == param("last"))
        .scalar_subquery(),
    )
)


def tell_senders(ctx: Context, topic_ids: set[int]) -> None:
    """What senders see under their mentions in these topics has changed."""
    if topic_ids:
        for topic_id, channel_id in ctx.db.all(_CHANNELS, ids=sorted(topic_ids)):
            ctx.emit("delivery.changed", channel_id=channel_id, topic=topic_id)


def _cleared(ctx: Context, rows: list[Row]) -> None:
    if rows:
        ctx.emit("inbox.changed", only=ctx.actor.id)
        tell_senders(ctx, {row.topic_id for row in rows if row.wakes and row.message_id})


def clear_read(ctx: Context, message_ids: list[int]) -> None:
    _cleared(ctx, ctx.db.all(_CLEAR_READ, me=ctx.actor.id, ids=message_ids))


def clear_topics(ctx: Context, topic_ids: list[int], up_to: int) -> None:
    _cleared(ctx, ctx.db.all(_CLEAR_TOPICS, me=ctx.actor.id, ids=topic_ids, up_to=up_to))


@dataclass(frozen=True)
class RunHasSeen:
    subject: Subject
    subject_id: int


def clear_about(ctx: Context, subject: Subject, subject_id: int) -> None:
    if ctx.actor.run:
        ctx.signal(RunHasSeen(subject, subject_id))
    _cleared(ctx, ctx.db.all(_CLEAR_ABOUT, me=ctx.actor.id, subject=subject, id=subject_id))


def withdraw_about(ctx: Context, member_id: int, subject: Subject, subject_id: int) -> None:
    """Take back a member's notices about something that is no longer there for them."""
    if ctx.db.all(_CLEAR_ABOUT, me=member_id, subject=subject, id=subject_id):
        ctx.emit("inbox.changed", only=member_id)


def clear_acknowledged(ctx: Context, notice_ids: list[int]) -> None:
    _cleared(ctx, ctx.db.all(_CLEAR_ACKED, me=ctx.actor.id, ids=notice_ids))


def unmention(ctx: Context, message_id: int, member_ids: list[int]) -> None:
    ctx.db.run(_UNMENTION, message=message_id, ids=member_ids)


def carry_notices(ctx: Context, message_id: int, topic_id: int) -> None:
    ctx.ring(*ctx.db.column(_CARRY, message=message_id, topic_id=topic_id))


def withdraw_follows(ctx: Context, message: Row, last_id: int) -> None:
    """Take a message that left its topic out of the follow notices that had folded it."""
    ctx.db.run(_UNCOUNT, topic=message.topic_id, message=message.id, author=message.author_id)
    ctx.db.run(_DROP_EMPTY, topic=message.topic_id, last=last_id)
    ctx.db.run(_REPOINT, topic=message.topic_id, message=message.id, last=last_id)
