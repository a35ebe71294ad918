"""Creates a backup. It reads a database of any release without migrating or changing it."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection

from crewroom import __version__
from crewroom.installation.backup.archive import (
    FORMAT,
    Manifest,
    Progress,
    ProgressCounter,
    TableEntry,
    new_archive,
)
from crewroom.installation.backup.table_copy import (
    count_rows,
    last_id,
    read_lines,
    snapshot,
    tables_at,
)
from crewroom.installation.database_check import require_realm
from crewroom.installation.settings import Settings
from crewroom.installation.vault_key import (
    is_recovery_key_fetched,
    load_realm_vault,
    stored_fingerprint,
)
from crewroom.kernel import home
from crewroom.kernel.clock import system_clock
from crewroom.kernel.errors import Conflict, Refusal
from crewroom.store.database import connect_to_database, read_schema_revision
from crewroom.store.transaction import Transaction

# The home's files that a backup includes, encrypted, and the names that they are restored under.
# The settings may name the previous database, so the operator must review them before they apply.
HOME_FILES = {home.SETTINGS: "crewroom.restored.toml", home.ROOT_KEY: home.ROOT_KEY}


def back_up(settings: Settings, path: Path, progress: Progress) -> tuple[Manifest, str | None]:
    """Write a backup to `path`. Return its manifest, and any warning about the vault key."""
    require_realm(settings)
    if path.exists():
        raise Conflict(f"{path} is there already. Choose another name, such as one with the date.")
    with connect_to_database(settings.database_url) as connection:
        manifest = _write_backup(connection, settings, path, progress)
        db = Transaction.on(connection)
        try:
            load_realm_vault(db, settings)
        except Refusal as refusal:
            return manifest, f"The home's own files were left out. {refusal.message}"
        if is_recovery_key_fetched(db):
            return manifest, None
    return manifest, (
        "What is sealed in it, such as drops and settings, opens only with the recovery key, "
        "which nobody has fetched yet. Run: crewroom admin recovery-key"
    )


def back_up_for_upgrade(
    connection: Connection, settings: Settings, announce: Callable[[Path], None]
) -> None:
    path = settings.home / f"before-upgrade-from-{read_schema_revision(connection)}.zip"
    announce(path)
    _write_backup(connection, settings, path, lambda *_: None)


def _write_backup(
    connection: Connection, settings: Settings, path: Path, progress: Progress
) -> Manifest:
    with snapshot(connection), new_archive(path) as archive:
        db, revision = Transaction.on(connection), str(read_schema_revision(connection))
        manifest = Manifest(
            format=FORMAT,
            revision=revision,
            crewroom=__version__,
            taken_at=system_clock(),
            key_fingerprint=stored_fingerprint(db),
            sealed_files=_sealed_files(db, settings),
            tables={},
        )
        tables = tables_at(revision)
        counter = ProgressCounter(progress, sum(count_rows(connection, table) for table in tables))
        for table in tables:
            with contextlib.closing(read_lines(connection, table)) as lines:
                rows, hashed = archive.add_table(table.name, counter.track(lines))
            manifest.tables[table.name] = TableEntry(
                columns=table.c.keys(), rows=rows, sha256=hashed, last_id=last_id(connection, table)
            )
        archive.add_manifest(manifest)
    return manifest


def _sealed_files(db: Transaction, settings: Settings) -> dict[str, str]:
    """Return the home's files to include, encrypted, or none if the vault key is unavailable."""
    try:
        vault = load_realm_vault(db, settings)
    except Refusal:  # a realm that has lost its vault key needs a backup most of all
        return {}
    paths = [settings.home / name for name in HOME_FILES if (settings.home / name).exists()]
    return {path.name: vault.seal(home.read_file(path), path.name.encode()).hex() for path in paths}
