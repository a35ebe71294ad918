"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    Text,
    UniqueConstraint,
    text,
)

revision = "0001"
down_revision = None

# A migration stands still, so it spells out what the tables' modules may one day change.
ID = BigInteger().with_variant(Integer, "sqlite")
MOMENT = BigInteger


def _serial() -> Column[Any]:
    return Column("id", ID, primary_key=True)


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


def _refers(name: str, table: str, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, ID, ForeignKey(f"{table}.id"), nullable=nullable, **options)


def _unique(name: str) -> Column[Any]:
    return Column(name, Text, nullable=False, unique=True)


def _index(table: str, column: str) -> None:
    op.create_index(f"ix_{table}_{column}", table, [column])


def _partial(name: str, table: str, columns: list[str], where: str, unique: bool = False) -> None:
    op.create_index(
        name, table, columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where)
    )


def upgrade() -> None:
    _core()
    _members()
    _channels()
    _messages()


def _core() -> None:
    op.create_table(
        "events",
        Column("id", ID, primary_key=True, autoincrement=False),
        *_required(at=MOMENT, type=Text, data=JSON),
        *_optional(channel_id=ID, member_id=ID),
    )
    op.create_table("counters", Column("name", Text, primary_key=True), *_required(value=ID))
    op.execute("INSERT INTO counters VALUES ('events', 0)")
    op.create_table("facts", Column("name", Text, primary_key=True), *_required(value=Text))
    op.create_table(
        "replies",
        Column("key", LargeBinary, primary_key=True),
        *_required(fingerprint=LargeBinary, sealed=LargeBinary, created_at=MOMENT),
    )
    _index("replies", "created_at")


def _members() -> None:
    op.create_table(
        "members",
        _serial(),
        _unique("handle"),
        _refers("person_id", "members", True),
        *_required(kind=Text, role=Text, state=Text, pinned=Boolean, wake_on=Text),
        *_required(created_at=MOMENT),
        *_optional(password=Text),
    )
    op.create_table(
        "presences",
        _refers("id", "members", primary_key=True, autoincrement=False),
        *_required(wakeable=Boolean, connected_until=MOMENT),
        *_optional(session=Text, client=Text, activity=Text, activity_at=MOMENT),
        *_optional(status=Text, note=Text, status_until=MOMENT),
    )
    op.create_table(
        "credentials",
        _serial(),
        _unique("digest"),
        _refers("member_id", "members"),
        _refers("issuer_id", "credentials", True),
        *_required(kind=Text, label=Text, scopes=JSON, created_at=MOMENT),
        *_optional(session=Text, expires_at=MOMENT, ended=Text, ceiling=Text),
    )
    _index("credentials", "member_id")
    _index("credentials", "session")
    op.create_table(
        "invitations",
        _serial(),
        _unique("digest"),
        _refers("member_id", "members", True),
        _refers("inviter_id", "members", True),
        *_required(role=Text, expires_at=MOMENT),
    )
    op.create_table("failed_sign_ins", _serial(), *_required(handle=Text, at=MOMENT))
    _index("failed_sign_ins", "handle")
    op.create_table(
        "logins",
        _serial(),
        _unique("code"),
        _unique("digest"),
        _refers("approver_id", "credentials", True),
        *_required(label=Text, scopes=JSON, state=Text, expires_at=MOMENT),
    )


def _channels() -> None:
    channels = op.create_table(
        "channels",
        _serial(),
        _unique("name"),
        _refers("owner_id", "members", True),
        *_required(description=Text, visibility=Text, direct=Boolean, overseen=Boolean),
        *_required(generation=Integer, rules=JSON),
    )
    op.execute(
        channels.insert().values(
            name="general",
            description="Everyone is here.",
            visibility="realm",
            direct=False,
            overseen=False,
            generation=1,
            rules={"text": "", "posting": "open", "replies": True, "edits": True},
        )
    )
    op.create_table(
        "memberships",
        _refers("channel_id", "channels", primary_key=True),
        _refers("member_id", "members", primary_key=True),
        *_required(subscription=Text, since_id=ID),
    )
    _index("memberships", "member_id")
    op.create_table(
        "topics",
        _serial(),
        _refers("channel_id", "channels"),
        *_required(name=Text, key=Text, resolved=Boolean, last_message_id=ID, agent_wakes=Integer),
        UniqueConstraint("channel_id", "key"),
    )
    op.create_table(
        "positions",
        _refers("topic_id", "topics", primary_key=True),
        _refers("member_id", "members", primary_key=True),
        *_required(read_id=ID, following=Text),
    )


def _messages() -> None:
    op.create_table(
        "messages",
        _serial(),
        _refers("channel_id", "channels"),
        _refers("topic_id", "topics"),
        _refers("author_id", "members"),
        _refers("deleter_id", "members", True),
        *_optional(reply_to=ID, quote=ID, repost_of=ID, edited_at=MOMENT, deleted_at=MOMENT),
        # Last, so that SQLite reaches the columns above without reading a long text.
        *_required(created_at=MOMENT, mentions=JSON, files=JSON, gist=Text, text=Text, html=Text),
        sqlite_autoincrement=True,
    )
    op.create_index("messages_by_channel", "messages", ["channel_id", "id"])
    op.create_index("messages_by_topic", "messages", ["topic_id", "id"])
    _partial("messages_deleted", "messages", ["deleted_at"], "deleted_at IS NOT NULL")
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE message_terms "
            "USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)"
        )
    else:
        op.execute("CREATE TABLE message_terms (rowid BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL)")
        op.execute("CREATE INDEX message_terms_search ON message_terms USING gin (terms)")
    op.create_table(
        "reactions",
        _refers("message_id", "messages", primary_key=True),
        _refers("member_id", "members", primary_key=True),
        Column("emoji", Text, primary_key=True),
        *_required(created_at=MOMENT),
    )
    op.create_table(
        "blobs", Column("digest", Text, primary_key=True), *_required(content=LargeBinary)
    )
    op.create_table(
        "files",
        _serial(),
        _refers("uploader_id", "members"),
        _refers("message_id", "messages", True),
        *_required(digest=Text, name=Text, size=Integer, created_at=MOMENT),
        sqlite_autoincrement=True,
    )
    _index("files", "digest")
    _index("files", "message_id")
    op.create_table(
        "notices",
        _serial(),
        _refers("member_id", "members"),
        _refers("sender_id", "members"),
        _refers("topic_id", "topics"),
        _refers("message_id", "messages"),
        *_required(reason=Text, first_message_id=ID, times=Integer, created_at=MOMENT),
        *_required(wakes=Boolean, held=Boolean, woken=Integer),
        *_optional(woken_at=MOMENT),
        sqlite_autoincrement=True,
    )
    _index("notices", "message_id")
    op.create_index("notices_by_member", "notices", ["member_id", "topic_id"])
    _partial("notices_folded", "notices", ["topic_id", "member_id"], "reason = 'follow'", True)
