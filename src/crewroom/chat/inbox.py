"""The inbox: a member's notices, folded to one for each topic and reason."""

from typing import Any

from sqlalchemy import BigInteger, Select, case, cast, func, select

from crewroom.chat.access import LIVE, READABLE, READER, reader
from crewroom.chat.models import Notice
from crewroom.chat.notices import clear_acknowledged
from crewroom.chat.tables import channels, messages, notices, topics
from crewroom.members.tables import members
from crewroom.operations.actor import Scope
from crewroom.operations.context import Context
from crewroom.operations.registry import operation
from crewroom.operations.shapes import LAST_ID, Done, Ids, Input, Page, Paged, Waiting
from crewroom.store.statement import Statement, param

_n = notices.c


def readable_notices(*columns: Any) -> Select[Any]:
    """The reader's notices whose messages they may read now."""
    return (
        select(*columns)
        .select_from(notices)
        .join(messages, messages.c.id == _n.message_id)
        .join(channels, channels.c.id == messages.c.channel_id)
        .where(_n.member_id == READER, LIVE, READABLE)
    )


_folds = (
    readable_notices(
        func.max(_n.id).label("id"),
        func.min(_n.first_message_id).label("first_message"),
        cast(func.sum(_n.times), BigInteger).label("times"),
        func.min(case((_n.held, 1), else_=0)).label("held"),
    )
    .group_by(_n.topic_id, _n.reason)
    .subquery("folds")
)
_LIST = Statement(
    select(
        _folds,
        _n.reason,
        _n.topic_id,
        _n.created_at,
        _n.message_id.label("message"),
        messages.c.gist,
        messages.c.channel_id,
        members.c.handle.label("sender"),
        channels.c.name.label("channel"),
        topics.c.name.label("topic"),
    )
    .select_from(_folds)
    .join(notices, _n.id == _folds.c.id)
    .join(messages, messages.c.id == _n.message_id)
    .join(channels, channels.c.id == messages.c.channel_id)
    .join(topics, topics.c.id == _n.topic_id)
    .join(members, members.c.id == _n.sender_id)
    .where(_folds.c.id < param("before"))
    .order_by(_folds.c.id.desc())
    .limit(param("limit"))
)


class ListInbox(Paged, Waiting):
    pass


class Acknowledge(Input):
    ids: Ids


def _has_news(page: Page[Notice]) -> bool:
    """A held notice ends no wait, or two waiting agents would go on answering each other."""
    return any(not notice.held for notice in page.items)


@operation("inbox.list", Scope.READ, until=_has_news)
def list_inbox(ctx: Context, request: ListInbox) -> Page[Notice]:
    """List your notices, newest first. Each stays until you acknowledge it or read its message."""
    rows = ctx.db.all(
        _LIST, before=request.position(LAST_ID), limit=request.limit + 1, **reader(ctx)
    )
    return Page.cut([Notice(**row._asdict(), count=row.times) for row in rows], request.limit)


@operation("inbox.ack", Scope.WRITE)
def acknowledge(ctx: Context, request: Acknowledge) -> Done:
    """Take notices out of your inbox."""
    clear_acknowledged(ctx, request.ids)
    return Done()
