"""What several commands take: a channel, a topic, a count, standard input."""

import sys
from collections.abc import Callable
from typing import Any

import click

from crewroom.cli import completion
from crewroom.client.reading import every
from crewroom.client.transport import Transport
from crewroom.kernel import limits
from crewroom.kernel.errors import Invalid, NotFound, TooLarge

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

topic_option = click.option(
    "-t", "--topic", metavar="NAME", shell_complete=completion.topics, help="A topic's name."
)
key_option = click.option(
    "--key", metavar="KEY", help="An idempotency key: sent again with it, a write happens once."
)


def channel_argument(*, required: bool) -> _Decorator:
    return click.argument("channel", required=required, shell_complete=completion.channels)


def limit_option(default: int, least: int = 1) -> _Decorator:
    kind = click.IntRange(least, limits.PAGE)
    return click.option(
        "-n", "--limit", type=kind, default=default, metavar="N", help=f"By default {default}."
    )


def existing_channel(realm: Transport, typed: str) -> int | str:
    """@handle stands for the direct conversation with that member. Reading opens none."""
    if not typed.strip().startswith("@"):
        return typed
    handle = realm.call("member.get", {"member": typed})["handle"]
    pair = {handle, realm.call("member.me")["handle"]}
    for channel in every(realm, "channel.list"):
        if channel["direct"] and set(channel["name"].split("+")) == pair:
            return int(channel["id"])
    raise NotFound(f"You have no conversation with @{handle}. Start one: crewroom post @{handle}")


def read_stdin(most: int) -> str:
    typed = sys.stdin.buffer.read(most + 1)
    if len(typed) > most:
        raise TooLarge(f"The input is over {most // limits.MIB} MiB. Send less, or send a file.")
    try:
        return typed.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("The input is not UTF-8 text. Convert it, or send it as a file.") from None
