"""Webhooks, identities at a provider, and when runners were last seen."""

from alembic import op
from sqlalchemy import JSON, Boolean, Integer, LargeBinary, Text, UniqueConstraint

from crewroom.store.migrations.columns import ID, MOMENT, optional, refers, required, serial


def create() -> None:
    op.create_table(
        "webhooks",
        refers("id", "credentials", primary_key=True, autoincrement=False),
        refers("maker_id", "members"),
        refers("channel_id", "channels", True),
        *required(direction=Text, events=JSON, failures=Integer),
        *optional(topic=Text, origin=Text, sealed=LargeBinary, cursor=ID, problem=Text),
        *optional(last_at=MOMENT, due_at=MOMENT, held_until=MOMENT, stopped_at=MOMENT),
        *optional(gap_at=MOMENT),
    )
    op.create_table(
        "identities",
        serial(),
        refers("member_id", "members"),
        *required(issuer=Text, subject=Text, name=Text, created_at=MOMENT),
        UniqueConstraint("issuer", "subject"),
        UniqueConstraint("issuer", "member_id"),
    )
    op.create_table(
        "runner_sightings",
        refers("id", "credentials", primary_key=True, autoincrement=False),
        *required(confined=Boolean, seen_at=MOMENT),
    )
