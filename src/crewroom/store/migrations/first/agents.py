"""Hosted agents."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Float, Integer, Text, UniqueConstraint

from crewroom.store.migrations.columns import ID, MOMENT, index, optional, refers, required, serial


def create() -> None:
    _definitions()
    _runs()
    _packets()


def _definitions() -> None:
    op.create_table(
        "definitions",
        refers("id", "members", primary_key=True, autoincrement=False),
        *required(latest=Integer),
        *optional(active=Integer),
    )
    op.create_table(
        "revisions",
        refers("agent_id", "definitions", primary_key=True),
        Column("number", Integer, primary_key=True),
        *required(created_at=MOMENT, content=JSON),
    )
    op.create_table(
        "adopted_profiles",
        Column("backend", Text, primary_key=True),
        refers("person_id", "members"),
    )
    op.create_table(
        "runtimes",
        serial(),
        refers("agent_id", "definitions"),
        refers("person_id", "members"),
        refers("channel_id", "channels"),
        *required(profile=Text, state=Text, overrides=JSON),
        UniqueConstraint("agent_id", "person_id"),
    )
    index("runtimes", "channel_id")
    op.create_table(
        "attachments",
        refers("channel_id", "channels", primary_key=True),
        refers("agent_id", "definitions", primary_key=True),
        refers("runtime_id", "runtimes"),
        *required(agreed=Boolean),
    )
    op.create_table(
        "memories",
        serial(),
        refers("agent_id", "definitions"),
        refers("channel_id", "channels"),
        refers("author_id", "members"),
        *required(changed_at=MOMENT, text=Text),
        sqlite_autoincrement=True,
    )
    index("memories", "channel_id")


def _runs() -> None:
    op.create_table(
        "conversations",
        serial(),
        refers("runtime_id", "runtimes"),
        refers("channel_id", "channels"),
        *required(topic_id=ID, seen_id=ID),
        *optional(awake_until=MOMENT, session=Text, session_basis=Text),
        UniqueConstraint("runtime_id", "channel_id", "topic_id"),
    )
    index("conversations", "topic_id")
    op.create_table(
        "runs",
        refers("id", "work", primary_key=True, autoincrement=False),
        refers("conversation_id", "conversations"),
        refers("topic_id", "topics"),
        refers("credential_id", "credentials", True),
        *optional(runner=Text, problem=Text, answer_id=ID),
        *required(why=Text, launch=JSON, spoke=Boolean, steps=Integer, draft=Text),
    )
    index("runs", "conversation_id")
    index("runs", "topic_id")
    op.create_table(
        "cues",
        serial(),
        refers("conversation_id", "conversations"),
        refers("run_id", "runs", True),
        refers("topic_id", "topics"),
        *required(why=Text, state=Text),
        *optional(message_id=ID, subject=Text, subject_id=ID),
    )
    for column in ("conversation_id", "run_id", "message_id"):
        index("cues", column)
    op.create_table(
        "steps",
        serial(),
        refers("run_id", "runs"),
        *required(key=Text, at=MOMENT, kind=Text, status=Text, title=Text, detail=Text, diff=Text),
        UniqueConstraint("run_id", "key"),
    )
    op.create_table(
        "usage",
        refers("id", "attempts", primary_key=True, autoincrement=False),
        refers("run_id", "runs"),
        refers("agent_id", "members"),
        refers("person_id", "members"),
        *required(profile=Text, started_at=MOMENT, tokens=ID, usd=Float),
        *required(held_tokens=ID, held_usd=Float),
    )
    index("usage", "run_id")
    index("usage", "started_at")


def _packets() -> None:
    op.create_table(
        "packets",
        serial(),
        refers("run_id", "runs"),
        *required(attempt_id=ID, fresh=Boolean, created_at=MOMENT, expires_at=MOMENT),
        *optional(given_at=MOMENT),
    )
    index("packets", "run_id")
    op.create_table(
        "parts",
        serial(),
        refers("packet_id", "packets"),
        *required(
            origin=Text, retention=Text, state=Text, hash=Text, sensitive=Boolean, preview=Text
        ),
        *optional(file_id=ID, kept_until=MOMENT, content=Text),
    )
    index("steps", "at")
    index("packets", "created_at")
    index("parts", "packet_id")
    index("parts", "origin")
    index("parts", "file_id")
    op.create_index("parts_by_expiry", "parts", ["kept_until"])
