"""Drops."""

from alembic import op
from sqlalchemy import LargeBinary, Text

from crewroom.store.migrations.columns import (
    MOMENT,
    index,
    optional,
    partial,
    refers,
    required,
    serial,
)


def create() -> None:
    op.create_table(
        "drops",
        serial(),
        refers("sender_id", "members"),
        refers("recipient_id", "members"),
        *required(kind=Text, created_at=MOMENT, opens_at=MOMENT, expires_at=MOMENT, ends_at=MOMENT),
        *optional(outcome=Text, told_at=MOMENT, due_at=MOMENT),
        *required(sealed=LargeBinary),
        sqlite_autoincrement=True,
    )
    index("drops", "sender_id")
    index("drops", "ends_at")
    op.create_index("drops_by_recipient", "drops", ["recipient_id", "told_at"])
    partial("drops_due", "drops", ["due_at"], "due_at IS NOT NULL")
