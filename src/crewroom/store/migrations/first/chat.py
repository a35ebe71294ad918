"""Channels, messages, files and notices."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, LargeBinary, Text, UniqueConstraint

from crewroom.store.migrations.columns import (
    ID,
    MOMENT,
    index,
    optional,
    partial,
    refers,
    required,
    search_index,
    serial,
    unique,
)


def create() -> None:
    _channels()
    _messages()
    _kept()


def _channels() -> None:
    channels = op.create_table(
        "channels",
        serial(),
        unique("name"),
        refers("owner_id", "members", True),
        *required(description=Text, visibility=Text, direct=Boolean, overseen=Boolean),
        *required(generation=Integer, rules=JSON),
    )
    op.execute(
        channels.insert().values(
            name="general",
            description="Everyone is here.",
            visibility="realm",
            direct=False,
            overseen=False,
            generation=1,
            rules={
                "text": "",
                "joining": "open",
                "posting": "open",
                "replies": True,
                "edits": True,
            },
        )
    )
    op.create_table(
        "memberships",
        refers("channel_id", "channels", primary_key=True),
        refers("member_id", "members", primary_key=True),
        *required(subscription=Text, desktop=Text, since_id=ID),
    )
    index("memberships", "member_id")
    for name, more in (("bans", []), ("briefings", required(digest=Text))):
        op.create_table(
            name,
            refers("channel_id", "channels", primary_key=True),
            refers("member_id", "members", primary_key=True),
            *more,
        )
    op.create_table(
        "topics",
        serial(),
        refers("channel_id", "channels"),
        *required(name=Text, key=Text, resolved=Boolean, last_message_id=ID, agent_wakes=Integer),
        *optional(paused_at=MOMENT),
        Column("work_id", ID, unique=True),
        UniqueConstraint("channel_id", "key"),
    )
    op.create_index("topics_by_activity", "topics", ["channel_id", "last_message_id"])
    partial("topics_paused", "topics", ["paused_at"], "paused_at IS NOT NULL")
    op.create_table(
        "positions",
        refers("topic_id", "topics", primary_key=True),
        refers("member_id", "members", primary_key=True),
        *required(read_id=ID, following=Text),
    )


def _messages() -> None:
    op.create_table(
        "messages",
        serial(),
        refers("channel_id", "channels"),
        refers("topic_id", "topics"),
        refers("author_id", "members"),
        refers("deleter_id", "members", True),
        *optional(reply_to=ID, quote=ID, repost_of=ID, edited_at=MOMENT, deleted_at=MOMENT),
        # Last, so that SQLite reaches the columns above without reading a long text.
        *required(created_at=MOMENT, mentions=JSON, files=JSON, gist=Text, text=Text, html=Text),
        sqlite_autoincrement=True,
    )
    op.create_index("messages_by_channel", "messages", ["channel_id", "id"])
    op.create_index("messages_by_time", "messages", ["channel_id", "created_at"])
    op.create_index("messages_by_topic", "messages", ["topic_id", "id"])
    partial("messages_deleted", "messages", ["deleted_at"], "deleted_at IS NOT NULL")
    search_index("message_terms")
    op.create_table(
        "reactions",
        refers("message_id", "messages", primary_key=True),
        refers("member_id", "members", primary_key=True),
        Column("emoji", Text, primary_key=True),
        *required(created_at=MOMENT),
    )
    op.create_table(
        "blobs", Column("digest", Text, primary_key=True), *required(content=LargeBinary)
    )
    op.create_table(
        "files",
        serial(),
        refers("uploader_id", "members"),
        refers("message_id", "messages", True),
        *required(
            digest=Text, name=Text, size=Integer, held=Boolean, home_id=ID, created_at=MOMENT
        ),
        sqlite_autoincrement=True,
    )
    index("files", "digest")
    index("files", "message_id")
    op.create_table(
        "notices",
        serial(),
        refers("member_id", "members"),
        refers("sender_id", "members", True),
        refers("topic_id", "topics", True),
        refers("message_id", "messages", True),
        *required(reason=Text, times=Integer, created_at=MOMENT),
        *required(wakes=Boolean, held=Boolean, woken=Integer),
        *optional(woken_at=MOMENT, first_message_id=ID, subject=Text, subject_id=ID, gist=Text),
        sqlite_autoincrement=True,
    )
    index("notices", "message_id")
    op.create_index("notices_by_member", "notices", ["member_id", "topic_id"])
    partial("notices_folded", "notices", ["topic_id", "member_id"], "reason = 'follow'", True)


def _kept() -> None:
    op.create_table(
        "wordings",
        serial(),
        refers("message_id", "messages"),
        *required(written_at=MOMENT, text=Text),
    )
    index("wordings", "message_id")
    op.create_table("pins", refers("message_id", "messages", primary_key=True, autoincrement=False))
    op.create_table(
        "saves",
        refers("message_id", "messages", primary_key=True),
        refers("member_id", "members", primary_key=True),
    )
    index("saves", "member_id")
