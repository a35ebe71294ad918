"""The event log, stored replies, the audit log and members."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, LargeBinary, Text

from crewroom.store.migrations.columns import (
    ID,
    MOMENT,
    index,
    optional,
    refers,
    required,
    serial,
    unique,
)


def create() -> None:
    _core()
    _audit()
    _members()


def _core() -> None:
    op.create_table(
        "events",
        Column("id", ID, primary_key=True, autoincrement=False),
        *required(at=MOMENT, type=Text, data=JSON),
        *optional(channel_id=ID, member_id=ID),
    )
    op.create_table("counters", Column("name", Text, primary_key=True), *required(value=ID))
    op.execute("INSERT INTO counters VALUES ('events', 0)")
    op.create_table("facts", Column("name", Text, primary_key=True), *required(value=Text))
    op.create_table(
        "replies",
        Column("key", LargeBinary, primary_key=True),
        *required(fingerprint=LargeBinary, sealed=LargeBinary, created_at=MOMENT),
    )
    index("replies", "created_at")


def _audit() -> None:
    op.create_table(
        "audit",
        serial(),
        *required(at=MOMENT, type=Text, detail=JSON),
        *optional(member_id=ID, credential_id=ID),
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


def _members() -> None:
    op.create_table(
        "members",
        serial(),
        unique("handle"),
        refers("person_id", "members", True),
        *required(kind=Text, role=Text, state=Text, pinned=Boolean, wake_on=Text),
        *required(hosted=Boolean, paused=Boolean, hidden=Boolean, created_at=MOMENT),
        *optional(password=Text),
    )
    op.create_table(
        "presences",
        refers("id", "members", primary_key=True, autoincrement=False),
        *required(wakeable=Boolean, connected_until=MOMENT),
        *optional(session=Text, client=Text, activity=Text, activity_at=MOMENT),
        *optional(status=Text, note=Text, status_until=MOMENT),
    )
    op.create_table(
        "credentials",
        serial(),
        unique("digest"),
        refers("member_id", "members"),
        refers("issuer_id", "credentials", True),
        *required(kind=Text, label=Text, scopes=JSON, bounds=JSON, created_at=MOMENT),
        *optional(session=Text, expires_at=MOMENT, ended=Text, ceiling=Text, public_key=Text),
    )
    index("credentials", "member_id")
    index("credentials", "session")
    op.create_table(
        "nonces", Column("mark", LargeBinary, primary_key=True), *required(made=BigInteger)
    )
    op.create_table(
        "invitations",
        serial(),
        unique("digest"),
        refers("member_id", "members", True),
        refers("inviter_id", "members", True),
        *required(role=Text, expires_at=MOMENT),
        sqlite_autoincrement=True,
    )
    op.create_table("failed_sign_ins", serial(), *required(handle=Text, at=MOMENT))
    index("failed_sign_ins", "handle")
    op.create_table(
        "logins",
        serial(),
        unique("code"),
        unique("digest"),
        refers("approver_id", "credentials", True),
        *required(label=Text, scopes=JSON, state=Text, expires_at=MOMENT),
    )
