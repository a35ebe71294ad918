"""Opens a realm from its settings: the home, the database and the vault."""

import contextlib
from collections.abc import AsyncIterator

from crewroom.actions.connectors.catalogue import Connectors
from crewroom.agents.offering import ClientFinder
from crewroom.agents.profiles import Hosting
from crewroom.decisions.policy import Policy
from crewroom.kernel import address, home
from crewroom.kernel.clock import Clock, system_clock
from crewroom.kernel.errors import Conflict, Unavailable
from crewroom.kernel.vault import Vault, new_secret, new_vault_key
from crewroom.members.authentication import authenticate
from crewroom.operations.context import Installation
from crewroom.operations.dispatch import Dispatcher
from crewroom.realm.root import found_if_new
from crewroom.realm.settings import Settings
from crewroom.realm.wiring import HANDLERS
from crewroom.store.base import Store
from crewroom.store.facts import get_fact, settle_fact
from crewroom.store.opening import open_store


def make_home(settings: Settings) -> None:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"The home {settings.home} cannot be made ({error.strerror}). Use another --home."
        ) from None


@contextlib.asynccontextmanager
async def open_realm(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[Dispatcher]:
    make_home(settings)
    noted = home.read_whereabouts(settings.home).get("public_url")
    store = await open_store(settings.database_url)
    try:
        installation = Installation(
            url=settings.public_url or noted or f"http://{address.LOOPBACK}:{settings.port}",
            vault=await _open_vault(settings, store),
            handlers=HANDLERS,
            local_proof=new_secret("loc"),
            runner_token=new_secret("run"),
            parts=[
                Connectors(settings.connectors),
                ClientFinder(),
                Policy(settings.policy),
                Hosting(settings.profiles, settings.budgets),
            ],
        )
        realm = Dispatcher(store, installation, clock, authenticate, settings.write_rate)
        await found_if_new(realm, settings.home)
        yield realm
    finally:
        await store.close()


async def _open_vault(settings: Settings, store: Store) -> Vault:
    """A new key is made only for a new realm."""
    path = settings.home / home.VAULT_KEY
    remedy = f"Put the realm's own key in {path}, or in CREWROOM_VAULT_KEY."
    if not settings.vault_key and not path.exists():
        if await store.read(lambda db: get_fact(db, "vault")):
            raise Conflict(f"The database holds a realm, but its vault key is missing. {remedy}")
        with contextlib.suppress(FileExistsError):
            home.write_private(path, new_vault_key() + "\n", replace=False)
    vault = Vault(settings.vault_key or path.read_text(encoding="utf-8-sig"))
    check = vault.derive("check", b"").hex()
    if await store.write(lambda db: settle_fact(db, "vault", check)) != check:
        raise Conflict(f"This vault key is not the one of the realm in the database. {remedy}")
    return vault
