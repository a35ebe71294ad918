"""Opens the database that a URL names, and brings its schema up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import Connection, exc, inspect, make_url

from crewroom.kernel.errors import Conflict, Invalid, Unavailable
from crewroom.store.base import Store
from crewroom.store.sqlite import SqliteStore

# Oldest first. Listed here so that a start with nothing to migrate need not load Alembic.
REVISIONS = ("0001",)


def sqlite_file(database: str) -> Path | None:
    """None for PostgreSQL."""
    try:
        url = make_url(database.strip())
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgresql", "postgres"):
        return None
    if url and url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return Path(str(url.database)).expanduser()
    raise Invalid(
        "The database must be postgresql://USER@HOST/NAME or sqlite:///PATH. "
        "Leave it out to use SQLite in the home."
    )


async def open_store(database: str) -> Store:
    store = None
    try:
        store = _store_for(database)
        with store.engine.connect() as connection:
            if _revision(connection) != REVISIONS[-1]:
                _migrate(connection)
    except BaseException as error:
        if store:
            await store.close()
        if isinstance(error, exc.DBAPIError | sqlite3.Error | OSError):
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            raise Unavailable(
                f"The database cannot be opened ({cause}). Check --database or CREWROOM_DATABASE."
            ) from error
        raise
    return store


def _store_for(database: str) -> Store:
    if path := sqlite_file(database):
        return SqliteStore(path)
    try:
        from crewroom.store.postgres import PostgresStore
    except ImportError as error:
        raise Unavailable(
            'PostgreSQL needs its driver. In the checkout, run: pip install ".[postgres]"'
        ) from error
    return PostgresStore(make_url(database.strip()))


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found not in REVISIONS:
        raise Conflict("This database is from a newer Crewroom and was left untouched. Upgrade.")
    return str(found)


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "crewroom.store:migrations")
    # One transaction under a lock: a crash leaves nothing half done, and a second server waits.
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('migration'))")
    try:
        command.upgrade(config, "head")
    except BaseException:
        connection.exec_driver_sql("ROLLBACK")
        raise
    connection.exec_driver_sql("COMMIT")
