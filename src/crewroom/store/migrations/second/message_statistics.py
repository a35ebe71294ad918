"""Tells PostgreSQL's planner that one channel or topic holds few of the messages.

Where one topic holds nearly all of them, its own estimate says that any topic does. It then reads
the whole table in id order to find the messages of a quiet topic.
"""

from alembic import op


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "ALTER TABLE messages ALTER channel_id SET (n_distinct = 100), "
            "ALTER topic_id SET (n_distinct = -0.01)"  # one topic for each 100 messages
        )
        # Statistics of an empty table would lead to plans that are slow once it has grown.
        if op.get_bind().exec_driver_sql("SELECT 1 FROM messages LIMIT 1").first():
            op.execute("ANALYZE messages")
