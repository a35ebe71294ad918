"""Opens a realm from its settings: the home, the database and the vault."""

import contextlib
import dataclasses
import fcntl
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from crewroom.actions.connector_states import attach_connector_storage
from crewroom.actions.connectors.registry import Connectors
from crewroom.agents.runners.heartbeats import BuiltInRunner
from crewroom.agents.runtimes.profile_setup import ClientFinder
from crewroom.agents.runtimes.profiles import HostingSettings, collect_workspaces
from crewroom.decisions.tool_policy import ToolPolicy
from crewroom.installation.backup.create import back_up_for_upgrade
from crewroom.installation.database_check import refuse_lost_database
from crewroom.installation.decision_purposes import DECISION_PURPOSES
from crewroom.installation.root_key import create_root_key_if_new
from crewroom.installation.search_indexes import fill_empty_search_indexes
from crewroom.installation.settings import Settings
from crewroom.installation.vault_key import open_vault
from crewroom.installation.wiring import HANDLERS
from crewroom.installation.work_kinds import WORK_KINDS
from crewroom.kernel import default_address, home
from crewroom.kernel.clock import Clock, system_clock
from crewroom.kernel.errors import Conflict, Unavailable
from crewroom.kernel.vault import Vault, new_secret
from crewroom.members.authentication import authenticate
from crewroom.oidc.provider import SingleSignOn
from crewroom.operations.context import Installation
from crewroom.operations.dispatch import Dispatcher
from crewroom.speech.transcription import SpeechConfig
from crewroom.store.database import (
    connect_to_database,
    explain_database_errors,
    open_store,
    schema_transaction,
    sqlite_file,
)


def make_home(settings: Settings) -> None:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"The home {settings.home} cannot be made ({error.strerror}). Use another --home."
        ) from None
    for name in ("", home.SETTINGS, home.VAULT_KEY, home.ROOT_KEY, home.DATABASE):
        home.make_private(settings.home / name)


@contextlib.contextmanager
def lock_home(settings: Settings) -> Iterator[None]:
    """Create the home, and lock the SQLite file against other servers while the block runs.

    Two servers on one SQLite file would not be notified of each other's writes.
    """
    make_home(settings)
    with contextlib.ExitStack() as stack:
        if database := sqlite_file(settings.database_url):
            try:
                lock = stack.enter_context(open(f"{database}.lock", "a", opener=home.open_private))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Conflict(
                    f"Crewroom is already running on {database.parent}. "
                    "Use that server, stop it first, or choose another --home."
                ) from None
            except OSError as error:
                raise Unavailable(
                    f"{database.parent} cannot be used ({error.strerror}). Choose another folder."
                ) from None
        yield


@contextlib.contextmanager
def exclusive_transaction(settings: Settings) -> Iterator[Connection]:
    """Yield a connection in a write transaction, refusing if any server is running.

    This is for console commands whose changes a running server would miss.
    """
    with (
        lock_home(settings),
        connect_to_database(settings.database_url) as connection,
        schema_transaction(connection),
    ):
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL lock_timeout = '1s'")
            try:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('open'))")
            except OperationalError:
                raise Conflict(
                    "Crewroom is already running on this database. Stop all its servers first."
                ) from None
            connection.exec_driver_sql("SET LOCAL lock_timeout = DEFAULT")
        yield connection


def build_installation(settings: Settings, vault: Vault) -> Installation:
    """Build the `Installation` from the settings and the vault."""
    last_url = home.read_server_info(settings.home).get("public_url")
    return Installation(
        url=settings.public_url or last_url or f"http://{default_address.LOOPBACK}:{settings.port}",
        vault=vault,
        handlers=HANDLERS,
        local_proof=new_secret("loc"),
        runner_token=new_secret("run"),
        parts=[
            WORK_KINDS,
            DECISION_PURPOSES,
            ClientFinder(),
            BuiltInRunner(),
            *_parts_from_settings(settings),
        ],
    )


def with_settings(installation: Installation, settings: Settings) -> Installation:
    """Return a copy of the installation that uses these settings."""
    new_parts = {type(part): part for part in _parts_from_settings(settings)}
    parts = [new_parts.get(type(part), part) for part in installation.parts]
    return dataclasses.replace(installation, parts=parts)


def _parts_from_settings(settings: Settings) -> list[object]:
    return [
        Connectors(settings.connectors),
        ToolPolicy(settings.policy),
        HostingSettings(settings.profiles, settings.budgets),
        collect_workspaces(settings.profiles),
        settings.webhooks,
        settings.push,
        SingleSignOn(settings.oidc),
        SpeechConfig(settings.speech),
    ]


@contextlib.asynccontextmanager
async def open_realm(
    settings: Settings,
    clock: Clock = system_clock,
    on_upgrade: Callable[[Path], None] = lambda _: None,
) -> AsyncIterator[Dispatcher]:
    """Open the realm, creating or migrating it if necessary, and yield its dispatcher.

    Before a migration, `on_upgrade` is given the path of the backup that is about to be written.
    """
    make_home(settings)
    refuse_lost_database(settings)
    store = await open_store(
        settings.database_url,
        lambda connection: back_up_for_upgrade(connection, settings, on_upgrade),
    )
    try:
        with explain_database_errors(store.engine):
            installation = build_installation(settings, await open_vault(settings, store))
            dispatcher = Dispatcher(store, installation, clock, authenticate, settings.write_rate)
            attach_connector_storage(dispatcher)
            await create_root_key_if_new(dispatcher, settings.home)
            await dispatcher.system_write(fill_empty_search_indexes)
        yield dispatcher
    finally:
        await store.close()
