"""Feeds."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, Text, UniqueConstraint

from crewroom.store.migrations.columns import (
    ID,
    MOMENT,
    index,
    optional,
    refers,
    required,
    search_index,
    serial,
)


def create() -> None:
    _feeds()
    _collecting()
    _cards()
    search_index("card_terms")


def _feeds() -> None:
    op.create_table(
        "feeds",
        serial(),
        refers("owner_id", "members"),
        refers("channel_id", "channels", True),
        refers("default_id", "members", True),
        *required(name=Text, purpose=Text, policy=Integer, mind=Text, zone=Text),
        *required(pass_number=Integer, offered_id=ID, archived=Boolean),
        *optional(cron=Text, next_at=MOMENT, checked_at=MOMENT, sweep_id=ID),
        *optional(learning_id=ID, policy_id=ID, schedule_id=ID),
        UniqueConstraint("owner_id", "name"),
    )
    index("feeds", "next_at")
    op.create_table(
        "policies",
        refers("feed_id", "feeds", primary_key=True),
        Column("number", Integer, primary_key=True),
        *required(origin=Text, created_at=MOMENT, text=Text),
    )
    op.create_table(
        "sources",
        serial(),
        refers("feed_id", "feeds"),
        *required(name=Text, brief=Text, tools=JSON, removed=Boolean, basis=Integer),
        *optional(connector=Text, probe=Text, probed=Text),
        UniqueConstraint("feed_id", "name"),
    )
    op.create_table(
        "bindings",
        refers("feed_id", "feeds", primary_key=True),
        refers("agent_id", "members", primary_key=True),
    )
    op.create_table(
        "feed_jobs",
        refers("id", "work", primary_key=True, autoincrement=False),
        *required(job=Text, inputs=JSON),
        *optional(card_id=ID, sweep_id=ID, briefed_policy=Integer, fulfilled_in=ID),
    )
    op.create_table(
        "mind_updates",
        serial(),
        refers("person_id", "members"),
        refers("author_id", "members"),
        *required(at=MOMENT, health=Text, signals=JSON),
    )
    index("mind_updates", "person_id")
    op.create_table(
        "mind_publishers",
        refers("person_id", "members", primary_key=True, autoincrement=False),
        refers("publisher_id", "members"),
    )


def _collecting() -> None:
    op.create_table(
        "sweeps",
        serial(),
        refers("feed_id", "feeds"),
        refers("work_id", "work"),
        refers("mind_id", "mind_updates", True),
        *required(at=MOMENT, summary=Text),
        *optional(question=Text),
    )
    op.create_table(
        "source_runs",
        serial(),
        refers("source_id", "sources"),
        refers("attempt_id", "attempts"),
        refers("sweep_id", "sweeps", True),
        *required(at=MOMENT, status=Text, basis=Integer, counts=Boolean, judgments=JSON),
        *optional(checkpoint=Text, error=Text),
    )
    for column in ("source_id", "attempt_id", "sweep_id"):
        index("source_runs", column)
    op.create_table(
        "snapshots",
        serial(),
        refers("run_id", "source_runs"),
        refers("source_id", "sources"),
        *required(key=Text, hash=Text, title=Text, content=Text),
    )
    index("snapshots", "run_id")


def _cards() -> None:
    op.create_table(
        "cards",
        serial(),
        refers("feed_id", "feeds"),
        refers("work_id", "work", True),
        *required(key=Text, live=Boolean, latest=Integer, rank=ID, disposition=Text),
        *required(removing=Boolean, reopened=Boolean),
        *optional(shown=Integer, place=Integer),
        UniqueConstraint("feed_id", "key"),
    )
    op.create_index("cards_live", "cards", ["feed_id", "live"])
    op.create_table(
        "card_revisions",
        serial(),
        refers("card_id", "cards"),
        refers("sweep_id", "sweeps"),
        *required(number=Integer, created_at=MOMENT, stale=Boolean, digest=Text),
        *required(content=JSON, actions=JSON),
        *optional(draft=Text),
        UniqueConstraint("card_id", "number"),
    )
    op.create_table(
        "citations",
        refers("revision_id", "card_revisions", primary_key=True),
        refers("snapshot_id", "snapshots", primary_key=True),
    )
    op.create_table(
        "feed_history",
        serial(),
        refers("feed_id", "feeds"),
        refers("card_id", "cards", True),
        refers("member_id", "members", True),
        *required(at=MOMENT, change=Text, feedback=Boolean),
        *optional(detail=Text),
    )
    index("feed_history", "feed_id")
    index("feed_history", "card_id")
