"""Connects a client to a realm, and disconnects it. Both are safe to repeat."""

import contextlib
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

from crewroom.client.logins import login_file
from crewroom.client.transport import Transport
from crewroom.kernel.errors import Refusal, Unauthenticated
from crewroom.toolbox.bridge.links import OTHER, REALM, Link, find_link, forget_link, save_link
from crewroom.toolbox.setup import claude, codex, gemini, opencode
from crewroom.toolbox.setup.place import Place
from crewroom.toolbox.setup.settings import Change, Settings, redraft

SET_UPS = {"claude": claude, "codex": codex, "opencode": opencode, "gemini": gemini}


def draft_settings(client: str, home: Path, earlier: Link | None) -> Settings:
    """The client's settings as they should be. Nothing is saved yet."""
    set_up = partial(SET_UPS[client].set_up, place=Place(client, home, login_file()))
    return redraft(set_up, earlier.steps if earlier else [])


def connect(client: str, person: Transport, home: Path, names: dict[str, str]) -> list[Change]:
    """To a realm."""
    earlier = find_link(client)
    settings = draft_settings(client, home, earlier)
    link = Link(person.url, _key_for(client, person, earlier), {}, str(home), [])
    return _put_in_place(client, link, names, settings, earlier)


def connect_visitor(client: str, link: Link, names: dict[str, str]) -> list[Change]:
    earlier = find_link(client)
    settings = draft_settings(client, Path(link.home), earlier)
    return _put_in_place(client, link, names, settings, earlier)


def _put_in_place(
    client: str, link: Link, names: dict[str, str], settings: Settings, earlier: Link | None
) -> list[Change]:
    """An empty name takes a folder's pinned name away."""
    changes = settings.changes()
    # Outside a realm, a pinned name stands for credentials on one server.
    if earlier and (earlier.url == link.url or earlier.substrate == link.substrate == REALM):
        names = earlier.names | names
    link = link._replace(names={at: name for at, name in names.items() if name})
    # Should saving stop half-way, the record must undo both the old settings and the new.
    save_link(client, link._replace(steps=(earlier.steps if earlier else []) + settings.steps))
    settings.save()
    save_link(client, link._replace(steps=settings.steps))
    if earlier and earlier.key != link.key:
        with contextlib.suppress(Refusal):
            _revoke(earlier)
    return changes


def disconnect(client: str, link: Link) -> tuple[list[Change], Refusal | None]:
    """The refusal, if any, says why the key could not be revoked."""
    settings = Settings()
    settings.undo(link.steps)
    changes = settings.changes()
    settings.save()
    forget_link(client)
    try:
        _revoke(link)
    except Refusal as refusal:
        return changes, refusal
    return changes, None


def link_by_hand(url: str, person: Callable[[], Transport]) -> Link:
    """For a client whose settings its user wrote: it gets its key at first use."""
    link = find_link(OTHER)
    if link is None or link.url != url or not key_works(link):
        link = Link(url, _key_for(OTHER, person(), None), {}, "", [])
        save_link(OTHER, link)
    return link


def key_works(link: Link) -> bool:
    try:
        Transport(link.url, link.key).call("member.list", {"limit": 1})
    except Unauthenticated:
        return False
    return True


def _key_for(client: str, person: Transport, earlier: Link | None) -> str:
    if earlier and earlier.url == person.url and key_works(earlier):
        return earlier.key
    label = f"{client} on {socket.gethostname()}"[:80]
    return str(person.call("credential.create", {"kind": "key", "label": label})["token"])


def _revoke(link: Link) -> None:
    if link.substrate == REALM:
        with contextlib.suppress(Unauthenticated):  # it has ended already
            Transport(link.url, link.key).call("credential.revoke")
