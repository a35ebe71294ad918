"""Finds what keeps an agent from the realm, and says how to mend it. It changes nothing."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import psutil

from crewroom import CONTRACT
from crewroom.client.logins import given_token, own_server, realm_url, saved_login
from crewroom.client.transport import Transport
from crewroom.kernel.errors import Refusal
from crewroom.kernel.home import SERVER, SETTINGS, find_home
from crewroom.kernel.limits import PAGE
from crewroom.toolbox.bridge.inside import enclosing_clients
from crewroom.toolbox.bridge.links import CLIENTS, REALM, Link, find_link
from crewroom.toolbox.bridge.seats import live_seats
from crewroom.toolbox.setup.connecting import SET_UPS, draft_settings, key_works


class Finding(NamedTuple):
    subject: str
    verdict: Literal["ok", "note", "wrong"]
    text: str
    remedy: str = ""


def examine() -> Iterator[Finding]:
    url = realm_url()
    realm = _realm(url)
    if realm.verdict == "ok" or not _only_visits():
        yield realm
    if realm.verdict == "ok":
        yield from _issuance(url)
        yield from _unread_settings(url)
    if realm.verdict == "ok" and not enclosing_clients():  # an agent leaves the login alone
        yield from _login(url)
    homes = [find_home()]
    for client in CLIENTS:
        try:
            if link := find_link(client):
                homes.append(Path(link.home))
                yield from _connected(client, link, url)
            elif shutil.which(client):
                yield Finding(client, "note", "Not connected.", f"crewroom connect {client}")
        except Refusal as refusal:
            yield Finding(client, "wrong", refusal.message)
    if realm.verdict == "ok":
        yield _approvals(url, homes)


def _only_visits() -> bool:
    """Whether all connected clients are on other chat systems, so that no realm is missed."""
    with contextlib.suppress(Refusal):  # a damaged link has its own finding
        substrates = {link.substrate for link in map(find_link, CLIENTS) if link}
        return bool(substrates) and REALM not in substrates
    return False


def _realm(url: str) -> Finding:
    try:
        health = Transport(url).health()
    except Refusal as refusal:
        return Finding("realm", "wrong", refusal.message)
    if (theirs := health.get("contract")) != CONTRACT:
        text = f"{url} speaks contract {theirs}, and this command {CONTRACT}."
        return Finding("realm", "wrong", text, "Install the same Crewroom on both sides.")
    return Finding("realm", "ok", f"{url} answers.")


def _issuance(url: str) -> Iterator[Finding]:
    remedy = "On the server: crewroom admin extend"
    try:
        policy = Transport(url).call("issuance.get")
    except Refusal as refusal:
        yield Finding("policy", "wrong", refusal.message)
        return
    if not policy["valid"]:
        text = "The issuance policy lacks the root key's signature, so agents may do nothing."
        yield Finding("policy", "wrong", text, remedy)
    elif missing := policy["missing"]:
        text = f"Since an upgrade, credentials lack {len(missing)} of the operations, such as "
        yield Finding("policy", "wrong", f"{text}{missing[0]}.", remedy)


def _unread_settings(url: str) -> Iterator[Finding]:
    home = find_home()
    with contextlib.suppress(OSError):  # no settings, or the server is elsewhere
        changed, started = ((home / name).stat().st_mtime for name in (SETTINGS, SERVER))
        if changed > started and own_server(url, home):
            text = f"{home / SETTINGS} has changed since the server started."
            yield Finding("settings", "note", text, "Restart crewroom serve.")


def _login(url: str) -> Iterator[Finding]:
    token = given_token()
    try:
        if person := Transport(url, token) if token else saved_login(url):
            yield Finding("login", "ok", f"You are @{person.call('member.me')['handle']}.")
            held = person.call("credential.list", {"limit": PAGE})["items"]
            if any(one["current"] and {"decide", "admin"} & set(one["scopes"]) for one in held):
                text = "It may decide or administer, and a hostile agent with a shell can read it."
                yield Finding("login", "note", text, "Do those in the browser, and log in anew.")
        elif own_server(url):
            text = "None is saved. On this machine it takes no step, once the realm has an owner."
            yield Finding("login", "ok", text)
        else:
            yield Finding("login", "note", "You are not logged in.", "crewroom login")
    except Refusal as refusal:
        remedy = "Unset CREWROOM_TOKEN, or replace it." if token else "crewroom login"
        yield Finding("login", "wrong", refusal.message, remedy)


def _connected(client: str, link: Link, url: str) -> Iterator[Finding]:
    again = f"crewroom connect {client}"
    home = find_home() if own_server(link.url) else Path(link.home)
    settings = draft_settings(client, home, link)
    wrongs = [
        Finding(client, "wrong", f"{change.file} is not as connect would write it.", again)
        for change in settings.changes()
    ]
    if link.substrate != REALM:
        from crewroom.toolbox.setup.visiting import check_credentials

        try:
            check_credentials(link)
        except Refusal as refusal:
            remedy = "" if refusal.status >= 429 else f"{again} --minter FILE, or --account FILE"
            wrongs.append(Finding(client, "wrong", refusal.message, remedy))
    elif link.url != url:
        wrongs.append(Finding(client, "wrong", f"It is connected to {link.url}, not {url}.", again))
    else:
        with contextlib.suppress(Refusal):  # a realm that is away has its own finding
            if not key_works(link):
                wrongs.append(Finding(client, "wrong", "The realm no longer takes its key.", again))
    for file in settings.files.values():
        for keys, value in SET_UPS[client].SILENCING:
            if file.path.suffix != ".js" and file.get(*keys) == value:
                text = f"{'.'.join(keys)} in {file.path} turns off Crewroom's hooks."
                wrongs.append(Finding(client, "wrong", text, "Take that setting out."))
    yield from wrongs or [Finding(client, "ok", "Connected.")]
    if not shutil.which(client):
        yield Finding(client, "note", f"There is no {client} command on your PATH.")
    yield from _running(client)


def _running(client: str) -> Iterator[Finding]:
    seats = [seat for seat in live_seats() if seat.client == client]
    if not seats:
        yield Finding(client, "note", "It is not running, or was started before connect.")
    for seat in seats:
        with contextlib.suppress(OSError):
            state = seat.tell()
            if state["trouble"]:
                yield Finding(client, "wrong", f"In {seat.folder}: {state['trouble']}")
                continue
            who = f"as @{state['handle']}" if state["handle"] else "with no name yet"
            if state["wakeable"]:
                yield Finding(client, "ok", f"Runs in {seat.folder} {who}; a mention wakes it.")
            else:
                text = f"Runs in {seat.folder} {who}; a mention cannot wake it."
                yield Finding(client, "note", text, SET_UPS[client].UNWAKEABLE)


def _approvals(url: str, homes: list[Path]) -> Finding:
    for home in homes:
        if own_server(url, home):
            return Finding(
                "approvals",
                "note",
                f"Your agents run as a user who can read {home}. Approvals bind an honest agent, "
                "but a hostile one with a shell can get round them.",
                'Run the server as another user: see "Whom approvals bind" in docs/agents.md.',
            )
    if os.geteuid() != 0 and not _served_by_me(url):
        return Finding("approvals", "ok", "The realm runs as another user or elsewhere: they bind.")
    return Finding(
        "approvals",
        "note",
        "If the realm runs on this machine, your user can read its home, which is not the one "
        "that clients are denied. A hostile agent with a shell can then get round approvals.",
        "Set CREWROOM_HOME to that folder, and connect each client again.",
    )


def _served_by_me(url: str) -> bool:
    """Whether a process of this user listens on the realm's port."""
    port = urlsplit(url).port
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            serves = process.uids().real == os.getuid() and "serve" in process.cmdline()
            if serves and any(held.laddr.port == port for held in process.net_connections("tcp")):
                return True
    return False
