"""The event log. Events only point at what changed, so an old one can leak nothing."""

from sqlalchemy import JSON, Column, Table, Text, select

from crewroom.store.schema import Id, Moment, metadata, required
from crewroom.store.statement import Statement, param
from crewroom.store.transaction import Transaction

events = Table(
    "events",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    required("at", Moment),
    required("type", Text),
    Column("channel_id", Id),  # if set, only those who may read this channel get the event
    Column("member_id", Id),  # if set, only this member does
    required("data", JSON),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    required("value", Id),
)

_is_ours = counters.c.name == "events"
_LAST = Statement(select(counters.c.value).where(_is_ours))
_ADVANCE = Statement(
    counters.update()
    .where(_is_ours)
    .values(value=counters.c.value + param("step"))
    .returning(counters.c.value)
)
_APPEND = Statement(events.insert())


def last_event_id(db: Transaction) -> int:
    return int(db.scalar(_LAST))


def append_events(db: Transaction) -> None:
    """The last step before a commit.

    The counter's row stays locked until then, so ids appear in order and no cursor skips one.
    """
    if pending := db.news.events:
        first = db.scalar(_ADVANCE, step=len(pending)) - len(pending) + 1
        db.run_many(_APPEND, [{"id": first + n, **event} for n, event in enumerate(pending)])
