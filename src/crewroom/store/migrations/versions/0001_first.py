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
    _decisions()
    _work()
    _actions()
    _audit()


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
        *_required(paused=Boolean, created_at=MOMENT),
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
        *_optional(paused_at=MOMENT),
        Column("work_id", ID, unique=True),
        UniqueConstraint("channel_id", "key"),
    )
    op.create_index("topics_by_activity", "topics", ["channel_id", "last_message_id"])
    _partial("topics_paused", "topics", ["paused_at"], "paused_at IS NOT NULL")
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
        *_required(digest=Text, name=Text, size=Integer, held=Boolean, created_at=MOMENT),
        sqlite_autoincrement=True,
    )
    _index("files", "digest")
    _index("files", "message_id")
    op.create_table(
        "notices",
        _serial(),
        _refers("member_id", "members"),
        _refers("sender_id", "members", True),
        _refers("topic_id", "topics", True),
        _refers("message_id", "messages", True),
        *_required(reason=Text, times=Integer, created_at=MOMENT),
        *_required(wakes=Boolean, held=Boolean, woken=Integer),
        *_optional(woken_at=MOMENT, first_message_id=ID, subject=Text, subject_id=ID, gist=Text),
        sqlite_autoincrement=True,
    )
    _index("notices", "message_id")
    op.create_index("notices_by_member", "notices", ["member_id", "topic_id"])
    _partial("notices_folded", "notices", ["topic_id", "member_id"], "reason = 'follow'", True)


def _decisions() -> None:
    op.create_table(
        "decisions",
        _serial(),
        _refers("asker_id", "members"),
        _refers("answerer_id", "members", True),
        _refers("topic_id", "topics", True),
        *_required(state=Text, created_at=MOMENT, expires_at=MOMENT, kind=Text, digest=Text),
        *_optional(action_id=ID, closed_at=MOMENT, answer=Text),
        *_required(question=Text, options=JSON),
    )
    _index("decisions", "topic_id")
    op.create_index("decisions_by_state", "decisions", ["state", "expires_at"])
    op.create_table(
        "audiences",
        _refers("decision_id", "decisions", primary_key=True),
        Column("name", Text, primary_key=True),
    )
    op.create_table(
        "grants",
        _serial(),
        _refers("member_id", "members"),
        _refers("granter_id", "members", True),
        _refers("source_id", "grants", True),
        *_optional(attempt_id=ID),
        *_required(state=Text, created_at=MOMENT, until=MOMENT, extent=Text, digest=Text),
        *_required(connector=Text, tool=Text, free=JSON, arguments=JSON),
    )
    _index("grants", "source_id")
    _index("grants", "attempt_id")
    op.create_index("grants_by_member", "grants", ["member_id", "state"])
    op.create_table(
        "marks",
        _refers("member_id", "members", primary_key=True),
        Column("key", Text, primary_key=True),
        *_required(hidden_until=MOMENT, alert_after=MOMENT),
    )


def _work() -> None:
    op.create_table(
        "work",
        _serial(),
        _refers("channel_id", "channels", True),
        _refers("creator_id", "members"),
        _refers("assignee_id", "members", True),
        _refers("parent_id", "work", True),
        _refers("blocker_id", "work", True),
        *_required(kind=Text, state=Text, rank=Integer, lost=Integer),
        *_required(created_at=MOMENT, changed_at=MOMENT, title=Text, instruction=Text),
        *_optional(message_id=ID, reason=Text, result=Text),
        sqlite_autoincrement=True,
    )
    _index("work", "assignee_id")
    _index("work", "parent_id")
    op.create_index("work_in_order", "work", ["state", "rank", "id"])
    op.create_table(
        "dependencies",
        _refers("work_id", "work", primary_key=True),
        _refers("after_id", "work", primary_key=True),
    )
    _index("dependencies", "after_id")
    op.create_table(
        "attempts",
        _serial(),
        _refers("work_id", "work"),
        _refers("member_id", "members", True),
        *_required(slot=Text, nonce=Text, lease=Integer, acted=Boolean),
        *_required(expires_at=MOMENT, active_at=MOMENT),
        *_optional(ended_at=MOMENT),
    )
    _index("attempts", "work_id")
    live = "ended_at IS NULL"
    _partial("attempts_one_per_item", "attempts", ["work_id"], live, True)
    _partial("attempts_one_per_claimant", "attempts", ["member_id", "slot"], live, True)
    _partial("attempts_by_expiry", "attempts", ["expires_at"], live)
    op.create_table(
        "history",
        _serial(),
        _refers("work_id", "work"),
        _refers("member_id", "members", True),
        *_required(at=MOMENT, change=Text, state=Text),
        *_optional(detail=Text),
    )
    _index("history", "work_id")
    op.create_table(
        "artifacts",
        _serial(),
        _refers("work_id", "work"),
        _refers("author_id", "members"),
        _refers("file_id", "files", True),
        *_required(kind=Text, name=Text, state=Text, changed_at=MOMENT),
        *_optional(url=Text, target_channel=Text, target_topic=Text, error=Text, message_id=ID),
    )
    _index("artifacts", "work_id")
    _index("artifacts", "state")
    op.create_table(
        "reservations",
        _serial(),
        _refers("attempt_id", "attempts"),
        *_required(repository=Text, path=Text),
    )
    _index("reservations", "attempt_id")
    _index("reservations", "repository")


def _actions() -> None:
    links = {
        "topic_id": "topics",
        "decision_id": "decisions",
        "work_id": "work",
        "cleanup_id": "work",
    }
    op.create_table(
        "actions",
        _serial(),
        _refers("proposer_id", "members"),
        _refers("editor_id", "members", True),
        _refers("grant_id", "grants", True),
        *(_refers(name, table, True) for name, table in links.items()),
        *_optional(receipt=Text),
        *_required(created_at=MOMENT, digest=Text, binding=Text, connector=Text, tool=Text),
        *_required(destination=Text, account=Text, label=Text),
        *_required(arguments=JSON, evidence=JSON, cleanup=JSON),
        sqlite_autoincrement=True,
    )
    for name in links:
        _index("actions", name)


def _audit() -> None:
    op.create_table(
        "audit",
        _serial(),
        *_required(at=MOMENT, type=Text, detail=JSON),
        *_optional(member_id=ID, credential_id=ID),
    )
    refusal = "'the audit log is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            op.execute(
                f"CREATE TRIGGER audit_no_{change.lower()} BEFORE {change} ON audit "
                f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
    else:
        op.execute(
            "CREATE FUNCTION audit_refusal() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "EXECUTE FUNCTION audit_refusal()"
        )
