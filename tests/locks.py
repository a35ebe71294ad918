"""A race on PostgreSQL, held still."""

import psycopg

from tests.realms import eventually, in_background


def beside_locked_work(database, call, after=0):
    """What it answers, when another transaction has those items for a moment and leaves them be."""
    behind = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with psycopg.connect(database) as other:
        assert other.execute("SELECT 1 FROM work WHERE id > %s FOR NO KEY UPDATE", [after]).rowcount
        calling = in_background(call)
        eventually(lambda: calling.done() or other.execute(behind).fetchone())
    return calling.result(30)
