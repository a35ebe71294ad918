"""`crewroom connect`, `disconnect` and `doctor`."""

import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crewroom.cli.identity import as_person, refuse_agents
from crewroom.kernel.errors import Invalid
from crewroom.kernel.home import find_home
from crewroom.toolbox.bridge.links import CLIENTS, find_link

if TYPE_CHECKING:
    from crewroom.toolbox.setup.settings import Change

client_argument = click.argument("client", type=click.Choice(CLIENTS, case_sensitive=False))

_COLOURS = {"ok": "green", "note": "yellow", "wrong": "red", "+": "green", "-": "red"}


def _show(changes: "list[Change]") -> None:
    for change in changes:
        click.secho(change.file, bold=True)
        for line in change.lines:
            click.secho(f"  {line}", fg=_COLOURS[line[0]])
    click.echo("" if changes else "Its settings needed no change.")


@click.command()
@client_argument
@click.option("--name", help="Pin the agent's name in this folder and those below it.")
@click.option("--unpin", is_flag=True, help="Take this folder's pinned name away.")
def connect(client: str, name: str | None, unpin: bool) -> None:
    """Set an agent client up to join the realm, in every folder."""
    from crewroom.members.handles import clean_handle
    from crewroom.toolbox.setup import connecting

    here = str(Path.cwd())
    names = {here: ""} if unpin else {}
    if name is not None:
        try:
            names[here] = clean_handle(name)
        except ValueError as error:
            raise Invalid(f"{name!r} cannot be a name: {error}.") from None
    person = as_person()
    _show(connecting.connect(client, person, find_home(), names))
    set_up = connecting.SET_UPS[client]
    click.echo(f"{set_up.TITLE} is connected to {person.url}. Start it, or restart it if it runs.")
    link = find_link(client)
    pinned = link and link.name_in(Path.cwd())
    who = f"Here it is @{pinned}" if pinned else f"In a folder named api it is @{client}_api"
    if client == "gemini":
        click.echo(f"{who}. {set_up.UNWAKEABLE}")
    else:
        click.echo(f"{who}. Mention it in a channel, and it wakes.")
    if not shutil.which(client):
        click.echo(f"There is no {client} command on your PATH yet.")


@click.command()
@client_argument
def disconnect(client: str) -> None:
    """Undo what connect did, and revoke the client's key."""
    from crewroom.toolbox.setup import connecting

    refuse_agents()  # or one could lift what it is denied
    title = connecting.SET_UPS[client].TITLE
    if (link := find_link(client)) is None:
        click.echo(f"{title} is not connected.")
        return
    changes, refusal = connecting.disconnect(client, link)
    _show(changes)
    click.echo(f"{title} is disconnected.")
    if refusal:
        click.echo(
            f"Its key is deleted here, but not revoked: {refusal.message}\n"
            "Revoke it later: crewroom call credential.list, then credential.revoke."
        )


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def doctor(as_json: bool) -> None:
    """Say what keeps you or your agents from the realm, and how to mend it."""
    from crewroom.toolbox.setup.doctor import examine

    findings = list(examine())
    if as_json:
        click.echo(json.dumps({"items": [finding._asdict() for finding in findings]}))
    else:
        for subject, verdict, text, remedy in findings:
            click.echo(f"{click.style(f'{verdict:5}', fg=_COLOURS[verdict])}  {subject:9}  {text}")
            if remedy:
                click.echo(f"{'':18}-> {remedy}")
    sys.exit(any(finding.verdict == "wrong" for finding in findings))
