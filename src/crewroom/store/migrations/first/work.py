"""Decisions, work and actions."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, Text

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
)


def create() -> None:
    _decisions()
    _work()
    search_index("task_terms")
    _actions()


def _decisions() -> None:
    op.create_table(
        "decisions",
        serial(),
        refers("asker_id", "members"),
        refers("answerer_id", "members", True),
        refers("topic_id", "topics", True),
        *required(state=Text, created_at=MOMENT, expires_at=MOMENT, kind=Text, digest=Text),
        *optional(action_id=ID, work_id=ID, closed_at=MOMENT, answer=Text),
        *required(purpose=Text, question=Text, options=JSON, terms=JSON),
    )
    index("decisions", "topic_id")
    index("decisions", "work_id")
    op.create_index("decisions_by_state", "decisions", ["state", "expires_at"])
    op.create_table(
        "audiences",
        refers("decision_id", "decisions", primary_key=True),
        Column("name", Text, primary_key=True),
    )
    op.create_table(
        "grants",
        serial(),
        refers("member_id", "members"),
        refers("granter_id", "members", True),
        refers("source_id", "grants", True),
        *optional(attempt_id=ID),
        *required(state=Text, created_at=MOMENT, until=MOMENT, extent=Text, digest=Text),
        *required(connector=Text, tool=Text, free=JSON, arguments=JSON),
    )
    index("grants", "source_id")
    index("grants", "attempt_id")
    op.create_index("grants_by_member", "grants", ["member_id", "state"])
    op.create_table(
        "marks",
        refers("member_id", "members", primary_key=True),
        Column("key", Text, primary_key=True),
        *required(hidden_until=MOMENT, alert_after=MOMENT),
    )


def _work() -> None:
    op.create_table(
        "work",
        serial(),
        refers("channel_id", "channels", True),
        refers("creator_id", "members"),
        refers("assignee_id", "members", True),
        refers("person_id", "members", True),
        refers("parent_id", "work", True),
        refers("blocker_id", "work", True),
        *required(kind=Text, state=Text, rank=Integer, lost=Integer),
        *required(created_at=MOMENT, changed_at=MOMENT, title=Text, instruction=Text),
        *optional(message_id=ID, action_id=ID, feed_id=ID, guidance=Text, reason=Text, result=Text),
        sqlite_autoincrement=True,
    )
    index("work", "assignee_id")
    index("work", "parent_id")
    op.create_index("work_of_feed", "work", ["feed_id", "state"])
    op.create_index("work_in_order", "work", ["state", "rank", "id"])
    op.create_table(
        "dependencies",
        refers("work_id", "work", primary_key=True),
        refers("after_id", "work", primary_key=True),
    )
    index("dependencies", "after_id")
    op.create_table(
        "attempts",
        serial(),
        refers("work_id", "work"),
        refers("member_id", "members", True),
        *required(slot=Text, nonce=Text, lease=Integer, acted=Boolean),
        *required(expires_at=MOMENT, active_at=MOMENT),
        *optional(ended_at=MOMENT),
    )
    index("attempts", "work_id")
    live = "ended_at IS NULL"
    partial("attempts_one_per_item", "attempts", ["work_id"], live, True)
    partial("attempts_one_per_claimant", "attempts", ["member_id", "slot"], live, True)
    partial("attempts_by_expiry", "attempts", ["expires_at"], live)
    op.create_table(
        "history",
        serial(),
        refers("work_id", "work"),
        refers("member_id", "members", True),
        *required(at=MOMENT, change=Text, state=Text),
        *optional(detail=Text),
    )
    index("history", "work_id")
    op.create_table(
        "artifacts",
        serial(),
        refers("work_id", "work"),
        refers("author_id", "members"),
        refers("file_id", "files", True),
        *required(kind=Text, name=Text, state=Text, changed_at=MOMENT),
        *optional(url=Text, target_channel=Text, target_topic=Text, error=Text, message_id=ID),
    )
    index("artifacts", "work_id")
    index("artifacts", "state")
    op.create_table(
        "reservations",
        serial(),
        refers("attempt_id", "attempts"),
        *required(repository=Text, path=Text),
    )
    index("reservations", "attempt_id")
    index("reservations", "repository")


def _actions() -> None:
    links = {
        "topic_id": "topics",
        "decision_id": "decisions",
        "work_id": "work",
        "cleanup_id": "work",
    }
    op.create_table(
        "actions",
        serial(),
        refers("proposer_id", "members"),
        refers("editor_id", "members", True),
        refers("reviewer_id", "members", True),
        refers("grant_id", "grants", True),
        *(refers(name, table, True) for name, table in links.items()),
        *optional(receipt=Text),
        *required(created_at=MOMENT, digest=Text, binding=Text, connector=Text, tool=Text),
        *required(destination=Text, account=Text, label=Text),
        *required(arguments=JSON, evidence=JSON, cleanup=JSON),
        sqlite_autoincrement=True,
    )
    for name in ("topic_id", "decision_id", "work_id"):
        index("actions", name)
