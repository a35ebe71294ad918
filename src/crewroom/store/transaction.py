"""`Transaction`, which runs statements, takes locks and collects the events to publish."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Connection, Dialect, Table, Text, func, select, true

from crewroom.store.rows import Row
from crewroom.store.statement import (
    LockingQuery,
    Prepared,
    Statement,
    append_statement,
    insert_statement,
    param,
    row_lock_statement,
    update_statement,
)

R = TypeVar("R", bound=Row)

_lock_id = func.hashtextextended(param("space", Text), param("key", BigInteger))
_LOCK = Statement(select(func.pg_advisory_xact_lock(_lock_id).label("locked")))
_SET_PLAN_MODE = Statement(  # until the transaction ends; None restores the default
    select(func.set_config("plan_cache_mode", param("mode", Text), true()).label("mode"))
)


@dataclass
class PendingEvents:
    """What a commit publishes: events for the log, and the wait queues to notify."""

    events: list[dict[str, Any]] = field(default_factory=list)
    wait_queues: set[int] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.events or self.wait_queues)

    def merge(self, other: "PendingEvents") -> None:
        self.events += other.events
        self.wait_queues |= other.wait_queues


class Transaction:
    def __init__(self, driver: Any, dialect: Dialect) -> None:
        self._cursor = driver.cursor()
        self.dialect = dialect
        self.pending = PendingEvents()

    @classmethod
    def on(cls, connection: Connection) -> "Transaction":
        """Wrap an open SQLAlchemy connection."""
        return cls(connection.connection.driver_connection, connection.dialect)

    def all(self, statement: Statement[R], /, **values: Any) -> list[R]:
        prepared = statement.prepared(self.dialect, tuple(values))
        return [prepared.row(raw) for raw in self._execute(prepared, values).fetchall()]

    def first(self, statement: Statement[R], /, **values: Any) -> R | None:
        rows = self.all(statement, **values)
        return rows[0] if rows else None

    def column(self, statement: Statement[Row], /, **values: Any) -> list[Any]:
        """Return the first column of every row."""
        return [row[0] for row in self.all(statement, **values)]

    def scalar(self, statement: Statement[Row], /, **values: Any) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        row = self.first(statement, **values)
        return None if row is None else row[0]

    def lock_first(self, queue: LockingQuery[R], /, **values: Any) -> R | None:
        """Lock and return the first row. Skip locked rows, but wait for one if all are locked.

        A lock's holder may leave the row unchanged and send no notification. Without the wait, the
        caller would then sleep although the row is available.
        """
        row = self.first(queue.skipping, **values)
        if row is None and self.dialect.name != "sqlite":
            return self.first(queue.waiting, **values)
        return row

    def run(self, statement: Statement[Row], /, **values: Any) -> int:
        """Execute the statement and return the number of changed rows."""
        return int(self._execute(statement.prepared(self.dialect, tuple(values)), values).rowcount)

    def run_many(self, statement: Statement[Row], rows: list[dict[str, Any]]) -> None:
        if rows:
            prepared = statement.prepared(self.dialect, tuple(rows[0]))
            self._cursor.executemany(prepared.sql, map(prepared.parameters, rows))

    def queue(self, statement: Statement[Row], /, **values: Any) -> None:
        """Run a statement whose result is not needed. PostgreSQL gets it with the next one."""
        self.run(statement, **values)

    def defer(self, statement: Statement[Row], /, **values: Any) -> None:
        """Like `run`, but PostgreSQL gets the write later, in one statement with others.

        It is sent before any statement that uses its table, or else with the commit. So it must use
        only that table, no foreign key may need it, and no lock may depend on it.
        """
        self.run(statement, **values)

    def send_deferred(self) -> None:
        """Queue the deferred writes. Only a `PipelinedTransaction` has any."""

    @contextlib.contextmanager
    def generic_plans(self) -> Iterator[None]:
        """Make PostgreSQL plan the block's statements once, not again for each call's values.

        Use it where planning takes far longer than running, and one plan suits all values.
        """
        if self.dialect.name == "sqlite":
            yield
            return
        self.queue(_SET_PLAN_MODE, mode="force_generic_plan")
        yield
        self.queue(_SET_PLAN_MODE, mode=None)

    def _execute(self, prepared: Prepared[Row], values: dict[str, Any]) -> Any:
        return self._cursor.execute(prepared.sql, prepared.parameters(values))

    def insert(self, table: Table, /, **values: Any) -> Any:
        """Insert a row and return its primary key."""
        return self.scalar(insert_statement(table), **values)

    def append(self, table: Table, /, **values: Any) -> None:
        """Insert a row that no other row refers to. The write is deferred."""
        self.defer(append_statement(table), **values)

    def update(self, table: Table, row_id: int, /, **values: Any) -> None:
        self.queue(update_statement(table), row_id=row_id, **values)

    def lock_row(self, table: Table, row_id: int) -> bool:
        """Like `lock`, but lock a table row, which a claim's SKIP LOCKED can then skip."""
        if self.dialect.name == "sqlite":
            return False
        self.queue(row_lock_statement(table), row_id=row_id)
        return True

    def lock(self, space: str, key: int = 0) -> bool:
        """Take a named lock until the commit, waiting for any transaction that holds it.

        Return whether earlier reads may be stale. On SQLite, which has one writer, they never are.
        """
        if self.dialect.name == "sqlite":
            return False
        self.queue(_LOCK, space=space, key=key)
        return True
