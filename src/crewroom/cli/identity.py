"""Whom a command acts as."""

import os

from crewroom.client.logins import person_transport, realm_url
from crewroom.client.transport import Transport
from crewroom.kernel.errors import Forbidden


def _given() -> Transport | None:
    token = os.environ.get("CREWROOM_TOKEN", "").strip()
    return Transport(realm_url(), token) if token else None


def as_caller() -> Transport:
    """CREWROOM_TOKEN; or inside an agent client, that agent; or else the person."""
    if given := _given():
        return given
    from crewroom.toolbox.bridge.inside import agent_transport

    return agent_transport() or person_transport()


def as_person() -> Transport:
    from crewroom.toolbox.bridge.inside import agent_transport

    if agent_transport():
        raise Forbidden("This command is for a person. Run it in your own terminal.")
    return _given() or person_transport()
