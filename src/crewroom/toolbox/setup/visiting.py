"""Connecting a client to another chat system: checking credentials, and keeping them."""

import asyncio
from dataclasses import replace

from crewroom.kernel.errors import Invalid, Refusal
from crewroom.substrates.adapters import load_adapter
from crewroom.substrates.visiting.adapter import Adapter
from crewroom.substrates.visiting.identity import retire_gone
from crewroom.substrates.visiting.keyring import Keyring, Login, keyrings_folder, server_address
from crewroom.toolbox.bridge.links import CLIENTS, REALM, Link, find_link


def visited_servers() -> dict[str, str]:
    """The substrate at each address that a client is connected to."""
    links = filter(None, map(find_link, CLIENTS))
    return {link.url: link.substrate for link in links if link.substrate != REALM}


def link_for(
    substrate: str, url: str | None, minter: str | None, account: str | None, earlier: Link | None
) -> tuple[Link, str | None]:
    """Checks and saves the credentials whose text is given. Also gives the account's handle."""
    adapter = load_adapter(substrate)
    given = [text for text in (minter, account) if text is not None]
    known = [at for at, name in visited_servers().items() if name == substrate]
    usual = (
        earlier.url if earlier and earlier.url in known else known[0] if len(known) == 1 else None
    )
    urls = {_read(adapter, text, url, usual).url for text in given}
    if len(urls) > 1:
        raise Invalid("--minter and --account are for different servers. Give one server's.")
    if not (url := next(iter(urls), None) or (url and server_address(url)) or usual):
        raise _no_credentials(adapter)
    keyring = Keyring(url)
    minting = keyring.minter() if minter is None else _checked(adapter, minter, url, mints=True)
    pinned = None if account is None else _checked(adapter, account, url, mints=False)
    if not (minting or pinned or keyring.names()):
        raise _no_credentials(adapter)
    agents = [pinned, *map(keyring.agent, keyring.names())]
    if minting and any(agent and agent.user == minting.user for agent in agents):
        raise Invalid("The minting account cannot also be an agent's. Give each its own.")
    if minting:
        keyring.save_minter(minting)
    if pinned:
        keyring.save_agent(pinned.handle, replace(pinned, pinned=True))
    return Link(
        url, "", {}, str(keyrings_folder()), [], substrate
    ), pinned.handle if pinned else None


def _read(adapter: Adapter, text: str, url: str | None, usual: str | None) -> Login:
    """An address in the credentials goes before that of an earlier connection."""
    try:
        return adapter.read_login(text, url)
    except Invalid:
        if url or not usual:
            raise
        return adapter.read_login(text, usual)


def _checked(adapter: Adapter, text: str, url: str, *, mints: bool) -> Login:
    async def check() -> Login:
        login = await adapter.accounts(adapter.read_login(text, url)).identify()
        if mints:
            await adapter.accounts(login).check_minting()
        return login

    return asyncio.run(check())


def _no_credentials(adapter: Adapter) -> Refusal:
    return Invalid(
        "Give --minter FILE, for an account that creates one for each agent, or --account FILE, "
        f"for one agent's own. On {adapter.title} that is {adapter.credentials}."
    )


def require_pinned(link: Link, name: str) -> None:
    if not ((login := Keyring(link.url).agent(name)) and login.pinned):
        raise Invalid(f"@{name} has no credentials here. Give them with --account, not --name.")


def forget_minter(link: Link) -> bool:
    """Once no client uses it. The agents' own credentials stay, so that they can resume."""
    keyring = Keyring(link.url)
    unused = link.url not in visited_servers() and keyring.minter() is not None
    if unused:
        keyring.forget_minter()
    return unused


def check_credentials(link: Link) -> None:
    """Refuses if the server is away, or takes the minter's or a pinned agent's no more."""
    keyring = Keyring(link.url)
    for name in link.names.values():
        require_pinned(link, name)
    logins = [keyring.minter(), *map(keyring.agent, set(link.names.values()))]
    for login in filter(None, logins):
        asyncio.run(load_adapter(link.substrate).accounts(login).identify())


def can_mint(url: str) -> bool:
    return Keyring(url).minter() is not None


def retire(url: str, substrate: str, away: float, *, dry_run: bool) -> list[str]:
    keyring = Keyring(url)

    async def run(minter: Login) -> list[str]:
        gone = retire_gone(load_adapter(substrate), keyring, minter, away, dry_run=dry_run)
        return [name async for name in gone]

    return asyncio.run(run(minter)) if (minter := keyring.minter()) else []
