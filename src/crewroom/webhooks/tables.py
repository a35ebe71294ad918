"""A webhook is a credential, and ends with it. This is what it has besides."""

from sqlalchemy import JSON, Column, Integer, Table, Text

from crewroom.store.schema import Id, Moment, metadata, refers, required, sealed


def binding(webhook_id: int) -> bytes:
    return f"webhook {webhook_id}".encode()


webhooks = Table(
    "webhooks",
    metadata,
    refers("id", "credentials", primary_key=True, autoincrement=False),
    refers("maker_id", "members"),
    refers("channel_id", "channels", nullable=True),
    required("direction", Text),
    Column("topic", Text),  # where an incoming one posts
    Column("last_at", Moment),  # of its last post or delivery
    # An outgoing one has no queue, only its place in the event log.
    required("events", JSON),
    Column("origin", Text),
    sealed("sealed", "outgoing webhooks", lambda row: binding(row.id)),  # its address and secret
    Column("cursor", Id),
    required("failures", Integer),  # in a row
    Column("problem", Text),
    Column("due_at", Moment),  # of the next try, after a failure
    Column("held_until", Moment),  # by the server that is sending
    Column("stopped_at", Moment),
    Column("gap_at", Moment),  # when it found that the log no longer reaches back to its place
)
